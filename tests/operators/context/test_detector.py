import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openworld.schemas.commands import DismissGap, MarkKnown, ResolveGap
from openworld.schemas.update import Resync
from openworld.schemas.work import Work
from tests.operators.world import World, centre

SMALL = {"fingerprints": 40, "outliers": 10, "clusters": 4, "members": 12, "gaps": 4, "recent_outcomes": 150}


@pytest.fixture(scope="module")
def eventful():
    """A history that reaches every cap and status."""
    world = World(limits=SMALL).routine(90, failure_rate=0.1)
    for n in range(30):
        world.send("tax", success=n % 7 == 0, error=f"HTTP 50{n % 2}", step=2_000)
        world.send("visas")
        world.send(f"one-off {n}", attribution={"value": -0.6}, learning={"id": "l", "category": "solution"})
        world.send(f"burst {n // 4}")
        world.routine(6, failure_rate=0.1)
    world.command(ResolveGap, gap_id=world.confirmed[0].id)
    world.fail("tax", 15)
    for number in range(95, world.sent, 7):
        world.rescore(number, number % 3 == 0)
    world.succeed("visas", 5)
    world.succeed("tax", 25)
    return world


def results(world):
    return world.events, world.outcomes, world.gaps, world.clusters, world.fingerprints, world.context


@settings(max_examples=6)
@given(st.randoms(use_true_random=True))
def test_batching_resuming_and_disorder_in_transit_change_nothing(eventful, random):
    replay, work = World(limits=SMALL), list(eventful.work)
    while work:
        size = random.randint(1, 60)
        epoch, work = random.sample(work[:size], len(work[:size])), work[size:]
        replay.take(epoch[:5])
        replay.take(epoch[5:])
        if random.random() < 0.5:
            replay.resume()
    assert results(replay) == results(eventful)


def test_events_are_numbered_without_holes_and_have_distinct_ids(eventful):
    assert [event.sequence for event in eventful.events] == list(range(1, len(eventful.events) + 1))
    assert len({event.event_id for event in eventful.events}) == len(eventful.events)


def test_every_collection_keeps_to_its_cap(eventful):
    assert len(eventful.fingerprints) == eventful.context.fingerprint_count <= SMALL["fingerprints"]
    assert len(eventful.clusters) == eventful.context.cluster_count <= SMALL["clusters"]
    assert eventful.context.outlier_count <= SMALL["outliers"]
    assert sum(gap.status == "monitoring" for gap in eventful.gaps.values()) <= SMALL["gaps"]


def test_a_repeated_id_is_dropped():
    world = World()
    world.fail("tax", 12, id="same")
    assert (len(world.outcomes), world.gaps) == (1, {})


@pytest.mark.parametrize("length", [3, 1536])
def test_the_vector_length_is_the_contexts_and_another_is_refused_by_name(length):
    world = World(length=length)
    world.succeed("tax")
    world.succeed("tax", id="retry", vector=centre("tax", 7))
    (reject,) = world.rejects
    assert reject.position == 2
    assert f"length 7, and this context's vectors have length {length}" in reject.cause
    assert "test:1" in reject.cause
    assert world.succeed("tax", id="retry").outcome.id == "retry"


def test_the_first_update_after_a_resume_and_a_resync_restate_the_present():
    world = World().routine(12)
    for prepare in (world.resume, lambda: None):
        prepare()
        turn = len(world.work) + 1
        world.work.append(Work(turn, Resync("c")))
        update = world.detector.take(world.work[-1:])
        assert (update.full, update.base, update.revision) == (True, turn - 1, turn)
        assert {row.id for row in update.fingerprints} == set(world.fingerprints)


def test_a_command_that_is_read_twice_is_obeyed_once():
    world = World()
    world.fail("tax", 12)
    world.command(ResolveGap, gap_id=world.gap.id)
    world.fail("tax", 12)
    world.take([Work(len(world.work) + 1, ResolveGap(context_hash="c", number=1, gap_id=world.gap.id))])
    assert (world.gap.status, len(world.receipts)) == ("confirmed", 1)


def test_a_command_on_something_that_has_gone_is_refused():
    world = World().routine(6)
    assert world.command(DismissGap, gap_id="abc").error == "gap abc no longer exists"
    assert world.command(MarkKnown, cluster_id="abc").error == "cluster abc no longer exists"


def test_a_snapshot_holds_no_class_path(eventful):
    assert b"openworld" not in eventful.detector.snapshot()
