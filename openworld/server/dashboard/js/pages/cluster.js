// One cluster of novel requests.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, number, shortId, whenLogged } from "../format.js";
import { region } from "../region.js";
import { clusterName, gapLink, growth, markKnownButton, responseBadge } from "../ui/cluster.js";
import { paged, pageOffset } from "../ui/filters.js";
import { mergedNotice } from "../ui/merged.js";
import { outcomeTable, runsLink } from "../ui/outcomes.js";
import { card, contextLink, facts, heading } from "../ui/parts.js";
import { orMissing } from "./missing.js";

const PAGE_SIZE = 20;
const GONE = "a cluster ends when its requests become known, or when it is cleared or evicted. A mark can be undone under Activity, in Triage.";

export function clusterPage(id) {
  const load = () =>
    Promise.all([
      get(`/clusters/${id}`),
      get(`/clusters/${id}/members`, { limit: PAGE_SIZE, offset: pageOffset() }),
    ]);
  return region(load, (data) => render(id, data), { failed: orMissing("No such cluster", GONE) });
}

function render(id, [cluster, members]) {
  const lead = [
    h("div.meta", responseBadge(cluster), h("code", shortId(cluster.id))),
    h(
      "p.verdict",
      `${counted(cluster.member_count, "request")} like this, and unlike any that the agent is known to handle. ${cluster.response_meaning}`,
    ),
  ];
  const details = facts([
    ["Gap", gapLink(cluster)],
    ["Context", contextLink("/novelty", cluster)],
    ["Requests", runsLink({ cluster: cluster.id }, number(cluster.member_count))],
    ["Latest 7 days", growth(cluster)],
    ["Density", [cluster.density.toFixed(2), h("p.faint", "How alike its requests are. At 1 they are identical.")]],
    ["First seen", whenLogged(cluster.first_seen)],
    ["Last seen", whenLogged(cluster.last_seen)],
  ]);
  const none = h("p.card-text.faint", "Its requests are no longer stored.");
  return [
    heading(clusterName(cluster), { parent: { name: "Novelty", href: "/novelty" }, lead }),
    mergedNotice("Cluster", id, cluster.id),
    h(
      "div.actions",
      markKnownButton(cluster, { symbol: "check", kind: "primary", shortcut: "m", leaveFor: "/novelty" }),
    ),
    h(
      "div.columns",
      h(
        "div.stack",
        card("Requests", { note: "Latest first" }, paged(members, PAGE_SIZE, outcomeTable, none)),
      ),
      h("div.stack", card("Details", {}, details)),
    ),
  ];
}
