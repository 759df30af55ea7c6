import msgspec
import pytest

from openworld.schemas.commands import ApplySolution, DismissGap, MergeGaps, ResolveGap, SplitGap
from openworld.schemas.events import GapStatusChanged
from tests.operators.world import World

TOPICS = [f"topic {n}" for n in range(20)]
EXPIRED = "HTTP 401 token expired"


def traffic(world, count, run):
    """Send runs on many topics. `run` is given a draw for whether something happens with some chance."""
    for _ in range(count):
        fields = run(lambda chance: bool(world.rng.random() < chance))
        world.send(fields.pop("topic", None) or world.rng.choice(TOPICS), **fields)
    return world


def healthy(chance):
    return {"success": not chance(0.02), "tools": ["plan", "rates"] if chance(0.3) else ["plan"]}


def broken_tool(error, rate=0.9):
    def run(chance):
        fields = healthy(chance)
        if "rates" in fields["tools"] and chance(rate):
            fields["success"] = False
            fields["steps"] = [{"tool": "plan"}, {"tool": "rates", "error": error}]
        return fields

    return run


def error_anywhere(rate, error=EXPIRED):
    return lambda chance: {"success": False, "error": error} if chance(rate) else healthy(chance)


def weak_model(chance):
    small = chance(0.2)
    return {
        "success": not chance(0.7 if small else 0.03),
        "attributes": {"model": "small" if small else "large"},
    }


def after_health(run, count=200):
    return traffic(traffic(World(), 150, healthy), count, run)


def only(world):
    (gap,) = world.confirmed
    return gap


def statuses(world):
    changes = world.of(GapStatusChanged)
    return [e.new_status for e in changes if e.gap_id == only(world).id and e.new_status != "monitoring"]


def action(solution):
    return msgspec.to_builtins(solution.action)


def test_an_error_on_all_topics_is_one_gap():
    world = after_health(error_anywhere(0.25))
    gap = only(world)
    assert (gap.kind, gap.subject, gap.category) == ("error", EXPIRED, "regression")
    first = next(each.outcome for each in world.outcomes if each.outcome.error)
    assert action(gap.solutions[0])["kind"] == "fix_error"
    assert gap.solutions[0].action.since.timestamp() == first.time


def test_a_tool_that_fails_with_no_error_is_one_gap():
    gap = only(after_health(broken_tool(None)))
    assert (gap.kind, gap.subject, gap.title) == ("tool", "rates", "rates")
    assert action(gap.solutions[0]).items() >= {"kind": "fix_tool", "tool": "rates", "error": None}.items()


@pytest.mark.parametrize("rate", [0.3, 0.9])
def test_an_error_that_is_confined_to_a_tool_is_one_gap_that_names_both(rate):
    gap = only(after_health(broken_tool(EXPIRED, rate), 300))
    assert gap.title == f"rates: {EXPIRED}"
    assert {(cause.kind, cause.value) for cause in gap.causes} == {("tool", "rates"), ("error", EXPIRED)}
    assert action(gap.solutions[0]).items() >= {"kind": "fix_tool", "tool": "rates", "error": EXPIRED}.items()


def test_a_weak_model_is_one_gap_that_names_the_better_one():
    gap = only(traffic(World(), 400, weak_model))
    assert (gap.kind, gap.subject, gap.category) == ("attribute", "model=small", "recurring_failure")
    assert [action(each)["kind"] for each in gap.solutions] == ["use_attribute", "create_manual_learning"]
    assert gap.solutions[0].action.attribute == "model=large"


def test_an_error_that_is_confined_to_a_topic_is_its_cause():
    refused = {"topic": "tax", "success": False, "error": EXPIRED}
    gap = only(after_health(lambda chance: dict(refused) if chance(0.15) else healthy(chance)))
    assert (gap.kind, [cause.value for cause in gap.causes]) == ("topic", [EXPIRED])


def test_an_error_on_every_failure_explains_nothing_and_hides_no_topic():
    def run(chance):
        topic = "tax" if chance(0.08) else "visas" if chance(0.08) else None
        failed = chance(0.9 if topic else 0.08)
        return {"topic": topic, "success": not failed, "error": "the run failed" if failed else None}

    world = traffic(World(), 600, run)
    assert sorted((gap.kind, gap.title, gap.causes) for gap in world.confirmed) == [
        ("topic", "tax", ()),
        ("topic", "visas", ()),
    ]


def test_an_error_that_runs_get_past_is_no_gap():
    def run(chance):
        steps = [{"tool": "calendar", "error": "No events found" if chance(0.5) else None}]
        return {"success": not chance(0.15), "steps": steps if chance(0.4) else None}

    assert traffic(World(), 600, run).confirmed == []


def test_attributes_with_very_many_values_are_no_gaps_and_do_not_grow_the_state():
    def stream(requests, shards):
        world = World(limits={"recent_outcomes": 200})

        def run(chance):
            values = {"request": f"r{world.sent % requests:03}", "shard": f"s{world.sent % shards:02}"}
            return {"success": not chance(0.2), "attributes": values}

        return traffic(world, 500, run)

    many, one = stream(500, 23), stream(1, 1)
    assert many.confirmed == []
    assert len(many.detector.snapshot()) < 1.1 * len(one.detector.snapshot())


@pytest.mark.parametrize(
    "fault",
    [error_anywhere(0.25), error_anywhere(0.06), broken_tool(EXPIRED, 0.3), broken_tool(EXPIRED)],
    ids=["error", "rare error", "tool at times", "tool"],
)
def test_a_fault_is_open_while_it_lasts_recovers_and_comes_back_under_its_id(fault):
    world = after_health(fault, 400)
    assert statuses(world) == ["confirmed"]
    traffic(world, 500, healthy)
    assert statuses(world) == ["confirmed", "resolved"]
    traffic(world, 300, fault)
    assert (statuses(world), only(world).regressed) == (["confirmed", "resolved", "confirmed"], True)


@pytest.mark.parametrize("fault", [error_anywhere, lambda rate: broken_tool(EXPIRED, 3 * rate)])
def test_an_error_that_has_become_rarer_has_not_recovered(fault):
    world = traffic(after_health(fault(0.3), 100), 300, fault(0.12))
    assert statuses(world) == ["confirmed"]


def test_runs_that_do_not_call_its_tool_do_not_resolve_an_error():
    world = after_health(broken_tool(EXPIRED, 0.3), 300)
    traffic(world, 400, lambda _: {"success": True, "tools": ["plan"]})
    assert statuses(world) == ["confirmed"]


def test_strays_do_not_bring_back_a_resolved_error():
    world = traffic(after_health(error_anywhere(0.3)), 100, healthy)
    for _ in range(12):
        traffic(world, 70, healthy).fail(world.rng.choice(TOPICS), error=EXPIRED)
    assert statuses(world) == ["confirmed", "resolved"]


def test_a_tool_that_breaks_again_in_another_way_is_not_blamed_for_the_fixed_error():
    world = traffic(after_health(broken_tool("HTTP 422 bad currency")), 200, healthy)
    traffic(world, 80, broken_tool("HTTP 503 no healthy host"))
    (gap,) = (gap for gap in world.confirmed if gap.status == "confirmed")
    shown = msgspec.json.encode((gap.title, gap.description, gap.causes, gap.solutions)).decode()
    assert ("HTTP 503" in shown, "HTTP 422" in shown) == (True, False)


FAULTS = pytest.mark.parametrize(
    "fault", [error_anywhere(0.25), broken_tool(None), weak_model], ids=["error", "tool", "attribute"]
)


@FAULTS
def test_a_dismissed_fault_stays_quiet_and_a_resolved_one_that_goes_on_comes_back(fault):
    world = after_health(fault)
    gap = only(world)
    world.command(DismissGap, gap_id=gap.id)
    assert only(traffic(world, 150, fault)).failure_count > gap.failure_count
    world.command(ResolveGap, gap_id=gap.id)
    traffic(world, 150, fault)
    assert statuses(world) == ["confirmed", "dismissed", "resolved", "confirmed"]


@FAULTS
def test_only_a_topic_can_be_split(fault):
    world = after_health(fault)
    assert "cannot be split" in world.command(SplitGap, gap_id=only(world).id).error


def test_merged_faults_are_one_gap_that_says_so_and_is_open_while_either_lasts():
    locked = error_anywhere(0.25, "deadlock detected")
    world = traffic(after_health(error_anywhere(0.25), 100), 20, healthy)
    traffic(world, 100, lambda chance: (locked if chance(0.7) else error_anywhere(0.25))(chance))
    one, other = world.confirmed
    assert world.command(MergeGaps, gap_id=one.id, other_id=other.id).error is None
    gap = only(traffic(world, 300, locked))
    assert (gap.id, gap.status) == (one.id, "confirmed")
    assert "and those merged with them" in gap.description


def test_the_effect_of_fixing_an_error_is_measured_on_the_runs_that_were_exposed():
    world = after_health(error_anywhere(0.25))
    world.command(ApplySolution, gap_id=only(world).id, solution_id=only(world).solutions[0].id)
    effect = only(traffic(world, 100, healthy)).solutions[0].effect
    assert (effect.rate_before, effect.rate_after) == (pytest.approx(0.25, abs=0.08), 0)


@FAULTS
def test_batching_and_restarts_change_nothing(fault):
    world, again = traffic(traffic(after_health(fault, 120), 120, healthy), 80, fault), World()
    for start in range(0, len(world.work), 37):
        again.take(world.work[start : start + 37])
        again.resume()
    assert world.confirmed
    assert (again.gaps, again.events) == (world.gaps, world.events)


def test_an_error_that_began_with_a_burst_is_not_resolved_by_a_lull_like_its_earlier_ones():
    world = traffic(World(), 100, healthy)
    for lull in [3] * 11 + [50, 50, 130]:
        world.fail(world.rng.choice(TOPICS), error=EXPIRED)
        traffic(world, lull, lambda _: {"success": True})
    assert statuses(world) == ["confirmed"]


def test_a_gap_says_when_another_holds_some_of_its_runs():
    left_out = "With such runs that count in other gaps"
    world = traffic(World(), 300, weak_model)
    assert left_out not in only(world).description
    traffic(
        world,
        300,
        lambda chance: (
            weak_model(chance) | error_anywhere(0.2)(chance) if chance(0.3) else weak_model(chance)
        ),
    )
    said = {gap.subject: left_out in gap.description for gap in world.confirmed}
    assert said == {"model=small": True, EXPIRED: False}


@pytest.mark.parametrize("signal", ["unrecovered_error", "refused"])
@pytest.mark.parametrize("kind", ["error", "tool"])
def test_an_error_or_a_tool_is_not_said_to_go_with_its_symptom(kind, signal):
    def expired(chance):
        return {"success": False, "error": EXPIRED} if chance(0.2) else healthy(chance)

    def run(chance):
        fields = (expired if kind == "error" else broken_tool(None))(chance)
        return fields if fields["success"] else {**fields, "signals": [signal]}

    gap = only(after_health(run))
    assert gap.kind == kind
    assert signal in [cause.value for cause in gap.causes]
    assert signal not in gap.description
