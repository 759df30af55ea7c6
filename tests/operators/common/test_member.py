import pytest

from openworld.operators.common.examples import pick_examples
from openworld.operators.common.member import error_kind
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import Score, Step
from tests.operators.world import member


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("HTTP 401 for request 8f3a2b91", "HTTP 401 for request #"),
        ("429 Too Many Requests, retry in 120 s", "429 Too Many Requests, retry in # s"),
        ("order 123456 not found", "order # not found"),
        ("ORA-00942: no such table", "ORA-00942: no such table"),
        ("exit code 2 from s3", "exit code 2 from s3"),
        ("no job 550e8400-e29b-41d4-a716-446655440000", "no job #"),
        ('Traceback (most recent call last):\n  File "a.py", line 3\nKeyError: total', "KeyError: total"),
    ],
)
def test_an_error_keeps_its_code_and_loses_its_ids(error, kind):
    assert error_kind(error) == kind


def test_an_outcome_with_no_session_is_a_session_of_its_own():
    assert member(1).session != member(2).session
    assert member(1, session_id="s").session == member(2, session_id="s").session


def test_examples_are_typical_varied_and_at_most_five():
    texts = ["refund order 1", "refund order 2", "refund order please", "I want my money back", *"abcdef"]
    typicality = [0.9, 0.9, 0.88, 0.8, *[0.1] * 6]
    examples = pick_examples([member(text=text) for text in texts], typicality)
    assert examples == ("refund order 1", "I want my money back", "refund order please", "a", "b")


def test_errors_of_steps_are_traits_with_their_tool_and_no_verdict():
    steps = (Step("search"), Step("pay", "{}", "card declined"))
    met = member(success=None, steps=steps, attributes={"model": "small"})
    assert {(CauseKind.ERROR, "card declined"), (CauseKind.ATTRIBUTE, "model=small")} <= set(met.traits)
    assert met.error_tools == (("card declined", "pay"),)
    assert met.failed is None
    assert met.rescored(None, Score(0.2)).failed is None
    assert member(success=None, steps=steps, error="gave up").rescored(None, Score(0.2)).failed
