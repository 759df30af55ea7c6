"""When each kind of behaviour is warned of. A run is asked about before every call, and before its answer."""

import json

import pytest
from msgspec.structs import replace

from openworld.operators.advice.warnings import Plan
from openworld.schemas.behavior import Behavior, Condition, Trait
from openworld.schemas.outcome import Step
from tests.operators.world import outcome

ANSWER = "answer"


def call(tool, result=None, **arguments):
    return Step(tool, json.dumps(arguments) if arguments else None, result=result)


def calls(tool, above=0):
    return Condition(Trait.CALLS, tool, above=above)


def skips(tool):
    return Condition(Trait.CALLS, tool, negated=True)


def rule(*conditions, **fields):
    return Behavior(conditions=conditions, **fields)


def warned(behavior, steps, **fields):
    """Return the places of the steps that are warned of."""
    run = outcome(**fields)
    plans = {
        place: Plan(replace(run, steps=(*steps[:place], replace(step, result=None))), is_answering=False)
        for place, step in enumerate(steps)
    }
    plans[ANSWER] = Plan(replace(run, steps=tuple(steps) or None), is_answering=True)
    return [place for place, plan in plans.items() if plan.enters(behavior)]


FIND, CHECK, REFUND, MAIL = map(call, ("find", "check", "refund", "mail"))
UNCHECKED = rule(calls("refund"), skips("check"))
UNTOLD = rule(calls("refund"), skips("mail"), comes_first=False)
GERMAN = Condition(Trait.ARGUMENT, "ship", "country=DE")
TO_DE, TO_FR = call("ship", country="DE"), call("ship", country="FR")
LARGE = rule(Condition(Trait.SIZE, "refund", "amount", 500))
EMPTY = Condition(Trait.EMPTY, "find")
NOTHING = call("find", "[]")
DENIED = rule(Condition(Trait.RESULT, "check", "status=denied"))
STOPS = Condition(Trait.ENDS, "find")
IDLE = rule(Condition(Trait.LENGTH, "", "steps", negated=True))
UNTESTED = rule(calls("git"), skips("pytest"))

CASES = {
    "a skipped check, at the call that needs it": (UNCHECKED, [FIND, REFUND, MAIL], [1]),
    "a check that was made": (UNCHECKED, [CHECK, FIND, REFUND], []),
    "a check that is not needed": (UNCHECKED, [FIND, MAIL], []),
    "a check that is skipped again": (UNCHECKED, [REFUND, FIND, REFUND], [0, 2]),
    "a check that only one argument needs": (rule(GERMAN, skips("check")), [TO_FR, TO_DE, TO_FR], [1]),
    "a skipped later call, at the answer": (UNTOLD, [REFUND, FIND], [ANSWER]),
    "a later call that was made": (UNTOLD, [REFUND, MAIL], []),
    "a call that every run needs": (rule(skips("check")), [FIND, REFUND], [ANSWER]),
    "a wrong order": (rule(Condition(Trait.BEFORE, "refund", "check")), [REFUND, FIND, CHECK, MAIL], [2]),
    "a right order": (rule(Condition(Trait.BEFORE, "refund", "check")), [CHECK, REFUND, CHECK], []),
    "each call too many": (rule(calls("find", 2)), [FIND, FIND, FIND, MAIL, FIND], [2, 4]),
    "an argument": (rule(GERMAN), [TO_FR, TO_DE, TO_FR, TO_DE], [1, 3]),
    "a size": (LARGE, [call("refund", amount=amount) for amount in (500, 501, 20)], [1]),
    "an empty result, on the next step": (rule(EMPTY), [NOTHING, REFUND, MAIL], [1]),
    "an empty result, at the answer": (rule(EMPTY), [call("find", "[1]"), NOTHING], [ANSWER]),
    "a telling result": (DENIED, [call("check", '{"status": "denied"}'), REFUND, MAIL], [1]),
    "another result": (DENIED, [call("check", '{"status": "allowed"}'), REFUND], []),
    "a call after an empty result": (rule(calls("refund"), EMPTY), [NOTHING, MAIL, REFUND], [2]),
    "a stop": (rule(STOPS), [FIND, MAIL, FIND], [ANSWER]),
    "a run that goes on": (rule(STOPS), [FIND, MAIL], []),
    "a stop after an empty result": (rule(EMPTY, STOPS), [NOTHING], [ANSWER]),
    "no call": (IDLE, [], [ANSWER]),
    "some call": (IDLE, [FIND], []),
    "a shell's program": (UNTESTED, [call("bash", command=each) for each in ("ls -l", "git push")], [1]),
    "two programs in one command": (UNTESTED, [call("bash", command="pytest -q && git push")], []),
}


@pytest.mark.parametrize(("behavior", "steps", "places"), CASES.values(), ids=CASES)
def test_a_warning_comes_at_the_first_point_where_the_mistake_is_known(behavior, steps, places):
    assert warned(behavior, steps) == places


def test_a_behaviour_of_one_model_or_release_is_not_held_against_another():
    behavior = replace(UNCHECKED, facts=(("attribute", "model=small"), ("release", "v7")))
    assert warned(behavior, [REFUND], attributes={"model": "small"}, release="v7") == [0]
    assert warned(behavior, [REFUND], attributes={"model": "large"}, release="v7") == []
    assert warned(behavior, [REFUND], attributes={"model": "small"}) == []


def test_a_phrase_counts_only_in_the_planned_answer():
    behavior = rule(Condition(Trait.SAYS, "", "could you please"), skips("find"))
    assert warned(behavior, [MAIL], response="Could you please send the number?") == [ANSWER]
    assert warned(behavior, [MAIL], response="It is on its way.") == []
