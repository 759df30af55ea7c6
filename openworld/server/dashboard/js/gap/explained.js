// How many of the failures the gaps hold, and what goes wrong most often whether or not a gap stands.

import { param } from "../address.js";
import { get } from "../api.js";
import { h, words } from "../dom.js";
import { counted, number, percent } from "../format.js";
import { region } from "../region.js";
import { runsAddress, runsLink } from "../ui/outcomes.js";
import { card, meter, rowLink, table } from "../ui/parts.js";

export function explained() {
  const load = () => (param("q").trim() ? null : get("/explained", { context: param("context") }));
  return region(load, render, { waiting: null, every: 30_000 });
}

function render(found) {
  if (!found || !(found.shares.length || found.commonest.length)) return null;
  const columns = [
    { name: "Commonest tool errors and hand-offs", cell: trouble },
    { name: "Runs", kind: "fit figure", cell: ({ run_count: count }) => (count === null ? "Very many" : number(count)) },
  ];
  const troubles = found.commonest.length > 0 && table(columns, found.commonest);
  return card("How much is explained?", {}, found.shares.map(share), troubles);
}

function share({ verdict_source: source, failure_count: failures, explained_count: held }) {
  const [context, rest] = [param("context"), failures - held];
  const all = counted(failures, source === "inferred" ? "inferred failure" : "failure");
  return h(
    "p.card-text.explained",
    meter(held / failures, "accent"),
    h(
      "span",
      `Gaps hold ${number(held)} of `,
      runsLink({ context, verdict: "failed", source }, all),
      ` (${percent(held / failures)}). `,
      rest > 0 && runsLink({ context, unexplained: "true", source }, `See the other ${number(rest)}`),
    ),
  );
}

function trouble({ tool, error }) {
  const filter = error ? { failed_tool: tool, error } : { tool };
  return [
    rowLink(runsAddress({ context: param("context"), ...filter }), tool),
    h("p.muted.cut", error ? words(error) : "Hands the conversation off"),
  ];
}
