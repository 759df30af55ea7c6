// The API's names, in the words that the pages use.

import { percent, sentence } from "./format.js";

export const SEVERITIES = { high: "High", medium: "Medium", low: "Low" };

export const KINDS = { topic: "Topic", error: "Error", tool: "Tool", attribute: "Attribute", behavior: "Behaviour", outage: "Outage" };

export const SIGNALS = {
  refused: "Refused",
  gave_up: "Gave up",
  unrecovered_error: "Did not get past an error",
  looped: "Looped",
  user_frustrated: "Person was frustrated",
  negative_outcome: "Learning did harm",
  injection_ignored: "Learning was ignored",
  extraction_failed: "Extraction failed",
  low_confidence: "Extraction was unsure",
};

export const CATEGORIES = {
  novel_domain: "Novel domain",
  regression: "Regression",
  recurring_failure: "Recurring failure",
  negative_impact: "Negative impact",
  injection_failure: "Injection failure",
  extraction_failure: "Extraction failure",
};

export const RESPONSES = {
  none: "New",
  monitor: "Watching",
  log_cluster: "Logged",
  adjusted_exploration: "Exploring",
  surfaced_gap: "Raised as a gap",
};

export const SOURCES = {
  template: "Usual for this category",
  pattern_analysis: "From this gap's evidence",
  user_feedback: "Helped a similar gap",
};

export const PATTERN_TYPES = {
  "agent-workflow": "Workflow",
  "correction-arc": "Correction",
  "person-behavior": "Person",
};

export const STANCES = {
  recurring: "Recurring",
  observed: "Observed",
  "hypothesis (unratified)": "Hypothesis",
  contradicted: "Contradicted",
};

/** For a name that reads well as it is: `disable_learning` is "Disable learning". */
export function plain(name) {
  return sentence(name.replaceAll(/[_-]/g, " "));
}

export function attributeText({ attributes }) {
  return Object.entries(attributes ?? {}).map((pair) => pair.join("=")).join(", ");
}

/** A gap's status, or the more telling word for it. */
export function standing(gap) {
  if (gap.status === "dismissed" && gap.snooze) return "snoozed";
  if (gap.reopened) return gap.status;
  if (gap.status === "confirmed" && gap.regressed) return "regressed";
  if (gap.status === "confirmed" && gap.escalated) return "escalated";
  return gap.status;
}

/** Only a topic's title quotes what users asked. */
export function gapTitle({ kind, title }) {
  return kind === "topic" ? `“${title}”` : title;
}

/** A title may join a tool and its error, and the subject is then one of the two. A person's may have neither. */
export function hidesSubject({ subject, title }) {
  return Boolean(subject) && !`: ${title}: `.toLowerCase().includes(`: ${subject}: `.toLowerCase());
}

/** A gap, or the gap of an event, in a line that has no other place for its kind. The server names it alike. */
export function gapName({ kind, subject, title }) {
  if (!kind || kind === "topic") return `“${title}”`;
  return hidesSubject({ subject, title }) ? `${title} (${kind}: ${subject})` : `${kind}: ${title}`;
}

/** What a gap's rate is compared with, in brief and in full. A cap or a stand-in says that it is one. */
export function baseline({ baseline_source: source, baseline_rate: rate, verdict_source: verdicts }) {
  const share = percent(rate);
  const rest = verdicts === "inferred" ? "of the other runs with no verdict" : "in the rest of the context";
  const known = {
    measured: [`baseline ${share}`, `${share} ${rest}`],
    cap: [`baseline capped at ${share}`, `Capped at ${share} by gaps.max_baseline`],
    stand_in: ["ranked by count", `None. Next to no other run ${verdicts === "inferred" ? "with no verdict goes well" : "succeeds"}, so this gap is ranked by count`],
  };
  const [brief, full] = known[source] ?? [null, `${share}, which may be a cap until the next outcome`];
  return { brief, full };
}

export function isOutOfScope(gap) {
  if (gap.kind !== "topic") return false;
  const marked = gap.solutions.some((each) => each.applied_at && each.action.kind === "mark_out_of_scope");
  return gap.out_of_scope_elsewhere || (marked && standing(gap) === "dismissed");
}

/** For where the API gives a status alone, which does not tell a snooze from a dismissal. */
export function bareStatus(status) {
  return status === "dismissed" ? "dismissed or snoozed" : status;
}

/** Why a gap has no failure rate to show, or null if it has one. */
export function withoutRate(gap) {
  if (gap.failure_count === 0) return "Unscored";
  const [low, high] = gap.failure_rate_interval;
  return low === 0 && high === 1 ? "Quiet" : null; // the interval of no outcomes at all
}
