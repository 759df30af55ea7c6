"""Faults that lie beside or inside each other, and what people do to one of them."""

from openworld.schemas.base import digest
from openworld.schemas.commands import DismissGap, ForgetUser, RenameGap
from openworld.schemas.events import GapStatusChanged
from openworld.schemas.gap import Kind, Status
from openworld.schemas.vector import unit
from tests.operators.world import HEALTHY, World, centre

DAY = 86_400


def among_routine(world, rounds, topic, **fields):
    with world.batch():
        for _ in range(rounds):
            world.routine(6).fail(topic, **fields)
    return world


def alerts(world):
    return [event for event in world.of(GapStatusChanged) if event.new_status is Status.CONFIRMED]


def test_neighbouring_topics_that_fail_with_different_errors_stay_apart():
    world = World().routine(200)
    for _ in range(25):
        world.routine(6)
        for topic in ("signature", "expenses"):
            world.fail(topic, vector=unit(world.near(topic) + 1.1 * centre("office")), error=f"no {topic}")
    assert [gap.failure_count for gap in world.confirmed] == [25, 25]


def test_a_score_finds_its_outcome_after_that_has_left_the_window():
    world = World(gaps={"window_hours": 1})
    with world.batch():
        world.send("tax", 200, response="Here you go.")
    world.rescore(1, False)
    assert (world.rejects, world.outcomes[0].failed) == ([], True)


def test_one_request_in_a_few_wordings_is_a_gap():
    world = World()
    wordings = {topic: [world.near(topic, spread=0.15) for _ in range(4)] for topic in ("login", "visa")}
    for topic, count in (("login", 30), ("visa", 15)):
        for n in range(count):
            world.send(topic, vector=wordings[topic][n % 4], success=topic == "login")
    assert [gap.failure_count for gap in world.confirmed] == [15]


def test_an_error_on_every_failure_does_not_take_the_topics_that_begin_to_fail():
    world, topics = World(), [f"topic {n}" for n in range(80)]
    with world.batch():
        for n in range(2400):
            topic = topics[n % len(topics)]
            fails = bool(world.rng.random() < (0.9 if n > 1000 and topic in topics[:6] else 0.05))
            world.send(topic, success=not fails, error="the run failed" if fails else None)
    assert [gap.kind for gap in world.confirmed] == [Kind.TOPIC] * 6


def test_a_gap_with_an_error_outlasts_the_window():
    world = among_routine(World(), 20, "refunds", error="boom")
    world.time += 8 * DAY
    assert world.routine(1100).confirmed[0].failure_count == 20


def test_a_topic_that_proves_to_be_a_tools_fault_is_one_alert_and_keeps_no_words_of_a_forgotten_user():
    fault = {"tools": ["pay"], "error": "boom"}
    world = among_routine(World().routine(200), 30, "tax", text="zebra tax", user_id="ann", **fault)
    for n in range(60):
        among_routine(world, 1, HEALTHY[n % len(HEALTHY)], user_id="bob", **fault)
    assert len(alerts(world)) == 1
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert b"zebra" not in world.detector.snapshot()


def test_forgetting_the_latest_user_of_a_gap_keeps_what_it_counted_of_others():
    world = among_routine(World(gaps={"window_hours": 6}), 30, "tax", user_id="bob")
    among_routine(world, 130, "tax", text="zebra tax", user_id="ann")
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert world.confirmed[0].failure_count == 30
    assert b"zebra" not in world.detector.snapshot()


def test_dismissing_one_outage_does_not_silence_the_next():
    world = World().routine(300, failure_rate=0.03).routine(120, failure_rate=0.8)
    world.command(DismissGap, gap_id=world.confirmed[0].id)
    world.routine(400, failure_rate=0.03).routine(120, failure_rate=0.9)
    (gap,) = world.confirmed
    assert (gap.kind, gap.status, len(alerts(world))) == (Kind.OUTAGE, Status.CONFIRMED, 2)


def test_a_new_fault_is_found_inside_a_model_whose_gap_was_triaged():
    def two_models(count):
        for _ in range(count):
            world.routine(6, failure_rate=0.35, attributes={"model": "small"})
            world.routine(6, failure_rate=0.03, attributes={"model": "large"})

    world = World()
    two_models(30)
    (model,) = world.confirmed
    world.command(RenameGap, gap_id=model.id, title="the small model")
    for _ in range(40):
        two_models(1)
        world.fail("refunds", attributes={"model": "small"})
    assert sorted(gap.kind for gap in world.confirmed) == [Kind.ATTRIBUTE, Kind.TOPIC]
    assert world.gaps[model.id].title == "the small model"


def test_a_topic_that_breaks_during_a_second_outage_is_found_and_outlasts_it():
    world = World().routine(300, failure_rate=0.03).routine(150, failure_rate=0.6)
    world.routine(400, failure_rate=0.03).routine(150, failure_rate=0.6)
    (outage,) = world.confirmed
    assert (outage.kind, outage.regressed) == (Kind.OUTAGE, True)
    with world.batch():
        for _ in range(150):
            world.routine(2, failure_rate=0.03).fail("refunds")
    over, topic = world.confirmed
    assert (over.status, topic.kind, topic.failure_count) == (Status.RESOLVED, Kind.TOPIC, 150)


def test_a_tenth_of_the_topics_that_begin_to_fail_together_are_no_outage():
    world, topics = World(seed=3), [f"topic {n}" for n in range(150)]
    with world.batch():
        world.routine(1500, topics=topics, failure_rate=0.03)
        for topic in world.rng.integers(150, size=1200).tolist():
            world.send(topics[topic], success=bool(topic >= 15 and world.rng.random() >= 0.03))
    assert {alert.kind for alert in alerts(world)} == {Kind.TOPIC}


def test_a_request_that_always_failed_is_not_expected_to_fail_more_often_than_always():
    world = World().routine(100)
    for _ in range(20):
        world.routine(3).fail("visas", vector=centre("visas"))
    assert 0.9 < world.gap.expected_rate <= 1


def test_requests_that_keep_failing_do_not_hide_each_other():
    world = World()
    with world.batch():
        for number in world.rng.permutation(60 * 16).tolist():
            request, turn = divmod(number, 16)
            fails = turn < (12 if request < 25 else 3)
            world.send(f"request {request}", vector=centre(f"request {request}"), success=not fails)
    found = {gap.examples[0] for gap in world.confirmed}
    assert found <= {f"please help with request {request}" for request in range(25)}
    assert len(found) >= 15


def test_two_gaps_whose_requests_open_alike_get_different_titles():
    world = World().routine(200)
    for task in ("Delete the largest file", "Email the minutes to everyone"):
        among_routine(world, 15, task, text=f"Perform these tasks carefully. {task} of May 2024.")
    assert len({gap.title for gap in world.confirmed}) == 2


def test_a_topic_that_fails_less_than_the_rest_is_no_gap_though_some_topics_never_fail():
    world, rates = World(), {"visas": 0.9, "refunds": 0.9, "taxes": 0.9, "meetings": 0.25}
    with world.batch():
        for _ in range(150):
            world.routine(3, failure_rate=0.01)
            for topic, rate in rates.items():
                world.send(topic, success=bool(world.rng.random() >= rate))
    assert sorted(gap.title for gap in world.confirmed) == ["refunds", "taxes", "visas"]
