import pytest

from openworld.schemas.outcome import Score
from tests.operators.world import World


def latest(world, count):
    return range(world.sent - count + 1, world.sent + 1)


@pytest.mark.parametrize("before", [None, True])
@pytest.mark.parametrize("topic", ["weather", "tax"])
def test_late_failing_scores_make_one_gap_and_count_once(topic, before):
    world = World().routine()
    world.send(topic, 14, success=before)
    world.resume()
    for number in [*latest(world, 14)] * 2:
        world.rescore(number, False)
    gap = world.gap
    assert (gap.status, gap.failure_count, gap.outcome_count) == ("confirmed", 14, 14)
    assert [accepted.failed for accepted in world.members(gap)] == [True] * 14
    assert (world.context.failure_count, world.context.success_count) == (14, 120)


def test_failures_that_are_rescored_as_successes_leave_their_gap():
    world = World().routine()
    world.fail("tax", 12, error="HTTP 500")
    for number in latest(world, 4):
        world.rescore(number, True)
    assert (world.gap.failure_count, len(world.members(world.gap)), world.context.failure_count) == (8, 8, 8)


def test_a_watched_topic_whose_failures_are_all_taken_back_is_no_longer_listed():
    world = World().routine()
    world.fail("tax", 3)
    for number in latest(world, 3):
        world.rescore(number, True)
    assert world.gaps == {}


def test_a_late_success_makes_its_request_known_and_a_late_failure_takes_that_back():
    world = World().routine()
    number = world.send("tax").number
    before = set(world.fingerprints)
    world.rescore(number, None, Score(value=0.9, confidence=0.9))
    assert (len(set(world.fingerprints) - before), world.context.outlier_count) == (1, 0)
    world.rescore(number, False)
    assert set(world.fingerprints) == before


def test_an_unscored_gap_resolves_when_its_requests_turn_out_well():
    world = World().routine()
    world.send("visas", 12)
    for number in latest(world, 12):
        world.rescore(number, True)
    assert world.gap.status == "resolved"


def test_a_score_leaves_the_other_signals_in_force():
    world = World()
    world.fail("tax", attribution={"value": -0.2})
    world.rescore(1, True)
    assert world.outcomes[0].failed is True


def test_a_score_that_comes_after_its_outcome_has_left_is_a_reject():
    world = World(gaps={"window_hours": 1}).routine(120)
    world.rescore(1, False)
    (reject,) = world.rejects
    assert ("limits.unscored_outcomes" in reject.cause, reject.record) == (
        True,
        '{"id":"o1","success":false}',
    )
