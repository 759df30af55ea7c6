// The cards that back a gap's verdict.

import { rateChart } from "../charts/rate.js";
import { h, words } from "../dom.js";
import { counted, log, number, percent, sum, when, whenLogged } from "../format.js";
import { baseline, KINDS, plain, SIGNALS, withoutRate } from "../labels.js";
import { failuresOf, having, runsLink } from "../ui/outcomes.js";
import { card, contextLink, empty, facts, meter, table } from "../ui/parts.js";
import { periodTabs } from "../ui/periods.js";

const LINES = {
  topic: "This topic",
  error: "Runs with this error",
  tool: "Runs with this tool",
  attribute: "Runs with this attribute",
  behavior: "Runs with this behaviour",
  outage: "This outage",
};

export function timeline(gap, series, history) {
  if (!log.timed) return null;
  const resolution = history.find((event) => event.new_status === "resolved");
  const moments = [
    gap.onset && { time: gap.onset, name: "Onset", kind: "bad" },
    resolution && { time: resolution.time, name: "Resolved", kind: "good" },
    ...gap.solutions.map(({ applied_at: time }) => time && { time, name: "Applied", kind: "accent" }),
  ];
  const none = gap.failure_count
    ? ["Nothing in this period", ["Its last failure was ", when(gap.last_seen), "."]]
    : ["These requests are unscored", "Report success or a score with each outcome to see a failure rate."];
  const scored = series.points.some((point) => point.outcomes);
  const chart = scored
    ? rateChart(series, LINES[gap.kind] ?? "This gap", moments.filter(Boolean))
    : empty("activity", ...none);
  return card(gap.verdict_source === "inferred" ? "Inferred failure rate" : "Failure rate", { controls: periodTabs() }, chart);
}

export function causes(gap) {
  if (!gap.causes.length) return null;
  const share = (value, tone, filters) =>
    h("div.share", meter(value, tone), h("span", filters ? runsLink(filters, percent(value)) : percent(value)));
  const among = (runs, { kind, value }) => having(kind, value) && { ...runs, ...having(kind, value) };
  const columns = [
    {
      name: "Trait",
      cell: ({ kind, value }) =>
        h("div.cause", h("span.faint", KINDS[kind] ?? plain(kind)), kind === "signal" ? SIGNALS[value] : h("code", h("bdi.words.clamp", value))),
    },
    { name: "In its failures", kind: "fit", cell: (cause) => share(cause.share, "bad", among(failuresOf(gap), cause)) },
    { name: "Elsewhere", kind: "fit", cell: (cause) => share(cause.baseline_share, "neutral") },
  ];
  return card(
    "Goes with",
    { note: "More common in its failures than elsewhere, which does not prove a cause" },
    table(columns, gap.causes),
  );
}

export function details(gap, traffic) {
  const [low, high] = gap.failure_rate_interval.map(percent);
  const missing = withoutRate(gap);
  const [scored, like] = [gap.failure_count > 0, gap.behavior];
  const [failures, outcomes] = ["failures", "outcomes"].map((name) => sum(traffic.points.map((p) => p[name])));
  return card(
    "Details",
    {},
    facts([
      ["Failure rate", missing ?? [h("strong", percent(gap.failure_rate)), " in the window"]],
      ["95% interval", !missing && `${low} to ${high}`],
      ["Expected", !missing && gap.expected_rate !== null && `${percent(gap.expected_rate)} of its next outcomes`],
      ["Baseline", scored && baseline(gap).full],
      ["Whole context", scored && outcomes > 0 && traffic.verdict_source === gap.verdict_source && `${percent(failures / outcomes)}${log.timed ? " in the latest week" : ""}`],
      ["A fix saves", gap.avoidable_failures > 0 && `About ${counted(gap.avoidable_failures, "failure")} in the window`],
      ["Failures", scored && [runsLink(failuresOf(gap), number(gap.failure_count)), " of ", runsLink({ gap: gap.id, source: gap.verdict_source === "given" && "given" }, number(gap.outcome_count)), " in all"]],
      ["Like runs", like?.like_runs > 0 && `${number(like.like_failures)} of ${number(like.like_runs)} failed without this`],
      ["Sessions", runsLink(failuresOf(gap), number(gap.session_count))],
      ["Requests", gap.request_count > 0 && `${number(gap.request_count)} distinct, of which ${number(gap.always_failing_count)} always failed`],
      [
        "Attribution",
        gap.negative_attribution_sum !== 0 && `${gap.negative_attribution_sum.toFixed(2)} in all`,
      ],
      [
        "Extractions",
        gap.low_confidence_count > 0 && runsLink({ gap: gap.id, signal: "low_confidence" }, `${number(gap.low_confidence_count)} of low confidence`),
      ],
      ["Onset", gap.onset && when(gap.onset)],
      ["Confirmed", whenLogged(gap.confirmed_at)],
      ["First seen", gap.first_seen !== gap.onset && whenLogged(gap.first_seen)],
      ["Last seen", whenLogged(gap.last_seen)],
      ["Context", contextLink("/gaps", gap)],
    ]),
  );
}
