import pytest

from openworld.schemas.commands import DismissGap, MergeGaps
from openworld.schemas.events import GapStatusChanged
from tests.operators.world import HEALTHY, World

REFUSED, QUIET = {"signals": ["refused"]}, {"signals": []}


def unjudged(**sections):
    """Return a world in which the agent refuses 14 of 16 requests on one topic, and those runs' numbers."""
    world, numbers = World(**sections), []
    for n in range(160):
        world.send(HEALTHY[n % len(HEALTHY)], **QUIET)
        if n % 10 == 9:
            numbers.append(world.send("visas", **(QUIET if n in (109, 129) else REFUSED)).number)
    return world, numbers


def confirmations(world):
    return [event for event in world.of(GapStatusChanged) if event.new_status == "confirmed"]


def test_refusals_make_a_gap_that_says_what_happens_and_that_it_is_inferred():
    world, _ = unjudged()
    [gap], [event] = world.confirmed, confirmations(world)
    assert (gap.verdict_source, event.verdict_source, gap.kind) == ("inferred", "inferred", "topic")
    assert "refuses 14 of 16 requests" in gap.description
    assert "inferred" in gap.description
    assert ("signal", "refused") in {(cause.kind, cause.value) for cause in gap.causes}
    assert {each.failed for each in world.outcomes} == {True, None}


def test_a_signal_that_is_switched_off_fails_no_run():
    world, _ = unjudged(failure={"signals": ["looped"]})
    assert not world.gaps
    assert world.context.inferred_failure_count == 0


def test_given_and_inferred_rates_are_not_added_up():
    world, _ = unjudged()
    for number in range(1, 7):
        world.rescore(number, number % 2 == 0)
    context, [gap] = world.context, world.confirmed
    assert (context.failure_count, context.success_count) == (3, 3)
    assert (context.inferred_failure_count, context.inferred_outcome_count) == (14, 170)
    assert gap.baseline_rate == 0


@pytest.mark.parametrize("resume", [False, True])
def test_a_judge_who_agrees_later_raises_no_second_alert(resume):
    world, numbers = unjudged()
    [before] = world.confirmed
    for number in range(1, world.sent + 1):
        world.rescore(number, number not in numbers)
        if resume and number % 20 == 0:
            world.resume()
    assert world.gap.id == before.id
    assert (world.gap.status, world.gap.verdict_source, world.gap.failure_count) == ("confirmed", "given", 16)
    assert len(world.members(world.gap)) == 16
    assert len(confirmations(world)) == 1
    assert world.context.inferred_outcome_count == 0


def test_a_judge_who_disagrees_resolves_the_gap():
    world, numbers = unjudged()
    for number in numbers:
        world.rescore(number, True)
    assert (world.gap.status, world.gap.failure_count) == ("resolved", 0)
    assert not any(each.failed for each in world.outcomes)


def test_a_fault_that_verdicts_have_proven_is_not_confirmed_again_by_signals():
    world = World().routine()
    world.fail("visas", 15)
    for n in range(120):
        world.send(HEALTHY[n % len(HEALTHY)], **QUIET)
        if n % 6 == 5:
            world.send("visas", **REFUSED)
    [gap] = world.confirmed
    assert (gap.verdict_source, gap.failure_count) == ("given", 15)
    assert list(world.gaps) == [gap.id]


def test_an_inferred_gap_cannot_be_merged_with_one_of_given_verdicts():
    world, _ = unjudged()
    world.routine().fail("tax", 12)
    one, other = world.gaps
    assert "do not add up" in world.command(MergeGaps, gap_id=one, other_id=other).error


def test_a_person_can_dismiss_an_inferred_gap():
    world, _ = unjudged()
    assert world.command(DismissGap, gap_id=world.gap.id).error is None
    assert world.gap.status == "dismissed"


def test_one_batch_gives_the_same_gaps_and_events_as_many():
    world, numbers = unjudged()
    for number in range(1, 140):
        world.rescore(number, number not in numbers)
    whole = World()
    whole.take(world.work)
    assert (whole.gaps, whole.events) == (world.gaps, world.events)
