// Search by meaning, for what the words alone miss.

import { param } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { bareStatus, plain } from "../labels.js";
import { failure, region } from "../region.js";
import { card, rowLink, table } from "./parts.js";

const MOST = 5;

export function nearest() {
  const load = () =>
    param("q").trim() ? get("/search", { q: param("q"), context: param("context"), limit: MOST }) : [];
  // A server that has no model cannot search by meaning, and the search by words stands.
  const failed = (error) =>
    error.status
      ? card("Nearest in meaning", {}, h("p.card-text.faint.words", error.message))
      : failure(error);
  return region(load, render, { waiting: null, live: false, failed });
}

function render(found) {
  const columns = [
    { name: "Gap or cluster", cell: summary },
    { name: "Similarity", kind: "fit figure", cell: (each) => each.similarity.toFixed(2) },
  ];
  return found.length > 0 && card("Nearest in meaning", { note: "Topics, in any status" }, table(columns, found));
}

function summary({ kind, id, title, status, size }) {
  const about =
    kind === "gap"
      ? [`${plain(bareStatus(status))} gap`, size ? counted(size, "failure") : "Unscored"]
      : ["Novel cluster", counted(size, "request")];
  return [
    h("div.row-title", rowLink(`/${kind}s/${id}`, title)),
    h(
      "div.meta",
      about.map((text) => h("span", text)),
    ),
  ];
}
