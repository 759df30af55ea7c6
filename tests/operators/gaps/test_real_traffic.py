"""What real logs bring: high failure rates, mild weaknesses, busy contexts and repeated requests."""

import msgspec
import pytest

from openworld.operators.context.state import DetectorState
from openworld.operators.gaps.gaps import SMALLEST_BLOCK
from openworld.operators.state import snapshots
from openworld.schemas.gap import Category, Kind
from openworld.schemas.vector import unit
from tests.operators.world import HEALTHY, World, centre

MANY = tuple(f"topic {n}" for n in range(30))


def mixed(world, rates, count):
    topics = list(rates)
    for n in world.rng.integers(len(topics), size=count):
        world.send(topics[n], success=bool(world.rng.random() >= rates[topics[n]]))
    return world


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.7])
def test_verdicts_dealt_at_random_confirm_nothing(rate):
    assert mixed(World(), dict.fromkeys(MANY, rate), 900).confirmed == []


def test_copies_of_one_request_are_judged_with_their_successes():
    world = World()
    vectors = [world.near(topic) for topic in MANY[:12]]
    for n in world.rng.integers(len(vectors), size=700):
        world.send(MANY[n], vector=vectors[n], success=bool(world.rng.random() < 0.5))
    assert world.confirmed == []


def test_a_mild_weakness_is_found_and_stated_against_the_real_baseline():
    (gap,) = mixed(World(), dict.fromkeys(HEALTHY, 0.4) | {"tax": 0.7}, 1400).confirmed
    assert "tax" in gap.title
    assert gap.baseline_rate == pytest.approx(0.4, abs=0.04)
    assert gap.baseline_rate < gap.expected_rate < gap.failure_rate
    assert gap.category is Category.NOVEL_DOMAIN


def test_a_sharp_gap_inside_a_mild_one_is_reported_and_expected_to_fail_more():
    world = mixed(World(), dict.fromkeys(HEALTHY, 0.05) | {"tax": 0.35}, 700)
    for n in range(700):
        if n % 28 == 0:
            world.fail("pension tax", vector=unit(world.near("tax") + centre("pension")))
        mixed(world, dict.fromkeys(HEALTHY, 0.05) | {"tax": 0.35}, 1)
    sharp, mild = sorted(world.confirmed, key=lambda gap: -gap.expected_rate)
    assert "pension" in sharp.title
    assert sharp.failure_count == sharp.outcome_count == 25
    assert mild.avoidable_failures > sharp.avoidable_failures


def test_a_rare_topic_is_found_in_more_traffic_than_the_context_can_keep():
    world = World(limits={"recent_outcomes": 200})
    for _ in range(12):
        world.routine(200, failure_rate=0.01, step=5).fail("tax")
    (gap,) = world.confirmed
    assert (gap.failure_count, gap.outcome_count) == (12, 12)
    assert gap.baseline_rate == pytest.approx(0.01, abs=0.006)


def test_a_changed_limit_takes_effect_on_existing_state():
    world = World(limits={"recent_outcomes": 1000}).routine(600)
    limits = msgspec.structs.replace(world.config.limits, recent_outcomes=100)
    world.config = msgspec.structs.replace(world.config, limits=limits)
    world.resume()
    state = snapshots.decode(world.routine(80).detector.snapshot(), DetectorState)
    assert 50 < len(state.window.members) <= 100 + SMALLEST_BLOCK


def test_a_late_score_revises_a_success_that_the_sample_left_out():
    world = World(limits={"recent_outcomes": 100}).routine(600)
    world.succeed("tax", 10)
    for number in range(601, 611):
        world.rescore(number, success=False)
    assert world.rejects == []
    assert [gap.failure_count for gap in world.confirmed] == [10]


def test_a_title_is_steady_once_the_gap_is_confirmed():
    world = World().routine()
    world.fail("tax", 10, text="how do I file my tax return")
    title = world.gap.title
    world.fail("tax", 60, text="where is the refund of my tax")
    assert world.gap.title == title


def test_a_title_changes_when_the_requests_that_it_quotes_have_left_the_gap():
    world = World().routine(120)
    world.fail("tax", 10, text="how do I file my tax return")
    world.fail("tax", 20, text="where is the refund of my tax")
    for number in range(121, 131):
        world.rescore(number, True)
    world.fail("tax", 30, text="where is the refund of my tax")
    assert "refund" in world.gap.title


def test_a_regression_says_how_the_topic_did_before():
    world = World().routine()
    for fails in [False] * 24 + [True] * 15:
        world.routine(3).send("tax", success=not fails)
    assert world.gap.category is Category.REGRESSION
    assert "Before its onset, 0 of" in world.gap.description


def test_the_first_error_of_a_flawless_context_is_a_gap_if_it_strikes_anywhere():
    world = World().routine(300, topics=MANY)
    for topic in MANY[:20]:
        world.routine(6, topics=world.rng.permutation(MANY)).fail(topic, error="HTTP 401")
    assert [(gap.kind, gap.failure_count) for gap in world.confirmed] == [(Kind.ERROR, 20)]
