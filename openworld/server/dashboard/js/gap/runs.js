// A gap's failures as they happened, each beside a similar run that worked.

import { h, words } from "../dom.js";
import { when } from "../format.js";
import { answer, attributeList, showOutcome, stepItem, verdict } from "../ui/outcomes.js";
import { badge, card } from "../ui/parts.js";

export function exampleRuns({ example_runs: runs }) {
  const tells = ({ failure, success }) => success || failure.steps || failure.response !== null;
  if (!runs.some(tells)) return null;
  const none = h("p.run.faint", "No similar run that worked is stored.");
  const pair = ({ failure, failed_step: place, success }) =>
    h(
      "li.run-pair",
      run(failure, verdict(failure), place),
      success ? run(success, badge("Similar run that worked", "good"), null) : none.cloneNode(true),
    );
  const note = runs.some(({ success }) => success) && "Failures beside the nearest request that succeeded";
  return card("What happened", { note }, h("ul.runs", runs.map(pair)));
}

function run(outcome, label, place) {
  const step = outcome.steps?.[place];
  const part = (name, value) => value && h("div", h("dt", name), h("dd", value));
  const brief = (text) => h("bdi.words.clamp", text);
  return h(
    "div.run",
    h("div.run-head", label, h("span.faint", when(outcome.time))),
    h(
      "dl",
      part("Request", brief(outcome.text)),
      part("Signals", outcome.signals.length > 0 && outcome.signals.join(", ")),
      part("Attributes", attributeList(outcome)),
      part("Tools", outcome.tools?.length > 0 && brief(outcome.tools.join(" → "))),
      part("Failed step", step && stepItem(step)),
      part("Error", outcome.error !== step?.error && outcome.error && h("p.step-error", words(outcome.error))),
      part("Answer", answer(outcome, brief)),
    ),
    h("button.link.plain", { onclick: () => showOutcome(outcome) }, "Open the whole run"),
  );
}
