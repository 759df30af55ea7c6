"""The runs that a search draws on, and the test that compares some of them with the rest."""

from copy import copy
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from openworld.operators.search import evidence
from openworld.operators.search.evidence import times_odds, wilson
from openworld.operators.search.rule import Rule
from openworld.operators.window.verdicts import FAILURE, Judged
from openworld.operators.window.window import Mask, Rows, Window
from openworld.schemas.config import Config
from openworld.schemas.gap import MIN_SESSIONS
from openworld.schemas.signals import VerdictSource

ONLY_FAILURES = 0.95  # from this rate on, a log has no rest to compare with
MARGIN = 0.08  # that a topic must fail more than the rest. Less may be real, but is not worth an alert
ODDS = 2.0  # times the rest's odds of failure, which any other rule must reach
BIAS = 0.25  # of the excess that chance could explain, which is taken off a rate to predict the next runs
STEPS = 256  # onsets that are told apart, when two topics' are compared
_NEIGHBOURS = 2_000  # requests, among which the nearest to another are sought
_CERTAIN = 1e7  # the sample size that stands for a baseline which is a setting, and so has no error


class Finding(NamedTuple):
    rule: Rule
    rows: Rows  # the open rows that it selects
    score: float  # its evidence, less the penalty for multiple testing


class Runs:
    """The window's recent runs that have a verdict of one source, and that nothing explains yet."""

    def __init__(self, window: Window, source: VerdictSource, config: Config) -> None:
        self.window, self.config, self.source = window, config, source
        self.judged: Mask = window.with_verdict(window.rated(source))
        self.failed: Mask = (window.verdict == FAILURE[source]) & window.recent
        self.open = self.judged
        self._closeness: dict[int, float] = {}
        other = Judged.NO_SIGNAL if source is VerdictSource.INFERRED else Judged.SUCCEEDED
        other = Judged.UNSCORED if source is VerdictSource.GIVEN and window.only_failures else other
        self._failures_one_in, self._others_one_in = (
            window.one_in[:, FAILURE[source]],
            window.one_in[:, other],
        )
        self._weights = self._others_one_in.astype(float)
        np.copyto(self._weights, self._failures_one_in, where=self.failed)

        gaps, enough = config.gaps, config.response.surface_threshold
        self._failures, self._size = (int(self._weights @ each) for each in (self.failed, self.judged))
        self.by_count = self._failures >= ONLY_FAILURES * self._size
        self._cap = gaps.stand_in_baseline if self.by_count else gaps.max_baseline or 1.0
        self.fewest = min(gaps.failure_threshold, gaps.low_confidence_threshold, enough)

    def without(self, closed: Mask | Rows) -> "Runs":
        rest = copy(self)
        rest.open = self.open.copy()
        rest.open[closed] = False
        vars(rest).pop("usual", None)
        return rest

    @cached_property
    def usual(self) -> float:
        """The lower estimate of the open runs' failure rate. It picks candidates for the stricter test."""
        return min(*self._rates(self.open), self._cap)

    def expected(self, rows: Rows, rate: float) -> np.ndarray:
        """Return the chance that each row is a failure. Thinning changes that, as in a case-control study."""
        odds = rate * (self._others_one_in[rows] / self._failures_one_in[rows])
        return np.asarray(odds / (odds + 1 - rate))

    def closeness(self, rows: Rows) -> np.ndarray:
        """Return each row's likeness to its third nearest in a sample of the other requests."""
        window = self.window
        if new := [row for row in rows.tolist() if row not in self._closeness]:
            sample = window.sample(self.distinct, _NEIGHBOURS)
            alike, third = window.point[new] @ window.point[sample].T, -min(3, len(sample))
            alike[window.request[new, None] == window.request[sample]] = -1
            self._closeness.update(zip(new, np.partition(alike, third)[:, third].tolist(), strict=True))
        return np.array([self._closeness[row] for row in rows.tolist()])

    def is_promising(self, rows: Rows, bar: float, odds: float = 1) -> bool:
        """A cheap test of some open rows: whether their latest few, or all of them, fail notably often."""
        rows = rows[::-1]
        places = np.flatnonzero(self.failed[rows])
        if len(places) < self.fewest:
            return False
        expected = np.cumsum(self.expected(rows, times_odds(self.usual, odds)))[places] / (places + 1)
        nats = evidence.excess(np.arange(1, len(places) + 1), places + 1, expected)
        return bool(nats[self.fewest - 1 :].max() >= bar)

    def test(
        self, rule: Rule, rows: Rows, penalty: float, *, repeats_count: bool = False, odds: float = 1
    ) -> Finding:
        """Compare the rows that a rule matches with the other open rows, from the onset that shows most.

        `penalty` corrects for multiple testing: it is what the best of so many rules would score by chance.
        `odds` multiplies the odds of failure that are expected of the rows.
        """
        rows = self.window.in_time_order(rows)
        penalty = 0.0 if self.by_count else penalty
        found = [self._compare(replace(rule, since=None), rows, penalty, repeats_count, odds)]
        timed = rows[np.isfinite(self.window.time[rows])]
        first, nats = evidence.onset(self.failed[timed], np.ones(len(timed)))
        if nats > evidence.ONSET and (since := self.window.time[timed[first]]) > self.window.time[timed[0]]:
            later = replace(rule, since=float(since))
            # An onset is chosen among the failures, and is looked for again with each new one.
            choice = evidence.ONSET + log(np.count_nonzero(self.failed[timed])) * (not rule.topic)
            found.append(self._compare(later, rows, penalty + choice, repeats_count, odds))
        return max(found, key=lambda finding: finding.score)

    def proves(self, finding: Finding, found: int) -> bool:
        """The rule that confirms a gap: enough failures from enough sessions, which chance does not explain.

        The bar falls with the number of gaps `found`, as in the control of a false discovery rate.
        """
        bar = evidence.PROOF - log(1 + found) * bool(finding.rule.topic)
        return finding.score >= bar and self.are_enough(finding.rows)

    def failures(self, rows: Rows) -> Rows:
        return rows[self.failed[rows]]

    def are_enough(self, rows: Rows) -> bool:
        failures = self.failures(rows)
        enough = self._weights[failures].sum() >= self.config.response.surface_threshold
        return bool(enough and len(np.unique(self.window.session[failures])) >= MIN_SESSIONS)

    def _compare(
        self, rule: Rule, matched: Rows, penalty: float, repeats_count: bool, odds: float
    ) -> Finding:
        window = self.window
        rows = matched[rule.covers(window.time[matched])]
        rest = self.open.copy()
        rest[rows] = False
        usual, others = max(self._rates(rest)), float(np.count_nonzero(rest))
        if rule.since is not None:  # where everything has failed more since then, more is expected here
            usual = max(usual, *self._rates(rest & rule.covers(window.time), prior=usual))
        usual = times_odds(usual, odds)
        if self.by_count or usual > self._cap:
            usual, others = self._cap, _CERTAIN

        votes = self._votes(window.session, rows, successes_vote=not rule.topic)
        if not repeats_count:
            by_request = self._votes(window.request, rows, successes_vote=True)
            votes = np.where(self.is_frequent[rows], votes, np.minimum(votes, by_request))
        failures, size = float(votes @ self.failed[rows]), float(votes.sum())
        expected = float(votes @ self.expected(rows, usual)) / max(size, 1e-9)
        gain = float(evidence.difference(failures, size, expected * others, others))

        weights = self._weights[rows]
        rate = float(weights @ self.failed[rows] / max(weights.sum(), 1))
        by_chance = min(1.0, max(penalty + evidence.PROOF * bool(rule.conditions), 0) / max(gain, 1e-9))
        bias = BIAS * max(rate - usual, 0) * others / max(others + size, 1) * by_chance
        rule = replace(rule, rate=rate, selection_bias=float(bias))
        return Finding(rule, rows, gain - penalty if self._matters(rule, rows, matched, usual) else -np.inf)

    def _matters(self, rule: Rule, rows: Rows, matched: Rows, usual: float) -> bool:
        """Say whether its rate is worth an alert. `usual` is that of the runs that nothing explains."""
        rate, least = rule.rate, wilson(rule.rate * len(rows), len(rows))[0]
        if least <= usual or rate < (usual + MARGIN if rule.topic else times_odds(usual, ODDS)):
            return False
        if self.by_count or self.config.gaps.max_baseline:
            return True
        # With the worst runs set aside, ordinary ones would stand out from those that are left.
        size = self._weights[rows].sum()
        baseline = (self._failures - rate * size) / max(self._size - size, 1)
        is_far_worse = rate > times_odds(usual, ODDS**2)
        if rule.topic and not self._has_risen(rows, matched):
            return bool(least > baseline or (is_far_worse and least > 0.5))
        return bool(rate > baseline + MARGIN / 2 or is_far_worse)

    def _has_risen(self, rows: Rows, matched: Rows) -> bool:
        """Say whether a rule's runs surely fail more since its onset than they did before."""
        earlier = np.setdiff1d(matched, rows, True)
        counts = self.failed[rows].sum(), len(rows), self.failed[earlier].sum(), len(earlier)
        return bool(evidence.difference(*counts) >= evidence.CHANGE)

    def _votes(self, groups: Rows, rows: Rows, *, successes_vote: bool) -> np.ndarray:
        """Repeats are not new evidence, so the rows of one request or session share a vote.

        If `successes_vote`, each success of that group outside these rows adds a vote, since it shows that
        the group does not always fail.
        """
        names, group, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
        votes = np.ones(len(names))
        if successes_vote and len(names) < len(rows):
            outside = self.judged & ~self.failed
            outside[rows] = False
            elsewhere = np.sort(groups[outside])
            votes += np.searchsorted(elsewhere, names, "right") - np.searchsorted(elsewhere, names)
        return np.asarray(np.minimum(votes / sizes, 1)[group])

    def _rates(self, rows: Mask, prior: float | None = None) -> list[float]:
        """Return the failure rate per run, and per request. A few runs' worth pull them to `prior`."""
        pull, towards = (1, 0.5) if prior is None else (self.config.response.surface_threshold, prior)
        failures, runs = np.flatnonzero(rows & self.failed), rows.astype(float)
        return [float((w[failures].sum() + pull * towards) / (w @ runs + pull)) for w in self._both_weights]

    @cached_property
    def is_frequent(self) -> Mask:
        """The rows of requests that have come often enough to be a gap alone. Each of their tries counts."""
        return np.asarray(self._copies >= self.config.response.surface_threshold)

    @cached_property
    def _copies(self) -> np.ndarray:
        request = self.window.request
        return np.bincount(request.compress(self.judged), minlength=self.window.request_count).take(request)

    @cached_property
    def distinct(self) -> Rows:
        """One row for each distinct request."""
        return self.window.distinct(np.flatnonzero(self.judged))

    @cached_property
    def quantiles(self) -> np.ndarray:
        """The times that divide the traffic into equal steps."""
        window = self.window
        rows = window.timeline(self.judged)
        if not len(rows):
            return np.zeros(STEPS - 1)
        ends = np.cumsum(self._weights[rows])
        return np.asarray(window.time[rows[np.searchsorted(ends, np.arange(1, STEPS) * ends[-1] / STEPS)]])

    @cached_property
    def _both_weights(self) -> tuple[np.ndarray, np.ndarray]:
        return self._weights, self._weights / np.maximum(self._copies, 1)
