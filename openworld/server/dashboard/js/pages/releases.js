// What got worse or better between two releases.

import { go, param, withParams } from "../address.js";
import { get } from "../api.js";
import { h, words } from "../dom.js";
import { number, sentence, shortenMiddle } from "../format.js";
import { KINDS, SIGNALS } from "../labels.js";
import { region } from "../region.js";
import { contextPicker } from "../ui/filters.js";
import { having, runsAddress, runsLink } from "../ui/outcomes.js";
import { badge, card, empty, heading, notice, rowLink, table } from "../ui/parts.js";

const FLIPS_SHOWN = 50;
const LIKE_FOR_LIKE =
  "Like for like is the change in the failure rate between similar requests, with its likely range. A different mix of traffic does not move it.";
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
        h("option", { value, selected: value === current }, `${sentence(name)}: ${shortenMiddle(value, 40)}`),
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
  const flips = (rows) => rows.map((flip) => flip.after);
  return [
    notice(TONES[found.verdict], symbol, found.summary),
    changes("Overall", found.overall, found, [LIKE_FOR_LIKE, ...found.notes].join(" ")),
    changes("Worse", found.worse, found),
    changes("Better", found.better, found),
    changes("Changed", found.changed, found, "The agent acts differently. That is not shown to cause failures, though it may follow from them."),
    cases("Newly failing", flips(found.newly_failing)),
    cases("Newly passing", flips(found.newly_passing)),
    cases("Vanished", found.vanished),
    cases("Lost their verdict", found.lost_verdict),
  ];
}

/** One row for each fault. Its other names are listed in that row. */
function changes(title, all, found, note) {
  const otherNames = (change) => all.filter((each) => each.same_as === change.title && each.verdict_source === change.verdict_source);
  const columns = [
    { name: "What", cell: (change) => summary(change, otherNames(change), found) },
    { name: "Failed before", kind: "fit figure", cell: (change) => rate(change, "before", found) },
    { name: "Failed after", kind: "fit figure", cell: (change) => rate(change, "after", found) },
    { name: "Like for like", kind: "fit figure roomy-only", cell: difference },
  ];
  return all.length > 0 && card(title, { note }, table(columns, all.filter((change) => !change.same_as)));
}

function nameOf({ kind, title }) {
  return { overall: sentence(title), behavior: sentence(title), signal: SIGNALS[title], topic: `“${title}”` }[kind] ?? title;
}

function summary(change, otherNames, found) {
  const overall = change.kind === "overall";
  const verdict = change.verdict === "same" ? "No clear change" : sentence(change.verdict);
  const side = change.verdict === "better" ? "before" : "after";
  const quote = ({ id, text }) => h("p.muted.cut", h("a.raised", { href: runsAddress({ id, release: found[side].name }) }, "“", words(text), "”"));
  const alias = (other) => h("li", `${KINDS[other.kind] ?? sentence(other.kind)}: `, failuresLink(other, side, found, words(nameOf(other))));
  return [
    h(
      "div.row-title",
      h("strong", words(nameOf(change))),
      overall ? badge(verdict, TONES[change.verdict]) : badge(KINDS[change.kind] ?? sentence(change.kind)),
      change.verdict_source === "inferred" && badge("Inferred"),
    ),
    !overall && change.examples.map(quote),
    otherNames.length > 0 && [h("p.faint.aliases", "Mostly the same failures:"), h("ul.quotes", otherNames.map(alias))],
  ];
}

/** Plain text where no filter selects them. */
function failuresLink(change, side, found, text) {
  const { failure_count: count, failure_ids: id } = change[side];
  const which = change.kind === "overall" ? {} : id.length ? { id } : having(change.kind, change.title);
  const runs = { release: found[side].name, context: param("context"), verdict: "failed", source: change.verdict_source };
  if (!count || !which) return text;
  return [runsLink({ ...runs, ...which }, text), id.length > 0 && id.length < count && h("span.faint", ` (lists ${id.length})`)];
}

function rate(change, side, found) {
  const { failure_count: failures, outcome_count: outcomes } = change[side];
  if (!outcomes) return "–";
  return [
    h("strong", `${((100 * failures) / outcomes).toFixed(1)}%`),
    h("p.faint", failuresLink(change, side, found, `${number(failures)} of ${number(outcomes)}`)),
  ];
}

function difference(change) {
  if (change.difference === null) return "–";
  const points = (share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}`;
  return [
    h("strong", `${points(change.difference)} points`),
    h("p.faint", change.interval.map(points).join(" to ")),
  ];
}

/** A case leads to its runs in both releases, where they share an id. */
function cases(title, rows) {
  const cell = ({ id, text, error, response }) => [
    rowLink(runsAddress({ id, context: param("context") }), text),
    h("p.muted.cut", words(id), (error || response) && [": ", words(error || response)]),
  ];
  const list = (count) => table([{ name: "Request", cell }], rows.slice(0, count));
  const first = list(FLIPS_SHOWN);
  const onclick = () => {
    first.replaceWith(list(rows.length));
    more.remove();
  };
  const more = rows.length > FLIPS_SHOWN && h("div.pager", h("button.button", { onclick }, `Show all ${number(rows.length)}`));
  return rows.length > 0 && card(`${title}: ${number(rows.length)}`, {}, first, more);
}
