// What is new to the agent: emerging topics, the clusters of novel requests, and a map.

import { param } from "../address.js";
import { get } from "../api.js";
import { topicMap } from "../charts/map.js";
import { h, words } from "../dom.js";
import { contextName, log, number, whenLogged } from "../format.js";
import { region } from "../region.js";
import { clusterName, gapLink, growth, markKnownButton, responseBadge } from "../ui/cluster.js";
import { emergingTopics } from "../ui/emerging.js";
import { contextPicker, inContext, paged, pageOffset, searchBox } from "../ui/filters.js";
import { runsLink } from "../ui/outcomes.js";
import { card, empty, heading, rowLink, table } from "../ui/parts.js";

const PAGE_SIZE = 25;

export function noveltyPage() {
  return [
    heading("Novelty", {
      lead: "What users began to ask, and requests unlike any that the agent is known to handle.",
    }),
    h("div.filters", { role: "search" }, searchBox("Search topics and clusters"), contextPicker()),
    emergingTopics(),
    h("div.filters", h("h2", "Clusters of novel requests")),
    region(loadClusters, clusters),
    region(loadMap, map),
  ];
}

function loadMap() {
  return Promise.all([get("/map", { context: param("context") }), get("/contexts", { limit: 1 })]);
}

function map([{ points, left_out: leftOut }, contexts]) {
  const busiest = !param("context") && contexts.total > 1;
  const note = [
    "Similar topics are grouped, but neighbouring groups may be unrelated",
    leftOut > 0 && `. ${number(leftOut)} smaller topics are left out`,
  ];
  const none = empty("novelty", "Nothing to map yet", "Topics appear here as outcomes arrive.");
  return card(
    busiest ? "Map of the busiest context" : "Map of topics",
    { note },
    points.length ? topicMap(points) : none,
  );
}

function loadClusters() {
  return get("/clusters", {
    context: param("context"),
    q: param("q"),
    limit: PAGE_SIZE,
    offset: pageOffset(),
  });
}

function clusters(page) {
  const columns = [
    { name: "Cluster", cell: summary },
    ...(log.timed ? [{ name: "Latest 7 days", kind: "fit wide-only", cell: growth }] : []),
    { name: "Requests", kind: "fit figure", cell: size },
    {
      name: h("span.unseen", "Action"),
      kind: "fit roomy-only",
      cell: (each) => markKnownButton(each, { kind: "raised" }),
    },
  ];
  const none = param("q")
    ? empty("search", "No cluster matches", "Try other words.")
    : empty(
        "novelty",
        `Nothing new is recurring${inContext()}`,
        "A cluster forms when several novel requests are alike. It leaves once the agent handles them.",
      );
  return h("div.card", paged(page, PAGE_SIZE, (items) => [table(columns, items), stages(items)], none));
}

function stages(clusters) {
  const ofEach = new Map(clusters.map((each) => [each.response, each])).values();
  return h("ul.stages", [...ofEach].map((each) => h("li", responseBadge(each), each.response_meaning)));
}

function summary(cluster) {
  return [
    h("div.row-title", rowLink(`/clusters/${cluster.id}`, clusterName(cluster))),
    h(
      "div.meta",
      responseBadge(cluster),
      log.timed && h("span", "Since ", whenLogged(cluster.first_seen)),
      !param("context") && h("span.cut", words(contextName(cluster.context))),
      gapLink(cluster, "See its gap"),
    ),
  ];
}

function size({ id, member_count: count, growth: days }) {
  return [runsLink({ cluster: id }, number(count)), log.timed && days.at(-1) > 0 && h("p.faint", `+${number(days.at(-1))} in a day`)];
}
