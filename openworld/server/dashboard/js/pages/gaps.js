// Gaps, worst first.

import { choice, param, withParams } from "../address.js";
import { get } from "../api.js";
import { steadyBins } from "../charts/bins.js";
import { sparkline } from "../charts/sparkline.js";
import { h, words } from "../dom.js";
import { contextName, counted, log, number, percent, shortId, sum, when } from "../format.js";
import { explained } from "../gap/explained.js";
import { baseline, CATEGORIES, gapTitle, KINDS, SEVERITIES, standing, withoutRate } from "../labels.js";
import { region } from "../region.js";
import { kindMark, severityMark, statusBadge } from "../ui/badges.js";
import { matchingTopics } from "../ui/emerging.js";
import {
  contextPicker,
  foldedOnPhone,
  inContext,
  paged,
  pageOffset,
  picker,
  releasePicker,
  searchBox,
  tabs,
} from "../ui/filters.js";
import { nearest } from "../ui/nearest.js";
import { failuresOf, runsLink } from "../ui/outcomes.js";
import { empty, heading, notice, rowLink, skeleton, stat, table } from "../ui/parts.js";
import { welcome } from "../ui/welcome.js";

const PAGE_SIZE = 50;
const GAP_FILTERS = ["kind", "severity", "category", "release"];
const FILTERS = ["q", ...GAP_FILTERS, "context"];
const STATUSES = {
  confirmed: "Confirmed",
  monitoring: "Monitoring",
  dismissed: "Dismissed",
  resolved: "Resolved",
  all: "All",
};
const ORDERS = {
  "": "Worst first",
  avoidable: "Most failures to save",
  latest: "Latest first",
  rate: "Highest rate so far",
};
const NONE = {
  confirmed: ["No confirmed gaps", "A gap appears here once it fails clearly more often than the rest. Wrong answers show only in runs that have a verdict, which you can give under Review."],
  monitoring: ["Nothing is being monitored", "A gap appears here after its first few failures."],
  dismissed: [
    "Nothing is dismissed or snoozed",
    "Dismiss or snooze a gap to keep it quiet while it goes on counting.",
  ],
  resolved: [
    "Nothing is resolved",
    "Resolve a gap when its fix ships. It comes back if the failures do.",
  ],
  all: ["No gaps", "A gap appears here after its first few failures."],
};

export function gapsPage() {
  return [
    heading("Gaps", { lead: "Topics, errors, tools, attributes and behaviours with which the agent keeps failing." }),
    region(loadTotals, totals, { waiting: skeleton(2), failed: () => null }),
    h(
      "div.filters",
      { role: "search" },
      searchBox("Search gaps"),
      foldedOnPhone([
        picker("kind", "Kind", { "": "Any kind", ...KINDS }),
        picker("severity", "Severity", { "": "Any severity", ...SEVERITIES }),
        picker("category", "Category", { "": "Any category", ...CATEGORIES }),
        releasePicker(),
        contextPicker(),
        picker("sort", "Order", ORDERS),
      ]),
    ),
    region(loadList, list),
    explained(),
    matchingTopics(() => !GAP_FILTERS.some((name) => param(name))),
    nearest(filters),
  ];
}

function loadTotals() {
  return Promise.all(["/status", "/gap-counts", "/series"].map((path) => get(path, { context: param("context") })));
}

function totals([status, counts, series]) {
  if (!status.outcome_count) return null;
  const bins = steadyBins(series, 28);
  const of = (name) => bins.map((bin) => bin[name]);
  const inferred = log.timed ? series.verdict_source === "inferred" : status.inferred_outcome_count > status.rated_count;
  const inAll = inferred ? [status.inferred_failure_count, status.inferred_outcome_count] : [status.failure_count, status.rated_count];
  const [failures, outcomes] = log.timed ? [sum(of("failures")), sum(of("outcomes"))] : inAll;
  const trend = (name, tone) => outcomes > 0 && log.timed && sparkline(of(name), `Trend of ${name}`, tone);
  const period = log.timed ? "in the latest week" : "in all";
  // A log that marks only its failures is rated against all its runs.
  const ofAllRuns = !inferred && Math.max(outcomes, status.rated_count) > status.failure_count + status.success_count;
  const source = inferred ? "inferred" : !ofAllRuns && "given";
  const runs = { context: param("context"), since: log.timed && series.points[0]?.start, source };
  const rateName = param("context") ? "Failure rate of this context" : "Overall failure rate";
  const figures = h(
    "dl.card.stats",
    stat(
      "Confirmed gaps",
      number(counts.by_status.confirmed),
      `${number(counts.by_status.monitoring)} more being monitored`,
    ),
    stat(
      inferred ? "Inferred failure rate" : rateName,
      outcomes ? percent(failures / outcomes) : "–",
      [runsLink({ ...runs, verdict: "failed" }, counted(failures, "failure")), ` ${period}`],
      trend("failures", "bad"),
    ),
    stat(inferred ? "Runs with no verdict" : ofAllRuns ? "Outcomes" : "Scored outcomes", number(outcomes), inferred ? period : runsLink(runs, period), trend("outcomes", "neutral")),
    stat(
      "Novel clusters",
      number(status.cluster_count),
      h("a.link", { href: param("context") ? `/novelty?context=${encodeURIComponent(param("context"))}` : "/novelty" }, "See what is new"),
    ),
  );
  return [unseen(status), figures];
}

/** A wrong answer that reads well shows no signal, so few verdicts must never pass for good news. */
function unseen({ outcome_count: all, failure_count: failures, success_count: successes }) {
  const judged = failures + successes;
  if (2 * judged >= all) return null;
  const lead = judged ? `Only ${number(judged)} of ${number(all)} runs have` : "No run has";
  const review = h("a.link", { href: "/review" }, "Judge a few");
  return notice("warn", "info", `${lead} a verdict, so wrong answers cannot be seen${judged ? " in the others" : ""}. `, review, ".");
}

function filters() {
  const status = choice("status", STATUSES);
  const chosen = Object.fromEntries(FILTERS.map((name) => [name, param(name)]));
  return { ...chosen, status: status === "all" ? "" : status };
}

function loadList() {
  const paging = { limit: PAGE_SIZE, offset: pageOffset() };
  return Promise.all([
    get("/gaps", { ...filters(), ...paging, sort: param("sort") }),
    get("/status", { context: param("context") }),
  ]);
}

function list([page, totals]) {
  if (!totals.outcome_count && !param("context")) return h("div.card", welcome(totals));
  const status = choice("status", STATUSES);
  const filtered = FILTERS.some((name) => name !== "context" && param(name));
  const counts = filtered
    ? { [status]: page.total }
    : { ...totals.gaps, all: sum(Object.values(totals.gaps)) };
  const byRate = param("sort") === "rate";
  const columns = [
    { name: "Gap", cell: (gap) => summary(gap, status, totals.context_count > 1) },
    { name: "A fix saves", kind: "fit figure roomy-only", cell: saving },
    log.timed && { name: "Trend", kind: "fit wide-only", cell: trend },
    { name: byRate ? "Failure rate" : "Expected rate", kind: "fit figure", cell: (gap) => rate(gap, byRate) },
    { name: "Failures", kind: "fit figure roomy-only", cell: reach },
    log.timed && { name: "Last seen", kind: "fit figure faint widest-only", cell: (gap) => when(gap.last_seen) },
  ].filter(Boolean);
  return h(
    "div.card",
    tabs("status", "Status", STATUSES, { counts }),
    paged(page, PAGE_SIZE, (gaps) => table(columns, gaps), nothing(status, filtered, totals)),
  );
}

function summary(gap, listed, withContext) {
  return [
    h(
      "div.row-title",
      rowLink(`/gaps/${gap.id}`, gapTitle(gap)),
      standing(gap) !== listed && statusBadge(gap),
    ),
    gap.examples.length > 0 &&
      h("p.muted.cut", gap.kind === "topic" ? "“" : "In requests such as “", words(gap.examples[0]), "”"),
    h(
      "div.meta",
      kindMark(gap),
      gap.avoidable_failures > 0 && h("span.phone-only", `A fix saves ${counted(gap.avoidable_failures, "failure")}`),
      severityMark(gap.severity),
      h("span", CATEGORIES[gap.category]),
      withContext && h("span.cut", words(contextName(gap.context))),
      h("code.wide-only", shortId(gap.id)),
    ),
  ];
}

function trend(gap) {
  const label = `${counted(sum(gap.sparkline), "failure")} in the window`;
  return sparkline(gap.sparkline, label, gap.status === "confirmed" ? "bad" : "neutral");
}

function rate(gap, soFar) {
  const missing = withoutRate(gap);
  if (missing) return h("span.faint", missing);
  const share = soFar ? gap.failure_rate : gap.expected_rate;
  return [h("strong", share === null ? "–" : percent(share)), h("p.faint", baseline(gap).brief)];
}

function saving({ avoidable_failures: count }) {
  return count ? [h("strong", number(count)), h("p.faint", count === 1 ? "failure" : "failures")] : h("span.faint", "–");
}

function reach(gap) {
  return [
    runsLink(failuresOf(gap), gap.failure_count ? number(gap.failure_count) : "Requests"),
    h("p.faint", counted(gap.session_count, "session")),
  ];
}

function nothing(status, filtered, totals) {
  const button = (changes, name) => h("a.button", { href: withParams(changes) }, name);
  if (filtered) {
    const cleared = Object.fromEntries(FILTERS.map((name) => [name, ""]));
    const ways = h(
      "div.controls",
      status !== "all" && button({ status: "all" }, "Look in every status"),
      button(cleared, "Clear filters"),
    );
    if (!param("q").trim()) return empty("search", "No gap matches", "Try fewer filters.", ways);
    return empty("search", "No gap has these words", "Any that are near in meaning are listed below.", ways);
  }
  const watched = status === "confirmed" && totals.gaps.monitoring;
  const onward =
    watched > 0 && button({ status: "monitoring" }, `See ${counted(watched, "gap")} being monitored`);
  const [title, advice] = NONE[status];
  return empty("check", title + inContext(), advice, onward);
}
