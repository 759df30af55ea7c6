// What got worse or better between two releases.

import { go, param, withParams } from "../address.js";
import { get } from "../api.js";
import { h, words } from "../dom.js";
import { number, sentence, shorten } from "../format.js";
import { region } from "../region.js";
import { contextPicker } from "../ui/filters.js";
import { badge, card, empty, heading, notice, table } from "../ui/parts.js";

const FLIPS_SHOWN = 50;
const TONES = { worse: "bad", mixed: "bad", better: "good", same: "neutral", unknown: "warn" };

export function releasesPage() {
  return [
    heading("Releases", { lead: "What got worse or better from one release to another." }),
    region(load, render, { live: false }), // a comparison is too much work to repeat every few seconds
  ];
}

/** By default, the newest release is compared with the one before it. */
async function load() {
  const context = param("context");
  const names = (await get("/releases", { context, limit: 500 })).items.map((each) => each.name);
  const after = param("after", names[0]);
  const before = param("before", names[names.indexOf(after) + 1] ?? names.find((name) => name !== after));
  const failed = (error) => ({ error: error.message });
  const found = before && after && (await get("/compare", { before, after, context }).catch(failed));
  return { names, before, after, found };
}

function render({ names, before, after, found }) {
  const choose = (name, current) =>
    h(
      "select",
      {
        "aria-label": `Release ${name}`,
        onchange: (event) => go(withParams({ before, after, [name]: event.target.value })),
      },
      [...new Set([...names, current])].map((value) =>
        h("option", { value, selected: value === current }, `${sentence(name)}: ${shorten(value, 40)}`),
      ),
    );
  return [
    h("div.filters", found && [choose("before", before), choose("after", after)], contextPicker()),
    found && !found.error ? report(found) : h("div.card", nothing(found)),
  ];
}

function nothing(found) {
  return found
    ? empty("warning", "These could not be compared", found.error)
    : empty("releases", "Nothing to compare yet", "Report release with your outcomes. It takes two releases.");
}

function report(found) {
  const symbol = ["same", "better"].includes(found.verdict) ? "check" : "warning";
  return [
    notice(TONES[found.verdict], symbol, found.summary),
    changes("Overall", found.overall, found.notes.join(" ")),
    changes("Worse", found.worse),
    changes("Better", found.better),
    changes("Changed", found.changed, "The agent acts differently, with no clear effect on failures."),
    flips("Newly failing", found.newly_failing),
    flips("Newly passing", found.newly_passing),
    cases("Vanished", found.vanished),
    cases("Lost their verdict", found.lost_verdict),
  ];
}

function changes(title, rows, note) {
  const columns = [
    { name: "What", cell: summary },
    { name: "Failed before", kind: "fit figure", cell: (change) => rate(change.before) },
    { name: "Failed after", kind: "fit figure", cell: (change) => rate(change.after) },
    { name: "Like for like", kind: "fit figure roomy-only", cell: difference },
  ];
  return rows.length > 0 && card(title, { note }, table(columns, rows));
}

function summary(change) {
  const overall = change.kind === "overall";
  const verdict = change.verdict === "same" ? "No clear change" : sentence(change.verdict);
  return [
    h(
      "div.row-title",
      h("strong", words(overall || change.behavior ? sentence(change.title) : change.title)),
      overall ? badge(verdict, TONES[change.verdict]) : badge(sentence(change.kind)),
      change.verdict_source === "inferred" && badge("Inferred"),
    ),
    !overall && change.examples.map((each) => h("p.muted.cut", "“", words(each.text), "”")),
  ];
}

function rate({ failure_count: failures, outcome_count: outcomes }) {
  if (!outcomes) return "–";
  return [h("strong", `${((100 * failures) / outcomes).toFixed(1)}%`), h("p.faint", `${number(failures)} of ${number(outcomes)}`)];
}

function difference(change) {
  if (change.difference === null) return "–";
  const points = (share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}`;
  return [
    h("strong", `${points(change.difference)} points`),
    h("p.faint", change.interval.map(points).join(" to ")),
  ];
}

function flips(title, rows) {
  return cases(title, rows.map((flip) => flip.after));
}

function cases(title, rows) {
  const cell = ({ id, text, error, response }) => [
    h("p", words(text)),
    h("p.muted.cut", words(id), (error || response) && [": ", words(error || response)]),
  ];
  const note = rows.length > FLIPS_SHOWN && `The first ${FLIPS_SHOWN} are shown.`;
  const list = table([{ name: "Request", cell }], rows.slice(0, FLIPS_SHOWN));
  return rows.length > 0 && card(`${title}: ${number(rows.length)}`, { note }, list);
}
