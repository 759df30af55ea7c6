// Controls whose whole state is a parameter of the address.

import { go, param, withParams } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { contextName, number, shortenMiddle } from "../format.js";
import { icon } from "./icons.js";
import { empty } from "./parts.js";

const TYPING_MILLISECONDS = 200; // the pause after which a search is sent

export function searchBox(label) {
  let timer;
  const search = () => input.isConnected && go(withParams({ q: input.value }), { replace: true });
  const input = h("input", {
    type: "search",
    name: "q",
    value: param("q"),
    maxlength: 500,
    dir: "auto",
    autocomplete: "off",
    placeholder: label,
    "aria-label": label,
    "data-param": true,
    "data-shortcut": "/",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(search, TYPING_MILLISECONDS);
    },
    onkeydown(event) {
      if (event.key === "ArrowDown") document.querySelector("[data-row]")?.focus();
    },
  });
  return h("div.search", icon("search"), input, h("kbd", { "aria-hidden": "true" }, "/"));
}

/** `choices` maps values to their names. The empty value is the default. */
export function picker(name, label, choices) {
  const onchange = (event) => go(withParams({ [name]: event.target.value }));
  const attributes = { name, "aria-label": label, "data-param": true, onchange };
  return h("select", attributes, options(name, Object.entries(choices)));
}

export function contextPicker(byDefault = "All contexts") {
  return listPicker("context", "Context", byDefault, (each) => [each.context_hash, contextName(each.context)]);
}

export function releasePicker() {
  return listPicker("release", "Release", "Any release", (each) => [each.name, each.name]);
}

/** It stays hidden while the server's list has only one item. */
function listPicker(name, label, byDefault, entry) {
  const select = picker(name, label, {});
  select.hidden = true;
  const offer = ({ items }) => {
    const named = items.map(entry).map(([value, text]) => [value, shortenMiddle(text, 60)]);
    fill(select, options(name, [["", byDefault], ...named]));
    select.hidden = items.length < 2 && !param(name);
  };
  get(`/${name}s`, { limit: 500 }).then(offer, () => {}); // the page's own region reports a failure
  return select;
}

/** Pickers that a phone shows only on request, so that the list starts on its first screen. */
export function foldedOnPhone(pickers) {
  const toggle = h(
    "button.button.fold",
    {
      "aria-expanded": String(pickers.some(({ name }) => param(name))),
      onclick: () => (toggle.ariaExpanded = String(toggle.ariaExpanded !== "true")),
    },
    "Filters",
  );
  return [toggle, pickers];
}

/** Links that set one parameter. */
export function tabs(
  name,
  label,
  choices,
  { counts = {}, kind = "tabs", byDefault = Object.keys(choices)[0] } = {},
) {
  const current = Object.hasOwn(choices, param(name)) ? param(name) : byDefault;
  const address = (value) => withParams({ [name]: value !== byDefault && value });
  const tab = ([value, text]) =>
    h(
      "a",
      {
        href: address(value),
        // Another filter may have changed while the list that holds this tab was still loading.
        onclick: (event) => event.currentTarget.setAttribute("href", address(value)),
        "aria-current": value === current && "true",
      },
      text,
      value in counts && h("span.count", number(counts[value])),
    );
  return h("nav", { class: kind, "aria-label": label }, Object.entries(choices).map(tab));
}

export function pageOffset() {
  return Math.max(0, Number.parseInt(param("offset"), 10) || 0);
}

/** A page of a list and its pager. `none` says that the whole list is empty, which only its first page can tell. */
export function paged(page, size, show, none) {
  if (page.items.length) return [show(page.items), pager(page, size)];
  if (!pageOffset()) return none;
  const first = h("a.button", { href: withParams({}) }, "Go to the first page");
  return empty("search", "This page is past the end", "The list is shorter than this link expects.", first);
}

/** Words to end a claim that there is nothing, which holds only for what was chosen. */
export function inContext() {
  return param("context") ? " in this context" : "";
}

function pager(page, size) {
  const offset = pageOffset();
  if (!offset && page.next_offset === null) return null;
  const step = (name, to) =>
    to === null
      ? h("button.button", { disabled: true }, name)
      : h("a.button", { href: withParams({ offset: to }), "data-key": name, onclick: showTop }, name);
  const range = `${number(offset + 1)}–${number(offset + page.items.length)}`;
  return h(
    "div.pager",
    h("span.faint", range, page.total !== null && ` of ${number(page.total)}`),
    step("Previous", offset ? Math.max(0, offset - size) : null),
    step("Next", page.next_offset),
  );
}

/** After Back or Forward, the controls follow the address. */
export function syncFilters(root) {
  for (const control of root.querySelectorAll("[data-param]")) {
    if (control.value !== param(control.name)) control.value = param(control.name);
    if (control.selectedIndex === -1) control.selectedIndex = 0;
  }
}

function showTop(event) {
  const list = event.target.closest(".card");
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

function options(name, entries) {
  return entries.map(([value, text]) =>
    h("option", { value, selected: value === param(name) }, text),
  );
}
