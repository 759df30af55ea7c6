// What the novelty page and a cluster's page both show.

import { get } from "../api.js";
import { sparkline } from "../charts/sparkline.js";
import { h, words } from "../dom.js";
import { log } from "../format.js";
import { gapName, RESPONSES, standing } from "../labels.js";
import { region } from "../region.js";
import { askCommand, commandButton } from "./command.js";
import { badge } from "./parts.js";

const TONES = { adjusted_exploration: "accent", surfaced_gap: "bad" };

export function clusterName(cluster) {
  return cluster.examples[0] ?? `Cluster ${cluster.id}`;
}

export function responseBadge({ response }) {
  return badge(RESPONSES[response], TONES[response]);
}

export function gapLink({ gap_id: id, gap_name: name }, text = words(name)) {
  return name && h("a.link.raised", { href: `/gaps/${id}` }, text);
}

export function growth(cluster) {
  return log.timed && sparkline(
    cluster.growth,
    `Requests on each of the latest 7 days: ${cluster.growth.join(", ")}`,
    "accent",
  );
}

export function markKnownButton(cluster, { leaveFor, ...look } = {}) {
  const ask = () =>
    askCommand({
      title: "Mark this cluster as known",
      effect: "Requests like these stop counting as novel. Their failures can still make a gap. You can undo this under Activity, in Triage.",
      fields: [
        h("blockquote.words", { dir: "auto", tabindex: 0 }, clusterName(cluster)),
        cluster.gap_id && region(() => get(`/gaps/${cluster.gap_id}`), fateOfGap, { live: false, waiting: null }),
      ],
      verb: "Mark known",
      path: `/clusters/${cluster.id}/mark-known`,
      done: "Cluster marked known",
      leaveFor,
    });
  return commandButton("Mark known", ask, { key: cluster.id, ...look });
}

/** A gap with no failure rests only on the requests' being novel. */
function fateOfGap(gap) {
  const ends = gap.status === "confirmed" && gap.failure_count === 0;
  const fate = ends ? "will be resolved, since it has no failures" : `is left as it is: ${standing(gap)}`;
  return h("p.muted", "Its gap ", words(gapName(gap)), ` ${fate}.`);
}

/** For a command that marked a cluster known and has not been undone. */
export function undoMarkButton({ number, cluster_id: id }, names) {
  if (!names.standing_marks.includes(number)) return null;
  const ask = () =>
    askCommand({
      title: "Undo this mark",
      effect: "The cluster is listed again, and its requests count as novel. A gap that the mark resolved is reopened.",
      verb: "Undo",
      path: `/clusters/${id}/unmark-known`,
      done: "Mark undone",
    });
  return h("p", commandButton("Undo", ask, { symbol: "undo", key: id }));
}
