import pytest

from openworld.operators.common.sequential_tests import Recovery


def succeed(recovery, count, *, failures):
    for _ in range(count):
        recovery.follow(failures, failed=False)
        recovery.add(failed=False, baseline=0.05, rate=0.9)


@pytest.mark.parametrize(("failures", "proven"), [(50, True), (55, True), (90, False), (20, False)])
def test_a_recovery_starts_over_when_its_gap_is_redrawn(failures, proven):
    recovery = Recovery()
    succeed(recovery, 6, failures=50)
    succeed(recovery, 6, failures=failures)
    assert recovery.proven is proven


def test_a_gaps_own_new_failures_are_no_redrawing():
    recovery = Recovery()
    succeed(recovery, 8, failures=2)
    before = recovery.score
    recovery.follow(3, failed=True)
    assert recovery.score == before > 0
