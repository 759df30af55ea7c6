import msgspec
import numpy as np
import pytest

from openworld.operators.join.forgotten import users_named
from openworld.schemas.base import digest
from openworld.schemas.commands import ApplySolution, ForgetUser
from openworld.schemas.gap import Status
from openworld.schemas.solution import CreateManualLearning
from tests.operators.world import World, centre

ANN = {"user_id": "ann", "text": "zebra quilt invoice"}


def forget(world, user_id="ann"):
    world.resume()
    assert world.command(ForgetUser, digests=(digest(user_id),), until=world.time).error is None


def held(world):
    """Everything in the snapshot, and in the present that the store was sent."""
    return world.detector.snapshot() + msgspec.json.encode([world.gaps, world.clusters, world.fingerprints])


@pytest.mark.parametrize("success", [True, False, None])
@pytest.mark.parametrize("count", [1, 4, 70])
def test_a_topic_that_was_only_the_users_leaves_no_text_or_vector(success, count):
    world = World().routine()
    vector = world.near("invoices")
    world.send("invoices", count, vector=vector, success=success, **ANN)
    stored = vector.astype("<f2").tobytes()
    assert b"zebra" in held(world)
    assert stored in held(world)
    forget(world)
    assert b"zebra" not in held(world)
    assert stored not in held(world)
    assert (world.gaps, world.clusters) == ({}, {})
    assert world.routine().fail("invoices", 15, user_id="bob")
    assert world.gap.failure_count == 15


def test_a_shared_gap_is_retold_from_the_others_and_so_is_its_applied_draft():
    world = World().routine()
    world.fail("invoices", 14, error="no quilt found", **ANN)
    draft = next(each for each in world.gap.solutions if isinstance(each.action, CreateManualLearning))
    world.command(ApplySolution, gap_id=world.gap.id, solution_id=draft.id)
    world.fail("invoices", 12, user_id="bob")
    before = world.gap
    forget(world)
    assert b"quilt" not in held(world)
    assert (world.gap.id, world.gap.status, world.gap.failure_count) == (before.id, Status.CONFIRMED, 12)
    [applied] = [each for each in world.gap.solutions if each.applied_at]
    assert "help with invoices" in applied.action.draft
    assert world.cluster.member_count == 12
    world.fail("invoices", user_id="bob")
    assert world.gap.failure_count == 13


def test_a_draft_and_an_error_go_though_their_outcomes_left_the_state_long_ago():
    world = World(limits={"recent_outcomes": 100}).routine()
    world.fail("invoices", 14, error="no quilt found", **ANN)
    world.command(ApplySolution, gap_id=world.gap.id, solution_id=world.gap.solutions[0].id)
    world.routine().fail("invoices", 60, user_id="bob")
    assert b"quilt" in held(world)
    forget(world)
    assert b"quilt" not in held(world)
    assert world.gap.failure_count == world.cluster.member_count == 60


def test_a_gap_outlives_a_user_who_crowded_the_others_out_of_its_kept_members():
    world = World().routine()
    world.fail("invoices", 12, user_id="bob")
    world.fail("invoices", 60, **ANN)
    forget(world)
    assert (world.gap.failure_count, world.gap.examples) == (12, ("please help with invoices",))


def test_a_centroid_keeps_no_share_of_the_users_vectors():
    world, theirs = World().routine(), centre("invoices")
    world.fail("invoices", 4, vector=theirs, user_id="bob")
    world.fail("invoices", 4, vector=world.near("invoices", 0.2), **ANN)
    assert world.cluster.member_count == 8
    forget(world)
    assert np.frombuffer(world.cluster.centroid, "<f2") == pytest.approx(theirs, abs=1e-3)


def test_other_users_gaps_and_an_unknown_user_change_nothing():
    world = World().routine()
    world.fail("invoices", 70, user_id="bob")
    before = (dict(world.gaps), dict(world.clusters), dict(world.fingerprints), len(world.events))
    forget(world, "nobody")
    assert (world.gaps, world.clusters, world.fingerprints, len(world.events)) == before


def test_a_gap_with_too_many_users_to_list_still_forgets(monkeypatch):
    monkeypatch.setattr("openworld.operators.state.users.MAX_USERS", 1)
    world = World().routine()
    world.fail("invoices", 10, user_id="bob")
    world.fail("invoices", 20, **ANN)
    forget(world)
    assert b"zebra" not in held(world)
    assert world.gap.failure_count == 10


@pytest.mark.parametrize(
    ("record", "user_id", "named"),
    [
        ('{"user_id": "ann", "text": 5', "ann", True),
        ('{"id": 7, "userId":42', "42", True),
        ('{"id": 42, "user_id": 7', "42", False),
        ('{"user_id": "anna", "text": "ann"}', "ann", False),
        ('{"in": "{\\"user_id\\": \\"zo\\\\u00eb\\"}"', "zoë", True),
        ('{"key":"user.id","value":{"stringValue":"ann"}}', "ann", True),
        ("7;ann;pay the invoice;maybe", "ann", True),
        ("7;bob;ask ann about it;maybe", "ann", False),
    ],
)
def test_a_reject_names_a_user_only_by_a_whole_value(record, user_id, named):
    assert (user_id in users_named(record)) is named


@pytest.mark.parametrize("signals", [[], ["refused"]])
def test_runs_with_no_verdict_are_forgotten_too(signals):
    world = World().routine()
    world.send("invoices", 20, signals=signals, **ANN)
    assert b"zebra" in held(world)
    forget(world)
    assert b"zebra" not in held(world)
    assert world.gaps == {}
