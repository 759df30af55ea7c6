// Topics that users began to ask about.

import { param } from "../address.js";
import { get } from "../api.js";
import { h, words } from "../dom.js";
import { contextName, number, percent, when } from "../format.js";
import { region } from "../region.js";
import { runsLink } from "./outcomes.js";
import { card, empty, table } from "./parts.js";

const TITLE = "Emerging topics";
const MOST = 20;
const MOST_CONTEXTS = 100; // that the server looks at, unless one is chosen
const EXAMPLES = 3;

export function emergingTopics() {
  const none = () =>
    param("q").trim()
      ? empty("search", "No emerging topic matches", "Try other words.")
      : empty(
          "novelty",
          "No topic has emerged",
          "One appears here when many users ask what next to nobody asked before. A context’s first traffic does not count.",
        );
  return region(load, (found) => topics(found, none));
}

/** For the search on another page, which shows them only if they match and `applies()`. */
export function matchingTopics(applies) {
  const render = (found) => found !== null && found[0].total > 0 && topics(found);
  return region(() => (param("q").trim() && applies() ? load() : null), render, { waiting: null });
}

function load() {
  return Promise.all([
    get("/emerging", { context: param("context"), q: param("q"), limit: MOST }),
    get("/contexts", { limit: 1 }).then((page) => page.total),
  ]);
}

function topics([page, contexts], none) {
  const columns = [
    { name: "Topic", cell: (topic) => summary(topic, contexts > 1) },
    { name: "Requests", kind: "fit figure", cell: volume },
    { name: "Success rate", kind: "fit figure", cell: successRate },
  ];
  const note = [
    "What users began to ask, most notable first",
    !param("context") && contexts > MOST_CONTEXTS && `, in the ${MOST_CONTEXTS} busiest contexts`,
    page.total > MOST && `. These are ${MOST} of ${number(page.total)}`,
  ];
  return card(TITLE, { note }, page.total ? table(columns, page.items) : none());
}

function summary(topic, withContext) {
  const quote = (text) => h("p.muted.cut", { title: text }, "“", words(text), "”");
  return [
    h("div.row-title", h("strong", h("bdi.words.clamp", topic.title))),
    topic.examples.slice(0, EXAMPLES).map(quote),
    h(
      "div.meta",
      h("span", "Started ", when(topic.started_at)),
      withContext && h("span.cut", words(contextName(topic.context))),
      topic.gap_id && h("a.link", { href: `/gaps/${topic.gap_id}` }, "See its gap"),
    ),
  ];
}

function volume({ id, context_hash: context, outcome_count: count, estimated }) {
  return [runsLink({ emerging: id, context }, number(count)), estimated && h("p.faint", "estimated")];
}

function successRate({ success_rate: rate, scored_count: scored }) {
  if (rate === null) return h("span.faint", "Unscored");
  return [h("strong", percent(rate)), h("p.faint", `of ${number(scored)} scored`)];
}
