import pytest

from openworld.schemas.base import digest
from openworld.schemas.commands import (
    ApplySolution,
    DismissGap,
    ForgetUser,
    MergeGaps,
    RenameGap,
    ReopenGap,
    ResolveGap,
    SnoozeGap,
    SplitGap,
)
from openworld.schemas.time import HOUR, utc
from openworld.schemas.vector import unit
from tests.operators.world import World, centre

HARM = {"attribution": {"value": -0.4}, "learning": {"id": "l7"}}


@pytest.fixture
def world():
    world = World().routine()
    world.fail("tax", 15, release="1.9")
    return world


def rule(world, kind, **fields):
    receipt = world.command(kind, **{"gap_id": next(iter(world.gaps)), **fields})
    world.resume()
    return receipt.error


@pytest.mark.parametrize("terms", ["until", "seconds"])
def test_a_snooze_ends_with_the_contexts_clock_even_if_its_topic_is_silent(world, terms):
    end = utc(world.time + HOUR)
    rule(world, SnoozeGap, **{terms: end if terms == "until" else HOUR})
    world.routine(59)
    assert (world.gap.status, world.gap.snooze.until) == ("dismissed", end)
    world.routine(1)
    assert (world.gap.status, world.gap.snooze) == ("confirmed", None)


def test_a_snooze_ends_after_so_many_more_failures(world):
    rule(world, SnoozeGap, failures=5)
    world.fail("tax", 4)
    assert world.gap.status == "dismissed"
    world.fail("tax")
    assert world.gap.status == "confirmed"


@pytest.mark.parametrize("snoozed", [0, 1])
def test_a_merge_and_a_split_leave_a_snooze_as_many_failures_to_go(world, snoozed):
    def to_go():
        return [gap.snooze.failure_count - gap.failure_count for gap in world.gaps.values()]

    world.fail("duty", 12)
    ids = list(world.gaps)
    rule(world, SnoozeGap, gap_id=ids[snoozed], failures=5)
    rule(world, ResolveGap, gap_id=ids[1 - snoozed])
    rule(world, MergeGaps, other_id=ids[1])
    assert to_go() == [5]
    assert rule(world, SplitGap) is None
    assert to_go() == [5, 5]


def test_a_solution_that_a_merged_gap_had_applied_is_not_offered_again():
    world = World().routine(learning=HARM["learning"])  # which does no harm elsewhere
    world.send("tax", 12, **HARM)
    world.send("duty", 12, **HARM)
    _, newer = world.gaps.values()
    rule(world, ApplySolution, gap_id=newer.id, solution_id=newer.solutions[0].id)
    rule(world, MergeGaps, other_id=newer.id)
    same = [each for each in world.gap.solutions if each.action == newer.solutions[0].action]
    assert [each.applied_at is not None for each in same] == [True]


def test_a_snooze_that_has_no_end_or_has_ended_is_refused(world):
    assert "needs a time" in rule(world, SnoozeGap)
    assert "has passed" in rule(world, SnoozeGap, until=utc(world.time - 1))
    assert world.gap.status == "confirmed"


@pytest.mark.parametrize("kind", [DismissGap, ResolveGap])
def test_reopening_undoes_a_decision(world, kind):
    before = world.gap
    assert "open already" in rule(world, ReopenGap)
    rule(world, kind)
    rule(world, ReopenGap)
    assert (world.gap.status, world.gap.confirmed_at, world.gap.regressed) == (
        "confirmed",
        before.confirmed_at,
        False,
    )


def test_a_dismissed_gap_escalates_once_when_it_fails_ten_times_as_fast(world):
    rule(world, DismissGap)
    world.fail("tax", 30, step=15)
    assert world.gap.status == "dismissed"
    world.fail("tax", 30, step=5)
    assert (world.gap.status, world.gap.escalated) == ("confirmed", True)
    rule(world, DismissGap)
    world.fail("tax", 30, step=0.01)
    assert world.gap.status == "dismissed"


def test_one_sessions_retries_do_not_escalate_a_gap(world):
    rule(world, DismissGap)
    world.fail("tax", 60, step=1, session_id="stubborn")
    assert world.gap.status == "dismissed"


@pytest.mark.parametrize(
    ("fixed_in", "release", "status"),
    [
        ("1.10", "1.9", "resolved"),
        ("1.10", "1.2", "resolved"),
        ("1.10", "1.10", "confirmed"),
        ("1.10", None, "confirmed"),
        ("3f9ac21", "1.9", "resolved"),
        ("3f9ac21", "9b01d4e", "confirmed"),
    ],
)
def test_failures_from_before_the_fix_do_not_reopen_a_gap(world, fixed_in, release, status):
    rule(world, ResolveGap, release=fixed_in)
    assert world.gap.resolved_in == fixed_in
    world.fail("tax", 20, release=release)
    assert (world.gap.status, world.gap.failure_count) == (status, 35)


def test_a_persons_title_stays(world):
    rule(world, RenameGap, title=" Tax\nforms ")
    world.fail("tax", 40)
    assert world.gap.title == "Tax forms"
    assert "Tax forms" in world.gap.description


def test_what_a_person_merged_stays_merged(world):
    world.fail("duty", 12)
    older, newer = world.gaps
    rule(world, MergeGaps, other_id=newer)
    assert "one gap already" in rule(world, MergeGaps, other_id=newer)
    for n in range(120):
        world.fail(("tax", "duty")[n % 2])
        world.routine(3)
    assert (world.gap.id, world.gap.failure_count) == (older, 147)


@pytest.mark.parametrize("named", [False, True])
def test_what_a_person_split_stays_split(named):
    world = World().routine()

    def fail(rounds):
        for kind in ["income", "income", "sales"] * rounds:
            world.fail(kind, vector=unit(world.near("tax", 0.2) + 0.3 * centre(kind)))
            world.routine(3)

    fail(8)
    before = world.gap
    sales = [a.outcome.id for a in world.members(before) if "sales" in a.outcome.text]
    assert rule(world, SplitGap, outcome_ids=tuple(sales[:2]) if named else ()) is None
    fail(30)
    found = [
        (gap.id == before.id, gap.status, gap.failure_count, gap.examples) for gap in world.gaps.values()
    ]
    assert found == [
        (True, "confirmed", 76, ("please help with income",)),
        (False, "confirmed", 38, ("please help with sales",)),
    ]


def test_a_forgotten_user_leaves_a_draft_that_went_through_a_merge_and_a_split():
    world = World().routine()
    world.fail("tax", 14, user_id="ann", text="zebra quilt invoice")
    world.fail("duty", 12, user_id="bob")
    rule(world, ApplySolution, solution_id=next(iter(world.gaps.values())).solutions[0].id)
    rule(world, MergeGaps, other_id=list(world.gaps)[1])
    rule(world, SplitGap)
    assert ["zebra" in repr(gap.solutions) for gap in world.gaps.values()] == [True, False]
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert "zebra" not in repr(world.gap)


def test_a_split_that_cannot_be_made_says_why():
    world = World().routine()
    world.fail("tax", 12, vector=centre("tax"))
    assert "too alike" in rule(world, SplitGap)
    assert "outcome o1 is not among" in rule(world, SplitGap, outcome_ids=("o1",))
    assert world.gap.failure_count == 12


def test_an_applied_solution_shows_the_rate_before_and_after(world):
    rule(world, ApplySolution, solution_id=world.gap.solutions[0].id)
    for success in (True, True, False, True):
        world.send("tax", success=success)
    world.fail("tax", time=world.time - HOUR)
    effect = world.gap.solutions[0].effect
    assert (effect.rate_before, effect.outcomes_before, effect.rate_after, effect.outcomes_after) == (
        1,
        16,
        0.25,
        4,
    )


def test_out_of_scope_silences_the_topic_for_good(world):
    rule(world, ApplySolution, solution_id=world.gap.solutions[1].id)
    world.fail("tax", 40, step=1)
    assert (world.gap.status, world.gap.solutions[1].action.__struct_config__.tag) == (
        "dismissed",
        "mark_out_of_scope",
    )


def test_a_solution_that_did_not_help_ranks_lower_for_a_similar_gap():
    world = World().routine()
    world.send("tax", 12, **HARM)
    useless = world.gap.solutions[0]
    rule(world, ApplySolution, solution_id=useless.id)
    world.send("tax", 20, **HARM)
    world.send("duty", 12, **HARM)
    last = world.confirmed[-1].solutions[-1]
    assert (last.action, last.confidence) == (useless.action, 0.55)
