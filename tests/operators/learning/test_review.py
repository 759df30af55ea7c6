import numpy as np
import pytest

from openworld.operators.learning.estimate import Answer, Census, estimate
from openworld.operators.learning.review import Run, draw

SIZE, SUSPECT = 400, 40  # runs, and those of them that a suspected gap holds


def log(rng, *, foresight=False):
    """The suspect's runs all show a signal. Three in four of them fail, and a fifth of the others."""
    failed = np.r_[np.arange(SUSPECT) < 30, rng.permutation(SIZE - SUSPECT) < 72]
    chances = [0.05 + 0.9 * each if foresight else None for each in failed]
    runs = [Run("c", ("gap",) * (n < SUSPECT), None, n < SUSPECT, chances[n]) for n in range(SIZE)]
    return runs, failed


def reviewed(seed, **options):
    rng = np.random.default_rng(seed)
    runs, failed = log(rng, **options)
    draws = draw(runs, [], 60, 10, rng)
    answers = [Answer(bool(failed[each.place]), 1 / each.preference, each.excess) for each in draws]
    census = Census(SIZE, sum(each.failed for each in answers), SIZE - 60, 0)
    return [each.place for each in draws], estimate(answers, census), failed


def test_a_suspects_runs_come_up_early_and_bias_no_rate():
    trials = [reviewed(seed) for seed in range(100)]
    truth = trials[0][2].mean()
    assert all(len(set(places)) == 60 for places, _, _ in trials)
    assert np.mean([np.mean(np.array(places) < SUSPECT) for places, _, _ in trials]) > 0.22
    assert np.mean([failed[places].mean() for places, _, failed in trials]) > truth + 0.05
    assert np.mean([found.rate for _, found, _ in trials]) == pytest.approx(truth, abs=0.015)
    assert sum(found.low <= truth <= found.high for _, found, _ in trials) >= 90


def test_a_good_model_narrows_the_interval_and_leaves_a_gaps_rate_alone():
    plain, helped = ([reviewed(seed, foresight=each) for seed in range(40)] for each in (False, True))
    widths = [np.mean([found.high - found.low for _, found, _ in trials]) for trials in (plain, helped)]
    assert widths[1] < 0.6 * widths[0]
    in_gap = [failed[place] for places, _, failed in helped for place in places if place < SUSPECT]
    assert np.mean(in_gap) == pytest.approx(0.75, abs=0.04)


def test_a_suspect_that_its_verdicts_have_cleared_is_left_alone():
    rng = np.random.default_rng(0)
    judged = [Run("c", ("gap",) * (n < 12), n % 4 == 0, n < 12, None) for n in range(60)]
    assert {each.preference for each in draw(log(rng)[0], judged, 20, 10, rng)} == {1.0}


def test_there_is_no_rate_from_a_handful_of_answers():
    assert estimate([Answer(True, 1, 0)] * 9, Census(100, 9, 91, 0)) is None


def test_once_every_run_is_judged_the_rate_is_exact():
    found = estimate([Answer(n < 5, 1, 0) for n in range(20)], Census(20, 5, 0, 0))
    assert (found.low, found.rate, found.high) == (0.25, 0.25, 0.25)


def test_answers_that_all_agree_still_leave_room_for_doubt():
    found = estimate([Answer(False, 1, 0)] * 30, Census(10_000, 0, 9_970, 0))
    assert found.rate == found.low == 0
    assert 0.1 < found.high < 0.13


def test_runs_that_were_passed_over_or_came_later_may_have_gone_either_way():
    only_failures = [Answer(True if n % 4 == 0 else None, 1, 0) for n in range(80)]
    assert estimate(only_failures, Census(1_000, 20, 980, 0)).low < 0.25
    found = estimate([Answer(False, 1, 0)] * 80, Census(1_000, 0, 920, 500))
    assert found.high > 0.5
