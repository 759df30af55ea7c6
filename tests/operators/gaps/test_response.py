from datetime import timedelta

from openworld.schemas.commands import DismissGap
from openworld.schemas.events import NoveltyDetected, StrategyFeedback
from tests.operators.world import World

HARM = {"attribution": {"value": -0.4}, "learning": {"id": "l7", "category": "preference"}}


def responses(world, count):
    return [event.response for event in world.of(NoveltyDetected)[-count:]]


def test_the_response_grows_with_a_failing_topic():
    world = World().routine()
    world.fail("tax", 11)
    assert responses(world, 11) == (
        ["monitor"] * 2 + ["log_cluster"] * 2 + ["adjusted_exploration"] * 5 + ["surfaced_gap"] * 2
    )
    assert world.cluster.response == "surfaced_gap"


def test_size_alone_surfaces_nothing():
    world = World().routine()
    world.fail("tax", 20, session_id="one")
    assert responses(world, 1) == ["adjusted_exploration"]


def test_known_outcomes_get_no_response_and_an_event_only_when_asked():
    quiet, loud = World().routine(), World(novelty={"emit_known": True}).routine()
    assert all(event.result != "known" for event in quiet.of(NoveltyDetected))
    event = loud.of(NoveltyDetected)[-1]
    assert (event.result, event.response) == ("known", "none")
    assert event.fingerprint_id in loud.fingerprints
    assert event.similarity > 0.8


def test_the_agent_is_asked_once_to_explore_for_a_day():
    world = World().routine()
    world.fail("tax", 4)
    assert world.of(StrategyFeedback) == []
    world.fail("tax", 30)
    (feedback,) = world.of(StrategyFeedback)
    assert (feedback.gap_id, feedback.cluster_id) == (world.gap.id, world.cluster.id)
    assert (feedback.exploration_bonus, feedback.expires_at - feedback.time) == (0.2, timedelta(hours=24))


def test_a_harmful_learning_lowers_confidence_in_its_category_once():
    world = World().routine()
    world.send("tax", 9, **HARM)
    assert not any(event.confidence_change for event in world.of(StrategyFeedback))
    world.send("tax", 40, **HARM)
    changes = [event for event in world.of(StrategyFeedback) if event.confidence_change]
    assert [(e.learning_category, e.confidence_change) for e in changes] == [("preference", -0.1)]


def test_a_dismissed_gap_sends_no_feedback():
    world = World().routine()
    world.send("tax", 3, **HARM)
    world.command(DismissGap, gap_id=world.gap.id)
    world.send("tax", 30, **HARM)
    assert world.of(StrategyFeedback) == []
