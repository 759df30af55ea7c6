"""Each sentence about a gap holds when its outcomes are counted again."""

from openworld.schemas.commands import ResolveGap
from openworld.schemas.gap import Kind
from tests.operators.world import HEALTHY, World


def causes(gap):
    return {cause.value for cause in gap.causes}


def test_a_gap_counts_the_failures_of_the_other_source_that_it_holds():
    world = World().routine(200)
    for _ in range(20):
        world.routine(3).fail("visas")
        world.send("visas", 2, signals=["refused"])
    (gap,) = world.confirmed
    assert (gap.failure_count, gap.other_failure_count) == (20, 40)
    assert "runs with no verdict that show a sign of failure: 40." in gap.description


def test_a_release_that_came_after_the_onset_is_not_blamed():
    world = World()
    with world.batch():
        for release, rate in (("1.1", 0.0), ("1.1", 0.5), ("1.2", 0.5)):
            for _ in range(150):
                world.routine(3, release=release)
                world.send("rates", success=bool(world.rng.random() >= rate), release=release)
    assert "1.2" not in causes(world.gap)
    assert not [each for each in world.gap.solutions if "release" in each.description]


def test_an_error_that_says_nothing_is_no_gap_beside_one_that_does():
    world = World()
    with world.batch():
        for turn in range(60):
            world.routine(12).fail(HEALTHY[turn % len(HEALTHY)], error="The run failed.")
            world.fail("timers", error="KeyError: duration")
    assert [gap.kind for gap in world.confirmed] == [Kind.TOPIC]


def test_a_tool_is_no_cause_if_the_few_runs_without_it_fail_as_often():
    world = World().routine(200)
    for turn in range(20):
        world.routine(3).fail("visas", tools=["calendar"] if turn > 1 else ["notes"])
    assert "calendar" not in causes(world.gap)


def test_a_tool_is_not_advised_because_its_failures_count_in_its_own_gap():
    world = World()
    with world.batch():
        for turn in range(120):
            world.routine(6).send(HEALTHY[turn % len(HEALTHY)], tools=["files"], success=turn % 10 == 0)
            world.send("visas", tools=["files"], success=turn % 5 == 0)
            world.send("visas", success=turn % 5 == 0)
    (topic,) = (gap for gap in world.confirmed if gap.kind is Kind.TOPIC)
    assert not [each for each in topic.solutions if "Use the tool" in each.description]


def test_a_gap_that_came_back_gives_its_rate_since_then():
    world = World().routine(200)
    world.fail("visas", 20)
    world.command(ResolveGap, gap_id=world.gap.id)
    world.succeed("visas", 30)
    for _ in range(15):
        world.routine(3).fail("visas")
    assert "Since it came back, 15 of 15 failed (100%)." in world.gap.description


def test_a_new_topic_whose_scores_are_on_their_way_is_no_gap():
    world = World()
    with world.batch():
        for turn in range(600):
            world.send("wifi" if turn >= 500 and turn % 2 else HEALTHY[turn // 2 % len(HEALTHY)])
        for number in range(1, 601):
            world.rescore(number, True)
    assert not world.confirmed


def test_the_first_runs_that_are_judged_again_raise_no_alert_of_their_own():
    world = World().routine(100, failure_rate=0.2).routine(12, signals=["refused"])
    with world.batch():
        for turn in range(900):
            signals = ["refused"] if turn % 3 == 0 else []
            world.send(HEALTHY[turn // 3 % len(HEALTHY)], signals=signals, release=f"1.{turn // 300}")
    assert not world.context.inferred_failure_count
    for turn in range(12):
        world.routine(5).fail(HEALTHY[turn % len(HEALTHY)], signals=["refused"])
    assert world.context.inferred_failure_count == 300
    assert not world.confirmed
