"""What deployments share. `operators/knowledge.py` has the rules by which it merges.

These types are also the rows of a knowledge file, so their limits are what a file is checked against.
An origin is a deployment's id. Every vector is little-endian float16, which holds the grid exactly.
"""

from enum import StrEnum
from typing import Annotated, TypeAlias

from msgspec import Meta, field

from openworld.schemas.base import Value, derive_id
from openworld.schemas.gap import Category
from openworld.schemas.novelty import Fingerprint
from openworld.schemas.pattern import Learned
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.solution import Action

Origin: TypeAlias = Annotated[str, Meta(min_length=1, max_length=64)]
Digest: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]  # of a user's id, or of a cause
Time: TypeAlias = Annotated[float, Meta(ge=-62_135_596_800, lt=253_402_300_800)]  # the years 1 to 9999
Count: TypeAlias = Annotated[int, Meta(ge=0, le=10**12)]
Distance: TypeAlias = Annotated[float, Meta(ge=-0.1, le=2.1)]  # cosine, with room for the grid's rounding
VectorLength: TypeAlias = Annotated[int, Meta(ge=1, le=2**20)]
Text: TypeAlias = Annotated[str, Meta(max_length=2_000)]


class SharedFingerprint(Value, frozen=True, kw_only=True):
    vector: bytes
    user: Digest | None
    first_seen: Time
    example: Text
    learning_category: str | None
    last_seen: Time
    value: Annotated[float, Meta(ge=-1, le=1)]
    manual: bool
    uses: Annotated[dict[Origin, Count], Meta(max_length=10_000)]

    @property
    def key(self) -> str:
        """The same in every deployment. Its text is left out, since an importer may redact more of that."""
        return derive_id(self.vector, self.user, float(self.first_seen))


class Calibrated(Value, frozen=True, order=True):
    """A context's similarity threshold. The greater one rests on more evidence."""

    fitted: bool
    evidence: Count
    radius: Distance
    prior: Distance


class Ruling(StrEnum):
    DISMISSED = "dismissed"
    OUT_OF_SCOPE = "out_of_scope"  # a dismissal that the agent is told of
    REOPENED = "reopened"


class Trial(Value, frozen=True):
    """What came of an applied solution."""

    action: Action  # with none of the users' words
    helped: bool
    result: Text  # in words


class Precedent(Value, frozen=True, kw_only=True):
    """What people did about one gap. Its times are the wall clock's, which deployments have in common."""

    gap_id: Text  # in its own deployment
    centre: bytes  # the mean of its members
    spread: Distance  # between two of them, on average
    radius: Distance  # of a known topic in its context, which is the scale for "near"
    category: Category
    causes: tuple[Digest, ...] = ()
    ruling: Ruling | None = None
    ruled_at: Time = 0.0
    name: Annotated[str, Meta(max_length=200)] | None = None
    named_at: Time = 0.0
    trials: tuple[Trial, ...] = ()


class Report(Value, frozen=True):
    """One origin's own account of what it can change or take back. A later edition replaces it whole."""

    edition: Count
    precedents: frozenset[Precedent] = frozenset()
    patterns: frozenset[Learned] = frozenset()  # with that origin's counts alone


class Knowledge(Value, frozen=True, kw_only=True):
    """What is known in one context."""

    fingerprints: dict[str, SharedFingerprint] = field(default_factory=dict)  # by key
    reports: dict[Origin, Report] = field(default_factory=dict)
    tombstones: dict[Digest, Time] = field(default_factory=dict)  # users, forgotten up to a time
    calibration: Calibrated | None = None


class ContextKnowledge(Value, frozen=True):
    context: dict[str, str]
    vector_length: VectorLength
    knowledge: Knowledge
    pipeline: Pipeline | None = None  # of its vectors, unless they came ready


class Delivery(Value, frozen=True):
    """An import's payload. Detection learns its own origin from this alone, and keeps no copy of it."""

    recipient: Origin
    content: ContextKnowledge


class _Entry(Value, frozen=True, tag_field="kind"):
    """A row of the store's `knowledge` table: what an export needs, and no other table has."""


class Provenance(_Entry, frozen=True, tag="provenance"):
    """Completes the fingerprint of the same id."""

    user: int | None
    first_seen: float
    value: float
    uses_elsewhere: dict[str, int]

    def share(self, fingerprint: Fingerprint, vector: bytes, origin: str) -> SharedFingerprint:
        """`origin` is this deployment's, and is credited with the uses that no other saw."""
        own = fingerprint.use_count - sum(self.uses_elsewhere.values())
        return SharedFingerprint(
            vector=vector,
            user=self.user,
            first_seen=self.first_seen,
            example=fingerprint.example,
            learning_category=fingerprint.learning_category or None,
            last_seen=fingerprint.last_seen.timestamp(),
            value=self.value,
            manual=fingerprint.manual,
            uses=self.uses_elsewhere | ({origin: own} if own else {}),
        )


class Standing(_Entry, frozen=True, tag="standing"):
    idle_turns: int  # the context's revision, less this, is the edition of its own report
    calibration: Calibrated | None
    tombstones: dict[int, float]


class OwnPrecedent(_Entry, frozen=True, tag="precedent"):
    precedent: Precedent


class HeardReport(_Entry, frozen=True, tag="report"):
    origin: str
    report: Report


Entry: TypeAlias = Provenance | Standing | OwnPrecedent | HeardReport


class Salts(Value, frozen=True):
    """What makes one deployment's pseudonyms its own, so that a guess cannot confirm an address."""

    own: str
    imported: frozenset[str] = frozenset()  # of the deployments whose knowledge is here, for `forget`
    unsalted: frozenset[int] = frozenset()  # digests of the names that are older than the salt, and stay
