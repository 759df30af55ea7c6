// One solution: what it proposes, the button that applies it, and then its effect.

import { h, quoting } from "../dom.js";
import { counted, number, percent, when, withLocalTimes } from "../format.js";
import { plain, SOURCES } from "../labels.js";
import { askCommand, commandButton } from "./command.js";
import { field } from "./dialog.js";
import { badge, meter } from "./parts.js";

const HELPED = 2 / 3; // of the rate before: the fall from which later suggestions favour a solution
const FEW_OUTCOMES = 10; // below this, a rate since is marked as early
const BLANK = /<the steps that the agent should take>\.$/; // ends the draft of a learning
const STAND_IN = /take extra care, [^:]*$/; // fills the blank if it was applied with no instructions

/** `gap` needs only its `id` and `last_command`. */
export function solutionItem(gap, solution) {
  const { action, applied_at: appliedAt, withdrawn_at: withdrawnAt } = solution;
  const button = (name, ask, kind) =>
    commandButton(name, () => ask(gap, solution), { kind, key: `${gap.id} ${solution.id}` });
  return h(
    "li.solution",
    h(
      "div",
      h(
        "p.solution-name",
        h("strong", plain(action.kind)),
        appliedAt && badge("Applied", "accent"),
        withdrawnAt && badge("Withdrawn"),
      ),
      h("p.words", described(solution)),
      proposal(action),
      h(
        "p.meta",
        appliedAt && h("span", "Applied ", when(appliedAt)),
        withdrawnAt && h("span", "Withdrawn ", when(withdrawnAt)),
        h("span", `Confidence ${solution.confidence.toFixed(2)}`),
        h("span", SOURCES[solution.source]),
        action.pattern_id && h("a.link", { href: `/patterns/${action.pattern_id}` }, "See the pattern"),
      ),
    ),
    solution.effect
      ? effect(solution, appliedAt ? button("Withdraw", withdraw) : button("Apply again", apply))
      : button("Apply", apply),
  );
}

function described({ description }) {
  return quoting(withLocalTimes(description));
}

function proposal({ draft, examples }) {
  if (draft) return h("p.quotes.words", quoting(draft.replace(BLANK, "…")));
  const example = (text) => h("li", h("bdi.words.clamp", text));
  return examples?.length > 0 && h("ul.quotes", examples.slice(0, 3).map(example));
}

function effect({ effect: { rate_before: before, rate_after: after, ...counts }, withdrawn_at: ended }, button) {
  const line = (name, rate, failures, outcomes, look) =>
    h(
      "div",
      h("dt", name),
      outcomes
        ? h(
            "dd",
            meter(rate, look),
            h("strong", percent(rate)),
            h("span.faint", `${number(failures)} of ${number(outcomes)}`),
          )
        : h("dd.faint", "No scored outcomes"),
    );
  const tone = after >= before ? "bad" : after <= before * HELPED ? "good" : "warn";
  const early = counts.outcomes_after > 0 && counts.outcomes_after < FEW_OUTCOMES;
  return h(
    "div.effect",
    h("p.faint", "Failure rate"),
    h(
      "dl",
      line("Before", before, counts.failures_before, counts.outcomes_before, "neutral"),
      line(ended ? "During" : "Since", after, counts.failures_after, counts.outcomes_after, tone),
    ),
    early && h("p.faint", `${ended ? "Too few" : "Too early"} to tell, from ${counted(counts.outcomes_after, "outcome")}.`),
    h("p", button),
  );
}

function apply(gap, solution) {
  const { kind, draft, instructions, when } = solution.action;
  const isLearning = kind === "create_manual_learning";
  const isWhole = when && !instructions; // a behaviour's fix needs nothing filled in
  const own = h("textarea", { name: "instructions", rows: 4, maxlength: 4000, required: !isWhole, dir: "auto" }, instructions);
  const unwritten = () => draft.replace(BLANK, "").replace(STAND_IN, "");
  const opening = isLearning && (instructions ? draft.slice(0, -instructions.length) : unwritten());
  const hint = isWhole ? "Optional. Your words replace the fix above." : "Your words complete the learning above.";
  const besides = {
    mark_out_of_scope: "The gap is also dismissed.",
    adjust_strategy: "It replaces any strategy that was applied to this gap before.",
  };
  askCommand({
    title: "Apply this solution",
    effect: [
      "It goes to the agent as feedback and as advice, and the failure rate is measured from now. ",
      besides[kind] ?? "openworld changes nothing in the agent itself.",
    ],
    fields: [
      h("blockquote.words", { tabindex: 0 }, isLearning ? quoting(isWhole ? draft : `${opening}…`) : described(solution)),
      isLearning && field("What the agent should do", own, hint),
    ],
    verb: "Apply",
    path: `/gaps/${gap.id}/apply`,
    gaps: () => [gap],
    body: (data) => ({ solution_id: solution.id, instructions: data.get("instructions") || null }),
    done: "Solution applied",
  });
}

function withdraw(gap, solution) {
  askCommand({
    title: "Withdraw this solution",
    effect: [
      "It leaves the advice, and the agent is told. What was measured stays on this page.",
      solution.action.kind === "mark_out_of_scope" && " The gap is also reopened.",
    ],
    fields: h("blockquote.words", { tabindex: 0 }, described(solution)),
    verb: "Withdraw",
    path: `/gaps/${gap.id}/withdraw`,
    gaps: () => [gap],
    body: () => ({ solution_id: solution.id }),
    done: "Solution withdrawn",
  });
}
