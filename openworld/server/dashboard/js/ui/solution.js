// One solution: what it proposes, the button that applies it, and then its effect.

import { h, quoting } from "../dom.js";
import { number, percent, when, withLocalTimes } from "../format.js";
import { plain, SOURCES } from "../labels.js";
import { askCommand, commandButton } from "./command.js";
import { field } from "./dialog.js";
import { runsLink } from "./outcomes.js";
import { badge, meter } from "./parts.js";

const BLANK = /<the steps that the agent should take>\.$/; // ends the draft of a learning
const STAND_IN = /take extra care, [^:]*$/; // fills the blank if it was applied with no instructions

/** `gap` needs only its `id` and `last_command`. */
export function solutionItem(gap, solution, attempts = []) {
  const [latest, ...earlier] = attempts.filter((each) => each.solution.id === solution.id);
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
      !(action.draft && solution.description.includes(action.draft)) && proposal(action),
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
      ? effect(gap, latest, appliedAt ? button("Withdraw", withdraw) : button("Apply again", apply))
      : button("Apply", apply),
    earlier.map((attempt) => earlierAttempt(gap, attempt)),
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

/** The rates before and with a solution, and in words whether it helped. */
function effect(gap, { solution, helped, result }, button) {
  const { effect: counts, applied_at: began, withdrawn_at: ended } = solution;
  const line = (name, rate, failures, outcomes, look, period) => {
    const figures = `${number(failures)} of ${number(outcomes)}`;
    const shown = [meter(rate, look), h("strong", percent(rate)), period ? runsLink({ gap: gap.id, ...period }, figures) : h("span.faint", figures)];
    return h("div", h("dt", name), outcomes ? h("dd", shown) : h("dd.faint", "No scored outcomes"));
  };
  const tone = helped === null ? "neutral" : helped ? "good" : "bad";
  return h(
    "div.effect",
    h("p", result),
    h(
      "dl",
      line("Before", counts.rate_before, counts.failures_before, counts.outcomes_before, "neutral", began && { until: began }),
      line(ended ? "During" : "Since", counts.rate_after, counts.failures_after, counts.outcomes_after, tone, began && { since: began }),
    ),
    button && h("p", button),
  );
}

function earlierAttempt(gap, attempt) {
  const { action, withdrawn_at: ended } = attempt.solution;
  const told = h("div", h("p.faint", "Tried before, until ", when(ended)), proposal(action));
  return h("div.attempt", told, effect(gap, attempt));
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
