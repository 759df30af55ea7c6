"""When a person's command takes effect, what it leaves true, and how it is undone."""

import pytest
from msgspec.structs import replace

from openworld.schemas.base import digest
from openworld.schemas.commands import (
    ApplySolution,
    DismissGap,
    ForgetUser,
    MarkKnown,
    MergeGaps,
    RenameGap,
    ReopenGap,
    ResolveGap,
    RestoreTitle,
    SnoozeGap,
    SplitGap,
    UnmarkKnown,
    WithdrawSolution,
)
from openworld.schemas.events import GapStatusChanged, SolutionApplied, SolutionWithdrawn, StrategyFeedback
from openworld.schemas.solution import CreateManualLearning, MarkOutOfScope
from openworld.schemas.time import DAY, HOUR, utc
from openworld.schemas.vector import unit
from tests.operators.gaps.test_kinds import after_health, error_anywhere, only
from tests.operators.gaps.test_triage import rule
from tests.operators.world import World, centre


@pytest.fixture
def world():
    world = World().routine()
    world.fail("tax", 15)
    return world


def offered(gap, kind):
    return next(each for each in gap.solutions if isinstance(each.action, kind))


@pytest.mark.parametrize(("idle", "start"), [(5 * HOUR, 5 * HOUR), (30 * DAY, 0)])
def test_a_snooze_starts_when_it_is_given_or_on_an_old_log_at_the_clock(world, idle, start):
    rule(world, SnoozeGap, seconds=HOUR, requested_at=utc(world.time + idle))
    assert world.gap.snooze.until == utc(world.time + start + HOUR)
    assert world.of(GapStatusChanged)[-1].time == utc(world.time + start)
    assert world.receipts[-1].backdated_to == (None if start else utc(world.time))


def test_failures_from_before_a_command_count_neither_as_since_nor_as_a_regression(world):
    click = world.time + 5 * HOUR
    rule(world, ApplySolution, solution_id=world.gap.solutions[0].id, requested_at=utc(click))
    rule(world, ResolveGap, requested_at=utc(click))
    world.fail("tax", 30)
    solution = world.gap.solutions[0]
    assert (world.gap.status, solution.applied_at, solution.effect.outcomes_after) == (
        "resolved",
        utc(click),
        0,
    )
    world.time = click
    world.fail("tax", 30)
    assert (world.gap.regressed, world.gap.solutions[0].effect.outcomes_after) == (True, 30)


@pytest.mark.parametrize("closed", [0, 1])
@pytest.mark.parametrize("kind", [ResolveGap, DismissGap, ApplySolution])
def test_a_confirmed_gap_stays_confirmed_when_a_person_merges_it(world, closed, kind):
    world.fail("duty", 12)
    gaps = list(world.gaps.values())
    fields = {"solution_id": offered(gaps[closed], MarkOutOfScope).id} if kind is ApplySolution else {}
    rule(world, kind, gap_id=gaps[closed].id, **fields)
    assert rule(world, MergeGaps, other_id=gaps[1].id) is None
    world.fail("duty", 3)
    assert (world.gap.status, world.gap.regressed) == ("confirmed", False)
    assert not any(each.applied_at for each in world.gap.solutions)


def test_a_gap_that_a_person_reopens_has_not_regressed_even_if_it_did_before(world):
    rule(world, ResolveGap)
    world.fail("tax", 20)
    assert (world.gap.regressed, world.gap.reopened) == (True, False)
    rule(world, ResolveGap)
    rule(world, ReopenGap)
    for told in (world.gap, world.of(GapStatusChanged)[-1]):
        assert (told.regressed, told.reopened) == (False, True)
    rule(world, DismissGap)
    assert not world.gap.reopened


def test_the_part_of_a_split_has_its_origin_and_its_own_dates_and_counts():
    world = World().routine()

    def send(kind, failures, successes):
        for success in [False] * failures + [True] * successes:
            world.send(kind, success=success, vector=unit(world.near("tax", 0.2) + 0.3 * centre(kind)))

    send("income", 20, 2)
    rule(world, ApplySolution, solution_id=world.gap.solutions[0].id)
    send("sales", 8, 3)
    whole = world.gap
    assert rule(world, SplitGap) is None
    old, new = sorted(world.gaps.values(), key=lambda gap: gap.id != whole.id)
    assert [(gap.failure_count, gap.outcome_count) for gap in (old, new)] == [(20, 22), (8, 11)]
    assert (new.split_from, world.of(GapStatusChanged)[-1].split_from) == (whole.id, whole.id)
    assert old.last_seen < new.first_seen < new.confirmed_at == utc(world.time)
    effects = [offered(gap, CreateManualLearning).effect for gap in (old, new)]
    assert [(each.outcomes_before, each.outcomes_after) for each in effects] == [(22, 0), (0, 11)]


@pytest.mark.parametrize("named", ["older", "newer", None])
def test_a_split_undoes_a_merge_with_each_gaps_id_dates_and_fix(world, named):
    world.routine(60).fail("duty", 12)
    tax, duty = world.gaps.values()
    world.command(ApplySolution, gap_id=duty.id, solution_id=offered(duty, CreateManualLearning).id)
    moved = tuple(each.outcome.id for each in world.members(tax if named == "older" else duty) if named)
    world.command(MergeGaps, gap_id=tax.id, other_id=duty.id)
    world.fail("tax", 3)
    world.succeed("duty", 2)
    assert world.command(SplitGap, gap_id=tax.id, outcome_ids=moved).error is None
    for before, failures in ((tax, 18), (duty, 12)):
        gap = world.gaps[before.id]
        assert (gap.title, gap.first_seen, gap.confirmed_at) == (
            before.title,
            before.first_seen,
            before.confirmed_at,
        )
        assert gap.failure_count == len(world.members(gap)) == failures
    assert not any(each.applied_at for each in world.gaps[tax.id].solutions)
    [effect] = (each.effect for each in world.gaps[duty.id].solutions if each.applied_at)
    assert (effect.failures_before, effect.outcomes_before, effect.failures_after, effect.outcomes_after) == (
        12,
        12,
        0,
        2,
    )


def test_a_command_on_a_gap_that_has_changed_since_it_was_seen_is_refused(world):
    world.fail("duty", 12)
    other = list(world.gaps)[1]
    assert rule(world, ResolveGap, last_command=0) is None
    assert "in the meantime" in rule(world, DismissGap, last_command=0)
    rule(world, DismissGap, gap_id=other)
    assert "in the meantime" in rule(world, MergeGaps, last_command=1, other_id=other, other_last_command=0)
    assert [gap.status for gap in world.gaps.values()] == ["resolved", "dismissed"]
    assert rule(world, ReopenGap, last_command=1) is None


def test_a_person_writes_the_learning_and_the_agent_never_gets_a_blank(world):
    id_ = offered(world.gap, CreateManualLearning).id
    rule(world, ApplySolution, solution_id=id_)
    for _ in range(2):
        rule(world, ApplySolution, solution_id=id_, instructions="Call tax_lookup.")
    plain, own = (event.solution.action.draft for event in world.of(SolutionApplied))
    opening = own.removesuffix("Call tax_lookup.")
    assert ("tax" in opening, plain.startswith(opening), "<" in plain + own) == (True, True, False)
    other = offered(world.gap, MarkOutOfScope).id
    assert "only a manual learning" in rule(world, ApplySolution, solution_id=other, instructions="x")


def test_a_persons_instructions_outlast_a_forgotten_users_words():
    world = World().routine()
    world.fail("tax", 14, user_id="ann", text="zebra quilt invoice")
    world.fail("tax", 12, user_id="bob")
    rule(world, ApplySolution, solution_id=world.gap.solutions[0].id, instructions="Ask first.")
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert "zebra" not in repr(world.gap)
    assert world.gap.solutions[0].action.draft.endswith(": Ask first.")


def test_a_withdrawn_solution_keeps_its_result_and_can_be_applied_again(world):
    id_ = world.gap.solutions[0].id
    assert "is not applied" in rule(world, WithdrawSolution, solution_id=id_)
    rule(world, ApplySolution, solution_id=id_)
    world.fail("tax", 3)
    rule(world, WithdrawSolution, solution_id=id_)
    withdrawn_at = utc(world.time)
    world.fail("tax", 5)
    kept = world.gap.solutions[0]
    assert (kept.applied_at, kept.withdrawn_at, kept.effect.outcomes_after) == (None, withdrawn_at, 3)
    assert [event.solution for event in world.of(SolutionWithdrawn)] == [kept]
    rule(world, ApplySolution, solution_id=id_)
    assert [(each.withdrawn_at, bool(each.applied_at)) for each in world.gap.solutions if each.id == id_] == [
        (None, True)
    ]


def test_withdrawing_out_of_scope_reopens_the_gap(world):
    id_ = offered(world.gap, MarkOutOfScope).id
    rule(world, ApplySolution, solution_id=id_)
    rule(world, WithdrawSolution, solution_id=id_)
    assert (world.gap.status, offered(world.gap, MarkOutOfScope).applied_at) == ("confirmed", None)


def test_a_renaming_is_undone(world):
    title = world.gap.title
    rule(world, RenameGap, title="Mine")
    assert world.gap.detected_title == title
    rule(world, RestoreTitle)
    assert (world.gap.title, world.gap.detected_title) == (title, None)


@pytest.mark.parametrize("together", [False, True])
def test_undoing_a_mark_brings_back_the_cluster_and_its_gap(together):
    world = World().routine()
    world.send("tax", 12)
    cluster, fingerprints = world.cluster, dict(world.fingerprints)
    assert cluster.gap_id == world.gap.id
    if together:  # in one update
        both = (
            kind(context_hash="c", number=n, cluster_id=cluster.id)
            for n, kind in enumerate([MarkKnown, UnmarkKnown], 1)
        )
        world.take([replace(world.admission.admit(each), vector=None) for each in both])
    else:
        world.command(MarkKnown, cluster_id=cluster.id)
        assert (world.clusters, world.gap.status) == ({}, "resolved")
        world.resume()
        world.command(UnmarkKnown, cluster_id=cluster.id)
    assert (world.cluster, world.fingerprints, world.gap.status) == (cluster, fingerprints, "confirmed")
    assert world.send("tax").result == "novel_clustered"
    assert "no mark to undo" in world.command(UnmarkKnown, cluster_id=cluster.id).error


def test_a_mark_holds_nothing_of_a_forgotten_user():
    world = World().routine()
    world.send("tax", 5, user_id="ann")
    id_ = world.cluster.id
    world.command(MarkKnown, cluster_id=id_)
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert "no mark to undo" in world.command(UnmarkKnown, cluster_id=id_).error


def test_the_agent_is_not_asked_to_explore_a_gap_that_advice_cannot_match():
    world = after_health(error_anywhere(0.25))
    gap = only(world)
    assert (gap.kind, [each for each in world.of(StrategyFeedback) if each.gap_id == gap.id]) == ("error", [])
