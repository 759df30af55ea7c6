import json

import pytest

from openworld.operators.behaviors.measures import measures_of, meets, phrases, programs
from openworld.operators.behaviors.words import doing, fix, in_order
from openworld.schemas.behavior import Condition, Measure, Trait
from tests.operators.world import outcome


def step(tool, result=None, **arguments):
    return {"tool": tool, "arguments": json.dumps(arguments), "result": result}


def details(trait, **fields):
    return {each.detail for each in measures_of(outcome(**fields)) if each.trait is trait}


def test_a_run_is_measured_by_its_calls_their_order_and_what_went_in_and_came_out():
    steps = [step("find", "[]"), step("pay", "denied", amount=5, country="DE"), step("pay", amount=90)]
    assert measures_of(outcome(steps=steps, tokens=700)) == {
        Measure(Trait.CALLS, "find"): 1,
        Measure(Trait.CALLS, "pay"): 2,
        Measure(Trait.BEFORE, "find", "pay"): 1,
        Measure(Trait.ENDS, "pay"): 1,
        Measure(Trait.EMPTY, "find"): 1,
        Measure(Trait.RESULT, "pay", "denied"): 1,
        Measure(Trait.ARGUMENT, "pay", "country=DE"): 1,
        Measure(Trait.SIZE, "pay", "amount"): 90,
        Measure(Trait.LENGTH, "", "steps"): 3,
        Measure(Trait.LENGTH, "", "tokens"): 700,
    }


def test_ids_free_text_and_personal_values_are_no_measures():
    private = {
        "firstName": "ann",
        "fullname": "Ann Lee",
        "recipients": "bob",
        "order": "A81723",
        "to": "Carla",
        "who": "dan@example.com",
        "remark": "please leave it with the people next door",
        "user_id": 17,
        "zip": 10115,
        "stamp": 1772409600,
    }
    steps = [step("ship", '{"holder": "Erin", "status": "sent"}', user_tier="gold", **private)]
    assert details(Trait.ARGUMENT, steps=steps) == {"user_tier=gold"}
    assert details(Trait.SIZE, steps=steps) == set()
    assert details(Trait.RESULT, steps=steps) == {"status=sent"}


def test_a_phrase_never_holds_a_name_a_number_or_an_address():
    assert phrases("Dora owes you 40 euros. I have told ann@example.com, so please ask Bob for more") == [
        "i have told",
        "so please ask",
    ]


def test_what_the_person_says_counts_only_after_the_request():
    turns = [{"role": "user", "text": text} for text in ("book a table", "that is wrong")]
    assert details(Trait.HEARS, turns=turns) == {"that is wrong"}


def test_the_measures_of_a_huge_run_are_bounded():
    steps = [step(f"tool{n}", **{f"size{'x' * k}": k for k in range(40)}) for n in range(100)]
    words = " ".join(a + b + c for a in "abcdefghij" for b in "abcdefghij" for c in "abcdefghij")
    assert len(measures_of(outcome(steps=steps, response=words))) < 200


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"command": "cd app && CI=1 python -m pytest -q | tail"}, ["pytest"]),
        ({"command": "git add .; git commit -m 'fix; rm it'"}, ["git", "git"]),
        ({"cmd": ["bash", "-lc", "./tests/runtests.py auth"]}, ["runtests.py"]),
        ({"command": "cat <<EOF > a.py\nimport os\nEOF"}, ["cat"]),
        ({"command": "pytest", "description": "run it"}, ["pytest"]),
        ({"command": "pytest; ruff|tail"}, ["pytest", "ruff"]),
        ({"command": "view", "path": "a.py"}, []),
    ],
)
def test_a_shell_call_is_the_programs_that_it_runs(arguments, expected):
    assert programs(arguments) == expected


def test_a_run_that_was_cut_short_keeps_its_calls_and_arguments():
    steps = [{"tool": "mail", "arguments": '{"country":"DE","body":"a long…'}] * 100
    found = measures_of(outcome(steps=steps, tools=["mail", "check"]))
    assert {Measure(Trait.CALLS, "check"), Measure(Trait.ARGUMENT, "mail", "country=DE")} <= found.keys()


def test_a_run_that_records_no_steps_has_skipped_nothing():
    skips = [Condition(Trait.CALLS, "check", negated=True)]
    assert meets(measures_of(outcome(tools=["pay"])), skips)
    assert not meets(measures_of(outcome(response="it is done")), skips)


@pytest.mark.parametrize(
    ("conditions", "said", "advised"),
    [
        (
            [Condition(Trait.CALLS, "check", negated=True), Condition(Trait.CALLS, "pay")],
            "calls pay without check",
            "Call check before pay.",
        ),
        (
            [Condition(Trait.CALLS, "pay", above=2)],
            "calls pay more than twice",
            "Call pay at most twice for one request.",
        ),
        (
            [Condition(Trait.LENGTH, detail="steps", negated=True)],
            "calls no tool",
            "Use the tools before you answer.",
        ),
        ([Condition(Trait.LENGTH, detail="tokens", above=12000)], "takes more than 12,000 tokens", None),
        ([Condition(Trait.SAYS, detail="{not} a field")], 'answers with "{not} a field"', None),
    ],
)
def test_a_behaviour_in_words(conditions, said, advised):
    assert (doing(in_order(conditions)), fix(in_order(conditions))) == (said, advised)
