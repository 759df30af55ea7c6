"""Which outcomes are tested together, and which test cases can no longer be compared."""

from collections.abc import Sequence

import numpy as np

from openworld.operators.comparison.sample import Sample, codes, combined, on_both_sides, totals
from openworld.schemas.comparison import Recorded
from openworld.schemas.signals import VerdictSource

# The sides are two runs of one test suite if this share of the smaller side is on the other side too.
SAME_ID_AND_TEXT = 0.5
SAME_TEXT = 0.9  # higher, because ordinary traffic repeats its texts by chance

_UNSCORED, _INFERRED, _GIVEN = range(3)  # how well an outcome is judged


class Coverage:
    """Given and inferred verdicts are tested apart, except that a test case stays with its earlier run."""

    def __init__(self, sample: Sample, judged: Sequence[Recorded]) -> None:
        self.is_suite = _is_suite(sample)
        level, always_fails = _levels(judged, sample.after)
        self.unscored = level == _UNSCORED
        self.vanished = self.lost_verdict = np.zeros(0, np.intp)
        if self.is_suite:
            paired, after = sample.pair >= 0, sample.after
            was = _best(sample, level * ~after)
            now = _best(sample, np.where(always_fails, _GIVEN, level) * after)
            self.vanished = np.flatnonzero(~paired & ~after & ~self.unscored)
            self.lost_verdict = np.flatnonzero(paired & after & (now < was))
            # A run that merely shows no sign of failure does not make up for a verdict that it once had.
            follows = np.where(sample.failed | (level >= was), was, _UNSCORED)
            level = np.where(paired & after & (was > _UNSCORED), follows, level)
        sources = {VerdictSource.GIVEN: level == _GIVEN, VerdictSource.INFERRED: level == _INFERRED}
        self.rows = {source: np.flatnonzero(mask) for source, mask in sources.items() if mask.any()}


def _is_suite(sample: Sample) -> bool:
    after = sample.after
    same_id = on_both_sides(combined(codes(each.id for each in sample.outcomes), sample.text), after) >= 0
    equally_often = (sample.pair >= 0) & (totals(sample.pair, after) == totals(sample.pair, ~after))
    smaller = min(after.sum(), (~after).sum())
    return bool(
        same_id[after].sum() >= SAME_ID_AND_TEXT * smaller
        or equally_often[after].sum() >= SAME_TEXT * smaller
    )


def _levels(judged: Sequence[Recorded], after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how well each outcome is judged, and which have a kind of verdict that is never a success.

    Such are an error that nobody judged, and the verdicts of a log that marks only its failures. Among
    themselves they always fail 100%, so they are counted with the runs that the log has most of.
    """
    level = np.array([_level(each) for each in judged])
    marks_successes = any(each.failed is False for each in judged)
    always_fails = (level == _GIVEN) & [_is_bare_error(each) or not marks_successes for each in judged]
    others = level[~always_fails & ~after]
    if always_fails.any() and len(others) and (usual := np.bincount(others).argmax()) != _GIVEN:
        level[always_fails | (level == usual)] = _INFERRED
    return level, always_fails


def _level(judged: Recorded) -> int:
    if not judged.inferred:
        return _UNSCORED if judged.failed is None else _GIVEN
    # A score that is too unclear for a verdict may still have fallen, so its run is not taken as clean.
    has_score = judged.outcome.outcome is not None or judged.outcome.unknown_scale is not None
    return _UNSCORED if has_score and not judged.failed else _INFERRED


def _is_bare_error(judged: Recorded) -> bool:
    outcome = judged.outcome
    return bool(judged.failed and outcome.error and outcome.success is None and outcome.outcome is None)


def _best(sample: Sample, levels: np.ndarray) -> np.ndarray:
    """Return, for each row, the highest of `levels` in its pair."""
    best = np.zeros(sample.pair.max() + 2, np.intp)
    np.maximum.at(best, sample.pair + 1, levels)
    return best[sample.pair + 1]
