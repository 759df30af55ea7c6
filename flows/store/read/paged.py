"""The store page by page, for the HTTP API. Only a filter by words or by release grows with the outcomes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Select, select, true, type_coerce

from openworld.flows.store import tables
from openworld.flows.store.columns import Json
from openworld.flows.store.gap_order import MOST_AVOIDABLE_FIRST, WORST_FIRST, GapOrder
from openworld.flows.store.ids import aliases_of
from openworld.flows.store.read.charts import Charts
from openworld.flows.store.read.outcomes import StoredOutcome, numbered
from openworld.flows.store.read.pages import Page, Slice
from openworld.flows.store.read.reader import Reader
from openworld.flows.store.read.releases import Releases
from openworld.flows.store.read.search import Query, Search
from openworld.flows.store.statements import NAMED
from openworld.flows.store.tables import in_context
from openworld.schemas.base import Value
from openworld.schemas.events import Event, Stream
from openworld.schemas.gap import Category, Cause, Gap, Kind, Severity, Status
from openworld.schemas.novelty import Cluster, Fingerprint
from openworld.schemas.outcome import Reject
from openworld.schemas.pattern import Pattern
from openworld.schemas.solution import CreateManualLearning, Solution
from openworld.schemas.update import Group

_FIELD_ORDERS = {GapOrder.RATE: attrgetter("failure_rate"), GapOrder.LATEST: attrgetter("last_seen")}


class GapFilter(Value, frozen=True):
    """An empty part lets every gap through."""

    statuses: Sequence[Status] = ()
    severities: Sequence[Severity] = ()
    categories: Sequence[Category] = ()
    context_hash: str | None = None
    words: str = ""
    kinds: Sequence[Kind] = ()
    release: str | None = None  # that one of its outcomes has


class DatedReject(Reject, frozen=True):
    rejected_at: datetime  # by the wall clock


class Suggestion(Value, frozen=True, kw_only=True):
    gap_id: str
    gap_title: str
    gap_status: Status
    gap_last_command: int
    context_hash: str
    solution: Solution


class _GapFields(Value, frozen=True):
    """The part of a gap that a search or an order needs, which is quicker to decode than the whole."""

    id: str
    title: str
    context_hash: str
    examples: tuple[str, ...]
    causes: tuple[Cause, ...]
    failure_rate: float
    last_seen: datetime
    subject: str | None = None

    def texts(self) -> list[str]:
        causes = (cause.value for cause in self.causes)
        return [self.title, self.subject or "", *self.examples, *causes]


class PagedReader(Reader):
    @cached_property
    def charts(self) -> Charts:
        return Charts(self._connection)

    @cached_property
    def releases(self) -> Releases:
        return Releases(self._connection)

    def gap_page(self, wanted: GapFilter, order: GapOrder, part: Slice) -> Page[Gap]:
        gaps, where = tables.gaps, self._gap_conditions(wanted)
        columns = MOST_AVOIDABLE_FIRST if order == GapOrder.AVOIDABLE else WORST_FIRST
        query = select(gaps.c.id).where(*where).order_by(*columns)
        if order not in _FIELD_ORDERS and not wanted.words:
            ids = self._page(query, part, self._count(gaps, *where))
        else:  # here, because SQLite folds the case of ASCII alone
            bodies = self._connection.scalars(
                query.with_only_columns(type_coerce(gaps.c.body, Json(_GapFields)))
            )
            found = list(bodies)
            if words := Query(wanted.words):
                search = Search(self._connection, Group.GAP, words)
                learned = self.learnings()
                found = [
                    each
                    for each in found
                    if search.finds(each.id, each.context_hash, [*each.texts(), *learned.get(each.id, ())])
                ]
            if order in _FIELD_ORDERS:
                found.sort(key=_FIELD_ORDERS[order], reverse=True)
            ids = part.of([fields.id for fields in found])
        chosen = [gaps.c.id.in_(ids.items)] if len(ids.items) <= NAMED else where
        whole = {gap.id: gap for gap in self._gaps(*chosen)}
        return ids.holding([whole[id_] for id_ in ids.items])

    def learnings(self) -> dict[str, list[str]]:
        """What people wrote for the agent, by the id of the gap that it was applied to."""
        solutions, found = tables.solutions, defaultdict(list)
        query = select(solutions.c.gap_id, solutions.c.body).where(solutions.c.applied_at.is_not(None))
        for gap_id, solution in self._connection.execute(query):
            if isinstance(action := solution.action, CreateManualLearning):
                found[gap_id].append(action.instructions or action.draft)
        return found

    def gap_ids(self, wanted: GapFilter) -> set[str]:
        """The gaps that pass a filter, whatever its words."""
        return set(self._connection.scalars(select(tables.gaps.c.id).where(*self._gap_conditions(wanted))))

    def solution_page(self, applied: bool | None, context_hash: str | None, part: Slice) -> Page[Suggestion]:
        gaps, solutions = tables.gaps, tables.solutions
        taken = solutions.c.applied_at.is_not(None)
        offered = ~taken & (gaps.c.status == Status.CONFIRMED.value)
        where = (
            {True: taken, False: offered, None: taken | offered}[applied],
            *in_context(gaps, context_hash),
        )
        query = select(gaps.c.id, solutions.c.place).join(solutions, tables.OF_GAP).where(*where)
        order = (solutions.c.applied_at.desc().nulls_last(), *WORST_FIRST, solutions.c.place)
        page = part.of(self._connection.execute(query.order_by(*order)).all())
        whole = {gap.id: gap for gap in self._gaps(gaps.c.id.in_({id_ for id_, _ in page.items}))}
        return page.holding([_suggestion(whole[id_], place) for id_, place in page.items])

    def cluster_page(self, context_hash: str | None, words: str, part: Slice) -> Page[Cluster]:
        table, where = tables.clusters, in_context(tables.clusters, context_hash)
        query = select(table.c.body).where(*where).order_by(table.c.member_count.desc(), table.c.id)
        if not (wanted := Query(words)):
            return self._page(query, part, self._count(table, *where))
        search, clusters = (
            Search(self._connection, Group.CLUSTER, wanted),
            self._connection.scalars(query).all(),
        )
        return part.of([each for each in clusters if search.finds(each.id, each.context_hash, each.examples)])

    def fingerprint_page(self, context_hash: str | None, part: Slice) -> Page[Fingerprint]:
        table, where = tables.fingerprints, in_context(tables.fingerprints, context_hash)
        query = select(table.c.body).where(*where).order_by(table.c.use_count.desc(), table.c.id)
        return self._page(query, part, self._count(table, *where))

    def member_page(self, group: Gap | Cluster, part: Slice) -> Page[StoredOutcome]:
        numbers = self._member_numbers(group, part)
        return numbers.holding(list(self.numbered(group.context_hash, numbers.items).values()))

    def pattern_members(self, pattern: Pattern) -> list[StoredOutcome]:
        """A few of the outcomes that a pattern rests on. Numbers differ where patterns were once off."""
        ids = self.patterns.evidence(pattern)
        return [
            each
            for number, each in self.numbered(pattern.context_hash, list(ids)).items()
            if each.id == ids[number]
        ]

    def latest_members(self, gap: Gap, limit: int) -> dict[int, StoredOutcome]:
        return self.numbered(gap.context_hash, self._member_numbers(gap, Slice(limit)).items)

    def numbered(self, context_hash: str, numbers: Collection[int]) -> dict[int, StoredOutcome]:
        """Return those of these outcomes that are still stored, latest first."""
        return numbered(self._connection, context_hash, numbers)

    def _member_numbers(self, group: Gap | Cluster, part: Slice) -> Page[int]:
        kind = Group.GAP if isinstance(group, Gap) else Group.CLUSTER
        joined = tables.MEMBERSHIPS[kind]
        # Ids differ between contexts. Naming the context here would tempt a planner away from the index.
        latest = select(joined.c.outcome_number).where(
            joined.c.group_id.in_(aliases_of(self._connection, group)),
            joined.c.cited == true(),
            tables.is_latest(joined, joined),
        )
        return self._page(latest.order_by(joined.c.time.desc(), joined.c.outcome_number.desc()), part)

    def history_page(self, gap: Gap, part: Slice) -> Page[Event]:
        events = tables.events
        query = select(events.c.body).where(events.c.gap_id.in_(aliases_of(self._connection, gap)))
        return self._page(query.order_by(events.c.sequence.desc()), part)

    def event_page(self, streams: Collection[Stream], part: Slice) -> Page[Event]:
        """Stream by stream, because only then does the index give the order."""
        events = tables.events
        newest = (events.c.time.desc(), events.c.context_hash.desc(), events.c.sequence.desc())
        query = select(events.c.body).order_by(*newest).limit(part.end + 1)
        found: list[Event] = []
        for stream in streams:
            found += self._connection.scalars(query.where(events.c.stream == stream.value))
        found.sort(key=lambda event: (event.time, event.context_hash, event.sequence), reverse=True)
        return part.page(found[part.offset :])

    def reject_page(self, part: Slice) -> Page[DatedReject]:
        table = tables.rejects
        query = select(*(table.c[name] for name in Reject.__struct_fields__)).order_by(table.c.number.desc())
        rows = self._connection.execute(query.offset(part.offset).limit(part.limit + 1))
        page = part.page([Reject(*row) for row in rows], self.reject_count())
        times = self.reject_times(page.items)
        return page.holding([DatedReject(**asdict(r), rejected_at=times[r.id]) for r in page.items])

    def _page(self, query: Select[Any], part: Slice, total: int | None = None) -> Page[Any]:
        return part.page(
            list(self._connection.scalars(query.offset(part.offset).limit(part.limit + 1))), total
        )

    def _gap_conditions(self, wanted: GapFilter) -> list[ColumnElement[bool]]:
        columns = tables.gaps.c
        any_of: dict[ColumnElement[Any], set[object]] = {
            columns.status: {each.value for each in wanted.statuses},
            columns.severity_rank: {each.rank for each in wanted.severities},
            columns.category: {each.value for each in wanted.categories},
            columns.kind: {each.value for each in wanted.kinds},
        }
        conditions = in_context(tables.gaps, wanted.context_hash)
        conditions += [column.in_(values) for column, values in any_of.items() if values]
        return conditions + (
            [columns.id.in_(self.releases.gap_ids(wanted.release))] if wanted.release else []
        )


def _suggestion(gap: Gap, place: int) -> Suggestion:
    return Suggestion(
        gap_id=gap.id,
        gap_title=gap.title,
        gap_status=gap.status,
        gap_last_command=gap.last_command,
        context_hash=gap.context_hash,
        solution=gap.solutions[place],
    )
