"""Counts over time, read from the buckets: series, sparklines and the growth of clusters."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, TypeVar

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, func, select, true

from openworld.flows.store import tables
from openworld.flows.store.ids import current_ids
from openworld.schemas.base import Value
from openworld.schemas.gap import Gap
from openworld.schemas.novelty import Cluster
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import DAY, HOUR, Seconds, utc
from openworld.schemas.update import CONTEXT_BUCKETS, Group

_POINTS = 168  # in a series at most, so that a week comes hour by hour
_SPARKLINE_POINTS = 28
_GROWTH_DAYS = 7
_RELEASES = 50  # the latest that a series marks

_Listed = TypeVar("_Listed", Gap, Cluster)


class Point(Value, frozen=True, kw_only=True):
    """The scored outcomes of one step. The baseline is the rest of the context, for a gap's series."""

    start: datetime
    failures: int
    outcomes: int
    baseline_failures: int = 0
    baseline_outcomes: int = 0


class Release(Value, frozen=True):
    release: str
    first_seen: datetime


class Series(Value, frozen=True, kw_only=True):
    step_seconds: int
    points: list[Point]  # evenly spaced, from the first step that has an outcome
    releases: list[Release]
    verdict_source: VerdictSource = VerdictSource.GIVEN


class _Steps(Value, frozen=True):
    """Whole hours, counted from the epoch so that a step's edges stay put as the clock moves."""

    seconds: int
    slots: range

    @classmethod
    def until(cls, clock: Seconds, hours: float, most: int) -> "_Steps":
        seconds = int(math.ceil(hours / most) * HOUR)
        last = int(clock // seconds)
        return cls(seconds, range(last + 1 - math.ceil(hours * HOUR / seconds), last + 1))


class Charts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def traffic(self, context_hash: str | None, hours: float) -> Series:
        clocks = self._clocks([context_hash] if context_hash else None)
        steps = _Steps.until(max(clocks.values(), default=0), hours, _POINTS)
        by_source = {
            source: self._counts(list(clocks), [id_], steps) for source, id_ in CONTEXT_BUCKETS.items()
        }
        # The two are never added up, so the chart shows the one that covers more runs.
        source = max(by_source, key=lambda each: sum(total for _, total in by_source[each].values()))
        points = [
            Point(start=utc(slot * steps.seconds), failures=failures, outcomes=outcomes)
            for slot, (failures, outcomes) in _filled(by_source[source], CONTEXT_BUCKETS[source], steps)
        ]
        return self._series(list(clocks), steps, points, source)

    def of_gap(self, gap: Gap, hours: float) -> Series:
        contexts = [gap.context_hash]
        steps = _Steps.until(self._clocks(contexts)[gap.context_hash], hours, _POINTS)
        whole = CONTEXT_BUCKETS[gap.verdict_source]
        counts, points = self._counts(contexts, [whole, gap.id], steps), []
        for slot, (all_failures, all_outcomes) in _filled(counts, whole, steps):
            failures, outcomes = counts.get((gap.id, slot), (0, 0))
            others = max(all_outcomes - outcomes, 0)
            points.append(
                Point(
                    start=utc(slot * steps.seconds),
                    failures=failures,
                    outcomes=outcomes,
                    baseline_failures=min(max(all_failures - failures, 0), others),
                    baseline_outcomes=others,
                )
            )
        return self._series(contexts, steps, points, gap.verdict_source)

    def sparklines(self, gaps: Sequence[Gap], hours: float) -> dict[str, list[int]]:
        """Each gap's failures in equal steps, over the `hours` up to its context's clock."""
        lines: dict[str, list[int]] = {}
        for context_hash, clock, ids in self._by_context(gaps):
            steps = _Steps.until(clock, hours, _SPARKLINE_POINTS)
            counts = self._counts([context_hash], ids, steps)
            lines |= {id_: [counts.get((id_, slot), (0, 0))[0] for slot in steps.slots] for id_ in ids}
        return lines

    def growth(self, clusters: Sequence[Cluster]) -> dict[str, list[int]]:
        """How many members each gained on each of the last days, with the clusters that it absorbed."""
        members, growth = tables.members, {each.id: [0] * _GROWTH_DAYS for each in clusters}
        for context_hash, clock, ids in self._by_context(clusters):
            current, begin = (
                current_ids(self._connection, Group.CLUSTER, context_hash),
                clock - _GROWTH_DAYS * DAY,
            )
            aliases = [old for old, now in current.items() if now in ids]
            days = [members.c.time >= begin + day * DAY for day in range(_GROWTH_DAYS)]
            query = select(members.c.group_id, *(func.count().filter(since) for since in days))
            query = query.where(members.c.group_id.in_(aliases), members.c.cited == true(), days[0])
            for id_, *counts in self._connection.execute(query.group_by(members.c.group_id)):
                for day, (since, later) in enumerate(pairwise([*counts, 0])):
                    growth[current[id_]][day] += since - later
        return growth

    def _counts(
        self, contexts: list[str], ids: list[str], steps: _Steps
    ) -> dict[tuple[str, int], tuple[int, int]]:
        """Failures and outcomes, by gap and slot."""
        buckets, begin = tables.buckets, steps.slots.start * steps.seconds
        place: ColumnElement[Any] = (cast(buckets.c.start - begin, BigInteger) // steps.seconds).label(
            "place"
        )
        query = (
            select(buckets.c.gap_id, place, func.sum(buckets.c.failures), func.sum(buckets.c.outcomes))
            .where(buckets.c.context_hash.in_(contexts), buckets.c.gap_id.in_(ids), buckets.c.start >= begin)
            .group_by(buckets.c.gap_id, place)
        )
        return {
            (id_, steps.slots.start + place): (int(failures), int(outcomes))
            for id_, place, failures, outcomes in self._connection.execute(query).all()
        }

    def _series(
        self, contexts: list[str], steps: _Steps, points: list[Point], source: VerdictSource
    ) -> Series:
        table, first = tables.releases, func.min(tables.releases.c.first_seen)
        query = (
            select(table.c.release, first).where(table.c.context_hash.in_(contexts)).group_by(table.c.release)
        )
        query = query.order_by(first.desc(), table.c.release).limit(_RELEASES)
        found = self._connection.execute(query.having(first >= points[0].start.timestamp())) if points else ()
        releases = [Release(name, utc(time)) for name, time in found][::-1]
        return Series(step_seconds=steps.seconds, points=points, releases=releases, verdict_source=source)

    def _by_context(self, listed: Sequence[_Listed]) -> Iterator[tuple[str, Seconds, list[str]]]:
        for context_hash, clock in self._clocks(list({each.context_hash for each in listed})).items():
            yield context_hash, clock, [each.id for each in listed if each.context_hash == context_hash]

    def _clocks(self, hashes: list[str] | None) -> dict[str, Seconds]:
        query = select(tables.contexts.c.body)
        if hashes is not None:
            query = query.where(tables.contexts.c.context_hash.in_(hashes))
        return {each.context_hash: each.clock.timestamp() for each in self._connection.scalars(query)}


def _filled(
    counts: dict[tuple[str, int], tuple[int, int]], whole: str, steps: _Steps
) -> list[tuple[int, tuple[int, int]]]:
    """The context's counts in every slot, from the first that has any."""
    first = min((slot for _, slot in counts), default=steps.slots.stop)
    return [(slot, counts.get((whole, slot), (0, 0))) for slot in range(first, steps.slots.stop)]
