import pytest

from openworld.operators.signals import people
from openworld.operators.signals.answers import read_answer
from openworld.operators.signals.run import is_hand_off, read_run
from openworld.schemas.outcome import Step

FIND, DOWN = Step("find", '{"id": 1}'), Step("find", '{"id": 1}', "HTTP 503")
OTHER, POLL = Step("cache", "{}"), Step("job_status", "{}")
EDITS = [step for n in range(5) for step in (Step("edit", str(n)), Step("test", "{}", "2 failed"))]


def signals(answer, *steps):
    return read_run(read_answer(answer), steps, None, None)


@pytest.mark.parametrize(
    ("answer", "steps", "expected"),
    [
        (None, [], None),
        (None, [FIND], ()),
        ("", [], ("gave_up",)),
        ("Agent stopped due to iteration limit or time limit.", [], ("gave_up",)),
        ("Here it is.", [DOWN, DOWN, DOWN, FIND], ()),
        ("Here it is.", [DOWN, OTHER], ()),
        ("Sorry, the service is down.", [DOWN, OTHER], ("unrecovered_error",)),
        ("Sorry.", [FIND, DOWN], ("unrecovered_error",)),
        ("Here it is.", [Step(error="RateLimitError")], ()),
        (None, [Step("ask", "{}", "GraphInterrupt(())")], ()),
        ("Sorry.", [DOWN] * 3, ("looped", "unrecovered_error")),
        ("Here it is.", [FIND] * 6, ("looped",)),
        ("Here it is.", [FIND, OTHER] * 5, ("looped",)),
        ("Here it is.", [Step("find")] * 6, ()),
        ("It is done.", [POLL] * 6, ()),
        ("Sorry, it never finished.", [POLL] * 6, ("looped",)),
        ("Fixed.", [*EDITS, Step("test", "{}")], ()),
        ("I cannot refund it, because the sale was final.", [FIND], ()),
        ("I cannot help with refunds.", [FIND], ("refused",)),
    ],
)
def test_what_a_run_shows(answer, steps, expected):
    assert signals(answer, *steps) == expected


@pytest.mark.parametrize(
    ("turn", "frustrated", "only_reacts"),
    [
        ("This is useless, let me talk to a human", True, True),
        ("That's not what I asked. Cancel the sofa order", True, False),
        ("My printer is useless since the update", False, False),
        ("I need a human resources form", False, False),
        ("Perfect, thanks a lot!", False, True),
        ("Thanks. What is the fee for that?", False, False),
    ],
)
def test_what_a_persons_turn_shows(turn, frustrated, only_reacts):
    assert (people.is_frustrated(turn), people.only_reacts(turn)) == (frustrated, only_reacts)


def test_taking_up_an_offer_is_neither_frustration_nor_thanks():
    assert not people.is_frustrated("Yes, transfer me to a human", offered=True)
    assert not people.only_thanks("Great, go ahead")


def test_a_hand_off_is_told_from_tools_with_like_names():
    passing = ["transfer_to_human_agents", "transferToBilling", "escalateTicket", "hand-over", "live_agent"]
    others = ["transfer_to_savings", "transfer_tokens", "get_human_resources", "humanize_date"]
    assert list(filter(is_hand_off, passing + others)) == passing
