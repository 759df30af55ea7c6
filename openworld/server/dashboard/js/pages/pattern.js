// One pattern, and the dossier that an agent would read.

import { get } from "../api.js";
import { h, words } from "../dom.js";
import { counted, number, shortId, whenLogged } from "../format.js";
import { PATTERN_TYPES } from "../labels.js";
import { region } from "../region.js";
import { stanceBadge } from "../ui/badges.js";
import { dossierSections } from "../ui/dossier.js";
import { outcomeTable } from "../ui/outcomes.js";
import { card, facts, heading } from "../ui/parts.js";
import { orMissing } from "./missing.js";

export function patternPage(id) {
  const load = () => Promise.all([get(`/patterns/${id}`), get(`/patterns/${id}/outcomes`)]);
  return region(load, render, { failed: orMissing("No such pattern") });
}

function render([{ pattern, path, dossier, links, targets }, outcomes]) {
  const lead = h(
    "div.meta",
    stanceBadge(pattern),
    h("span", PATTERN_TYPES[pattern.type]),
    h("code", shortId(pattern.id)),
  );
  const link = (slug) => (Object.hasOwn(targets, slug) ? linkTo(targets[slug], links[slug], pattern) : slug);
  const sections = dossierSections(dossier, link).map(({ title, body }) =>
    card(title, {}, h("div.card-text.prose", body)),
  );
  return [
    heading(pattern.title, { parent: { name: "Patterns", href: "/patterns" }, lead }),
    h(
      "div.columns",
      h("div.stack", sections, evidence(pattern, outcomes)),
      h("div.stack", details(pattern, path, outcomes)),
    ),
  ];
}

/** A context, a tool or a user leads to its patterns. */
function linkTo({ kind, name }, id, { context_hash: context }) {
  const query = new URLSearchParams({ context, ...(kind !== "context" && { [kind]: name }) });
  const link = h("a.link", { href: id ? `/patterns/${id}` : `/patterns?${query}` }, words(name));
  return [{ context: "the context ", user: "the user " }[kind], link];
}

function evidence({ occurrences }, outcomes) {
  const note = `${number(outcomes.length)} of its ${counted(occurrences, "occurrence")}, latest first`;
  return outcomes.length > 0 && Object.assign(card("Outcomes", { note }, outcomeTable(outcomes)), { id: "outcomes" });
}

function details(pattern, path, outcomes) {
  const occurrences = number(pattern.occurrences);
  const onclick = () => document.querySelector("#outcomes [data-row]").focus();
  return card(
    "Details",
    {},
    facts([
      ["Occurrences", outcomes.length ? h("button.link.plain", { onclick }, occurrences) : occurrences],
      ["Imported", pattern.imported_occurrences > 0 && `${number(pattern.imported_occurrences)} of them`],
      ["Sessions", number(pattern.session_count)],
      ["Failures", pattern.failure_count > 0 && `${number(pattern.failure_count)} with these steps`],
      [
        "Holds for",
        pattern.general ? "Everyone" : pattern.users.length > 0 && words(pattern.users.join(", ")),
      ],
      ["Except", pattern.exceptions.length > 0 && words(pattern.exceptions.join(", "))],
      ["Last seen", whenLogged(pattern.last_seen)],
      ["File", h("code", words(path))],
    ]),
  );
}
