"""Every figure of a gap, counted from the outcomes that it holds. Nothing here is stored."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from openworld.operators.facts.fact import Fact
from openworld.operators.facts.member import Member
from openworld.operators.facts.verdict import Signal
from openworld.operators.gaps.ledger.counts import Census, Counts
from openworld.operators.gaps.ledger.expired import Tally, sketched_sessions
from openworld.operators.gaps.ledger.tracked import Part, TrackedGap
from openworld.operators.search.faults import MOST
from openworld.operators.search.runs import ONLY_FAILURES
from openworld.operators.text.shares import rounded
from openworld.operators.window import verdicts
from openworld.operators.window.verdicts import FAILURE, Judged
from openworld.operators.window.window import Mask, Rows
from openworld.schemas.config import Config
from openworld.schemas.gap import BaselineSource, Category, CauseKind, Kind, Severity, Status
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector, unit

_CATEGORIES = {  # in the order that wins a tie
    Signal.NEGATIVE_OUTCOME: Category.NEGATIVE_IMPACT,
    Signal.INJECTION_IGNORED: Category.INJECTION_FAILURE,
    Signal.EXTRACTION_FAILED: Category.EXTRACTION_FAILURE,
    Signal.LOW_CONFIDENCE: Category.EXTRACTION_FAILURE,
    Signal.TASK_FAILED: None,
}


class Trials(NamedTuple):
    """The recent runs that could have failed in a gap's way, in order of time, and those that did."""

    rows: Rows
    hit: Mask


class Baseline(NamedTuple):
    rate: float
    source: BaselineSource
    has_rest: bool  # there are other runs to compare with


def cited_verdicts(gap: TrackedGap) -> np.ndarray:
    """A gap cites its failures as evidence or, if it is about requests that nobody scores, those."""
    return verdicts.NO_SUCCESS if gap.rule.unscored else verdicts.FAILURES[gap.source]


def baseline_of(census: Census, gap: TrackedGap, config: Config) -> Baseline:
    """Return the failure rate of the rest of the context, unless there is no rest or it is capped."""
    rest, cap = census.outside(gap.keys, gap.source), config.gaps.max_baseline
    if rest.failures >= ONLY_FAILURES * rest.total:
        return Baseline(config.gaps.stand_in_baseline, BaselineSource.STAND_IN, rest.total > 0)
    if cap and rest.rate > cap:
        return Baseline(cap, BaselineSource.CAP, True)
    return Baseline(rounded(rest.rate), BaselineSource.MEASURED, True)


class Figures:
    """Valid until the window or the gap changes. With `parts`, they are of those parts alone."""

    def __init__(
        self, gap: TrackedGap, census: Census, config: Config, parts: list[Part] | None = None
    ) -> None:
        self.gap, self.census, self.window, self.config = gap, census, census.window, config
        self.parts = gap.parts if parts is None else parts
        self.keys = [part.key for part in self.parts]
        self.rule = gap.rule if parts is None else parts[0].rule

    def of(self, parts: list[Part]) -> "Figures":
        return self if len(self.parts) == 1 else Figures(self.gap, self.census, self.config, parts)

    @cached_property
    def rows(self) -> Rows:
        return np.flatnonzero(self._in_parts(self.window.part))

    @cached_property
    def cited(self) -> Rows:
        """In order of time."""
        return self.window.in_time_order(self.rows[cited_verdicts(self.gap)[self.window.verdict[self.rows]]])

    @cached_property
    def life(self) -> Tally:
        """Of the outcomes that it cites."""
        expired = (tally for part in self.parts for tally in part.expired.among(cited_verdicts(self.gap)))
        return Tally.sum([Tally.of(self.window.members(self.cited)), *expired])

    def count(self, among: np.ndarray) -> int:
        """Count the outcomes of its life that have one of these verdicts."""
        kept = int(np.count_nonzero(among[self.window.verdict[self.rows]]))
        return kept + sum(part.expired.count(among) for part in self.parts)

    @cached_property
    def failure_count(self) -> int:
        return self.count(verdicts.FAILURES[self.gap.source])

    @property
    def other_failure_count(self) -> int:
        """Given failures in an inferred gap, or inferred ones in a given gap."""
        return self.count(verdicts.ANY_FAILURE) - self.failure_count

    @property
    def outcome_count(self) -> int:
        return self.count(verdicts.ALL if self.rule.unscored else self.window.rated(self.gap.source))

    @property
    def session_count(self) -> int:
        sketched = sketched_sessions([part.expired for part in self.parts])
        return min(len(self.life.sessions) + sketched, self.life.count)

    @cached_property
    def counts(self) -> Counts:
        """In the window."""
        return Counts.of(self.census.of(self.keys), self.window, self.gap.source)

    @cached_property
    def rated(self) -> Rows:
        """Its rows that count in its rate."""
        window, rows = self.window, self.rows
        return rows.compress(window.recent[rows] & window.rated(self.gap.source)[window.verdict[rows]])

    @cached_property
    def requests(self) -> tuple[int, int]:
        """How many distinct requests it holds in the window, and how many of those have always failed."""
        members, failed = self.window.members(self.rated), self.failed(self.rated).tolist()
        worked = {member.request for member, fails in zip(members, failed, strict=True) if not fails}
        distinct = len({member.request for member in members})
        return distinct, distinct - len(worked)

    @cached_property
    def baseline(self) -> Baseline:
        return baseline_of(self.census, self.gap, self.config)

    @cached_property
    def estimate(self) -> Counts:
        """As `counts`, with the outcomes that a busy context let go before the gap was found."""
        estimate = self.weighed(self.rated)
        return estimate if estimate.total > max(self.counts.total, len(self.rated)) else self.counts

    @property
    def since_relapse(self) -> Counts:
        return self.weighed(self.rated[self.window.time[self.rated] >= (self.gap.relapsed_at or np.inf)])

    @cached_property
    def expected_rate(self) -> float:
        """The rate of its present episode, less the part that comes from its having been picked."""
        gap, baseline = self.gap, self.baseline.rate
        resolved = gap.status is Status.RESOLVED
        if resolved and gap.resolved_at is not None:
            counts, bias = self.weighed(self.rated[self.window.time[self.rated] > gap.resolved_at]), 0.0
        elif gap.relapsed_at is not None:
            counts, bias = self.since_relapse, 0.0
        else:
            counts, bias = self.estimate, self.rule.selection_bias
        if not counts.total:
            return baseline if resolved else self.rule.rate - self.rule.selection_bias
        return max(counts.rate - bias, min(counts.rate, baseline))

    @property
    def avoidable(self) -> int:
        """The failures in the window that it would not have had at the baseline."""
        if self.baseline.source is BaselineSource.STAND_IN:
            return self.counts.failures
        excess = round((self.expected_rate - self.baseline.rate) * self.estimate.total)
        return min(self.counts.failures, max(0, excess))

    @cached_property
    def latest_rows(self) -> Rows:
        """Those of its present episode: what it failed with before it was resolved is no longer true."""
        rows, since = self.cited, self.gap.relapsed_at
        episode = rows if since is None else rows[self.window.time[rows] >= since]
        rows, most = episode if len(episode) else rows, self.config.limits.members
        is_timed = np.isfinite(self.window.time[rows[-most:]]).all()
        return rows[-most:] if is_timed else self.window.sample(rows, most)  # a sample has no latest

    @cached_property
    def latest(self) -> list[Member]:
        return self.window.members(self.latest_rows)

    @cached_property
    def failures(self) -> list[Member]:
        """The latest that failed."""
        return [member for member in self.latest if member.failed]

    @cached_property
    def vectors(self) -> Matrix:
        return self.window.vectors(self.latest_rows)

    @cached_property
    def centroid(self) -> Vector:
        return unit(self.vectors.sum(axis=0, dtype=np.float64))

    @property
    def typicality(self) -> list[float]:
        """Each of the latest members' similarity to their centroid."""
        return list((self.vectors @ self.centroid).tolist())

    @property
    def onset(self) -> Seconds | None:
        """When its present run of failures began. A sample cannot tell."""
        began = self.gap.relapsed_at or self.gap.began
        if began is None or not self.life.count:
            return None
        return min(max(began, self.life.first), self.life.last)

    @cached_property
    def category(self) -> Category:
        signal = max(_CATEGORIES, key=lambda each: self.life.signals.get(each, 0))
        if self.rule.kind is not Kind.OUTAGE and self.failure_count and (category := _CATEGORIES[signal]):
            return category
        if self.gap.was_handled or self.rule.kind is Kind.OUTAGE:
            return Category.REGRESSION
        return Category.NOVEL_DOMAIN if self.rule.topic else Category.RECURRING_FAILURE

    @property
    def severity(self) -> Severity:
        count, config = self.failure_count, self.config.gaps
        if count >= config.high_severity_count:
            return Severity.HIGH
        return Severity.MEDIUM if count >= config.medium_severity_count else Severity.LOW

    @cached_property
    def matching(self) -> Mask:
        """The rows that its rules would select if they had no onsets, whichever gap holds them."""
        matching = self._in_parts(self.window.topic)
        for part in self.parts:
            if not part.rule.topic:
                matching |= part.rule.matches(self.window)
        matching[self.rows] = True
        return matching

    @cached_property
    def comparable(self) -> Trials:
        """The runs of its kind, from before its onset too.

        Any run may meet an error, and a release follows another, so those are compared with all runs.
        """
        is_error = self.rule.kind is Kind.ERROR
        everything = is_error or self.rule.is_a_release
        rows = self.until_latest if everything else self._recent_and_rated(self.matching)
        return Trials(rows, self.failed(rows) & (self.matching[rows] if is_error else True))

    @cached_property
    def until_latest(self) -> Rows:
        """All runs up to its own latest, so that what is said of them changes only when the gap does."""
        is_earlier = np.arange(len(self.window)) <= self.rows.max(initial=-1)
        return self._recent_and_rated(is_earlier | ~np.isfinite(self.window.time))  # a sample has no latest

    @cached_property
    def trials(self) -> Trials:
        """An error's gap holds only runs that met it, so it is judged by all the runs that could have."""
        if self.rule.kind is Kind.ERROR and len(self.parts) == 1:
            return self.exposed_to(self.rule.facts[0])
        rows = self.window.in_time_order(self.rated)
        return Trials(rows, self.failed(rows))

    def exposed_to(self, error: Fact) -> Trials:
        """A run that failed in another way may never have come as far, and so shows nothing."""
        window, met = self.window, [member for member in self.failures if error in member.facts]
        shared = sorted(f for m in met[:1] for f in m.facts if f[0] in (CauseKind.TOOL, CauseKind.ATTRIBUTE))
        confined = [fact for fact in shared if sum(fact in member.facts for member in met) >= MOST * len(met)]
        through = window.has(*sorted(confined, key=lambda fact: len(window.rows_with(fact)))[:1])
        failed = window.verdict == FAILURE[self.gap.source]
        hit = failed & window.has(error)
        rows = self._recent_and_rated(hit | (through & ~failed))
        return Trials(rows, hit[rows])

    def failed(self, rows: Rows) -> Mask:
        return np.asarray(self.window.verdict[rows] == FAILURE[self.gap.source])

    def weighed(self, rows: Rows, hit: Mask | None = None) -> Counts:
        """Count some rows, each for as many outcomes as it stands for. By default a hit is any failure."""
        weights = self.window.weights(rows)
        return Counts(int(weights @ (self.failed(rows) if hit is None else hit)), int(weights.sum()))

    def similar(self, *, failed: bool) -> Rows:
        """Return the runs on its topic that failed, or that did not, whichever gap holds them."""
        rows, hit = self.comparable
        wanted = hit if failed else ~hit & (self.window.verdict[rows] != Judged.UNSCORED)
        return rows[wanted] if self.rule.topic else rows[:0]

    def _recent_and_rated(self, rows: Mask) -> Rows:
        window = self.window
        found = np.flatnonzero(rows & window.recent)
        return window.in_time_order(found[window.rated(self.gap.source)[window.verdict[found]]])

    def _in_parts(self, column: Rows) -> Mask:
        return np.asarray(column == self.keys[0]) if len(self.keys) == 1 else np.isin(column, self.keys)
