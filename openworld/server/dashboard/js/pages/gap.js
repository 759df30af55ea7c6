// One gap: the verdict, the evidence, and what to do about it.

import { get } from "../api.js";
import { h } from "../dom.js";
import { gapActions } from "../gap/actions.js";
import { causes, details, timeline } from "../gap/evidence.js";
import { exampleRuns } from "../gap/runs.js";
import { verdict } from "../gap/verdict.js";
import { region } from "../region.js";
import { commandList, eventList } from "../ui/events.js";
import { paged, pageOffset } from "../ui/filters.js";
import { failuresOf, outcomeTable, runsLink } from "../ui/outcomes.js";
import { card, empty } from "../ui/parts.js";
import { periodHours } from "../ui/periods.js";
import { solutionItem } from "../ui/solution.js";
import { orMissing } from "./missing.js";

const PAGE_SIZE = 8;
const LOG_SIZE = 20;

export function gapPage(id) {
  return region(() => load(id), (data) => render(id, data), { failed: orMissing("No such gap") });
}

function load(id) {
  const part = (path, parameters) => get(`/gaps/${id}${path}`, parameters);
  const gap = part("");
  return Promise.all([
    gap,
    part("/series", { hours: periodHours() }),
    part("/failures", { limit: PAGE_SIZE, offset: pageOffset() }),
    part("/history", { limit: LOG_SIZE }),
    part("/triage", { limit: LOG_SIZE }),
    gap.then(({ context_hash: context }) => get("/series", { context })),
  ]);
}

function render(id, [gap, series, outcomes, history, log, traffic]) {
  const latest = (page) => ({ note: page.next_offset !== null && `The latest ${LOG_SIZE}` });
  const untouched = h("p.card-text.faint", "Nobody has acted on this gap yet.");
  return [
    verdict(gap, id),
    gapActions(gap),
    h(
      "div.columns",
      h(
        "div.stack",
        timeline(gap, series, history.items),
        causes(gap),
        solutions(gap),
        exampleRuns(gap),
        examples(gap, outcomes),
      ),
      h(
        "div.stack",
        details(gap, traffic),
        card("Triage log", latest(log), log.items.length ? commandList(log.items, log.names, gap.id) : untouched),
        card("History", latest(history), eventList(history.items, history.names, gap.id)),
      ),
    ),
  ];
}

function solutions(gap) {
  const why = gap.confirmed_at
    ? "Nothing in the evidence points to a fix."
    : "They are suggested once the gap is confirmed.";
  const items = gap.solutions.map((solution) => solutionItem(gap, solution, gap.attempts));
  return card(
    "Solutions",
    {},
    items.length ? h("ul.solutions", items) : empty("solutions", "No solutions yet", why),
  );
}

function examples(gap, page) {
  const none = h("p.card-text.faint", "No requests are stored here.");
  return card(
    "Examples",
    {
      note: gap.failure_count ? "Its failures, latest first" : "Latest first",
      controls: runsLink(failuresOf(gap), "Filter them"),
    },
    paged(page, PAGE_SIZE, (items) => outcomeTable(items, { ofFailures: true }), none),
  );
}
