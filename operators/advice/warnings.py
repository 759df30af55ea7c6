"""Which behaviour gaps a run would enter with its next step, while the agent can still do otherwise."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from openworld.operators.behaviors import words
from openworld.operators.behaviors.measures import Measures, measures_of, measures_of_steps, meets
from openworld.operators.facts.fact import facts_of
from openworld.schemas.advice import StepWarning
from openworld.schemas.behavior import Behavior, Condition, Trait
from openworld.schemas.gap import Gap
from openworld.schemas.outcome import Outcome, Step
from openworld.schemas.solution import CreateManualLearning

_OF_RESULTS = (Trait.EMPTY, Trait.RESULT)


class Plan:
    """A run so far. Its last step is the planned one, unless the agent is about to answer."""

    def __init__(self, run: Outcome, *, is_answering: bool) -> None:
        steps = run.steps or ()
        done, planned = (steps, ()) if is_answering else (steps[:-1], steps[-1:])
        self._is_answering, self._facts = is_answering, set(facts_of(run))
        self._after = _measures(run if is_answering else replace(run, response=None), steps)
        # The last step's result came after the advice on that step, so it is as new as the planned step.
        unanswered = (replace(step, result=None) for step in done[-1:])
        self._before = _measures(replace(run, response=None), (*done[:-1], *unanswered))
        results = {m: value for m, value in measures_of_steps(done[-1:]).items() if m.trait in _OF_RESULTS}
        self._new = measures_of_steps(planned) | results

    def enters(self, behavior: Behavior) -> bool:
        """Whether the run takes on the behaviour now, or makes its mistake again. The topic is left aside."""
        if not (self._facts.issuperset(behavior.facts) and meets(self._after, behavior.conditions)):
            return False
        if (act := _act(behavior)) is None:
            return self._is_answering
        again = replace(act, above=0.0) if act.trait is Trait.CALLS else act
        return meets(self._new, [again]) or not meets(self._before, behavior.conditions)


def entered(plan: Plan, gap: Gap) -> Iterator[tuple[Behavior, StepWarning]]:
    """A behaviour for which neither the evidence nor a person has a fix is nothing to warn of."""
    applied = (each.action for each in gap.solutions if each.applied_at)
    learning = next((each for each in applied if isinstance(each, CreateManualLearning)), None)
    for behavior in filter(None, (gap.behavior, *gap.merged_behaviors)):
        fix = learning.instructions or behavior.fix or learning.draft if learning else behavior.fix
        if fix and plan.enters(behavior):
            yield behavior, StepWarning(gap_id=gap.id, title=gap.title, fix=fix)


def _act(behavior: Behavior) -> Condition | None:
    """Return the condition that a step meets when it goes wrong, or None if only the run's end can tell."""
    mistake = behavior.conditions[-1]
    if (other := words.skipped_with(behavior.conditions)) and behavior.comes_first:
        return next(each for each in behavior.conditions[::-1] if each.tool == other and not each.negated)
    return None if mistake.negated or mistake.trait in (Trait.ENDS, Trait.SAYS) else mistake


def _measures(run: Outcome, steps: Sequence[Step]) -> Measures:
    return measures_of(replace(run, steps=tuple(steps), tools=None))
