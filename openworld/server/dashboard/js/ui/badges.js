// How a gap's status and severity look, wherever they appear.

import { h, svg, words } from "../dom.js";
import { hidesSubject, KINDS, plain, SEVERITIES, STANCES, standing } from "../labels.js";
import { badge } from "./parts.js";

export const TONES = {
  confirmed: "bad",
  regressed: "bad",
  escalated: "bad",
  monitoring: "warn",
  snoozed: "neutral",
  dismissed: "neutral",
  resolved: "good",
};

export function statusBadge(gap) {
  return badge(plain(standing(gap)), TONES[standing(gap)]);
}

/** A gap's kind, with its subject if a person's title has taken that out of sight. */
export function kindMark({ kind, subject, title, verdict_source: source }) {
  const renamed = hidesSubject({ subject, title });
  return h("span.cut", h("strong", KINDS[kind] ?? plain(kind)), source === "inferred" && " (inferred)", renamed && [" ", words(subject)]);
}

export function stanceBadge({ status }) {
  return badge(STANCES[status], { recurring: "good", observed: "accent", contradicted: "warn" }[status]);
}

export function severityMark(severity) {
  const level = ["low", "medium", "high"].indexOf(severity);
  const bar = (n) =>
    svg("rect", {
      class: n > level && "unlit",
      x: 1 + 5 * n,
      y: 9 - 3.5 * n,
      width: 3.5,
      height: 5 + 3.5 * n,
      rx: 1,
    });
  const bars = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, [0, 1, 2].map(bar));
  return h("span.severity", { class: severity }, bars, SEVERITIES[severity], h("span.unseen", " severity"));
}
