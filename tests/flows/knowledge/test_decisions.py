"""What people decided and tried in one deployment, and what that does in another."""

import pytest

from openworld.operators.solutions.applied import is_out_of_scope
from openworld.schemas.commands import ApplySolution, DismissGap, RenameGap, ReopenGap, SnoozeGap
from openworld.schemas.events import GapStatusChanged, SolutionsGenerated, StrategyFeedback
from openworld.schemas.gap import Status
from openworld.schemas.solution import CreateManualLearning, MarkOutOfScope, Source
from openworld.schemas.time import utc


@pytest.fixture
def failing(deploy):
    def make(origin, topic="taxes", **settings):
        deployment = deploy(origin, **settings).routine(36)
        deployment.fail(topic, 12)
        assert deployment.gap.status is Status.CONFIRMED
        return deployment

    return make


def decide(deployment, kind, hour=1, **fields):
    at = utc(1_800_000_000 + 3600 * hour)
    assert deployment.command(kind, gap_id=deployment.gap.id, requested_at=at, **fields).error is None
    return deployment


def solution(deployment, action):
    return next(each for each in deployment.gap.solutions if isinstance(each.action, action))


@pytest.mark.parametrize("out_of_scope", [False, True])
def test_a_topic_dismissed_elsewhere_stays_quiet_under_its_name(deploy, failing, out_of_scope):
    eu = decide(failing("eu"), RenameGap, title="Tax advice")
    if out_of_scope:
        decide(eu, ApplySolution, solution_id=solution(eu, MarkOutOfScope).id)
    else:
        decide(eu, DismissGap)
    us = deploy("us").absorb(deploy("relay").absorb(eu.export()).export()).routine(36)
    us.resume()
    us.fail("taxes", 30)
    assert (us.gap.status, us.gap.title, us.gap.failure_count) == (Status.DISMISSED, "Tax advice", 30)
    assert "another deployment" in us.gap.description
    assert is_out_of_scope(us.gap) is out_of_scope
    assert [event.new_status for event in us.of(GapStatusChanged)] == [Status.DISMISSED]
    assert us.of(SolutionsGenerated) == us.of(StrategyFeedback) == []

    us.routine(60).fail("visas", 12)
    assert [gap.status for gap in us.confirmed] == [Status.CONFIRMED]


@pytest.mark.parametrize(("hour", "status"), [(1, Status.DISMISSED), (3, Status.CONFIRMED)])
def test_the_later_decision_holds_in_both_deployments(failing, hour, status):
    eu = decide(failing("eu"), DismissGap, hour=2)
    us = decide(decide(failing("us"), DismissGap, hour=0), ReopenGap, hour=hour)
    us.absorb(eu.export()).fail("taxes", 3)
    assert us.gap.status is eu.absorb(us.export()).gap.status is status


def test_a_person_overrules_an_import_even_if_its_clock_ran_ahead(failing):
    eu = decide(decide(failing("eu"), DismissGap, hour=9), RenameGap, hour=9, title="theirs")
    us = failing("us").absorb(eu.export())
    decide(decide(us, ReopenGap), RenameGap, title="ours")
    eu.fail("taxes")
    us.absorb(eu.export()).fail("taxes", 3)
    assert (us.gap.status, us.gap.title) == (Status.CONFIRMED, "ours")


def test_a_dismissal_that_is_taken_back_ends_elsewhere_too(failing):
    eu = decide(failing("eu"), DismissGap)
    stale = eu.export()
    us = failing("us").absorb(stale)
    assert us.gap.status is Status.DISMISSED
    decide(eu, SnoozeGap, hour=2, failures=100)  # which holds only there
    assert us.absorb(eu.export(), stale).gap.status is Status.CONFIRMED


def test_a_solution_that_helped_elsewhere_is_suggested_first(failing):
    eu, us = failing("eu"), failing("us")
    decide(eu, ApplySolution, solution_id=solution(eu, CreateManualLearning).id)
    eu.succeed("taxes", 15)
    assert "taxes" not in repr(eu.export().knowledge.reports["eu"].precedents)
    best = us.absorb(eu.export()).gap.solutions[0]
    assert (type(best.action), best.source) == (CreateManualLearning, Source.USER_FEEDBACK)
    assert "a similar gap elsewhere went from 100% to 0% failures" in best.description


def test_a_solution_that_did_not_help_elsewhere_loses_confidence(failing):
    eu, us = failing("eu"), failing("us")
    decide(eu, ApplySolution, solution_id=solution(eu, CreateManualLearning).id)
    eu.fail("taxes", 15)
    before = solution(us, CreateManualLearning).confidence
    assert solution(us.absorb(eu.export()), CreateManualLearning).confidence == pytest.approx(before - 0.25)
