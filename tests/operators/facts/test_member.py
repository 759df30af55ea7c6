from openworld.operators.text.examples import pick_examples
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import Score, Step
from tests.operators.world import member


def test_an_outcome_with_no_session_is_a_session_of_its_own():
    assert member(1).session != member(2).session
    assert member(1, session_id="s").session == member(2, session_id="s").session


def test_examples_are_typical_varied_and_at_most_five():
    texts = ["refund order 1", "refund order 2", "refund order please", "I want my money back", *"abcdef"]
    typicality = [0.9, 0.9, 0.88, 0.8, *[0.1] * 6]
    examples = pick_examples(texts, typicality)
    assert examples == ("refund order 1", "I want my money back", "refund order please", "a", "b")


def test_errors_of_steps_are_traits_with_their_tool_and_no_verdict():
    steps = (Step("search"), Step("pay", "{}", "card declined"))
    met = member(success=None, steps=steps, attributes={"model": "small"})
    assert {(CauseKind.ERROR, "card declined"), (CauseKind.ATTRIBUTE, "model=small")} <= set(met.facts)
    assert met.error_tools == (("card declined", "pay"),)
    assert met.failed is None
    assert met.rescored(None, Score(0.2)).failed is None
    assert member(success=None, steps=steps, error="gave up").rescored(None, Score(0.2)).failed
