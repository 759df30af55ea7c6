"""Logs with no times, quiet logs, repeated trials, and logs with few or one-sided verdicts."""

import random

import pytest

from openworld.operators.gaps.ledger.expired import MAX_SESSIONS, Expired, Tally, sketched_sessions
from openworld.operators.window.verdicts import Judged
from openworld.schemas.records import SampleEnd
from openworld.schemas.time import DAY, HOUR
from tests.operators.world import HEALTHY, START, World, centre


def sample():
    """Return runs in which one topic and one tool fail."""
    world, chance, runs = World(), random.Random(0), []
    for n in range(400):
        topic, tool = chance.choice([*HEALTHY * 2, "tax"]), chance.choice(["search"] * 9 + ["rates"])
        failed = chance.random() < (0.9 if topic == "tax" or tool == "rates" else 0.1)
        runs.append(
            {
                "topic": topic,
                "id": f"r{n}",
                "vector": world.near(topic),
                "success": not failed,
                "tools": [tool],
            }
        )
    return runs


def judged(runs):
    world = World()
    for run in runs:
        world.send(**run, timed=False, time=START)
    assert world.gaps == {}
    world.admit(SampleEnd("c"))
    return world


@pytest.mark.parametrize("key", ["success", "topic", "tools"])
def test_a_sample_gives_the_same_gaps_in_any_order_and_claims_nothing_about_time(key):
    world, again = judged(sample()), judged(sorted(sample(), key=lambda run: run[key]))
    assert sorted((gap.kind, gap.category, gap.onset) for gap in world.confirmed) == [
        ("tool", "recurring_failure", None),
        ("topic", "novel_domain", None),
    ]
    assert again.gaps == world.gaps
    assert not any("since" in each.description for gap in world.confirmed for each in gap.solutions)


def test_a_sample_moves_no_clock_and_pushes_no_timed_outcome_out():
    world = World(gaps={"window_hours": 24}).routine()
    world.fail("tax", 12)
    clock = world.context.clock
    world.succeed("weather", 30, timed=False, time=START + 300 * DAY)
    world.admit(SampleEnd("c"))
    assert (world.context.clock, world.gap.failure_rate) == (clock, 1)


@pytest.mark.parametrize(("window", "found"), [("auto", 1), (168, 0)])
def test_the_window_reaches_back_in_a_quiet_context_unless_it_is_set(window, found):
    world = World(gaps={"window_hours": window})
    for _ in range(14):
        world.routine(9, step=7 * HOUR).fail("tax", step=7 * HOUR)
    assert len(world.confirmed) == found


def test_five_tries_of_a_few_like_requests_that_always_fail_are_no_topic():
    world, chance = World(), random.Random(0)
    requests = [(topic, world.near(topic), float(chance.random() < 0.25)) for topic in HEALTHY * 10]
    requests += [("tax", world.near("tax"), 1.0) for _ in range(3)]
    for topic, vector, rate in chance.sample(requests * 5, 5 * len(requests)):
        world.send(topic, vector=vector, success=chance.random() >= rate)
    assert world.confirmed == []


def test_one_request_that_keeps_failing_says_that_it_is_one():
    world = World().routine()
    world.fail("tax", 12, vector=centre("tax"))
    assert (world.gap.status, world.gap.request_count, world.gap.always_failing_count) == ("confirmed", 1, 1)
    assert "They are all one request." in world.gap.description


def test_unscored_clusters_are_no_gaps_where_few_runs_get_a_verdict():
    world = World().routine(6)
    for n in range(120):
        world.send(HEALTHY[n % 6])
    world.send("visas", 30)
    assert world.gaps == {}


def test_a_log_that_marks_only_failures_has_rates_of_all_runs():
    world = World()
    for n in range(200):
        world.send(HEALTHY[n % 6], error="The run failed" if n % 50 == 7 else None)
        if n % 10 == 0:
            world.send("tax", error="The run failed" if n != 100 else None)
    [gap] = world.confirmed
    assert (gap.failure_count, gap.outcome_count, gap.baseline_rate) == (19, 20, 0.02)
    assert world.context.rated_count == 220


def test_an_error_is_no_cause_where_the_gap_fails_as_often_without_it():
    world = World().routine()
    for n in range(24):
        steps = [{"tool": "book", "error": "the amounts do not add up" if n % 2 else None}]
        world.routine(4).send(HEALTHY[n % 6], success=n == 1, steps=steps, tools=["book"])
    [gap] = world.confirmed
    assert (gap.title, [cause.value for cause in gap.causes]) == ("book", ["book"])


def test_sessions_past_the_bound_are_estimated():
    expired = Expired()
    for start in range(0, 10_000, 500):
        expired.absorb(Expired({(0, Judged.FAILED): Tally(500, sessions=list(range(start, start + 500)))}))
    [tally] = expired.tallies.values()
    assert len(tally.sessions) <= MAX_SESSIONS
    assert len(tally.sessions) + sketched_sessions([expired]) == pytest.approx(10_000, rel=0.06)
