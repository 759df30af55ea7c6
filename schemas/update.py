"""What detection tells the store: the rows that one batch of one context changed.

The snapshot is the truth and the store is its projection. Rows are of two kinds. History
(outcomes, revisions, memberships, merges, events, receipts) is only added to, and is stored with its update's
`revision`. The present (context, fingerprints, clusters, gaps, vectors) is overwritten. An update that
is `full` rewinds the store after a resume: drop the history past `base`, and replace the present.

Every vector is little-endian float16, which holds the grid exactly.
"""

from datetime import datetime
from enum import StrEnum

from msgspec import field

from openworld.schemas.base import Value
from openworld.schemas.commands import Receipt
from openworld.schemas.events import Event
from openworld.schemas.gap import Gap
from openworld.schemas.knowledge import Entry
from openworld.schemas.novelty import Cluster, Fingerprint, Result
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.pattern import PatternChanges
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.signals import RunSignal, VerdictSource
from openworld.schemas.time import Seconds


class Resync(Value, frozen=True):
    """Asks a context for a full update, because the store may be ahead of the snapshot."""

    context_hash: str


class Group(StrEnum):
    CLUSTER = "cluster"
    GAP = "gap"


class Accepted(Value, frozen=True, kw_only=True):
    """An outcome that was counted, and what detection made of it."""

    number: int  # per context, from 1. Unlike an id, it never comes again
    outcome: Outcome  # without its embedding
    failed: bool | None
    inferred: bool = False  # it has no given verdict, and its run was read
    result: Result
    novelty: float
    direction: bytes | None = None  # its vector as `coarse` gives it


class Replacement(Value, frozen=True):
    """The finished form of an outcome that was read in mid-flight. A `Revised` gives its verdict."""

    number: int
    outcome: Outcome
    direction: bytes


class NewDirections(Value, frozen=True):
    """After a change of pipeline, only these of the outcomes up to `through` have a direction."""

    through: int
    by_number: dict[int, bytes]


class Revised(Value, frozen=True):
    """A later score changed an outcome's verdict. The latest one holds."""

    outcome_number: int
    failed: bool | None
    inferred: bool = False
    signals: tuple[RunSignal, ...] | None = None


class Membership(Value, frozen=True):
    """An outcome joined a cluster or a gap or, with no id, left it. The latest one holds."""

    group: Group
    outcome_number: int
    group_id: str | None
    cited: bool = True  # a gap cites its failures as evidence, and only counts its other outcomes


class Merge(Value, frozen=True):
    """`old_id` resolves to `new_id` from now on, and its members go with it. Equal ids undo a merge."""

    group: Group
    old_id: str
    new_id: str


CONTEXT_BUCKETS = {VerdictSource.GIVEN: "", VerdictSource.INFERRED: "inferred"}  # in the place of a gap's id


class Bucket(Value, frozen=True):
    """The scored outcomes of a gap's topic, or of the whole context, in one slice of the window."""

    gap_id: str  # or one of `CONTEXT_BUCKETS`
    start: Seconds
    failures: int
    outcomes: int


class Forgotten(Value, frozen=True):
    """The context has forgotten a user. Whatever holds copies of its text must follow, by `users.User`."""

    digests: tuple[int, ...]
    last_outcome: int  # by number. Their later outcomes stay
    gap_ids: tuple[str, ...]  # whose earlier titles, examples and solutions may quote them


class Context(Value, frozen=True, kw_only=True):
    """A context's totals over its life, and its calibration now."""

    context_hash: str
    context: dict[str, str]
    clock: datetime
    outcome_count: int
    success_count: int
    failure_count: int
    known_count: int
    late_count: int  # older than the window on arrival: stored, but counted in no rate
    fingerprint_count: int
    cluster_count: int
    outlier_count: int
    similarity_threshold: float
    dbscan_eps: float
    # Runs with no verdict that were read for signals, and those of them that failed. Not in the counts above.
    inferred_outcome_count: int = 0
    inferred_failure_count: int = 0
    window_start: datetime | None = None  # rates cover the outcomes from this time on
    model: str | None = None  # that embeds its texts

    @property
    def rated_count(self) -> int:
        """The outcomes that its failure rate is a share of."""
        if reports_only_failures(self.failure_count, self.success_count, self.outcome_count):
            return self.outcome_count
        return self.failure_count + self.success_count


def reports_only_failures(failures: int, successes: int, outcomes: int) -> bool:
    """Whether a log marks its failures and leaves the other runs unscored. Its rates are then of all runs."""
    return 20 * successes < failures < outcomes - failures - successes


class Point(Value, frozen=True):
    """The vector of a fingerprint, or of a novel request that its context still keeps. It never changes."""

    id: str  # the fingerprint's, where it is one
    known: bool
    outcome_number: int
    vector: bytes


class Ball(Value, frozen=True):
    """Holds the requests that, by the context's metric, are at least `radius` similar to `centre`."""

    centre: bytes
    radius: float
    proven: bool  # it then wins a request that also lies in an unproven ball


class Region(Value, frozen=True, kw_only=True):
    """Where a listed gap or a cluster lies."""

    id: str
    centre: bytes  # of its members. Empty for a gap that has none left
    gap_id: str | None  # a gap's own id, or that of the gap on a cluster's topic
    explored_until: Seconds  # 0 if the agent has not been asked to explore here
    members: tuple[int, ...] = ()  # the outcome numbers of a cluster's points
    balls: tuple[Ball, ...] = ()
    within: tuple[Ball, ...] = ()  # the topic to which a behaviour gap is confined
    everywhere: bool = False  # an outage under way, which holds all that no proven ball does
    inferred: bool = False

    @property
    def is_gap(self) -> bool:
        return self.id == self.gap_id


class VectorSpace(Value, frozen=True, kw_only=True):
    """What a context compares vectors by, and the job's settings that advice must follow."""

    vector_length: int
    pipeline: Pipeline | None = None  # None stands for the state's own
    metric: bytes  # a snapshot, which carries its own version
    calibrated: bool  # the similarity threshold is "auto"
    exploration_bonus: float
    exploration_seconds: Seconds


class RiskWeights(Value, frozen=True):
    """A context's risk model, reduced to what advice needs."""

    centre: bytes  # float32, because a mean is not on the grid
    weights: bytes
    bias: float


class VectorUpdate(Value, frozen=True):
    space: VectorSpace | None = None
    points: tuple[Point, ...] = ()
    regions: tuple[Region, ...] = ()
    removed: tuple[str, ...] = ()  # ids of points and regions
    risk: RiskWeights | None = None  # None if it has not changed, or there is none yet


class Changes(Value, frozen=True, kw_only=True):
    """What the parts of a context note as it happens, in order."""

    outcomes: list[Accepted] = field(default_factory=list)
    revisions: list[Revised] = field(default_factory=list)
    replacements: list[Replacement] = field(default_factory=list)
    memberships: list[Membership] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)
    forgotten: list[Forgotten] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # ids of what is no longer listed
    rejects: list[Reject] = field(default_factory=list)  # outcomes that only their context could refuse


class Update(Changes, frozen=True, kw_only=True):
    context_hash: str
    base: int  # the revision that this update follows
    revision: int
    full: bool
    context: Context | None  # None while the context has no outcome and no import

    fingerprints: list[Fingerprint]
    clusters: list[Cluster]
    gaps: list[Gap]
    buckets: list[Bucket]  # a full update replaces those from `window_start` on, and older ones stay
    window_start: Seconds
    patterns: PatternChanges = field(default_factory=PatternChanges)
    vectors: VectorUpdate = VectorUpdate()
    new_directions: NewDirections | None = None
    knowledge: dict[str, Entry] = {}  # noqa: RUF012 - by id. `removed` holds those that have gone
    repeat_count: int = 0  # of outcomes that were dropped, because the context had taken them before
