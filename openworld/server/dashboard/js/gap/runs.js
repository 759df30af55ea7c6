// A gap's failures as they happened, each beside a similar run that worked.

import { h, words } from "../dom.js";
import { counted, when } from "../format.js";
import { attributeText, SIGNALS } from "../labels.js";
import { runAddress, verdict } from "../ui/outcomes.js";
import { badge, card } from "../ui/parts.js";
import { callsOf, stepItem } from "../ui/transcript.js";

const AROUND = 3; // steps that are shown on each side of the point where two runs part

export function exampleRuns({ example_runs: runs }) {
  const tells = ({ failure, success }) => success || failure.steps || failure.response !== null;
  if (!runs.some(tells)) return null;
  const note = runs.some(({ success }) => success) && "Failures beside the nearest request that succeeded";
  return card("What happened", { note }, h("ul.runs", runs.map(pair)));
}

function pair(example) {
  const { failure, failed_step: place, success, parting } = example;
  const isAligned = parting !== null;
  return h(
    "li.run-pair",
    run(failure, verdict(failure), isAligned, place),
    success
      ? run(success, badge("Similar run that worked", "good"), isAligned)
      : h("p.run.faint", "No similar run that worked is stored."),
    isAligned && aligned(example),
  );
}

function run(outcome, label, isAligned, place) {
  const step = outcome.steps?.[place];
  const part = (name, value) => value && h("div", h("dt", name), h("dd", value));
  const brief = (text) => text && h("bdi.words.clamp", text);
  return h(
    "div.run",
    h("div.run-head", label, outcome.timed && h("span.faint", when(outcome.time))),
    h(
      "dl",
      part("Request", brief(outcome.text)),
      part("Signals", outcome.signals.map((name) => SIGNALS[name]).join(", ")),
      part("Attributes", brief(attributeText(outcome))),
      part("Tools", !isAligned && brief(outcome.tools?.join(" → "))),
      part("Failed step", !isAligned && step && stepItem(step)),
      part("Error", outcome.error !== step?.error && outcome.error && h("p.step-error", words(outcome.error))),
      part("Answer", outcome.response === "" ? h("span.faint", "The answer was empty.") : brief(outcome.response)),
    ),
    h("a.link", { href: runAddress(outcome) }, "Open the whole run"),
  );
}

function aligned({ failure, success, alignment, parting }) {
  const [first, end] = [Math.max(0, parting - AROUND), parting + AROUND + 1];
  const cell = (outcome, place) =>
    h("td", place === null ? h("span.faint", "No call") : stepItem(callsOf(outcome)[place]));
  const across = (kind, text) => h("tr", { class: kind }, h("td", { colspan: 2 }, text));
  const row = (each, offset) => [
    first + offset === parting && across("marked", badge("They part here", "warn")),
    h("tr", { class: first + offset === parting && "marked" }, cell(failure, each.failure), cell(success, each.success)),
  ];
  const more = (count, which) => count > 0 && across("faint", counted(count, `${which} step`));
  return h(
    "table.aligned",
    h("thead", h("tr", ["Steps of the failed run", "Steps of the run that worked"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", more(first, "earlier"), alignment.slice(first, end).map(row), more(alignment.length - end, "later")),
  );
}
