"""When a context searches for gaps.

Each failure that no gap explains starts a small search of the runs that are like it, so alerts come early.
At the end of each block, the whole window is searched afresh, which corrects early mistakes. Both depend only
on the data, so a replay agrees however it is batched.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import log

import numpy as np

from openworld.operators.behaviors.measures import Measures
from openworld.operators.facts.member import Member
from openworld.operators.facts.verdict import Signal
from openworld.operators.gaps.adoption import Adoption
from openworld.operators.gaps.ledger.ledger import GapsState, Ledger
from openworld.operators.gaps.ledger.tracked import TrackedGap
from openworld.operators.gaps.lifecycle import Lifecycle
from openworld.operators.gaps.report.changes import has_slowed
from openworld.operators.gaps.report.reporter import Reporter
from openworld.operators.journal import Journal
from openworld.operators.search.rule import Rule, Topic
from openworld.operators.search.runs import Runs
from openworld.operators.search.search import Found, search
from openworld.operators.state.salience import least_salient, salience
from openworld.operators.window import bounds, verdicts
from openworld.operators.window.verdicts import FAILURE
from openworld.operators.window.window import NO_PART, Window
from openworld.schemas.base import digest
from openworld.schemas.config import Config
from openworld.schemas.gap import Kind, Status
from openworld.schemas.outcome import Outcome
from openworld.schemas.signals import VerdictSource
from openworld.schemas.vector import Vector

BLOCK = 1 / 10  # of the window, in outcomes or in time: how soon a mild gap is found, against time
LARGE, LONG_BLOCK = 1_000, 1 / 4  # a window of this many outcomes costs more to search, so it waits for more
SMALLEST_BLOCK = 24  # outcomes
FEW_VERDICTS = 100  # a context with fewer counts as having this many, or each review would start a search
MANY = 100  # unexplained failures, past which only some start a search. The others still count in it
SURPRISE = 5.0  # nats between two such searches. The rarer failures are, the more of them start one
SPARSEST = 6  # at least one such failure in this many starts a search
RECOVERY_STEP = 16  # outcomes between looks at a gap whose own runs cannot show a recovery, or are many
STREAK = 9  # successes, which are the fewest that can show a recovery
ON_ONE_TOPIC = 0.5  # the likeness within which harm is summed


class Gaps:
    def __init__(
        self, state: GapsState, window: Window, context: dict[str, str], config: Config, journal: Journal
    ) -> None:
        self._state, self._window, self._config, self._journal = state, window, config, journal
        self.ledger = Ledger(state, window, config, journal)
        self.reporter = Reporter(self.ledger, context)
        self.lifecycle = Lifecycle(self.ledger, self.reporter)
        self._span, self._step = config.gaps.window_seconds, bounds.step_of(config.gaps)
        self._is_paused = False

    def follow_clock(self, outcome: Outcome) -> None:
        clock = self._journal.clock
        if not outcome.timed:
            clock.stand_in(outcome.time)
            return
        before = clock.seconded and clock.now // self._step
        clock.advance(outcome.time, self._span)
        if clock.now // self._step != before or outcome.time < clock.now - self._span:
            self.ledger.advance()

    def observe(self, member: Member, vector: Vector, measures: Measures) -> int:
        """Take a new outcome, and return its row."""
        row = self._window.add(member, vector, measures)
        self.ledger.place_new(row, measures)
        self._state.sampling = self._state.sampling or not member.timed
        self._react(row)
        return row

    def revise(self, row: int, member: Member, vector: Vector | None = None) -> None:
        """An outcome has another verdict now or, with a vector, has been read again."""
        window, before = self._window, self.ledger.holder(row)
        is_same_run = vector is None and member.facts == window.state.members[row].facts
        window.revise(row, member, vector)
        self.ledger.changed()
        if not is_same_run:
            self.ledger.place(np.array([row]))
        if before:
            self.lifecycle.review_evidence(before)
        self._react(row)

    @contextmanager
    def revising_many(self) -> Iterator[None]:
        """Search only once they are all revised, or the first few would stand out from the rest."""
        self._is_paused = True
        yield
        self._is_paused = False
        self.end_block(search=not self._state.sampling)

    def settle(self) -> None:
        """Call it after each outcome or score. Rows may move."""
        if self._is_paused:
            return
        state, size = self._state, min(len(self._window), self._config.limits.recent_outcomes)
        state.block += 1
        is_long = self._journal.now - state.block_start >= BLOCK * self._span
        is_full = state.block >= (BLOCK if size < LARGE else LONG_BLOCK) * size
        if state.block >= SMALLEST_BLOCK and (is_long or is_full):
            self.end_block(search=not state.sampling)
        self.lifecycle.wake_snoozed()

    def count_review(self) -> None:
        """Where few runs have a verdict, one more brings the next search as near as many runs would."""
        judged = np.count_nonzero(verdicts.GIVEN[self._window.verdict])
        self._state.block += len(self._window) // max(int(judged), FEW_VERDICTS)

    def end_sample(self) -> None:
        if self._state.sampling:
            self._state.sampling = False
            self.end_block(search=True)

    def end_block(self, *, search: bool) -> None:
        self._state.block, self._state.block_start = 0, self._journal.now
        self.ledger.advance()
        self.ledger.sweep()
        self._window.behaviors.forget_rare()
        if not search:
            return
        self._window.refit_likeness(if_moved=True)
        for source in VerdictSource:
            if self._window.state.totals[FAILURE[source]]:
                self._search(source)
        for gap in self.ledger:
            self.reporter.update(self.ledger.figures(gap))
            if gap.status is Status.RESOLVED and not gap.rule.topic:  # another gap may hold its new failures
                self.lifecycle.review_failure(gap)
            self.lifecycle.review_recovery(gap)
            self.lifecycle.refresh(gap)
        self.ledger.changed()

    def on_topic(self, vector: Vector) -> TrackedGap | None:
        return self.ledger.by_key.get(self.ledger.placer.topics.of_one(self._window.likeness.project(vector)))

    def adopt(self, rule: Rule, source: VerdictSource) -> None:
        """Take a rule that no search has found."""
        Adoption(self.ledger, self.lifecycle, source, whole=False).adopt(Found([rule], {}))

    def _react(self, row: int) -> None:
        window, member = self._window, self._window.state.members[row]
        if self._is_paused or not window.recent.item(row) or (self._state.sampling and not member.timed):
            return
        gap = self.ledger.holder(row)
        if gap and (member.failed or (gap.rule.unscored and member.failed is None)):
            self.lifecycle.review_failure(gap)
        if member.failed:
            source = VerdictSource.INFERRED if member.inferred else VerdictSource.GIVEN
            if self._is_worth_a_search(row, gap, source):
                self._search(source, row)
            if Signal.NEGATIVE_OUTCOME in member.signals and not self.ledger.holder(row):
                self.adopt(Rule(topic=Topic.ball(window.point[row], ON_ONE_TOPIC)), source)
        elif member.number % RECOVERY_STEP == 0:
            for each in self.ledger:
                if (each is gap or not each.rule.topic) and has_slowed(self.ledger.figures(each)):
                    self.lifecycle.review_recovery(each)
        elif gap and gap.status is Status.CONFIRMED and self._is_streak(row):
            self.lifecycle.review_recovery(gap)

    def _is_streak(self, row: int) -> bool:
        """Whether so many of the gap's latest runs have gone well that it may have recovered."""
        window = self._window
        failed = verdicts.ANY_FAILURE[window.verdict[np.flatnonzero(window.part == window.part[row])[::-1]]]
        return bool(failed.argmax() >= STREAK)

    def _is_worth_a_search(self, row: int, gap: TrackedGap | None, source: VerdictSource) -> bool:
        if gap and gap.rule.proven and not gap.rule.unscored:
            is_over = gap.status is Status.RESOLVED and gap.rule.kind is not Kind.TOPIC
            return is_over or (gap.source is VerdictSource.INFERRED and source is VerdictSource.GIVEN)
        if gap:
            return True
        counts = self.ledger.census.of([NO_PART])
        failures, runs = counts[FAILURE[source]], counts @ self._window.rated(source)
        if failures < MANY:
            return True
        one_in = min(SURPRISE / -log(min(failures / runs, 0.99)), SPARSEST)
        return digest(self._window.state.members[row].outcome_id) / 2**63 * one_in < 1

    def _search(self, source: VerdictSource, around: int | None = None) -> None:
        adoption = Adoption(self.ledger, self.lifecycle, source, whole=around is None)
        runs = Runs(self._window, source, self._config).without(adoption.closed())
        adoption.adopt(search(runs, adoption.standing(), around))
        self._evict()

    def _evict(self) -> None:
        # Kept gaps are not held against the cap: they must never leave a new gap without room.
        gaps, cap = {gap.keys[0]: gap for gap in self.ledger if not gap.is_kept}, self._config.limits.gaps
        if len(gaps) > cap:
            lives = {key: self.ledger.figures(gap).life for key, gap in gaps.items()}
            now = self._journal.now
            ranks = {key: salience(life.count, min(life.last, now)) for key, life in lives.items()}
            for key in least_salient(ranks, len(gaps), cap):
                self.ledger.drop(gaps[key])
