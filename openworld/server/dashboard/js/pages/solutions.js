// Solutions that were applied, with their effect, and those that wait for a decision.

import { choice, param } from "../address.js";
import { get } from "../api.js";
import { h, words } from "../dom.js";
import { bareStatus, plain } from "../labels.js";
import { region } from "../region.js";
import { contextPicker, inContext, paged, pageOffset, tabs } from "../ui/filters.js";
import { empty, heading } from "../ui/parts.js";
import { solutionItem } from "../ui/solution.js";

const PAGE_SIZE = 30;
const VIEWS = { all: "All", applied: "Applied", suggested: "Suggested" };
const APPLIED = { all: "", applied: true, suggested: false };
const NONE_SUGGESTED = ["No suggestion is waiting", "Those for a confirmed gap appear here until they are applied."];
const NONE_APPLIED = [
  "Nothing has been applied",
  "Apply a suggested solution, and its failure rate before and since appears here.",
];

export function solutionsPage() {
  const lead = "What to try on each confirmed gap, and whether it worked.";
  return [heading("Solutions", { lead, controls: contextPicker() }), region(load, render)];
}

function load() {
  const applied = APPLIED[choice("view", VIEWS)];
  return get("/solutions", { applied, context: param("context"), limit: PAGE_SIZE, offset: pageOffset() });
}

function render(page) {
  const groups = Map.groupBy(page.items, (each) => `${each.gap_id} ${Boolean(each.solution.effect)}`);
  const [title, advice] = choice("view", VIEWS) === "applied" ? NONE_APPLIED : NONE_SUGGESTED;
  const none = empty("solutions", title + inContext(), advice);
  return h(
    "div.card",
    tabs("view", "View", VIEWS),
    paged(page, PAGE_SIZE, () => [...groups.values()].map(group), none),
  );
}

function group(items) {
  const [{ gap_id: id, gap_title: title, gap_status: status, solution }] = items;
  const link = h("a.link.cut", { href: `/gaps/${id}`, "data-row": true }, words(title));
  return [
    h(
      "h2.group",
      h("span.faint", solution.effect ? "Applied to" : "Suggested for"),
      link,
      h("span.faint", plain(bareStatus(status))),
    ),
    h(
      "ul.solutions",
      items.map((each) => solutionItem({ id, last_command: each.gap_last_command }, each.solution, each.attempts)),
    ),
  ];
}
