// The cards that back a gap's verdict.

import { rateChart } from "../charts/rate.js";
import { h, words } from "../dom.js";
import { counted, number, percent, sum, when } from "../format.js";
import { baseline, plain, withoutRate } from "../labels.js";
import { card, contextLink, empty, facts, meter, table } from "../ui/parts.js";
import { periodTabs } from "../ui/periods.js";

const LINES = {
  topic: "This topic",
  error: "Runs with this error",
  tool: "Runs with this tool",
  attribute: "Runs with this attribute",
  outage: "This outage",
};

export function timeline(gap, series, history) {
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
    ? rateChart(series, LINES[gap.kind], moments.filter(Boolean))
    : empty("activity", ...none);
  return card(gap.verdict_source === "inferred" ? "Inferred failure rate" : "Failure rate", { controls: periodTabs() }, chart);
}

export function causes(gap) {
  if (!gap.causes.length) return null;
  const share = (value, tone) => h("div.share", meter(value, tone), h("span", percent(value)));
  const columns = [
    {
      name: "Trait",
      cell: ({ kind, value }) =>
        h("div.cause", h("span.faint", plain(kind)), h("code", h("bdi.words.clamp", value))),
    },
    { name: "In its failures", kind: "fit", cell: (cause) => share(cause.share, "bad") },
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
  const scored = gap.failure_count > 0;
  const [failures, outcomes] = ["failures", "outcomes"].map((name) => sum(traffic.points.map((p) => p[name])));
  return card(
    "Details",
    {},
    facts([
      ["Failure rate", missing ?? [h("strong", percent(gap.failure_rate)), " in the window"]],
      ["95% interval", !missing && `${low} to ${high}`],
      ["Expected", !missing && gap.expected_rate !== null && `${percent(gap.expected_rate)} of its next outcomes`],
      ["Baseline", scored && baseline(gap).full],
      ["Whole context", scored && outcomes > 0 && traffic.verdict_source === gap.verdict_source && `${percent(failures / outcomes)} in the latest week`],
      ["A fix saves", gap.avoidable_failures > 0 && `About ${counted(gap.avoidable_failures, "failure")} in the window`],
      ["Failures", scored && `${number(gap.failure_count)} of ${number(gap.outcome_count)} in all`],
      ["Sessions", number(gap.session_count)],
      ["Requests", gap.request_count > 0 && `${number(gap.request_count)} distinct, of which ${number(gap.always_failing_count)} always failed`],
      [
        "Attribution",
        gap.negative_attribution_sum !== 0 && `${gap.negative_attribution_sum.toFixed(2)} in all`,
      ],
      [
        "Extractions",
        gap.low_confidence_count > 0 && `${number(gap.low_confidence_count)} of low confidence`,
      ],
      ["Onset", gap.onset && when(gap.onset)],
      ["Confirmed", gap.confirmed_at && when(gap.confirmed_at)],
      ["First seen", gap.first_seen !== gap.onset && when(gap.first_seen)],
      ["Last seen", when(gap.last_seen)],
      ["Context", contextLink("/gaps", gap)],
    ]),
  );
}
