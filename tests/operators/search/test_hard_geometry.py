"""Traffic whose shape is known to mislead a detector, on made-up vectors."""

import pytest

from openworld.schemas.time import DAY, utc
from openworld.schemas.vector import unit
from tests.operators.world import HEALTHY, World, centre


def counts(world):
    return sorted(gap.failure_count for gap in world.confirmed)


def test_twenty_topics_that_fail_in_turn_stay_twenty_gaps():
    world = World()
    for n in range(20 * 12):
        world.fail(f"topic {n % 20}")
    assert [len({m.outcome.text for m in world.members(gap)}) for gap in world.confirmed] == [1] * 20


@pytest.mark.parametrize("length", [8, 32])
def test_short_ready_vectors_are_confirmed_at_the_tenth_failure(length):
    world = World(length=length).routine(60, topics=HEALTHY[:2])
    world.fail("tax", 10)
    assert counts(world) == [10]


def test_a_rare_topic_is_found_among_failing_one_offs():
    world = World(length=256)
    for n in range(2_400):
        world.fail("tax" if n % 150 == 0 else f"one-off {n}")
    assert counts(world) == [16]


def test_a_few_wordings_that_are_repeated_are_one_gap():
    world = World(length=256).routine()
    wordings = [world.near("tax", spread=0.9) for _ in range(6)]
    for n in range(120):
        world.fail("tax", vector=wordings[n % 6])
    assert counts(world) == [120]


@pytest.mark.parametrize(("sessions", "expected"), [(1, []), (200, [200])])
def test_one_sentence_is_a_gap_across_sessions_and_not_as_one_sessions_retries(sessions, expected):
    world = World().routine()
    for n in range(200):
        world.fail("tax", vector=centre("tax"), session_id=f"s{n % sessions}")
    assert counts(world) == expected


def test_a_long_healthy_past_does_not_delay_a_regression():
    world = World(limits={"recent_outcomes": 500}).routine(1_200, topics=(*HEALTHY, *["busy"] * 30))
    world.fail("busy", 10)
    assert [(gap.category, gap.failure_count) for gap in world.confirmed] == [("regression", 10)]


def test_a_new_topic_beside_a_healthy_one_is_no_regression():
    world = World().routine()
    beside = unit(centre("weather") + centre("tides"))
    for _ in range(15):
        world.routine(6).fail("tides", vector=unit(beside + 0.35 * unit(world.rng.normal(size=96))))
    assert [gap.category for gap in world.confirmed] == ["novel_domain"]


def test_a_stray_early_failure_is_not_the_onset():
    world = World().routine()
    world.fail("tax")
    world.routine(300)
    began = world.time + 60
    world.fail("tax", 15)
    assert [gap.onset for gap in world.confirmed] == [utc(began)]


def test_over_ninety_days_old_gaps_do_not_absorb_their_later_siblings():
    world = World(length=256)
    for day in range(90):
        world.routine(8, failure_rate=0.05, step=DAY // 12)
        sibling = f"sibling {day // 15}"
        for _ in range(4):
            vector = unit(0.7 * centre("family", 256) + world.near(sibling))
            world.fail(sibling, vector=vector, step=DAY // 12)
    assert [len({m.outcome.text for m in world.members(gap)}) for gap in world.confirmed] == [1] * 6


@pytest.mark.parametrize(("topics", "rate"), [(4, 1.0), (12, 0.6), (150, 0.8)])
def test_a_context_that_fails_everywhere_is_one_regression_until_it_recovers(topics, rate):
    names = [f"topic {n}" for n in range(topics)]
    world = World().routine(300, topics=names).routine(150, topics=names, failure_rate=rate)
    assert [(gap.category, gap.status) for gap in world.confirmed] == [("regression", "confirmed")]
    assert world.confirmed[0].failure_count >= 0.95 * world.context.failure_count
    world.routine(60, topics=names)
    assert [gap.status for gap in world.confirmed] == ["resolved"]


def test_an_earlier_gap_survives_an_outage_and_keeps_its_own_failures():
    world = World().routine()
    world.fail("tax", 12)
    earlier = world.gap.id
    world.routine().routine(70, topics=(*HEALTHY, "tax"), failure_rate=1)
    assert (counts(world), world.gaps[earlier].failure_count) == ([22, 60], 22)


def test_an_earlier_gap_survives_an_outage_in_which_it_has_most_of_its_failures():
    world = World().routine()
    world.fail("tax", 12)
    earlier = world.gap.id
    world.routine()
    for n in range(40):
        world.fail(HEALTHY[n % 6])
        world.fail("tax")
    assert (counts(world), world.gaps[earlier].failure_count) == ([40, 52], 52)


def test_a_regression_keeps_its_category_and_onset_when_its_first_failures_are_forgotten():
    world = World().routine(120, topics=(*HEALTHY, "tax"))
    world.fail("tax", 12)
    began = world.gap.onset
    world.routine(120, step=DAY // 12).fail("tax", 12)
    assert (world.gap.category, world.gap.onset, world.gap.failure_count) == ("regression", began, 24)


def test_over_ninety_days_of_drift_gaps_stay_pure_and_no_healthy_topic_is_one():
    world = World(length=256)
    healthy, failing = [f"topic {n}" for n in range(20)], ["tax", "visas", "leases"]
    places = {topic: centre(topic, 256) for topic in (*healthy, *failing)}
    for _ in range(90):
        for topic, place in places.items():  # by the end, each has a cosine of about 0.5 to its start
            places[topic] = unit(place + 0.125 * unit(world.rng.normal(size=256)))
        for topic in (*healthy, *failing * 3):
            vector = unit(places[topic] + 0.35 * unit(world.rng.normal(size=256)))
            success = bool(world.rng.random() >= (0.9 if topic in failing else 0.1))
            world.send(topic, vector=vector, success=success, step=DAY // 29)
    found = sorted(
        sorted({m.outcome.text.split()[-1] for m in world.members(gap)}) for gap in world.confirmed
    )
    assert found == [["leases"], ["tax"], ["visas"]]


@pytest.mark.parametrize("failing", [HEALTHY[:1], HEALTHY[:3], tuple("abcdef")])
def test_some_topics_that_fail_together_are_no_outage(failing):
    world = World().routine(240)
    for _ in range(15):
        world.routine(len(failing), topics=failing, failure_rate=1).routine(3, topics=HEALTHY[3:])
    assert counts(world) == [15] * len(failing)
