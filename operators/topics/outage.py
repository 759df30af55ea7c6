"""Notice when a context that was healthy starts to fail everywhere at once.

River's ADWIN says whether the failure rate has drifted. A burst of one topic, or of new topics,
moves the rate too, so the failures must also look like the traffic that used to succeed.
"""

import numpy as np
from msgspec import Struct, field

from openworld.operators.common.sequential_tests import Recovery
from openworld.operators.topics.recent import NO_TOPIC, Rows
from openworld.operators.topics.scan import surprise
from openworld.operators.topics.space import Space

FAILURES = 1.5  # times those that confirm a gap, so that one broken topic is claimed by its own gap first
FEWEST = 12  # failures, from which their spread can be judged at all
RATE = 0.4  # that the failures must reach. Less than this is left to the topics' own gaps
RISE = 0.3  # above the rate before
MIN_BEFORE = 30  # successes that show the context was healthy
LOOK_BACK = 600  # outcomes
CHECK_EVERY = 3  # failures, while the rate is high
DRIFT_DELTA = 0.002  # ADWIN's bound on a false drift
MOST_COMPARED = 100
NEIGHBOURS = 3
# Mixed with as many earlier successes, failures that are spread like them find half of their
# neighbours among those. Fewer than this share, and the failures have topics of their own.
MIXED = 0.38
# Past this share of what chance gives, the successes since the onset stand among the failures.
# Below it they have topics of their own, which still work.
SURROUNDED = 0.6
FAMILIAR = 0.6  # the share of failures that must be as near an earlier success as successes usually are


class Outage(Struct):
    topic: int = NO_TOPIC  # the same for each outage, so that a second one is a regression of the first
    active: bool = False
    baseline: float = 0.0
    rate: float = 1.0
    recovery: Recovery = field(default_factory=Recovery)
    ended: int = 0  # in order of arrival
    unchecked: int = 0

    def find(self, space: Space, enough: int) -> Rows | None:
        """Call on each unexplained failure. Return the outcomes since the onset, if an outage has begun."""
        recent, needed = space.recent, max(FEWEST, int(FAILURES * enough))
        self.unchecked += 1
        latest = recent.latest(int(needed / RATE))
        unexplained = np.count_nonzero(recent.failures[latest] & (recent.fit[latest] < 0))
        if self.unchecked < CHECK_EVERY or unexplained < needed:
            return None
        self.unchecked = 0

        rows = recent.latest(min(LOOK_BACK, recent.count - self.ended))
        rows = rows[(recent.failures[rows] | recent.successes[rows]) & (recent.fit[rows] < 0)]
        failed = recent.failures[rows]
        onset = _likeliest_onset(failed)
        if np.count_nonzero(~failed[:onset]) < MIN_BEFORE or np.count_nonzero(failed[onset:]) < needed:
            return None
        before, after = float(failed[:onset].mean()), float(failed[onset:].mean())
        if after < max(RATE, before + RISE) or not _everywhere(space, rows[onset:]) or not _drifted(failed):
            return None
        self.active, self.baseline, self.rate, self.recovery = True, before, after, Recovery()
        return np.asarray(rows[onset:])

    def weigh(self, failed: bool, count: int) -> None:
        """An outage ends on its own evidence, whatever a person has made of its gap."""
        self.recovery.add(failed=failed, baseline=self.baseline, rate=self.rate)
        if self.recovery.proven:
            self.active, self.ended = False, count


def _likeliest_onset(failed: np.ndarray) -> int:
    failures, outcomes = np.cumsum(failed[::-1])[::-1], np.arange(len(failed), 0, -1)
    return int(surprise(failures, outcomes, min(max(float(failed.mean()), 0.01), 0.9)).argmax())


def _drifted(failed: np.ndarray) -> bool:
    """A new detector reads the outcomes each time, which keeps River's objects out of the snapshot."""
    from river.drift import ADWIN  # takes a second to import, and most runs never get here

    detector = ADWIN(delta=DRIFT_DELTA, clock=1)
    for value in failed.tolist():
        detector.update(float(value))
        if detector.drift_detected:
            return True
    return False


def _everywhere(space: Space, since: Rows) -> bool:
    recent, points = space.recent, space.points
    failures = since[recent.failures[since]][-MOST_COMPARED:]
    successes = since[recent.successes[since]][-MOST_COMPARED:]
    healthy = np.flatnonzero(recent.successes & (recent.order < recent.order[since[0]]))
    sample = healthy[np.linspace(0, len(healthy) - 1, min(len(failures), len(healthy))).astype(int)]

    if _share_of_neighbours(points[failures], points[sample]) < MIXED:
        return False
    by_chance = len(failures) / (len(failures) + len(successes) - 1)
    if (
        len(successes) > NEIGHBOURS
        and _share_of_neighbours(points[successes], points[failures]) < SURROUNDED * by_chance
    ):
        return False
    nearest_other = np.partition(points[sample] @ points[healthy].T, -2)[:, -2]
    usual = np.quantile(nearest_other, 0.2)
    return bool(((points[failures] @ points[healthy].T).max(axis=1) >= 0.9 * usual).mean() >= FAMILIAR)


def _share_of_neighbours(ones: np.ndarray, others: np.ndarray) -> float:
    """Return the share of `others` among the nearest neighbours of `ones`, when the two are mixed."""
    similarity = ones @ np.concatenate([ones, others]).T
    np.fill_diagonal(similarity, -1)
    near = similarity >= np.partition(similarity, -NEIGHBOURS)[:, [-NEIGHBOURS]]  # ties all count
    return float((near[:, len(ones) :].sum(axis=1) / near.sum(axis=1)).mean())
