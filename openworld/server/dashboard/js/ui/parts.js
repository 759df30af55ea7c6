// The small pieces that pages are made of.

import { h, svg } from "../dom.js";
import { contextName } from "../format.js";
import { icon } from "./icons.js";

/** A page's heading, which also names the tab. */
export function heading(title, { lead, parent, controls } = {}) {
  document.title = `${title} · openworld`;
  return h(
    "div.heading",
    h(
      "div",
      parent && h("a.parent", { href: parent.href }, icon("back"), parent.name),
      h("h1", h("bdi.words.clamp", title)),
      lead && h("div.lead", lead),
    ),
    controls && h("div.controls", controls),
  );
}

export function card(title, { note, controls } = {}, ...content) {
  const head = h("div.card-head", h("div", h("h2", title), note && h("p.faint", note)), controls);
  return h("section.card", head, content);
}

export function stat(name, value, note, figure) {
  return h("div.stat", h("dt", name), h("dd.stat-value", h("span", value), figure), h("dd.faint", note));
}

/** Pairs of a name and a value. One with no value is left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** A column is `{name, cell, kind}`, where `kind` holds the classes of its cells. */
export function table(columns, items) {
  const row = (item) =>
    h(
      "tr",
      columns.map(({ cell, kind }) => h("td", { class: kind }, cell(item))),
    );
  const head = h(
    "tr",
    columns.map(({ name, kind }) => h("th", { scope: "col", class: kind }, name)),
  );
  return h("table", h("thead", head), h("tbody", items.map(row)));
}

/** The link that makes its whole row clickable. */
export function rowLink(href, text) {
  return h("a.row-link", { href, "data-row": true }, h("bdi.words.clamp", text));
}

/** A context by name, as a link to its part of the list at `path`. */
export function contextLink(path, { context, context_hash: hash }) {
  return h("a.link", { href: `${path}?context=${hash}` }, h("bdi.words.clamp", contextName(context)));
}

export function badge(text, tone = "neutral") {
  return h("span.badge", { class: tone }, text);
}

/** A share of a bar. The figure that it shows must stand beside it as text. */
export function meter(share, tone) {
  const bar = (name, width) => svg(`rect.${name}`, { width: `${width * 100}%`, height: "100%", rx: 3 });
  return svg("svg.meter", { class: tone, "aria-hidden": "true" }, bar("track", 1), bar("level", share));
}

export function notice(tone, symbol, ...content) {
  return h("div.notice", { class: tone }, icon(symbol), h("p", content));
}

export function empty(symbol, title, advice, ...more) {
  return h("div.empty", icon(symbol), h("p.empty-title", title), h("p.words", advice), more);
}

export function skeleton(rows = 4) {
  const bones = Array.from({ length: rows }, () => h("span.bone"));
  return h("div.card.skeleton", h("span.unseen", "Loading"), bones);
}
