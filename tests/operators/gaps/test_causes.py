import pytest

from openworld.schemas.commands import ResolveGap
from openworld.schemas.solution import (
    AdjustStrategy,
    FixError,
    FixTool,
    MarkOutOfScope,
    ReviewRelease,
    UseAttribute,
)
from openworld.schemas.time import utc
from tests.operators.world import World


def causes(world):
    return [cause.value for cause in world.gap.causes]


def actions(world):
    return [solution.action for solution in world.gap.solutions]


def releases(world):
    return [action.release for action in actions(world) if isinstance(action, ReviewRelease)]


def test_a_gap_that_regressed_does_not_blame_the_error_that_was_fixed():
    world = World().routine()
    world.fail("tax", 40, error="HTTP 422")
    world.command(ResolveGap, gap_id=world.gap.id)
    first = world.fail("tax", error="HTTP 503")
    world.fail("tax", 9, error="HTTP 503")
    assert (causes(world), actions(world)[0]) == (["HTTP 503"], FixError("HTTP 503", utc(first.outcome.time)))
    assert world.gap.description.endswith(
        'It goes with the error "HTTP 503", which is in 100% of its latest failures.'
    )


def test_the_causes_of_a_gap_that_stays_open_follow_its_latest_failures():
    world = World().routine(600)
    world.fail("tax", 200, error="HTTP 422")
    world.fail("tax", 60, error="HTTP 503")
    assert (causes(world), actions(world)[0].error) == (["HTTP 503"], "HTTP 503")


def test_a_release_is_a_cause_if_like_requests_did_better_in_the_one_before():
    world = World().routine(release="1.0")
    world.fail("weather", 10, release="1.1")
    assert causes(world) == ["1.1"]
    assert world.gap.solutions[0].description == (
        'Look at the release "1.1": 100% (10 of 10) of like requests failed in it, '
        'against 0% (0 of 20) in "1.0".'
    )


@pytest.mark.parametrize("before", [0, 12], ids=["never asked before", "failed as badly before"])
def test_a_release_is_no_cause_without_a_contrast(before):
    world = World().routine(release="1.0")
    world.fail("tax", before, release="1.0")
    world.fail("tax", 30, release="1.1")
    assert causes(world) == releases(world) == []


def test_a_release_is_no_cause_of_failures_that_began_long_after_it():
    world = World().routine(release="1.0").routine(60, release="1.1")
    world.fail("weather", 20, release="1.1")
    assert causes(world) == releases(world) == []


def test_the_release_to_look_at_is_the_one_that_broke_it_and_not_a_later_one():
    world = World().routine(release="1.0")
    world.fail("weather", 15, release="1.1")
    world.fail("weather", 60, release="1.2")
    assert (causes(world), releases(world)) == ([], ["1.1"])


def test_a_tool_is_no_cause_where_the_runs_without_it_fail_as_much():
    world = World().routine()
    for n in range(30):
        world.fail("tax", tools=["think"] if n % 2 else [])
    assert causes(world) == []


@pytest.mark.parametrize(("own", "said"), [(9, True), (6, False)])
def test_one_user_behind_most_of_a_gap_is_pointed_out(own, said):
    world = World().routine()
    for n in range(12):
        world.fail("tax", user_id="ann" if n < own else f"user{n}")
    assert (f"One user is behind {own} of its latest 12 failures." in world.gap.description) is said


@pytest.mark.parametrize(
    ("fields", "suggested"),
    [
        (lambda value: {"attributes": {"model": value}}, UseAttribute("model=large")),
        (lambda value: {"strategy": value}, AdjustStrategy("large")),
        (lambda value: {"attributes": {"region": value}}, None),
    ],
    ids=["model", "strategy", "what nobody picks"],
)
def test_what_like_requests_succeed_with_comes_first_with_both_rates(fields, suggested):
    world = World().routine(**fields("small"))
    for n in range(40):
        world.send("tax", success=n % 4 == 0, **fields("small" if n % 4 else "large"))
    best = world.gap.solutions[0]
    if suggested is None:
        assert best.source == "template"
    else:
        assert best.action == suggested
        assert ": 0% (0 of " in best.description
        assert "against 100% (" in best.description


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        ({"steps": [{"tool": "rates", "error": "bad gateway"}]}, False),
        ({"error": "rates-api returned 503"}, False),
        ({"error": "no tool can do this"}, True),
    ],
)
def test_out_of_scope_is_not_offered_for_a_broken_tool(fields, offered):
    world = World().routine()
    world.fail("tax", 12, **fields)
    assert any(isinstance(action, MarkOutOfScope) for action in actions(world)) is offered


def test_one_error_does_not_make_a_cause_of_a_tool_that_the_successes_call_too():
    world = World().routine()
    world.fail("tax", steps=[{"tool": "pay", "error": "typo"}])
    for n in range(40):
        world.send("tax", success=n % 4 == 0, tools=["pay"] if n % 2 == 0 else [])
    assert causes(world) == []


def test_an_error_that_runs_get_past_is_no_cause_of_a_topic_that_fails_without_it_too():
    retried = [{"tool": "mail", "error": "Timeout"}, {"tool": "mail"}]
    world = World()
    for _ in range(12):
        world.routine(18).routine(2, steps=retried)
    for n in range(30):
        world.fail("tax", steps=retried if n % 2 else [])
    assert causes(world) == []
    assert {solution.source for solution in world.gap.solutions} == {"template"}


@pytest.mark.parametrize(("tools", "named"), [(["lookup"], ["lookup"]), (["lookup", "mail"], [])])
def test_a_loop_points_to_its_tool_if_no_other_stands_out(tools, named):
    world = World().routine()
    world.fail("tax", 12, signals=["looped"], tools=tools)
    assert [action.tool for action in actions(world) if isinstance(action, FixTool)] == named


@pytest.mark.parametrize(("others", "blamed"), [(0, True), (4, False)])
def test_a_tool_that_a_failing_topic_only_calls_is_blamed_if_most_of_its_runs_fail(others, blamed):
    world = World().routine()
    for _ in range(15):
        world.fail("tax", error="No way to do this", tools=["search"])
        world.routine(others, tools=["search"]).routine(12)
    kinds = {type(action) for action in actions(world)}
    assert (FixTool in kinds, MarkOutOfScope in kinds) == (blamed, not blamed)


def test_an_error_is_dated_from_the_gaps_first_failure_even_if_that_was_an_unusual_request():
    world = World().routine()
    first = world.fail("tax", vector=world.near("tax", 0.9), error="HTTP 503")
    world.fail("tax", 30, error="HTTP 503")
    assert world.gap.failure_count == 31
    assert actions(world)[0] == FixError("HTTP 503", utc(first.outcome.time))
