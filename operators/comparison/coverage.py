"""Which outcomes are tested together, and which test cases can no longer be compared."""

import numpy as np

from openworld.operators.comparison.sample import Sample
from openworld.schemas.comparison import Recorded
from openworld.schemas.signals import VerdictSource

_UNSCORED, _INFERRED, _GIVEN = range(3)  # how well an outcome is judged


class Coverage:
    """Given and inferred verdicts are tested apart, except that a test case stays with its earlier run."""

    def __init__(self, sample: Sample) -> None:
        level, always_fails = _levels(sample)
        self.unscored = level == _UNSCORED
        self.vanished = self.lost_verdict = sample.rows[:0]
        if sample.is_suite:
            paired, after = sample.pair >= 0, sample.after
            was = _best_in_pair(sample, level * ~after)
            now = _best_in_pair(sample, np.where(always_fails, _GIVEN, level) * after)
            self.vanished = np.flatnonzero(~paired & ~after & ~self.unscored)
            self.lost_verdict = np.flatnonzero(paired & after & (now < was))
            # A run that merely shows no sign of failure does not make up for a verdict that it once had.
            follows = np.where(sample.failed | (level >= was), was, _UNSCORED)
            level = np.where(paired & after & (was > _UNSCORED), follows, level)
        self.by_source = {VerdictSource.GIVEN: level == _GIVEN, VerdictSource.INFERRED: level == _INFERRED}


def _levels(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return how well each outcome is judged, and which have a kind of verdict that is never a success.

    Such are an error that nobody judged, and the verdicts of a log that marks only its failures. Among
    themselves they always fail 100%, so they are counted with the runs that the log has most of.
    """
    level = np.array(list(map(_level, sample.recorded)))
    marks_successes = any(each.failed is False for each in sample.recorded)
    only_erred = [bool(o.error and o.success is None and o.outcome is None) for o in sample.outcomes]
    always_fails = (level == _GIVEN) & sample.failed & (only_erred if marks_successes else True)
    others = level[~always_fails & ~sample.after]
    if always_fails.any() and len(others) and (usual := np.bincount(others).argmax()) != _GIVEN:
        level[always_fails | (level == usual)] = _INFERRED
    return level, always_fails


def _level(judged: Recorded) -> int:
    if not judged.inferred:
        return _UNSCORED if judged.failed is None else _GIVEN
    # A score that is too unclear for a verdict may still have fallen, so its run is not taken as clean.
    has_score = judged.outcome.outcome is not None or judged.outcome.unknown_scale is not None
    return _UNSCORED if has_score and not judged.failed else _INFERRED


def _best_in_pair(sample: Sample, levels: np.ndarray) -> np.ndarray:
    best = np.zeros(sample.pair.max() + 2, np.intp)
    np.maximum.at(best, sample.pair + 1, levels)
    return best[sample.pair + 1]
