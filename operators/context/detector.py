"""One context's detection: it takes items in turn, and reports what they changed."""

from collections.abc import Iterable
from itertools import count, islice, takewhile

import msgspec

from openworld.operators.context import rejects
from openworld.operators.context.commands import carry_out
from openworld.operators.context.observer import Observer
from openworld.operators.context.reembedding import move_gaps, move_novelty
from openworld.operators.context.sharing import Exchange
from openworld.operators.context.state import DetectorState
from openworld.operators.context.vector_changes import VectorChanges
from openworld.operators.facts.member import Member
from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.ledger.ledger import GapsState
from openworld.operators.gaps.report.updates import Updates
from openworld.operators.gaps.unscored import ClusterGaps
from openworld.operators.journal import Journal
from openworld.operators.learning.risk import RiskModel
from openworld.operators.novelty.known_texts import KnownTexts
from openworld.operators.novelty.novelty import Novelty, NoveltyState
from openworld.operators.patterns.distiller import Distiller, DistillerState
from openworld.operators.state import snapshots
from openworld.operators.state.snapshots import DamagedSnapshotError
from openworld.operators.vectors.block import NO_BLOCK, Batched, Block
from openworld.operators.vectors.space import Space
from openworld.operators.window.verdicts import Judged
from openworld.operators.window.window import Window, WindowState
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import NextTurn, Rescore, SampleEnd
from openworld.schemas.time import utc
from openworld.schemas.update import Accepted, Context, NewDirections, Replacement, Resync, Update
from openworld.schemas.vector import coarse_rows
from openworld.schemas.work import Embed, Work

_BLOCK = 256  # outcomes looked up in one product: speed, against about 100 KB each at the caps


class Detector:
    def __init__(
        self,
        state: DetectorState,
        config: Config,
        known: KnownTexts | None = None,
        embed: Embed | None = None,
    ) -> None:
        self._embed = embed
        self._moved_through: int | None = None  # the last outcome before a change of pipeline, until reported
        self._repeats = 0  # since the last update
        self._state = state
        self._config = config
        self._known = known
        self._journal = Journal(state.context_hash, state.timeline)
        self._early: dict[int, Work] = {}  # by turn, since workers embed items out of order
        self._coarse: Batched[bytes] = Batched(coarse_rows)
        self._assemble()

    def _assemble(self) -> None:
        state, config, known = self._state, self._config, self._known
        if known and state.pipeline and self._embed:
            known = known.by(state.pipeline, self._embed)
        self._window = Window(state.window)
        self._gaps = Gaps(state.gaps, self._window, state.context, config, self._journal)
        self._novelty = Novelty(state.novelty, config, self._journal, known, ClusterGaps(self._gaps))
        self._patterns = Distiller(state.patterns, config, self._journal, state.gaps.hints)
        self._patterns.collection.set_model(self._window.likeness, state.pipeline)
        self._observer = Observer(state, self._novelty, self._gaps, self._patterns)
        self._exchange = Exchange(state.exchange, self._novelty, self._gaps)
        self._store_in_step = False  # unknown after a resume, until a full update has been sent

    def take(self, batch: Iterable[Work]) -> Update | None:
        """Process, in turn, the items that are due, and return what they changed."""
        state, base = self._state, self._state.turn
        self._early.update((work.turn, work) for work in batch)
        due = map(self._early.pop, takewhile(self._early.__contains__, count(base + 1)))
        while works := list(islice(due, _BLOCK)):
            self._look_ahead(Block([work.vector for work in works if work.vector is not None]))
            for work in works:
                self._take(work)
            self._look_ahead(NO_BLOCK)
        return self._update(base) if state.turn > base else None

    @property
    def is_waiting(self) -> bool:
        return bool(self._early)

    def assume_store_in_step(self) -> None:
        self._update(self._state.turn)  # each part notes what it has sent, and this is not sent again

    def snapshot(self) -> bytes:
        if self._early:  # every item has had its turn by now, unless the steps resumed from different points
            raise DamagedSnapshotError("a snapshot of a context is missing, or older than its others")
        self._window.save()
        return snapshots.encode(self._state)

    def _look_ahead(self, block: Block) -> None:
        """Do for a block of outcomes at once what would be slow one by one. It changes no result."""
        for part in (self._coarse, self._window.prepared, self._novelty, self._patterns.collection):
            part.expect(block)

    def _take(self, work: Work) -> None:
        state = self._state
        state.turn = work.turn
        if work.pipeline and work.pipeline != state.pipeline:
            self._change_pipeline(work)
        match work.item:
            case Outcome() as outcome:
                self._choose_length(outcome, work)
                self._accept(outcome, work)
            case Rescore() as score:
                if not self._observer.rescore(score):
                    self._journal.changes.rejects.append(rejects.too_late(score))
            case NextTurn() as turn:
                self._observer.take_next_turn(turn)
            case SampleEnd():
                self._end_sample()
            case Resync():
                self._store_in_step = False
                state.exchange.idle_turns += 1
            case command if command.number > state.last_command:
                state.last_command = command.number
                self._journal.changes.receipts.append(carry_out(command, self._observer, self._exchange))
        self._observer.settle_patterns()

    def _change_pipeline(self, work: Work) -> None:
        state = self._state
        state.pipeline = work.pipeline
        space = None
        if work.embed_again and state.vector_length:
            space = Space(work, self._embed)
            move_novelty(state.novelty, space)
            state.exchange.reports = move_gaps(
                self._gaps.ledger, state.exchange.reports, space, self._novelty.radius
            )
            state.risk = RiskModel()
            for row, member in enumerate(state.window.members):
                state.risk.learn(self._window.vectors(row), member.given)
            state.vector_length, self._moved_through = space.length, state.totals.outcomes
            state.lengths.settle(space.length)
        self._window.save()
        self._assemble()
        if space:
            self._patterns.collection.move(space)

    def _end_sample(self) -> None:
        """Mask a sample's errors again with all that was learned, so that their order does not matter."""
        window = self._window
        for row, member in enumerate(window.state.members if self._state.gaps.sampling else ()):
            if not member.timed and (grouped := self._state.errors.grouped(member)) is not member:
                window.revise(row, grouped)
        self._gaps.end_sample()

    def _choose_length(self, outcome: Outcome, work: Work) -> None:
        assert work.vector is not None
        state, length, background = self._state, len(work.vector), work.background
        if state.lengths.changes(work, state.vector_length):
            # The earlier outcomes stay stored and counted, but their vectors compare with nothing now.
            state.novelty, state.gaps, state.risk = NoveltyState(), GapsState(), RiskModel()
            state.patterns = DistillerState()
            state.window, state.vector_length = WindowState(totals=state.window.totals), None
            self._assemble()
            background = state.lengths.background_for(length)
        if state.vector_length is None:
            state.vector_length, state.first_origin = length, outcome.origin
            state.context.update(outcome.context)
        if background is not None and len(background) == state.vector_length:
            self._window.likeness.background = background
            self._window.refit_likeness()
            self._novelty.set_background(background)
            self._patterns.collection.set_model(self._window.likeness, state.pipeline)

    def _accept(self, outcome: Outcome, work: Work) -> None:
        state, changes, gist, vector = self._state, self._journal.changes, work.gist, work.vector
        assert vector is not None
        assert state.vector_length
        if len(vector) != state.vector_length:
            changes.rejects.append(
                rejects.wrong_length(outcome, work, state.vector_length, state.first_origin)
            )
        elif outcome.replaces and (number := self._observer.replace(outcome, gist, vector)):
            state.ids.add(outcome, self._config.limits.remembered_ids)
            changes.replacements.append(Replacement(number, outcome, self._coarse(vector)))
        elif not state.ids.add(outcome, self._config.limits.remembered_ids):
            self._repeats += 1
        else:
            state.totals.outcomes += 1
            self._gaps.follow_clock(outcome)
            member = Member.of(outcome, state.totals.outcomes, gist, self._observer.failing)
            member = state.errors.grouped(member)
            self._patterns.observe(outcome, member, vector)
            result, novelty = self._observer.observe(member, vector, self._observer.measure(outcome))
            changes.outcomes.append(
                Accepted(
                    number=member.number,
                    outcome=outcome,
                    failed=member.failed,
                    inferred=member.inferred,
                    result=result,
                    novelty=novelty,
                    direction=self._coarse(vector),
                )
            )

    def _update(self, base: int) -> Update:
        full, self._store_in_step = not self._store_in_step, True
        if full:
            self._gap_changes = Updates(self._gaps.ledger, self._gaps.reporter)
            self._vector_changes = VectorChanges(self._state, self._gaps.ledger)
        self._gaps.ledger.report()
        figures, gaps, buckets = self._gap_changes.changed()
        clusters = self._novelty.changed_clusters(everything=full)
        knowledge = self._exchange.changed(everything=full)
        repeats, self._repeats = self._repeats, 0
        changes = msgspec.structs.asdict(self._journal.drain())
        return Update(
            context_hash=self._state.context_hash,
            base=base,
            revision=self._state.turn,
            full=full,
            context=self._summary() if self._state.vector_length else None,
            fingerprints=self._novelty.fingerprints.changed(everything=full),
            clusters=clusters,
            gaps=gaps,
            buckets=buckets,
            vectors=self._vector_changes.changed(figures, clusters),
            knowledge=knowledge,
            patterns=self._patterns.collection.changes(everything=full),
            new_directions=self._new_directions(),
            window_start=self._state.window.start,
            repeat_count=repeats,
            **changes,
        )

    def _new_directions(self) -> NewDirections | None:
        through, self._moved_through = self._moved_through, None
        if through is None:
            return None
        numbers = [member.number for member in self._state.window.members]
        directions = coarse_rows(self._window.vectors(slice(None))) if numbers else []
        return NewDirections(through, dict(zip(numbers, directions, strict=True)))

    def _summary(self) -> Context:
        state, novelty, totals = self._state, self._novelty, self._state.window.totals
        return Context(
            context_hash=state.context_hash,
            context=state.context,
            clock=utc(self._journal.now),
            outcome_count=state.totals.outcomes,
            success_count=totals[Judged.SUCCEEDED],
            failure_count=totals[Judged.FAILED],
            known_count=state.totals.known,
            late_count=state.totals.late,
            fingerprint_count=len(novelty.fingerprints),
            cluster_count=len(novelty.clusterer.state.clusters),
            outlier_count=len(novelty.clusterer.state.outliers),
            similarity_threshold=round(1 - novelty.radius, 4),
            dbscan_eps=round(novelty.eps, 4),
            inferred_outcome_count=totals[Judged.NO_SIGNAL] + totals[Judged.SIGNAL],
            inferred_failure_count=totals[Judged.SIGNAL],
            window_start=utc(state.window.start),
            model=str(state.pipeline) if state.pipeline else None,
        )
