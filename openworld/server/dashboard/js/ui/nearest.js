// Search by meaning, for what the words alone miss.

import { param } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { bareStatus, plain } from "../labels.js";
import { failure, region } from "../region.js";
import { card, rowLink, table } from "./parts.js";

const MOST = 5;

/** `filters()` gives the words and the filters of the list above. */
export function nearest(filters) {
  const load = () => (param("q").trim() ? get("/search", { ...filters(), limit: MOST }) : []);
  // A server that has no model cannot search by meaning, and the search by words stands.
  const failed = (error) =>
    error.status
      ? card("Nearest in meaning", {}, h("p.card-text.faint.words", error.message))
      : failure(error);
  return region(load, render, { waiting: null, live: false, failed });
}

function render(found) {
  const columns = [
    { name: "Topic", cell: summary },
    { name: "Similarity", kind: "fit figure", cell: (each) => each.similarity.toFixed(2) },
  ];
  return found.length > 0 && card("Nearest in meaning", {}, table(columns, found));
}

function summary({ kind, id, context_hash: context, title, status, size }) {
  const about =
    kind === "gap"
      ? [`${plain(bareStatus(status))} gap`, size ? counted(size, "failure") : "Unscored"]
      : [kind === "cluster" ? "Novel cluster" : "Emerging topic", counted(size, "request")];
  return [
    h("div.row-title", rowLink(kind === "emerging" ? `/novelty?context=${context}` : `/${kind}s/${id}`, title)),
    h(
      "div.meta",
      about.map((text) => h("span", text)),
    ),
  ];
}
