"""Outcomes as evidence for patterns, and the latest of them, among which repeats are looked for."""

from itertools import groupby, islice

import numpy as np
import regex
from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.behaviors.measures import calls_of
from openworld.operators.facts.verdict import Signal, judge, judge_task
from openworld.operators.patterns.refinements import is_refinement
from openworld.operators.state.seen import digest
from openworld.operators.state.users import User
from openworld.operators.text.words import shorten
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.base import Value
from openworld.schemas.config import PatternsConfig
from openworld.schemas.outcome import Correction, Outcome
from openworld.schemas.pattern import Fragment, Instance
from openworld.schemas.records import Rescore
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Vector

# These bound the state and a dossier. The store keeps each outcome whole.
TEXT_LENGTH = 240
MAX_CALLS = 64
PER_USER = 8  # of a user's latest requests, that a new one is compared with

_PROBE = regex.compile(r"(?i)\W*(?:\w+\W+){0,2}(?:heartbeat|health\W?check|keep\W?alive)\b.{0,40}|\W*ping\W*")


class Sample(Value, frozen=True, array_like=True):
    """Stored by position, for size: add fields only at the end, with a default."""

    number: int
    outcome_id: str
    time: Seconds
    session: int  # a digest
    user_id: str | None
    request: str
    tools: tuple[str, ...] = ()  # without internal ones
    claim: str | None = None  # only of a complete arc, or of a fragment
    response: str | None = None
    failed: bool | None = None
    signals: tuple[Signal, ...] = ()  # those that no later score changes
    has_error: bool = False
    fragment: Fragment | None = None

    @classmethod
    def of(cls, outcome: Outcome, number: int, gist: str, config: PatternsConfig) -> "Sample | None":
        """Return None for plumbing that no person sees."""
        if outcome.context.get("type") in config.internal_types or _PROBE.fullmatch(gist):
            return None
        verdict, correction, fragment = judge(outcome, frozenset()), outcome.correction, outcome.fragment
        claim, response = (
            (correction.text, correction.response) if correction and correction.accepted else (None, None)
        )
        if fragment:
            claim, fragment = fragment.implication, replace(fragment, implication=None)
        tools = [tool for tool in calls_of(outcome) if tool.casefold() not in config.internal_tools]
        return cls(
            number=number,
            outcome_id=outcome.id,
            time=outcome.time,
            session=digest(f"#{number}" if outcome.session_id is None else f"={outcome.session_id}"),
            user_id=outcome.user_id,
            request=shorten(gist, TEXT_LENGTH),
            # A longer run is no workflow, and its first calls alone would pass for one.
            tools=tuple(tools) if len(tools) <= MAX_CALLS else (),
            claim=claim and shorten(claim, TEXT_LENGTH),
            response=response and shorten(response, TEXT_LENGTH),
            failed=verdict.failed,
            signals=tuple(signal for signal in verdict.signals if signal is not Signal.TASK_FAILED),
            has_error=outcome.error is not None and not outcome.error_is_of_step,
            fragment=fragment,
        )

    @property
    def steps(self) -> tuple[str, ...]:
        """A tool that is called several times running is one step."""
        return tuple(tool for tool, _ in groupby(self.tools))

    @property
    def refines(self) -> bool:
        """Whether its correction only changed a detail of its own request."""
        return self.claim is not None and self.fragment is None and is_refinement(self.claim)

    def rescored(self, score: Rescore) -> "Sample":
        verdict = judge_task(score.success, score.outcome, self.signals, has_error=self.has_error)
        return replace(self, failed=verdict.failed)

    def instance(self) -> Instance:
        return Instance(
            request=self.request,
            user_id=self.user_id,
            claim=self.claim,
            response=self.response,
            tools=self.tools,
            from_fragment=self.fragment is not None,
            related=self.fragment.related if self.fragment else (),
        )


class Note(Struct, array_like=True):
    """A sample, and the keys of the patterns that would have to hear of a new verdict."""

    sample: Sample
    supports: list[int] = field(default_factory=list)
    weighed_by: list[int] = field(default_factory=list)
    correction: Correction | None = None  # from a later run of its session, until it is accepted


class Pool(Struct):
    notes: dict[int, Note] = field(default_factory=dict)  # by number, oldest first
    numbers: dict[str, int] = field(default_factory=dict)  # by outcome id
    by_user: dict[str, list[int]] = field(default_factory=dict)
    vectors: VectorTable = field(default_factory=VectorTable)

    def put(self, note: Note, vector: Vector, capacity: int) -> list[tuple[Note, Vector]]:
        """Return what had to make room."""
        sample = note.sample
        self.notes[sample.number], self.numbers[sample.outcome_id] = note, sample.number
        self.vectors.put(sample.number, vector)
        if sample.user_id is not None:
            self.by_user[sample.user_id] = [*self.by_user.get(sample.user_id, ()), sample.number][-PER_USER:]
        return [self._remove(next(iter(self.notes))) for _ in range(len(self.notes) - capacity)]

    def take(self, outcome_id: str) -> tuple[Note, Vector] | None:
        return self._remove(self.numbers[outcome_id]) if outcome_id in self.numbers else None

    def vector(self, note: Note) -> Vector:
        return self.vectors[note.sample.number]

    def near(self, vector: Vector, similarity: float) -> list[Note]:
        if not self.notes:
            return []
        rows, keys = np.flatnonzero(self.vectors.matrix @ vector >= similarity), self.vectors.keys
        return [self.notes[number] for number in sorted(keys[row] for row in rows.tolist())]

    def latest_requests(self, count: int) -> list[str]:
        return [note.sample.request for note in islice(reversed(self.notes.values()), count)]

    def of_user(self, user_id: str) -> list[Note]:
        return [self.notes[number] for number in self.by_user.get(user_id, ())]

    def forget(self, user: User) -> None:
        for number in [number for number, note in self.notes.items() if user.is_(note.sample.user_id)]:
            self._remove(number)

    def _remove(self, number: int) -> tuple[Note, Vector]:
        note, vector = self.notes.pop(number), self.vectors[number]
        sample = note.sample
        self.vectors.remove(number)
        if self.numbers.get(sample.outcome_id) == number:  # an id can come again, once it is forgotten
            del self.numbers[sample.outcome_id]
        if sample.user_id is not None and number in (theirs := self.by_user.get(sample.user_id, [])):
            theirs.remove(number)
            if not theirs:
                del self.by_user[sample.user_id]
        return note, vector
