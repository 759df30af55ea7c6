"""When a gap began, whether it has recovered, and whether it has come back."""

from math import inf

import numpy as np

from openworld.operators.facts.fact import Fact
from openworld.operators.facts.member import usual_error
from openworld.operators.gaps.ledger.counts import Counts
from openworld.operators.gaps.ledger.figures import Figures, Trials
from openworld.operators.gaps.report.like_runs import occasion
from openworld.operators.search import evidence
from openworld.operators.search.evidence import times_odds
from openworld.operators.search.mixing import are_mixed
from openworld.operators.window.window import Rows
from openworld.schemas.gap import MIN_SESSIONS, CauseKind, Kind
from openworld.schemas.time import Seconds

FEWEST = 5  # runs that make a side to compare with
HEALTHY = 0.05  # the least rate that is taken as healthy. Below it, one stray failure would weigh too much
FAILING = 0.7  # the most that is taken as failing, so one success never proves much: nine in a row do
PACE = 200  # failures that show how often a gap usually fails
FACTOR = 2.5  # by which the odds of failure must fall in a recovery, or rise in a relapse


def began(figures: Figures) -> Seconds | None:
    """Return the time from which a gap's failures have kept coming, leaving out earlier strays."""
    window = figures.window
    rows = window.timeline(window.recent)
    cited = np.isin(rows, figures.cited)
    if not cited.any():
        return None
    first, nats = evidence.onset(cited, window.weights(rows))
    return float(window.time[rows[first if nats >= evidence.CHANGE else cited.argmax()]])


def before_onset(figures: Figures) -> Counts | None:
    """Return how such runs did until the gap's onset, if they were measured to fail at most half as often."""
    window, (rows, hit) = figures.window, figures.comparable
    if figures.onset is None:
        return None
    since = window.time[rows] >= figures.onset
    before = ~since & np.isfinite(window.time[rows])
    then, now = figures.weighed(rows[before], hit[before]), figures.weighed(rows[since], hit[since])
    nats = evidence.difference(hit[since].sum(), since.sum(), hit[before].sum(), before.sum())
    if nats < evidence.CHANGE - 2 or now.rate < 2 * then.rate:
        return None
    if figures.rule.topic and not are_mixed(window, rows[since & hit], rows[before & ~hit]):
        return None  # a healthy neighbour's successes are not this topic's past
    return then


def failing_rate(figures: Figures, trials: Trials) -> float | None:
    """Return the rate from the onset to the latest failure, if the window has enough of them."""
    rows, hit = _after(figures, trials, figures.onset or -inf, inclusive=True)
    if np.count_nonzero(hit) < FEWEST:
        return None
    end = np.flatnonzero(hit)[-1] + 1
    return figures.weighed(rows[:end], hit[:end]).rate


def has_slowed(figures: Figures) -> bool:
    """A cheap sign of a recovery: lately, fewer of the context's runs have been this gap's failures."""
    window, rows = figures.window, figures.rows
    rows = rows[figures.failed(rows) & (window.time[rows] >= (figures.gap.relapsed_at or -inf))][-PACE:]
    if len(rows) < FEWEST:
        return True
    runs, failures = len(window) - 1 - rows[::-1], np.arange(len(rows))  # since each of them
    rate = len(rows) / (rows[-1] - rows[0] + 1)
    return bool(evidence.excess(runs - failures, runs, 1 - rate).max() >= evidence.CHANGE / 2)


def has_recovered(figures: Figures) -> bool:
    """A part's latest runs must fail clearly less than it did, and no more than the rest.

    It has not recovered when the rest has come to fail as much. An error must stop, not just get rarer.
    """
    part, since = figures.parts[0], max(figures.gap.confirmed_at or inf, figures.gap.relapsed_at or -inf)
    if figures.rule.conditions and _has_stopped(figures, since):
        return True
    if figures.rule.kind is not Kind.ERROR:
        failing = min(max(part.failing_rate - part.rule.selection_bias, 2 * HEALTHY), FAILING)
        healthy = min(max(figures.baseline.rate, HEALTHY), times_odds(failing, 1 / FACTOR))
        failures, runs = _latest(*_after(figures, figures.trials, since, inclusive=True))
        improved = evidence.excess(runs - failures, runs, 1 - failing) * (failures <= healthy * runs)
        if improved.max(initial=0) < evidence.CHANGE:
            return False
    if (error := _own_error(figures)) is None:
        return True
    trials = figures.exposed_to(error)
    rate = min(failing_rate(figures, trials) or part.failing_rate, FAILING) / 2
    failures, runs = _latest(*_after(figures, trials, since, inclusive=True))
    spared = np.count_nonzero(failures == 0)
    return bool(evidence.excess(spared, spared, 1 - rate) >= evidence.CHANGE)


def relapse(figures: Figures) -> Seconds | None:
    """`figures` are of one part. Return the onset of failures since its resolution that confirm it again."""
    gap, window, part = figures.gap, figures.window, figures.parts[0]
    trials = (
        Trials(figures.cited, np.ones_like(figures.cited, bool)) if part.rule.unscored else figures.trials
    )
    rows, hit = _after(figures, trials, gap.resolved_at or -inf, inclusive=False)
    if gap.decision and gap.decision.release:
        fixed = np.array([not gap.decision.predates_fix(member) for member in window.members(rows)], bool)
        rows, hit = rows[fixed], hit[fixed]
    enough = figures.config.response.surface_threshold
    if np.count_nonzero(hit) < enough:
        return None

    is_error = part.rule.kind is Kind.ERROR
    usual = min(max(figures.baseline.rate, HEALTHY), FAILING)
    healthy = max(part.failing_rate / 10, 1e-4) if is_error else usual
    _, session, sizes = np.unique(window.session[rows], return_inverse=True, return_counts=True)
    votes = np.ones(len(rows)) if is_error else 1 / sizes[session]
    failures, runs = (np.cumsum(each[::-1]) for each in (votes * hit, votes))
    risen = evidence.excess(failures, runs, healthy) * (failures >= times_odds(healthy, FACTOR) * runs)
    length = int((risen * (np.cumsum(hit[::-1]) >= enough)).argmax()) + 1
    failed = rows[-length:][hit[-length:]]
    is_back = risen[length - 1] >= evidence.CHANGE and len(failed) >= enough
    is_widespread = len(set(window.session[failed])) >= MIN_SESSIONS
    return float(window.time[failed[0]]) if is_back and is_widespread else None


def _has_stopped(figures: Figures, since: Seconds) -> bool:
    """The agent has had many occasions for a behaviour since it last showed it."""
    window = figures.window
    rows = window.in_time_order(np.flatnonzero(occasion(figures.rule).matches(window) & window.recent))
    shown = figures.matching[rows]
    if np.count_nonzero(shown) < FEWEST:
        return False
    last = np.flatnonzero(shown)[-1] + 1
    spared = np.count_nonzero(window.time[rows[last:]] >= since)
    return bool(evidence.excess(spared, spared, 1 - min(shown[:last].mean(), FAILING) / 2) >= evidence.CHANGE)


def _own_error(figures: Figures) -> Fact | None:
    """Return an error gap's error, or the one that most of a tool's failures have."""
    if figures.rule.kind is Kind.ERROR:
        return figures.rule.facts[0]
    error = usual_error(figures.failures) if figures.rule.kind is Kind.TOOL else None
    return (CauseKind.ERROR, error) if error else None


def _after(figures: Figures, trials: Trials, time: Seconds, *, inclusive: bool) -> Trials:
    times = figures.window.time[trials.rows]
    later = (times >= time if inclusive else times > time) & np.isfinite(times)
    return Trials(trials.rows[later], trials.hit[later])


def _latest(rows: Rows, hit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hits and the runs among the last one, the last two, and so on."""
    return np.cumsum(hit[::-1]), np.arange(1, len(rows) + 1)
