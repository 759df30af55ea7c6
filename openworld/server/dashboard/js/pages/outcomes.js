// Every stored run, by any filter.

import { go, param, withParams } from "../address.js";
import { get } from "../api.js";
import { h, words } from "../dom.js";
import { counted, moment, shorten, shortId } from "../format.js";
import { gapName, SIGNALS } from "../labels.js";
import { region } from "../region.js";
import { contextPicker, foldedOnPhone, paged, pageOffset, picker, releasePicker, searchBox } from "../ui/filters.js";
import { icon } from "../ui/icons.js";
import { outcomeTable } from "../ui/outcomes.js";
import { empty, heading } from "../ui/parts.js";

const PAGE_SIZE = 25;
const VERDICTS = { "": "Any verdict", failed: "Failed", succeeded: "Succeeded", unscored: "Unscored" };
const PICKED = ["q", "verdict", "signal", "release", "context"];
const TYPED = {
  session: "Session",
  user: "User",
  id: "Outcome id",
  tool: "Tool",
  failed_tool: "Tool that failed",
  error: "Error",
  attribute: "Attribute",
  gap: "Gap",
  cluster: "Cluster",
  since: "From",
  until: "Before",
};
const LINKED = {
  unexplained: () => "Failures that no gap holds",
  source: (value) => `Verdict: ${value}`,
  emerging: () => "In an emerging topic",
};
const isTime = (name) => name === "since" || name === "until";

export function outcomesPage() {
  return [
    heading("Outcomes", { lead: "Every stored run, latest first. Open one to read it or to judge it." }),
    h(
      "div.filters",
      { role: "search" },
      searchBox("Search requests and errors"),
      foldedOnPhone([
        picker("verdict", "Verdict", VERDICTS),
        picker("signal", "Signal", { "": "Any signal", ...SIGNALS }),
        releasePicker(),
        contextPicker(),
      ]),
    ),
    exactFilter(),
    region(load, render),
  ];
}

/** Adds a filter whose value is typed. */
function exactFilter() {
  const value = h("input", { "aria-label": "Value", placeholder: "Its exact value", required: true, dir: "auto" });
  const onchange = () => {
    [value.value, value.type] = ["", isTime(field.value) ? "datetime-local" : "text"];
    value.placeholder = field.value === "attribute" ? "Such as model=small" : "Its exact value";
  };
  const options = Object.entries(TYPED).map(([name, text]) => h("option", { value: name }, text));
  const field = h("select", { "aria-label": "Filter by", onchange }, options);
  const onsubmit = (event) => {
    event.preventDefault();
    go(withParams({ [field.value]: isTime(field.value) ? new Date(value.value).toISOString() : value.value.trim() }));
    value.value = "";
  };
  return h("form.filters.exact", { onsubmit }, field, value, h("button.button", "Add filter"));
}

function filters() {
  const query = new URLSearchParams(location.search);
  const names = [...PICKED, ...Object.keys({ ...TYPED, ...LINKED })].filter((name) => param(name));
  return Object.fromEntries(names.map((name) => [name, query.getAll(name)]));
}

/** A filter that the server refuses stays on the page, where it can be removed. */
function load() {
  const refused = (error) => ([400, 404].includes(error.status) ? { refusal: error.message } : Promise.reject(error));
  const gap = param("gap") && get("/gaps", { q: param("gap"), limit: 1 }).then((page) => page.items[0], () => null);
  return Promise.all([get("/outcomes", { ...filters(), probability: false, limit: PAGE_SIZE, offset: pageOffset() }).catch(refused), gap]);
}

function render([page, gap]) {
  const chosen = Object.entries(filters());
  const clear = h("a.button", { href: "/outcomes" }, "Clear filters");
  const none = chosen.length
    ? empty("search", "No stored run matches", page.refusal ?? "Try other words, or fewer filters.", clear)
    : empty("outcomes", "No outcomes yet", "The Gaps page says how to send some.");
  const chips = chosen.filter(([name]) => !PICKED.includes(name)).map(([name, values]) => chip(name, values, gap));
  return [
    h("div.chips", page.total > 0 && h("strong", counted(page.total, "run")), chips),
    h("div.card", page.refusal ? none : paged(page, PAGE_SIZE, outcomeTable, none)),
  ];
}

function chip(name, [value, ...more], gap) {
  const shown = {
    gap: () => (gap ? h("a.link", { href: `/gaps/${gap.id}` }, words(shorten(gapName(gap), 60))) : words(value)),
    cluster: () => h("a.link", { href: `/clusters/${encodeURIComponent(value)}` }, shortId(value)),
    id: () => (more.length ? `any of ${more.length + 1}` : words(value)),
  };
  const plain = () => words(isTime(name) && Date.parse(value) ? moment(value) : shorten(value, 80));
  const text = LINKED[name]?.(value) ?? [`${TYPED[name]}: `, (shown[name] ?? plain)()];
  const remove = { href: withParams({ [name]: "" }), "aria-label": `Remove the filter ${TYPED[name] ?? name}` };
  return h("span.chip", h("span", text), h("a.tool", remove, icon("close")));
}
