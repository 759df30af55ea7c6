// A run as it happened: what was said and what was called, in one order.

import { h, words } from "../dom.js";
import { badge } from "./parts.js";

/** Its steps or, where the log has only the names of its tools, those. */
export function callsOf({ steps, tools }) {
  return steps?.length ? steps : (tools ?? []).map((tool) => ({ tool }));
}

/** `blamed` is the place of the step to mark. The request and the answer stand in for missing turns. */
export function transcript(run, blamed) {
  const [steps, turns] = [callsOf(run), [...(run.turns ?? [])]];
  const lacks = (role) => !turns.some((turn) => turn.role === role);
  if (lacks("user")) turns.unshift({ role: "user", text: run.text, steps_before: 0 });
  if (lacks("assistant") && run.response !== null)
    turns.push({ role: "assistant", text: run.response, steps_before: steps.length });

  let done = 0;
  const stepsUpTo = (end) => steps.slice(done, end).map((step) => stepEntry(step, done++, blamed));
  const entries = [...turns.map((turn) => [stepsUpTo(turn.steps_before), turnEntry(turn)]), stepsUpTo(steps.length)];
  const isOwnError = run.error && steps.every((step) => step.error !== run.error);
  return h("ol.transcript", entries, isOwnError && entry("Error", "", h("p.step-error", words(run.error))));
}

export function stepItem({ tool, arguments: given, result, error, agent }) {
  return h(
    "div.step",
    { class: error && "bad" },
    tool && h("code", words(tool)),
    agent && h("span.faint", " by ", words(agent)),
    given && h("p.step-arguments", words(given)),
    result && result !== error && h("p.step-arguments", "→ ", words(result)),
    error && h("p.step-error", words(error)),
  );
}

function turnEntry({ role, text }) {
  const said = text ? h("p.answer", { dir: "auto" }, words(text)) : h("p.faint", "The answer was empty.");
  return role === "user" ? entry("Person", "person", said) : entry("Agent", "", said);
}

function stepEntry(step, place, blamed) {
  const mark = place === blamed && h("p", badge("Its gap points to this step", "warn"));
  return entry(`Step ${place + 1}`, mark ? "marked" : "", mark, stepItem(step));
}

function entry(name, kind, ...content) {
  return h("li", { class: kind }, h("span.faint", name), h("div", content));
}
