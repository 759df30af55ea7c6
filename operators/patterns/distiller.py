"""One context's search for patterns: it takes items in turn, and hands them on to detection."""

from collections.abc import Iterable

from msgspec import Struct, field, msgpack
from msgspec.structs import replace

from openworld.operators.admission.repeats import Repeats
from openworld.operators.patterns import corrections, fragments, habits, workflows
from openworld.operators.patterns.collection import CollectionState, PatternCollection
from openworld.operators.patterns.imported import ImportedPatterns
from openworld.operators.patterns.reembedding import held_requests, move_patterns, moved_reports
from openworld.operators.patterns.samples import TEXT_LENGTH, Note, Pool, Sample
from openworld.operators.state import snapshots
from openworld.operators.state.ordering import Turns
from openworld.operators.state.users import User
from openworld.operators.text.words import shorten
from openworld.operators.timeline.clock import Clock
from openworld.operators.vectors.length import LengthChoice
from openworld.operators.vectors.space import Space
from openworld.schemas.commands import Command, ForgetUser, ImportKnowledge
from openworld.schemas.config import Config
from openworld.schemas.knowledge import Delivery
from openworld.schemas.outcome import Correction, Outcome
from openworld.schemas.pipeline import Pipeline, difference
from openworld.schemas.records import NextTurn, Rescore, SampleEnd
from openworld.schemas.update import Resync
from openworld.schemas.vector import Vector
from openworld.schemas.work import Embed, Work


class DistillerState(Struct):
    context_hash: str
    turn: int = 0
    last_command: int = 0
    vector_length: int | None = None
    outcomes: int = 0
    clock: Clock = field(default_factory=Clock)
    ids: Repeats = field(default_factory=Repeats)
    book: CollectionState = field(default_factory=CollectionState)
    recent: Pool = field(default_factory=Pool)
    unscored: Pool = field(default_factory=Pool)  # older ones with tools, in case their score comes
    ongoing: Pool = field(default_factory=Pool)  # the latest runs in sessions, which a later run may correct
    borrowed: ImportedPatterns = field(default_factory=ImportedPatterns)
    lengths: LengthChoice = field(default_factory=LengthChoice)


class Distiller:
    def __init__(self, state: DistillerState, config: Config, embed: Embed | None = None) -> None:
        self._embed = embed
        self._state = state
        self._config = config
        self._turns = Turns(state.turn)
        self._collection = PatternCollection(state.book, state.context_hash, config)
        self._store_in_step = False  # unknown after a resume, until every pattern has been sent

    def take(self, batch: Iterable[Work]) -> list[Work]:
        """Return the items that were due. Each has its hints, and the last has the rows that changed."""
        state, taken = self._state, []
        for work in self._turns.due(batch):
            state.turn = work.turn
            if work.embed_again and state.vector_length:
                self._embed_again(work)
            match work.item:
                case Outcome() as outcome:
                    self._accept(outcome, work)
                case Rescore() as score:
                    self._rescore(score)
                case NextTurn() as turn:
                    self._hear(turn)
                case SampleEnd():
                    pass
                case Resync():
                    self._store_in_step = False
                case command if command.number > state.last_command:
                    state.last_command = command.number
                    self._obey(command, work.pipeline)
            hints = self._collection.settle(state.recent)
            taken.append(replace(work, hints=hints) if hints else work)
        if taken:
            full, self._store_in_step = not self._store_in_step, True
            taken[-1] = replace(taken[-1], patterns=self._collection.changes(everything=full))
        return taken

    @property
    def is_waiting(self) -> bool:
        return self._turns.is_waiting

    def assume_store_in_step(self) -> None:
        self._store_in_step = True

    def snapshot(self) -> bytes:
        self._turns.end_epoch()
        return snapshots.encode(self._state)

    def _obey(self, command: Command, pipeline: Pipeline | None) -> None:
        """Detection sees each command next, and writes its receipt."""
        match command:
            case ForgetUser():
                for part in (self._collection, self._state.recent, self._state.unscored, self._state.ongoing):
                    part.forget(User(command.digests))
                self._state.borrowed.forget(command.digests, command.until)
            case ImportKnowledge(payload=payload) if payload:
                self._borrow(msgpack.decode(payload, type=Delivery), pipeline)

    def _borrow(self, delivery: Delivery, pipeline: Pipeline | None) -> None:
        if difference(delivery.content.pipeline, pipeline):
            return
        state, length = self._state, delivery.content.vector_length
        state.vector_length = state.vector_length or length
        if length == state.vector_length:
            state.lengths.settle(length)
        if self._config.patterns.enabled and length == state.vector_length:
            state.borrowed.take(delivery, self._collection, state.book.patterns.values(), self._config.limits)

    def _accept(self, outcome: Outcome, work: Work) -> None:
        """Pass over the same outcomes as detection, which reports them."""
        state, config, vector = self._state, self._config, work.vector
        assert vector is not None
        background = work.background
        if state.lengths.changes(work, state.vector_length):
            self._start_over()
            background = state.lengths.background_for(len(vector))
        state.vector_length = state.vector_length or len(vector)
        if not config.patterns.enabled or len(vector) != state.vector_length:
            return
        self._collection.measure_by(background, vector)
        is_new = state.ids.add(outcome, config.limits.remembered_ids)
        if outcome.replaces:
            self._withdraw(outcome.replaces)
        elif not is_new:
            return
        state.outcomes += 1
        state.clock.advance(outcome.time, config.gaps.window_seconds)
        self._collection.expire(state.clock.now)
        corrections.weigh(outcome.correction.text if outcome.correction else None, vector, self._collection)
        tells = outcome.tools or outcome.user_id or outcome.correction or outcome.fragment
        goes_on = outcome.session_id and outcome.signals is not None
        if (tells or goes_on) and (sample := Sample.of(outcome, state.outcomes, work.gist, config.patterns)):
            if tells:
                self._observe(Note(sample), vector)
            if goes_on:
                state.ongoing.put(Note(sample), vector, config.limits.pattern_outcomes)

    def _withdraw(self, outcome_id: str) -> None:
        state, collection = self._state, self._collection
        state.ongoing.take(outcome_id)
        if found := state.recent.take(outcome_id) or state.unscored.take(outcome_id):
            note = found[0]
            collection.unweigh(note)
            for pattern in collection.living(note.supports):
                collection.retract(pattern, note.sample)

    def _embed_again(self, work: Work) -> None:
        state = self._state
        pools = state.recent, state.unscored, state.ongoing
        space = Space(work, self._embed, held_requests(state.book, pools))
        move_patterns(state.book, pools, space)
        state.borrowed.reports = moved_reports(state.borrowed.reports, space)
        state.vector_length, self._store_in_step = space.length, False
        state.lengths.settle(space.length)
        self._collection = PatternCollection(state.book, state.context_hash, self._config)
        for pattern in state.book.patterns.values():
            pattern.summary.near = self._collection.alike

    def _start_over(self) -> None:
        state = self._state
        state.book, state.recent, state.unscored, state.ongoing = CollectionState(), Pool(), Pool(), Pool()
        state.vector_length, self._store_in_step = None, False
        self._collection = PatternCollection(state.book, state.context_hash, self._config)

    def _hear(self, turn: NextTurn) -> None:
        """An arc over several runs belongs to the first, which has the request."""
        state = self._state
        if not turn.correction or not (found := state.ongoing.take(turn.outcome_id)):
            return
        note, vector = found
        if text := turn.correction.text:
            response = turn.correction.response
            note.correction = Correction(
                shorten(text, TEXT_LENGTH), response and shorten(response, TEXT_LENGTH)
            )
            state.ongoing.put(note, vector, self._config.limits.pattern_outcomes)
        elif arc := note.correction:
            note, _ = state.recent.take(turn.outcome_id) or found
            note.sample, note.correction = replace(note.sample, claim=arc.text, response=arc.response), None
            corrections.observe(note.sample, vector, self._collection)
            habits.observe(note, vector, self._collection, state.recent)
            self._remember(note, vector)

    def _observe(self, note: Note, vector: Vector) -> None:
        collection, recent, sample = self._collection, self._state.recent, note.sample
        if sample.fragment:
            fragments.observe(sample, vector, collection)
            return
        workflows.observe(note, vector, collection, recent)
        if sample.claim:
            corrections.observe(sample, vector, collection)
        habits.observe(note, vector, collection, recent)
        self._remember(note, vector)

    def _rescore(self, score: Rescore) -> None:
        """An arc stands whatever the verdict, which may be on the answer that it corrected."""
        collection, recent = self._collection, self._state.recent
        found = recent.take(score.outcome_id) or self._state.unscored.take(score.outcome_id)
        if found is None:
            return
        note, vector = found
        old, new = note.sample, note.sample.rescored(score)
        if new.failed != old.failed:
            collection.unweigh(note)
            for pattern in collection.living(note.supports):
                if pattern.steps or (new.failed and not new.claim):
                    note.supports.remove(pattern.key)
                    collection.retract(pattern, old)
            note.sample = new
            workflows.observe(note, vector, collection, recent)
            if old.failed and not new.claim:
                habits.observe(note, vector, collection, recent)
        self._remember(note, vector)

    def _remember(self, note: Note, vector: Vector) -> None:
        limits = self._config.limits
        for older, its_vector in self._state.recent.put(note, vector, limits.pattern_outcomes):
            if older.sample.tools and older.sample.failed is None:
                self._state.unscored.put(older, its_vector, limits.unscored_outcomes)
