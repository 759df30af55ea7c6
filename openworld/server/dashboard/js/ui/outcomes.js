// The requests of a gap or a cluster. A row opens the whole outcome.

import { h, webAddress, words } from "../dom.js";
import { when } from "../format.js";
import { openDialog } from "./dialog.js";
import { icon } from "./icons.js";
import { badge, facts, table } from "./parts.js";

/** With `ofFailures`, the heading has said that they failed, and a row says only what differs from that. */
export function outcomeTable(outcomes, { ofFailures = false } = {}) {
  const columns = [
    { name: "Request", cell: request },
    { name: "Outcome", kind: "fit", cell: verdict },
    {
      name: "Release",
      kind: "fit wide-only",
      cell: ({ release }) => release && h("code.cut", words(release)),
    },
    { name: "Time", kind: "fit faint wide-only", cell: ({ time }) => when(time) },
    { name: "Trace", kind: "fit", cell: traceLink },
  ];
  const has = {
    Outcome: !ofFailures || outcomes.some((each) => !each.failed),
    Release: outcomes.some((each) => each.release),
    Trace: outcomes.some(traceLink),
  };
  return table(
    columns.filter(({ name }) => has[name] ?? true),
    outcomes,
  );
}

function request(outcome) {
  const attributes = { "data-row": true, "data-key": outcome.id, onclick: () => showOutcome(outcome) };
  return [
    h("button.row-link.plain", attributes, h("bdi.words.clamp", outcome.text)),
    outcome.error && h("p.faint.cut", words(outcome.error)),
  ];
}

export function verdict({ failed, verdict_source: source }) {
  if (source === "inferred") return badge("Failed (inferred)", "bad");
  const [tone, name] =
    failed === null ? ["neutral", "Unscored"] : failed ? ["bad", "Failed"] : ["good", "Succeeded"];
  return badge(name, tone);
}

function traceLink({ url }) {
  const href = webAddress(url);
  return (
    href &&
    h("a.link.raised", { href, target: "_blank", rel: "noopener noreferrer" }, "Trace", icon("outward"))
  );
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

/** Null where no answer was logged, which differs from an empty one. */
export function answer({ response }, show) {
  return response === "" ? h("span.faint", "The answer was empty.") : response && show(response);
}

export function attributeList({ attributes }) {
  const pairs = Object.entries(attributes ?? {}).map((pair) => pair.join("="));
  return pairs.length > 0 && words(pairs.join(", "));
}

/** The turns, each with the numbers of the steps that came just before it. */
function conversation({ turns }) {
  const item = ({ role, text, steps_before: last }, place) => {
    const first = (turns[place - 1]?.steps_before ?? 0) + 1;
    const after = last < first ? "" : last === first ? `, after step ${last}` : `, after steps ${first} to ${last}`;
    const speaker = role === "user" ? "Person" : "Agent";
    return h("p.answer", h("span.faint", `${speaker}${after}: `), words(text));
  };
  return turns?.length > 2 && h("div", turns.map(item));
}

export function showOutcome(outcome) {
  const text = (value) => value && words(value);
  const steps = outcome.steps?.map((step) => h("li", stepItem(step)));
  openDialog(
    "Request",
    h("blockquote.words", { dir: "auto", tabindex: 0 }, outcome.text),
    facts([
      ["Outcome", verdict(outcome)],
      ["Error", text(outcome.error)],
      ["Tools", !outcome.steps && text(outcome.tools?.join(" → "))],
      ["Steps", outcome.steps && h("ol.steps", steps)],
      ["Answer", answer(outcome, (said) => h("p.answer", words(said)))],
      ["Conversation", conversation(outcome)],
      ["Attributes", attributeList(outcome)],
      ["Time", when(outcome.time)],
      ["Release", text(outcome.release)],
      ["Session", text(outcome.session_id)],
      ["User", text(outcome.user_id)],
      ["Id", text(outcome.id)],
      ["Trace", traceLink(outcome)],
    ]),
  );
}
