import pytest

from openworld.operators.patterns.claims import is_refinement
from openworld.schemas.pattern import PatternType, Stance
from tests.operators.patterns.scene import Scene

CORRECTION = PatternType.CORRECTION
FOR_FOUR = "Actually, make it for 4"


@pytest.mark.parametrize(
    "text",
    [
        FOR_FOUR,
        "No, make it a table for two.",
        "Actually, make it Italian",
        "No, make it economy",
        "No, in Seattle",
        "Sorry, I meant Friday",
        "No, use my savings account instead",
        "Actually, use the kitchen speaker",
        "Show me something else instead",
        "No, that's not right. I want it for 6 people.",
        "That's wrong, try again",
        "no not yet, what time does it start",
        "Nope make it half past six",
        "Wrong, I only need two seats.",
        "That is not right, because I want to leave on the 9th.",
        "That's incorrect. I'll be staying for 3 nights.",
    ],
)
def test_a_change_of_detail_is_a_refinement(text):
    assert is_refinement(text)


@pytest.mark.parametrize(
    "text",
    [
        "No, I meant in kilometres",
        "Actually, make it shorter",
        "Make it 3 bullet points",
        "No, in Spanish",
        "No, use Python 3.12",
        "Always make it for 2",
        "Put the total at the top",
        "No, I meant the annual plan",
        "That's wrong, refunds take 30 days",
        "Nein, bitte ohne Fachbegriffe",
        "That's wrong. I want the total at the top",
        "No emojis please",
        "That's wrong. In the EU, returns are free for 14 days",
        "That's wrong. For enterprise plans the limit is 50 seats",
    ],
)
def test_a_way_to_answer_or_a_fact_is_no_refinement(text):
    assert not is_refinement(text)


def test_a_refinement_that_few_similar_requests_need_makes_no_pattern():
    scene = Scene()
    for _ in range(12):
        scene.correct(FOR_FOUR, "ann")
        scene.send("distances", 3)
    assert not scene.learned


def test_a_refinement_is_listed_while_most_similar_requests_need_it():
    scene = Scene()
    for user in ("ann", "bob", "cy"):
        scene.correct(FOR_FOUR, user)
    assert not scene.learned
    scene.correct(FOR_FOUR, "dee")
    assert scene.only(CORRECTION).occurrences == 4
    scene.send("weather", 5)
    assert scene.only(CORRECTION).status is Stance.RECURRING
    scene.send("distances", 5)
    assert not scene.learned


def test_a_refinement_leaves_a_rule_standing():
    scene = Scene()
    scene.correct("No, use pnpm", "ann")
    scene.correct(FOR_FOUR, "ann")
    assert scene.only(CORRECTION).status is Stance.OBSERVED
