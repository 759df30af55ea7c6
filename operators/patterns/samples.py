"""Outcomes as evidence for patterns, and the latest of them, among which repeats are looked for."""

from functools import lru_cache
from itertools import groupby, islice

from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.facts.member import Member
from openworld.operators.patterns.claims import is_refinement
from openworld.operators.state.users import User
from openworld.operators.text.words import shorten
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.base import Value
from openworld.schemas.outcome import Correction
from openworld.schemas.pattern import Fragment, Instance
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Vector

# These bound the state and a dossier. The store keeps each outcome whole.
TEXT_LENGTH = 240
MAX_CALLS = 64
PER_USER = 8  # of a user's latest requests, that a new one is compared with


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
    fragment: Fragment | None = None

    @classmethod
    def of(cls, member: Member, tools: tuple[str, ...] = ()) -> "Sample":
        known = member.number, member.outcome_id, member.time, member.session, member.user_id
        # A longer run is no workflow, and its first calls alone would pass for one.
        tools = tools if len(tools) <= MAX_CALLS else ()
        return cls(*known, shorten(member.text, TEXT_LENGTH), tools, failed=member.given)

    def corrected(self, correction: Correction) -> "Sample":
        arc = cut(correction)
        return replace(self, claim=arc.text, response=arc.response)

    @property
    def steps(self) -> tuple[str, ...]:
        """A tool that is called several times running is one step."""
        return _steps(self.tools)

    @property
    def refines(self) -> bool:
        """Whether its correction only changed a detail of its own request."""
        return self.claim is not None and self.fragment is None and is_refinement(self.claim)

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


@lru_cache(maxsize=1_024)
def _steps(tools: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(tool for tool, _ in groupby(tools))


def cut(correction: Correction) -> Correction:
    text, response = correction.text, correction.response
    return Correction(text and shorten(text, TEXT_LENGTH), response and shorten(response, TEXT_LENGTH))


class Note(Struct, array_like=True, forbid_unknown_fields=True):
    """A sample, and the keys of the patterns that a new verdict on it would change."""

    sample: Sample
    supports: list[int] = field(default_factory=list)
    weighed_by: list[int] = field(default_factory=list)
    correction: Correction | None = None  # from a later run of its session, until it is accepted


class Pool(Struct, forbid_unknown_fields=True):
    notes: dict[int, Note] = field(default_factory=dict)  # by number, oldest first
    by_user: dict[str, list[int]] = field(default_factory=dict)
    vectors: VectorTable = field(default_factory=VectorTable)

    def put(self, note: Note, vector: Vector, capacity: int) -> list[Note]:
        """Return the oldest notes, which were evicted for it."""
        sample = note.sample
        self.notes[sample.number] = note
        self.vectors.put(sample.number, vector)
        if sample.user_id is not None:
            self.by_user[sample.user_id] = [*self.by_user.get(sample.user_id, ()), sample.number][-PER_USER:]
        return [self._remove(next(iter(self.notes))) for _ in range(len(self.notes) - capacity)]

    def take(self, number: int) -> Note | None:
        return self._remove(number) if number in self.notes else None

    def vector(self, note: Note) -> Vector:
        return self.vectors[note.sample.number]

    def near(self, vector: Vector, similarity: float) -> list[Note]:
        return [self.notes[number] for number in sorted(self.vectors.within(vector, 1 - similarity))]

    def latest_requests(self, count: int) -> list[str]:
        return [note.sample.request for note in islice(reversed(self.notes.values()), count)]

    def forget(self, user: User) -> None:
        for number in [number for number, note in self.notes.items() if user.is_(note.sample.user_id)]:
            self._remove(number)

    def _remove(self, number: int) -> Note:
        note = self.notes.pop(number)
        self.vectors.remove(number)
        if (user_id := note.sample.user_id) is not None and number in self.by_user.get(user_id, ()):
            self.by_user[user_id].remove(number)
            if not self.by_user[user_id]:
                del self.by_user[user_id]
        return note
