"""Successes and failures over a sliding window of event time."""

from typing import NamedTuple

from msgspec import Struct, field

from openworld.schemas.time import Seconds

BUCKETS = 168  # per window: hourly at the default length


class Counts(NamedTuple):
    failures: int = 0
    total: int = 0

    @property
    def rate(self) -> float:
        return self.failures / self.total if self.total else 0.0

    def plus(self, other: "Counts", sign: int = 1) -> "Counts":
        """Add or subtract. Counts never go below zero, and failures never pass the total."""
        total = max(0, self.total + sign * other.total)
        return Counts(min(total, max(0, self.failures + sign * other.failures)), total)


class Span(NamedTuple):
    """The window as it stands now."""

    now: Seconds
    length: Seconds

    def bucket(self, time: Seconds) -> Seconds:
        width = self.length / BUCKETS
        return time // width * width

    @property
    def start(self) -> Seconds:
        return self.bucket(self.now - self.length)


class Window(Struct):
    buckets: dict[Seconds, Counts] = field(default_factory=dict)  # by the time at which each starts
    sum: Counts = Counts()
    start: Seconds = 0.0

    def count(self, span: Span, time: Seconds, *, failed: bool, times: int = 1) -> None:
        """Count an outcome in its own bucket or, with a negative number, take it back."""
        self._slide(span)
        if time >= self.start:
            self._change(span.bucket(time), Counts(int(failed), 1), times)

    def counts(self, span: Span) -> Counts:
        self._slide(span)
        return self.sum

    def counts_after(self, span: Span, time: Seconds) -> Counts:
        """Count the buckets that begin later."""
        self._slide(span)
        return Counts(*map(sum, zip(*(c for start, c in self.buckets.items() if start > time), strict=True)))

    def absorb(self, span: Span, other: "Window") -> None:
        self._slide(span)
        other._slide(span)
        for bucket, counts in other.buckets.items():
            self._change(bucket, counts, 1)

    def _change(self, bucket: Seconds, counts: Counts, sign: int) -> None:
        before = self.buckets.get(bucket, Counts())
        after = self.buckets[bucket] = before.plus(counts, sign)
        self.sum = Counts(
            self.sum.failures + after.failures - before.failures, self.sum.total + after.total - before.total
        )

    def _slide(self, span: Span) -> None:
        if (start := span.start) != self.start:
            self.start = start
            for bucket in [bucket for bucket in self.buckets if bucket < start]:
                self.sum = self.sum.plus(self.buckets.pop(bucket), -1)
