"""What each failure sets off: a search for the topic, trait or outage that explains it best."""

from collections import Counter
from math import ceil, log

import numpy as np

from openworld.operators.candidates import topics, traits
from openworld.operators.candidates.scan import ONLY_FAILURES, Candidate, Expectation
from openworld.operators.common.member import Trait
from openworld.operators.common.seen import digest
from openworld.operators.gaps import confirmation
from openworld.operators.gaps.regrouping import MOST, is_one_topic, regroup, worth_halving
from openworld.operators.history.coverage import Coverage
from openworld.operators.history.outcomes import NO_GROUP, NO_SCOPE, Rows
from openworld.operators.history.scopes import Scope
from openworld.schemas.config import Config
from openworld.schemas.gap import CauseKind
from openworld.schemas.vector import unit

GROWTH = 0.2  # a scope is fitted again when it has grown by this share: freshness, against time
SHARP = 0.6  # the rate from which no sharper gap is looked for inside. Also the share that makes a peer
MAX_BALLS = 64  # per topic
NEWS = 4.0  # nats of surprise that failures bring between two searches: time, against delay
MANY = 100  # failures that are expected to fail alike, below which each starts a search
MAX_STRIDE = 6  # failures per search


class Search:
    def __init__(self, coverage: Coverage, config: Config) -> None:
        self._coverage = coverage
        self._scopes = coverage.scopes
        self._history = coverage.history
        self._config = config

    def follow(self, row: int) -> None:
        """Let a new failure grow the scope that holds it, or start a search."""
        self._follow(row)
        self._retire_emptied()

    def _retire_emptied(self) -> None:
        """A group whose failures have nearly all gone to another is merged into that one."""
        coverage, c = self._coverage, self._history.columns
        groups = coverage.groups()
        if not (left := c.failed & (groups != c.reported)).any():
            return
        for group in sorted(set(c.reported[left].tolist()) - {NO_GROUP}):
            gone = np.flatnonzero(left & (c.reported == group))
            heir, _ = _usual(coverage.groups(gone, proven=True).tolist())
            kept = np.count_nonzero(c.failed & (groups == group))
            if heir != NO_GROUP and kept < self._config.gaps.failure_threshold:
                for key, scope in coverage.scopes_of(group):
                    if scope.proven and not scope.settled and not scope.is_outage:
                        coverage.remove(key, heir)

    def _follow(self, row: int) -> None:
        key = int(self._history.columns.scope[row])
        scope = self._scopes.get(key)
        if scope and scope.proven and not self._history.columns.retry[row]:
            scope.due -= 1
            if scope.due <= 0 and not scope.pinned and not scope.is_outage:
                self._refit(key)
                return
        if not (scope and scope.proven and scope.rate >= SHARP):
            self._explain(row, key if scope and not scope.proven else NO_SCOPE)

    def _is_due(self, row: int) -> bool:
        """Where failures are many, each says little, so only a sample of them start a search for a topic.

        The others still count in those searches.
        """
        c = self._history.columns
        peers = c.scope == c.scope[row]
        failures = np.count_nonzero(c.failed & peers)
        rate = failures / np.count_nonzero(peers)
        if failures < MANY or rate >= ONLY_FAILURES:
            return True
        return digest(str(c.order[row])) % min(ceil(NEWS / -log(rate)), MAX_STRIDE) == 0

    def watch_alone(self, row: int) -> None:
        """Give a failure a topic, though no other is like it."""
        scope = Scope(group=self._coverage.new_group(), radius=0.5)
        self._coverage.centre_on(scope, self._history.vectors(np.array([row])))
        self._coverage.put(scope)

    def _explain(self, row: int, watched: int) -> None:
        history, expected = self._history, self._expect()
        seeds = np.array([row])
        own_traits = history.state.members[row].traits
        taken = self._coverage.placer.faults
        scans = (traits.scan(expected, trait, seeds) for trait in (*own_traits, None) if trait not in taken)
        confirmed = [each for each in scans if each and self._confirms(each, expected)]
        if not (confirmed or watched or self._is_due(row)):
            return
        starts = (seeds, history.failures(self._coverage.rows(watched)) if watched else seeds[:0])
        balls = (topics.climb(expected, start) for start in starts if len(start))
        ball = max(filter(None, balls), key=lambda each: each.score, default=None)
        if ball and self._confirms(ball, expected):
            confirmed.append(ball)
        for candidate in sorted(confirmed, key=lambda each: -each.score):
            if candidate is ball:
                self._adopt_ball(candidate, proven=True)
                return
            if self._is_confined(candidate):
                continue
            if topic := self._as_topic(candidate, expected):
                if len(topic.failures) >= self._config.response.surface_threshold:
                    self._adopt_ball(topic, proven=True)
                    return
            elif traits.is_spread(history, candidate):
                self._adopt_fault(candidate)
                return
        if ball and ball.score > 0 and not self._coverage.groups(seeds, proven=True).any():
            self._adopt_ball(ball, proven=False)

    def _expect(self, without: int = NO_SCOPE) -> Expectation:
        """Leave a scope out, to fit it again."""
        coverage = self._coverage
        explanations = coverage.explanations()
        if without != NO_SCOPE:
            rows, own = self._unlocked(without), self._scopes[without]
            others = coverage.without(without, rows)
            peers = [key for key in set(others.tolist()) if key and not _stands_in(self._scopes[key], own)]
            explanations[rows] = 2 * others * ~np.isin(others, peers)
        return Expectation(self._history, explanations, self._config)

    def _confirms(self, candidate: Candidate, expected: Expectation) -> bool:
        return confirmation.confirms(candidate, expected, self._coverage.found, self._config)

    def _stands_out(self, candidate: Candidate | None, expected: Expectation) -> bool:
        return candidate is not None and confirmation.stands_out(candidate, expected, self._coverage.found)

    def _is_confined(self, fault: Candidate) -> bool:
        """A fault that is confined to one gap is that gap's cause, and no second gap."""
        group, share = _usual(self._coverage.groups(fault.failures, proven=True).tolist())
        is_outage = any(scope.is_outage for _, scope in self._coverage.scopes_of(group))
        return group != NO_GROUP and share >= MOST and not is_outage

    def _as_topic(self, fault: Candidate, expected: Expectation) -> Candidate | None:
        """A fault that is confined to one topic is that topic's cause, and proves it."""
        if not is_one_topic(self._history, fault.failures):
            return None
        ball = topics.scan(expected, fault.failures)
        is_error = _kind(fault.trait) is CauseKind.ERROR
        return ball if is_error or self._stands_out(ball, expected) else None

    def _adopt_ball(self, ball: Candidate, *, proven: bool) -> None:
        """It takes the place of the oldest watched ball that it overlaps, and so that gap's id."""
        coverage, overlapped = self._coverage, self._holders(ball.failures)
        watched = sorted((k for k in overlapped if not self._scopes[k].proven), key=coverage.group_of)
        key = watched[0] if watched else None
        old = self._scopes[key] if key else Scope(group=coverage.new_group())
        old.proven_at = self._history.state.count if proven else None
        key = self._put(old, ball, key)
        for other in watched[1:]:
            if len(self._history.failures(coverage.rows(other))) < self._config.gaps.failure_threshold:
                coverage.remove(other, heir=old.group)
        if proven:
            milder = [k for k in overlapped if k not in watched and _stands_in(old, self._scopes[k])]
            self._review(milder, old.group)
            self._regroup(key)

    def _adopt_fault(self, fault: Candidate) -> None:
        coverage, history = self._coverage, self._history
        if fault.trait:  # it may have begun in topics that were confirmed first, and are its own
            alone = Expectation(history, np.zeros(len(history), int), self._config)
            fault = traits.scan(alone, fault.trait, fault.failures) or fault
        overlapped = [key for key in self._holders(fault.failures) if self._scopes[key].proven]
        group = self._group_of_same_fault(fault) or coverage.new_group()
        self._put(Scope(group=group, trait=fault.trait, proven_at=history.state.count), fault)
        self._review(overlapped, group)

    def _group_of_same_fault(self, fault: Candidate) -> int:
        """A second outage is the first one's gap again. An error that is confined to a tool is the tool's."""
        for key, scope in self._scopes.items():
            if fault.trait is None and scope.is_outage:
                return scope.group
            if _kind(fault.trait) is CauseKind.TOOL and _kind(scope.trait) is CauseKind.ERROR:
                failures = self._history.failures(self._coverage.rows(key))
                if len(failures) and np.isin(failures, fault.rows).mean() >= MOST:
                    return scope.group
        return NO_GROUP

    def _review(self, keys: list[int], newcomer: int) -> None:
        """A new group may explain what these scopes did."""
        for key in keys:
            if key in self._scopes and not self._scopes[key].settled:
                self._refit(key, newcomer)

    def _refit(self, key: int, newcomer: int = NO_GROUP) -> None:
        scope, coverage = self._scopes[key], self._coverage
        seeds = self._history.failures(self._unlocked(key))
        scope.due = 1 + int(GROWTH * len(seeds))
        if scope.settled and len(seeds) < self._config.response.surface_threshold:
            return
        expected, fitted = self._expect(without=key), None
        if len(seeds) >= expected.fewest and scope.is_ball:
            fitted = topics.climb(expected, seeds, key)
        elif len(seeds):
            fitted = traits.scan(expected, scope.trait, seeds)

        if not scope.settled and not self._stands_out(fitted, expected):
            usual, share = _usual(list(map(coverage.group_of, coverage.without(key, seeds).tolist())))
            heir = newcomer or (usual if share >= MOST else NO_GROUP)
            has_kin = scope.is_ball and len(list(coverage.scopes_of(scope.group))) > 1
            if heir not in (NO_GROUP, scope.group) or (has_kin and (fitted is None or fitted.score < 0)):
                coverage.remove(key, heir)
                return
        if fitted and fitted.trait and not scope.settled:  # more failures may show that it is one topic's
            fitted = self._as_topic(fitted, expected) or fitted
        if fitted and not scope.is_outage:
            self._put(scope, fitted, key)
            if scope.is_ball:
                self._halve(key)
                self._regroup(key)

    def _halve(self, key: int) -> None:
        scope, coverage = self._scopes[key], self._coverage
        if scope.settled or len(list(coverage.scopes_of(scope.group))) >= MAX_BALLS:
            return
        if (halves := worth_halving(self._history, coverage.rows(key), coverage.found)) is None:
            return
        expected = self._expect(without=key)
        first, second = (topics.scan(expected, half, key) for half in halves)
        if first and second and self._stands_out(first, expected) and self._stands_out(second, expected):
            self._put(scope, first, key)
            child = self._put(Scope(group=scope.group, proven_at=self._history.state.count), second)
            for each in (key, child):
                seeds = self._history.failures(coverage.rows(each))
                if len(seeds) >= expected.fewest and (ball := topics.climb(self._expect(each), seeds, each)):
                    self._put(self._scopes[each], ball, each)
                self._halve(each)  # it may have held more than two subjects

    def _regroup(self, key: int) -> None:
        def stands_alone(keys: list[int]) -> bool:
            rows = np.flatnonzero(np.isin(self._history.columns.scope, keys))
            score = sum(self._scopes[each].score for each in keys)
            return self._confirms(Candidate(rows, rows, 0, score, score), self._expect())

        if key in self._scopes:
            regroup(self._coverage, self._scopes[key].group, stands_alone)

    def _put(self, scope: Scope, fitted: Candidate, key: int | None = None) -> int:
        history = self._history
        if scope.proven_at is None or fitted.onset < scope.proven_at:  # it keeps what confirmed it
            scope.onset = fitted.onset
        weights = history.weights(fitted.rows)
        scope.rate = float(weights @ history.columns.failed[fitted.rows] / weights.sum())
        scope.score, scope.due = fitted.score, 1 + int(GROWTH * len(fitted.failures))
        scope.trait, scope.luck = fitted.trait, fitted.luck
        if fitted.centre is not None:
            scope.centre, scope.radius = fitted.centre, fitted.radius
            scope.anchor = unit(history.vectors(fitted.failures).sum(axis=0, dtype=np.float64))
        return self._coverage.put(scope, key)

    def _holders(self, rows: Rows) -> list[int]:
        return sorted(set(self._history.columns.scope[rows].tolist()) - {NO_SCOPE})

    def _unlocked(self, key: int) -> Rows:
        c = self._history.columns
        return np.flatnonzero((c.scope == key) & ~c.locked)


def _usual(groups: list[int]) -> tuple[int, float]:
    """Return the commonest group, and its share."""
    group, count = max(Counter(groups).items(), key=lambda item: item[1], default=(NO_GROUP, 0))
    return group, count / max(1, len(groups))


def _stands_in(other: Scope, own: Scope) -> bool:
    """Say whether `other` may explain the failures of `own`. Like balls are for the grouping to join."""
    if other.is_outage:
        return other.onset < (own.proven_at or 0)
    return not (other.is_ball and own.is_ball and other.rate > SHARP * own.rate)


def _kind(trait: Trait | None) -> CauseKind | None:
    return trait[0] if trait else None
