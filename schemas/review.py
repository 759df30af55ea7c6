"""What a review of runs has shown."""

from openworld.schemas.base import Value


class FailureRate(Value, frozen=True):
    """The share of all recent runs that failed, with or without a verdict, and its 95% interval."""

    rate: float
    low: float
    high: float


class Explanation(Value, frozen=True):
    """A run's `failure_probability`, and what it rests on."""

    probability: float
    verdict_count: int
    beats_overall_rate: bool  # on runs that it had not seen. If not, the probability says next to nothing
    raised_by: tuple[str, ...]  # strongest first
