"""A context's vectors as the store holds them, so that advice needs neither the job nor its state.

Every vector is little-endian float16, which holds the grid exactly.
"""

from openworld.schemas.base import Value
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.time import Seconds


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
