"""Counts over time, read from the buckets: series, sparklines and the growth of clusters."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import TypeAlias

from msgspec.structs import astuple
from sqlalchemy import BigInteger, cast, column, func, select, true

from openworld.flows.store import tables
from openworld.flows.store.read.pages import Queries
from openworld.flows.store.read.releases import Releases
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

_Counts: TypeAlias = dict[int, tuple[int, int]]  # failures and outcomes, by slot


class Point(Value, frozen=True):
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


class Charts(Queries):
    def traffic(self, context_hash: str | None, hours: float) -> Series:
        clocks = self._clocks([context_hash] if context_hash else None)
        steps = _Steps.until(max(clocks.values(), default=0), hours, _POINTS)
        counts = self._counts(list(clocks), CONTEXT_BUCKETS.values(), steps)
        by_source = {source: counts[id_] for source, id_ in CONTEXT_BUCKETS.items()}
        # The two are never added up, so the chart shows the one that covers more runs.
        source = max(by_source, key=lambda each: sum(total for _, total in by_source[each].values()))
        return self._series(context_hash, steps, source, by_source[source], {})

    def of_gap(self, gap: Gap, hours: float) -> Series:
        contexts, whole = [gap.context_hash], CONTEXT_BUCKETS[gap.verdict_source]
        steps = _Steps.until(self._clocks(contexts)[gap.context_hash], hours, _POINTS)
        counts = self._counts(contexts, [whole, gap.id], steps)
        return self._series(gap.context_hash, steps, gap.verdict_source, counts[gap.id], counts[whole])

    def sparklines(self, gaps: Sequence[Gap], hours: float) -> dict[str, list[int]]:
        """Each gap's failures in equal steps, over the `hours` up to its context's clock."""
        lines: dict[str, list[int]] = {}
        for context_hash, clock, ids in self._by_context(gaps):
            steps = _Steps.until(clock, hours, _SPARKLINE_POINTS)
            counts = self._counts([context_hash], ids, steps)
            lines |= {id_: [counts[id_].get(slot, (0, 0))[0] for slot in steps.slots] for id_ in ids}
        return lines

    def growth(self, clusters: Sequence[Cluster]) -> dict[str, list[int]]:
        """How many members each gained on each of the last days, with the clusters that it absorbed."""
        members, growth = tables.members, {each.id: [0] * _GROWTH_DAYS for each in clusters}
        for context_hash, clock, ids in self._by_context(clusters):
            current = self.current_ids(Group.CLUSTER, context_hash)
            aliases = [old for old, now in current.items() if now in ids]
            days = [members.c.time >= clock - ago * DAY for ago in range(_GROWTH_DAYS, 0, -1)]
            query = select(members.c.group_id, *(func.count().filter(since) for since in days))
            query = query.where(members.c.group_id.in_(aliases), members.c.cited == true(), days[0])
            for id_, *counts in self._rows(query.group_by(members.c.group_id)):
                for day, (since, later) in enumerate(pairwise([*counts, 0])):
                    growth[current[id_]][day] += since - later
        return growth

    def _counts(self, contexts: list[str], ids: Iterable[str], steps: _Steps) -> dict[str, _Counts]:
        buckets, begin = tables.buckets.c, steps.slots.start * steps.seconds
        place = (cast(buckets.start - begin, BigInteger) // steps.seconds).label("place")
        query = select(buckets.gap_id, place, func.sum(buckets.failures), func.sum(buckets.outcomes))
        query = query.where(buckets.context_hash.in_(contexts), buckets.gap_id.in_(list(ids)))
        # By name: PostgreSQL does not see that two expressions with parameters are the same.
        query = query.where(buckets.start >= begin).group_by(buckets.gap_id, column("place"))
        counts: dict[str, _Counts] = defaultdict(dict)
        for id_, offset, failures, outcomes in self._rows(query):
            counts[id_][steps.slots.start + offset] = int(failures), int(outcomes)
        return counts

    def _series(
        self, context_hash: str | None, steps: _Steps, source: VerdictSource, own: _Counts, whole: _Counts
    ) -> Series:
        """The baseline is what `whole` has beyond `own`."""
        points, first_slot = [], min([*own, *whole], default=steps.slots.stop)
        for slot in range(first_slot, steps.slots.stop):
            failures, outcomes = own.get(slot, (0, 0))
            all_failures, all_outcomes = whole.get(slot, (0, 0))
            others = max(all_outcomes - outcomes, 0)
            others_failed = min(max(all_failures - failures, 0), others)
            points.append(Point(utc(slot * steps.seconds), failures, outcomes, others_failed, others))
        latest = Releases(self._connection).listed(context_hash)[:_RELEASES] if points else []
        releases = [Release(*astuple(each)) for each in latest[::-1] if each.first_seen >= points[0].start]
        return Series(step_seconds=steps.seconds, points=points, releases=releases, verdict_source=source)

    def _by_context(self, listed: Sequence[Gap | Cluster]) -> Iterator[tuple[str, Seconds, list[str]]]:
        for context_hash, clock in self._clocks(list({each.context_hash for each in listed})).items():
            yield context_hash, clock, [each.id for each in listed if each.context_hash == context_hash]

    def _clocks(self, hashes: list[str] | None) -> dict[str, Seconds]:
        query = tables.bodies(tables.contexts)
        if hashes is not None:
            query = query.where(tables.contexts.c.context_hash.in_(hashes))
        return {each.context_hash: each.clock.timestamp() for each in self._all(query)}
