import pytest

from openworld.schemas.commands import DismissGap, MarkKnown, MergeGaps, ResetNovelty, ResolveGap
from openworld.schemas.events import GapStatusChanged, SolutionsGenerated
from openworld.schemas.time import DAY, HOUR
from tests.operators.world import World


@pytest.fixture
def world():
    world = World().routine()
    world.fail("tax", 15)
    return world


def history(world):
    return [event.new_status for event in world.of(GapStatusChanged)]


def test_events_fire_on_a_change_of_stage_and_not_per_member(world):
    world.fail("tax", 60)
    assert [(e.old_status, e.new_status) for e in world.of(GapStatusChanged)] == [
        (None, "monitoring"),
        ("monitoring", "confirmed"),
    ]
    assert len(world.of(SolutionsGenerated)) == 1


def test_successes_show_recovery_and_a_few_do_not(world):
    world.succeed("tax", 4)
    assert world.gap.status == "confirmed"
    world.succeed("tax", 8)
    assert world.gap.status == "resolved"


def test_a_gap_that_still_fails_half_the_time_has_not_recovered(world):
    for n in range(200):
        world.send("tax", success=n % 2 == 0)
    assert history(world) == ["monitoring", "confirmed"]


def test_silence_is_not_recovery(world):
    world.routine(200, step=6 * HOUR)
    assert world.gap.status == "confirmed"


@pytest.mark.parametrize("by_person", [True, False])
def test_a_resolved_gap_regresses_under_the_same_id(world, by_person):
    before = world.gap
    world.command(ResolveGap, gap_id=before.id) if by_person else world.succeed("tax", 20)
    world.fail("tax", 9)
    assert (world.gap.status, world.gap.regressed) == ("resolved", False)
    world.fail("tax")
    gap = world.gap
    assert (gap.id, gap.status, gap.regressed, gap.confirmed_at) == (
        before.id,
        "confirmed",
        True,
        before.confirmed_at,
    )
    assert gap.onset > before.last_seen


def test_late_failures_from_before_the_resolution_do_not_reopen_a_gap(world):
    world.command(ResolveGap, gap_id=world.gap.id)
    world.fail("tax", 20, time=world.time - 60)
    assert (world.gap.status, world.gap.failure_count) == ("resolved", 35)


def test_the_odd_failure_and_one_sessions_retries_do_not_reopen_a_gap(world):
    world.succeed("tax", 20)
    for n in range(300):
        world.send("tax", success=n % 20 != 0)
    world.fail("tax", 50, session_id="stubborn")
    world.fail("tax", 2)
    assert history(world) == ["monitoring", "confirmed", "resolved"]


def test_a_dismissed_gap_keeps_counting_and_stays_quiet(world):
    world.command(DismissGap, gap_id=world.gap.id)
    world.fail("tax", 20)
    world.succeed("tax", 30)
    assert (history(world)[-1], world.gap.status, world.gap.failure_count) == ("dismissed", "dismissed", 35)
    assert len(world.of(SolutionsGenerated)) == 1


@pytest.mark.parametrize("by_person", [True, False])
def test_an_unscored_gap_is_resolved_when_its_topic_becomes_known(by_person):
    world = World().routine()
    world.send("visas", 12)
    world.command(MarkKnown, cluster_id=world.cluster.id) if by_person else world.succeed("visas", 3)
    assert world.gap.status == "resolved"


def test_a_resolved_unscored_gap_regresses_when_the_requests_keep_coming():
    world = World().routine()
    world.send("visas", 12)
    world.command(ResolveGap, gap_id=world.gap.id)
    world.send("visas", 10)
    assert history(world) == ["confirmed", "resolved", "confirmed"]


@pytest.mark.parametrize(("dismiss", "status"), [(False, "confirmed"), (True, "dismissed")])
def test_a_merge_keeps_the_older_id_the_earlier_confirmation_and_a_dismissal_over_a_resolution(
    dismiss, status
):
    world = World().routine()
    world.fail("tax", 12)
    world.fail("duty", 14)
    older, newer = world.gaps.values()
    if dismiss:
        world.command(ResolveGap, gap_id=older.id)
        world.command(DismissGap, gap_id=newer.id)
    world.command(MergeGaps, gap_id=newer.id, other_id=older.id)
    gap = world.gap
    assert (gap.id, gap.confirmed_at, gap.status) == (older.id, older.confirmed_at, status)
    assert (gap.failure_count, len(world.members(gap))) == (26, 26)
    assert world.command(ResolveGap, gap_id=newer.id).error is None


def test_eviction_spares_confirmed_gaps_and_a_persons_marks():
    world = World(limits={"gaps": 2}).routine()
    world.fail("tax", 12)
    world.fail("duty", 3)
    kept = list(world.gaps)
    world.command(DismissGap, gap_id=kept[1])
    for n in range(8):
        world.fail(f"passing {n}", 3, step=DAY / 4)
    assert list(world.gaps)[:2] == kept
    assert len(world.gaps) == 4


def test_a_new_topic_is_a_regression_only_once_it_has_recovered_and_failed_again(world):
    world.succeed("tax", 20)
    assert (world.gap.status, world.gap.category) == ("resolved", "novel_domain")
    world.fail("tax", 10)
    assert (world.gap.category, world.gap.solutions[0].action.onset) == ("regression", world.gap.onset)


def test_a_reset_of_the_clusters_does_not_undo_a_dismissal():
    world = World().routine()
    world.send("visas", 12)
    world.command(DismissGap, gap_id=world.gap.id)
    world.command(ResetNovelty)
    world.send("visas", 12)
    assert (world.gap.status, world.gap.outcome_count) == ("dismissed", 24)
