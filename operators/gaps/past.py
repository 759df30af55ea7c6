"""When a gap began to fail, and whether its rate was measured to be lower until then."""

from typing import NamedTuple

import numpy as np

from openworld.operators.candidates.mixing import are_mixed
from openworld.operators.candidates.onsets import onset
from openworld.operators.candidates.topics import centre_of
from openworld.operators.common.rates import surprise
from openworld.operators.gaps.groups import Groups
from openworld.operators.gaps.window import Counts
from openworld.operators.history.outcomes import History, Rows
from openworld.operators.history.scopes import Scope
from openworld.schemas.gap import CauseKind
from openworld.schemas.time import Seconds

RISE = 8.0  # nats for a change of rate. Among all onsets, chance gives that to about 1 gap in 1,000


class Past(NamedTuple):
    onset: Seconds
    before: Counts | None  # if it then failed clearly less. For an error, of all runs those that met it
    is_new: bool  # it has no failure in the first half of the window


def recall(groups: Groups, group: int, scope: Scope, middle: Seconds) -> Past | None:
    """`scope` is the one that names the gap, and `middle` is the window's."""
    history, c = groups.history, groups.history.columns
    failures = history.failures(groups.coverage.rows_of(group))
    if len(failures) < 2:
        return None
    rows, failed = comparable(history, scope, failures)
    first = _rise(failed)
    # A healthy neighbour's successes are not this topic's past.
    if first and (not scope.is_ball or are_mixed(history, failures, rows[:first][~failed[:first]])):
        weights = history.weights(rows[:first])
        before = Counts(int(weights @ failed[:first]), int(weights.sum()))
        return Past(float(c.time[rows[first:][failed[first:]]].min()), before, is_new=False)
    began = float(c.time[failures[c.order[failures] >= onset(c.order[failures], history.span)]].min())
    return Past(began, None, began > middle)


def successes_like(history: History, points: np.ndarray) -> Rows:
    """Return the successes that are about as near these points' centre as they are, nearest first."""
    rows, alike = _core(history, points)
    rows = rows[~history.columns.failed[rows]]
    return np.asarray(rows[np.argsort(-alike[rows], kind="stable")])


def _core(history: History, points: np.ndarray, rows: Rows | None = None) -> tuple[Rows, np.ndarray]:
    """Return the rows that are as near the points' centre as most of them, and every row's likeness."""
    centre, own = centre_of(points)
    alike = history.likeness_to(centre)
    if rows is not None:
        alike[rows] = own
    return np.flatnonzero(alike >= max(min(float(np.quantile(own, 0.25)), 0.9), history.chance)), alike


def comparable(history: History, scope: Scope, failures: Rows) -> tuple[Rows, np.ndarray]:
    """Return the rows whose rate is the gap's, from before its onset too, and which count as failed."""
    c, everything = history.columns, np.arange(len(history))
    if scope.is_ball:
        rows = _core(history, history.points[failures], failures)[0]
        rows = rows[~c.retry[rows]]
    elif scope.trait is None or scope.trait[0] is CauseKind.RELEASE:  # which follows the release before
        rows = everything
    elif scope.trait[0] is CauseKind.ERROR:
        return everything, np.isin(everything, history.rows_with(scope.trait)) & c.failed
    else:
        rows = history.rows_with(scope.trait)
    return rows, c.failed[rows]


def _rise(failed: np.ndarray) -> int | None:
    """Return the place from which the rate is clearly higher, and at least twice as high."""
    if not len(starts := np.flatnonzero(failed[1:]) + 1):
        return None
    before, rate = np.cumsum(failed)[starts - 1], failed.mean()
    after, since = failed.sum() - before, len(failed) - starts
    gains = surprise(before, starts, rate) + surprise(after, since, rate)
    gains *= after / since >= 2 * before / starts
    return int(starts[gains.argmax()]) if gains.max() >= RISE else None
