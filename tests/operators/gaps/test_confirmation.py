import pytest

from openworld.schemas.time import DAY, utc
from tests.operators.world import HEALTHY, START, World


def statuses(world):
    return [gap.status for gap in world.gaps.values()]


def test_three_failures_are_monitored_and_ten_are_confirmed():
    world, seen = World().routine(), []
    for _ in range(10):
        world.fail("tax")
        seen.append(statuses(world))
    assert seen == [[]] * 2 + [["monitoring"]] * 7 + [["confirmed"]]
    assert world.gap.confirmed_at == utc(world.time)


def test_a_gap_holds_the_failures_from_before_it_existed():
    world = World().routine()
    world.fail("tax", 12)
    assert world.members(world.gap) == world.outcomes[-12:]


def test_harm_is_monitored_once_it_sums_to_the_threshold():
    world = World().routine()
    world.send("tax", attribution={"value": -0.3})
    assert statuses(world) == []
    world.send("tax", attribution={"value": -0.2})
    assert (statuses(world), world.gap.negative_attribution_sum) == (["monitoring"], -0.5)


def test_five_low_confidence_extractions_are_monitored():
    world = World(gaps={"failure_threshold": 8}).routine()
    world.send("tax", 4, extraction={"confidence": 0.1})
    assert statuses(world) == []
    world.send("tax", extraction={"confidence": 0.1})
    assert (statuses(world), world.gap.low_confidence_count) == (["monitoring"], 5)


@pytest.mark.parametrize(("sessions", "status"), [(1, "monitoring"), (2, "monitoring"), (3, "confirmed")])
def test_confirmation_takes_three_sessions(sessions, status):
    world = World().routine()
    for n in range(12):
        world.fail("tax", session_id=f"s{n % sessions}")
    assert (world.gap.status, world.gap.session_count, world.gap.failure_count) == (status, sessions, 12)


def test_a_log_of_nothing_but_failures_yields_gaps():
    world = World()
    for n in range(45):
        world.fail(HEALTHY[n % 3])
    assert [(gap.failure_count, gap.baseline_rate) for gap in world.confirmed] == [(15, 0.3)] * 3


def test_a_busy_topic_that_fails_at_the_baseline_is_no_gap():
    world = World().routine(1_200, topics=(*HEALTHY, *["busy"] * 10), failure_rate=0.25)
    assert world.confirmed == []


def test_a_new_topic_that_succeeds_is_no_gap():
    world = World().routine()
    world.succeed("parking", 40)
    assert world.gaps == {}


def test_unscored_outcomes_count_in_no_rate():
    world = World().routine()
    world.fail("weather", 12)
    world.send("weather", 50)
    assert (world.gap.failure_rate, world.gap.failure_count, world.gap.status) == (1, 12, "confirmed")


def test_an_unscored_cluster_is_a_low_severity_gap_where_something_is_known():
    world = World().routine()
    world.send("visas", 9)
    assert world.gaps == {}
    world.send("visas", 21)
    gap = world.gap
    assert (gap.status, gap.category, gap.severity) == ("confirmed", "novel_domain", "low")
    assert (gap.failure_count, gap.outcome_count, len(world.members(gap))) == (0, 30, 30)


def test_an_unscored_cluster_is_no_gap_with_nothing_known_or_from_two_sessions():
    unversed, repetitive = World(), World().routine()
    for n in range(20):
        unversed.send("visas")
        repetitive.send("visas", session_id=f"s{n % 2}")
    assert unversed.gaps == repetitive.gaps == {}


@pytest.mark.parametrize("order", [(None, False), (False, None)])
def test_unscored_and_failing_requests_on_one_topic_are_one_gap(order):
    world = World().routine()
    for success in order:
        world.send("visas", 20 if success is None else 12, success=success)
    assert (world.gap.status, world.gap.failure_count) == ("confirmed", 12)


def test_failures_that_left_the_window_do_not_help_to_confirm():
    world = World(gaps={"window_hours": 168}).routine()
    world.fail("tax", 6)
    world.time += 30 * DAY
    world.routine().fail("tax", 6)
    assert world.confirmed == []


def test_counts_cover_the_gaps_life_and_rates_cover_the_window():
    world = World(gaps={"window_hours": 168}).routine()
    world.fail("tax", 20)
    world.time += 8 * DAY
    world.routine()
    for success in (False, True, False, False):
        world.send("tax", success=success)
    gap = world.gap
    assert (gap.failure_count, gap.outcome_count, gap.failure_rate, gap.baseline_rate) == (23, 24, 0.75, 0)


def test_a_late_failure_counts_while_it_is_inside_the_window():
    world = World(gaps={"window_hours": 168}).routine()
    world.fail("tax", 9)
    world.fail("tax", time=START - 9 * DAY)
    assert (world.gap.status, world.context.late_count) == ("monitoring", 1)
    world.fail("tax", time=START - 2 * DAY)
    assert (world.gap.status, world.context.late_count) == ("confirmed", 1)


def test_one_wild_timestamp_does_not_expire_the_window():
    world = World(gaps={"window_hours": 168}).routine()
    world.fail("tax", 9)
    world.succeed("weather", time=START + 200 * DAY)
    world.fail("tax")
    assert (world.gap.status, world.gap.confirmed_at) == ("confirmed", utc(world.time))


@pytest.mark.parametrize(("failures", "severity"), [(4, "low"), (5, "medium"), (19, "medium"), (20, "high")])
def test_severity_follows_the_failure_count(failures, severity):
    world = World().routine()
    world.fail("tax", failures)
    assert world.gap.severity == severity


@pytest.mark.parametrize(
    ("topic", "fields", "category"),
    [
        ("tax", {"success": False}, "novel_domain"),
        ("weather", {"success": False}, "regression"),
        ("weather", {"success": False, "attribution": {"value": -0.5}}, "negative_impact"),
        ("tax", {"success": False, "attribution": {"activated": False}}, "injection_failure"),
        ("tax", {"extraction": {"failed": True}}, "extraction_failure"),
        ("tax", {"error": "x", "extraction": {"confidence": 0.1}}, "extraction_failure"),
    ],
)
def test_the_category_follows_the_signal_and_task_failed_loses_a_tie(topic, fields, category):
    world = World().routine()
    world.send(topic, 14, **fields)
    assert (world.gap.category, world.gap.failure_count) == (category, 14)


def test_the_most_frequent_signal_sets_the_category():
    world = World().routine()
    world.fail("tax", 12, attribution={"value": -0.5})
    world.fail("tax")
    assert world.gap.category == "novel_domain"


def test_causes_are_what_stands_out_and_not_what_all_traffic_has():
    world = World().routine(release="1.0", tools=["search"], strategy="main_context")
    for n in range(20):
        error = f"HTTP {429 if n % 4 == 0 else 401} for request {n}f3a2b91"
        world.fail("weather", release="1.1", tools=["search", "radar"], strategy="main_context", error=error)
    assert {(cause.kind, cause.value): cause.share for cause in world.gap.causes} == {
        ("release", "1.1"): 1,
        ("tool", "radar"): 1,
        ("error", "HTTP 401 for request #"): 0.75,
        ("error", "HTTP 429 for request #"): 0.25,
    }


@pytest.mark.parametrize("step", [DAY / 10, 1], ids=["left the window", "left the recent outcomes"])
def test_a_topic_that_was_handled_long_ago_is_a_regression(step):
    world = World(limits={"recent_outcomes": 100})
    world.succeed("tax", 20)
    world.routine(110, step=step).fail("tax", 12)
    assert world.gap.category == "regression"


def test_a_failure_from_before_the_window_counts_in_a_gaps_life_and_in_no_rate():
    world = World(gaps={"window_hours": 168}).routine()
    world.fail("tax", 12)
    late = world.fail("tax", 3, time=START - 9 * DAY)
    world.succeed("tax", 5, time=START - 9 * DAY)
    world.rescore(late.number, True)
    gap = world.gap
    assert (gap.failure_count, len(world.members(gap)), gap.outcome_count, gap.failure_rate) == (
        14,
        14,
        20,
        1,
    )


@pytest.mark.parametrize("sessions", ["aaaaaaaabc", "bcaaaaaaaa", "a" * 15 + "bbcc"])
def test_three_sessions_confirm_a_topic_that_never_succeeds_however_uneven(sessions):
    world = World().routine()
    for session in sessions:
        world.fail("tax", session_id=session)
    assert (world.gap.status, world.gap.failure_count) == ("confirmed", len(sessions))


def test_the_lowest_thresholds_confirm_at_once():
    world = World(gaps={"failure_threshold": 1}, response={"surface_threshold": 1}).routine(
        120, failure_rate=0.1
    )
    world.fail("tax", 6)
    assert "tax" in [gap.title for gap in world.confirmed]


def test_a_learning_that_the_outcomes_blame_is_a_cause_even_with_no_run_to_compare():
    world, learning = World().routine(), {"id": "cheapest-fare", "category": "preference"}
    for topic in HEALTHY * 5:
        world.succeed(topic, learning=learning, strategy="subagent")
        world.succeed(topic, learning=learning, strategy="main_context", attribution={"value": -0.5})
    (gap,) = world.confirmed
    assert ("learning", "cheapest-fare") in [(cause.kind, cause.value) for cause in gap.causes]
