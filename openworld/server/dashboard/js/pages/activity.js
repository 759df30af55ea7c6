// Is the pipeline well, and what has it just done?

import { choice } from "../address.js";
import { get } from "../api.js";
import { rateChart } from "../charts/rate.js";
import { h, words } from "../dom.js";
import { counted, log, number, percent, when, whenLogged } from "../format.js";
import { region } from "../region.js";
import { undoMarkButton } from "../ui/cluster.js";
import { commandList, eventList } from "../ui/events.js";
import { paged, pageOffset, tabs } from "../ui/filters.js";
import { jobState, loadStatus } from "../ui/job.js";
import { runsLink } from "../ui/outcomes.js";
import { card, empty, facts, heading, notice } from "../ui/parts.js";
import { periodHours, periodTabs } from "../ui/periods.js";

const PAGE_SIZE = 25;
const FEEDS = {
  gaps: {
    name: "Gaps",
    load: (paging) => get("/events", { stream: ["gaps", "feedback"], ...paging }),
    show: eventList,
    none: ["No gap events yet", "Changes of status, solutions and feedback to the agent appear here."],
  },
  novelty: {
    name: "Novelty",
    load: (paging) => get("/events", { stream: "novelty", ...paging }),
    show: eventList,
    none: ["No novelty events yet", "Requests appear here as they are scored, and clusters as they grow."],
  },
  triage: {
    name: "Triage",
    load: (paging) => get("/triage", paging),
    show: (log, names) => commandList(log, names, null, undoMarkButton),
    none: [
      "Nobody has triaged anything",
      "Decisions from here, the API and the command line appear with who made them and why.",
    ],
  },
  rejects: {
    name: "Rejects",
    load: (paging) => get("/rejects", paging),
    show: (rejects) => h("ol.rejects", rejects.map(reject)),
    none: ["No record was rejected", "One that cannot be used appears here, with the cause and its place."],
  },
};

export function activityPage() {
  const traffic = region(() => get("/series", { hours: periodHours() }), trafficCard);
  return [
    heading("Activity", {
      lead: "The pipeline's health, and what it has just done. This page keeps itself current.",
    }),
    h(
      "div.columns",
      h("div.stack", traffic, region(loadFeed, feed)),
      h(
        "div.stack.first",
        region(loadStatus, health),
      ),
    ),
  ];
}

function trafficCard(series) {
  if (!log.timed) return null;
  const none = empty(
    "activity",
    "No scored outcomes",
    "The chart begins with the first outcome that has success or a score.",
  );
  const inferred = series.verdict_source === "inferred";
  const name = inferred ? "Inferred failure rate" : "Failure rate";
  return card(
    inferred ? "Runs with no verdict" : "All traffic",
    { controls: periodTabs() },
    series.points.length ? rateChart(series, name) : none,
  );
}

function loadFeed() {
  return Promise.all([
    FEEDS[choice("feed", FEEDS)].load({ limit: PAGE_SIZE, offset: pageOffset() }),
    get("/status"),
  ]);
}

/** What has been posted or read, and is neither an outcome nor a reject yet. */
function undecided(status) {
  return [
    [status.intake_waiting_count, "posted record", "a job"],
    [status.waiting_trace_count, "trace", "more spans"],
    [status.waiting_score_count, "score", "a matching outcome"],
  ]
    .filter(([count]) => count)
    .map(([count, noun, what]) => `${counted(count, noun)} for ${what}`)
    .join(", ");
}

function feed([page, status]) {
  const chosen = choice("feed", FEEDS);
  const waiting = chosen === "rejects" && undecided(status);
  const { show } = FEEDS[chosen];
  const none = waiting
    ? ["No reject is stored yet", `Waiting, and may yet be rejected: ${waiting}.`]
    : FEEDS[chosen].none;
  const names = Object.fromEntries(Object.entries(FEEDS).map(([key, { name }]) => [key, name]));
  return h(
    "div.card",
    tabs("feed", "Feed", names, { counts: { rejects: status.reject_count } }),
    waiting && page.items.length > 0 && h("p.card-text.faint", `More may follow. Waiting: ${waiting}.`),
    paged(page, PAGE_SIZE, (items) => show(items, page.names), empty("check", ...none)),
  );
}

function reject({ source, position, cause, record, rejected_at: time }) {
  return h(
    "li",
    h("p", h("strong", words(cause))),
    h("p.faint", words(source), `, position ${position} · `, when(time)),
    record && h("pre", { tabindex: 0 }, record),
  );
}

function health(status) {
  const { tone, name, detail } = jobState(status);
  const state = h(
    "div.card-text",
    h("p.state", h("span.dot", { class: tone }), h("strong", name)),
    h("p.muted.words", detail),
  );
  if (status.unknown) return card("Pipeline", {}, state);
  const waiting = (count, noun) => (count ? `${counted(count, noun)} waiting` : "None waiting");
  const share = (count, filters) => [
    count && filters ? runsLink(filters, number(count)) : number(count),
    count > 0 && h("span.faint", ` · ${percent(count / status.outcome_count)} of all`),
  ];
  const rejected = status.reject_count
    ? h("a.link", { href: "/activity?feed=rejects" }, number(status.reject_count))
    : "0";
  const stopped = ([name, reason]) =>
    notice("bad", "warning", `The ${name} webhook is stopped (${reason}). Mend the endpoint or its URL, and restart the job.`);
  return [
    Object.entries(status.stopped_webhooks).map(stopped),
    card(
      "Pipeline",
      {},
      state,
      facts([
        ["Latest outcome", status.clock ? whenLogged(status.clock) : "None yet"],
        ["Intake", waiting(status.intake_waiting_count, "record")],
        ["Waiting since", status.intake_waiting_since && when(status.intake_waiting_since)],
        ["Unfinished traces", waiting(status.waiting_trace_count, "trace")],
        ["Unmatched scores", waiting(status.waiting_score_count, "score")],
        ["Commands", waiting(status.queued_command_count, "command")],
        ["Alerts", waiting(status.waiting_alert_count, "alert")],
        ["Model", status.embedding && words(status.embedding)],
        ["Version", status.version],
      ]),
    ),
    card(
      "Totals",
      {},
      facts([
        ["Outcomes", runsLink({}, number(status.outcome_count))],
        ["Failed", share(status.failure_count, { verdict: "failed", source: "given" })],
        ["Unscored", share(status.outcome_count - status.failure_count - status.success_count, !status.inferred_failure_count && { verdict: "unscored" })],
        [
          "Inferred failures",
          status.inferred_outcome_count > 0 &&
            [runsLink({ source: "inferred" }, number(status.inferred_failure_count)), ` of ${number(status.inferred_outcome_count)} runs with no verdict`],
        ],
        ["Late", share(status.late_count)],
        ["Rejected", rejected],
        ["Contexts", number(status.context_count)],
      ]),
    ),
  ];
}
