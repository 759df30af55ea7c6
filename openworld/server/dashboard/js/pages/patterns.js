// Rules distilled from what repeats.

import { choice, param, withParams } from "../address.js";
import { get } from "../api.js";
import { h, words } from "../dom.js";
import { counted, log, number, when } from "../format.js";
import { PATTERN_TYPES, STANCES } from "../labels.js";
import { region } from "../region.js";
import { stanceBadge } from "../ui/badges.js";
import { contextPicker, inContext, paged, pageOffset, picker, searchBox, tabs } from "../ui/filters.js";
import { empty, heading, rowLink, table } from "../ui/parts.js";

const PAGE_SIZE = 50;
const TYPES = { "": "All", ...PATTERN_TYPES };

export function patternsPage() {
  return [
    heading("Patterns", { lead: "What works and how people correct the agent, as rules that it can load." }),
    h(
      "div.filters",
      { role: "search" },
      searchBox("Search patterns"),
      picker("status", "Status", { "": "Any status", ...STANCES }),
      contextPicker(),
    ),
    region(load, render),
  ];
}

function load() {
  const filters = Object.fromEntries(["q", "status", "context", "user", "tool"].map((name) => [name, param(name)]));
  return get("/patterns", {
    ...filters,
    type: choice("type", TYPES),
    limit: PAGE_SIZE,
    offset: pageOffset(),
  });
}

function render(page) {
  const columns = [
    { name: "Pattern", cell: summary },
    { name: "Occurrences", kind: "fit figure", cell: reach },
    log.timed && { name: "Last seen", kind: "fit figure faint wide-only", cell: (each) => when(each.last_seen) },
  ].filter(Boolean);
  const none =
    ["q", "status", "user", "tool"].some((name) => param(name))
      ? empty("search", "No pattern matches", "Try other words, or fewer filters.")
      : empty(
          "patterns",
          `No patterns${choice("type", TYPES) && " of this type"}${inContext()} yet`,
          "They come from what repeats: the tools of runs that succeeded, corrections, and the requests of one user_id.",
        );
  return h(
    "div.card",
    tabs("type", "Type", TYPES),
    ["user", "tool"].map(onlyFor),
    paged(page, PAGE_SIZE, (patterns) => table(columns, patterns), none),
  );
}

function onlyFor(name) {
  const all = h("a.link", { href: withParams({ [name]: "" }) }, "Show all");
  return param(name) && h("p.card-text", `Only those of the ${name} `, h("strong", words(param(name))), ". ", all);
}

function summary(pattern) {
  return [
    h("div.row-title", rowLink(`/patterns/${pattern.id}`, pattern.title)),
    h("p.muted.cut", "“", words(pattern.instance.request), "”"),
    h(
      "div.meta",
      stanceBadge(pattern),
      h("span", PATTERN_TYPES[pattern.type]),
      pattern.automatable && h("span", "Can be automated"),
    ),
  ];
}

function reach(pattern) {
  return [h("a.link.raised", { href: `/patterns/${pattern.id}` }, number(pattern.occurrences)), h("p.faint", counted(pattern.session_count, "session"))];
}
