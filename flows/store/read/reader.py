"""Every query that people's tools ask of the store."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    Text,
    bindparam,
    func,
    select,
    true,
    type_coerce,
)

from openworld.flows.store import tables
from openworld.flows.store.columns import Json
from openworld.flows.store.gap_order import MOST_AVOIDABLE_FIRST, WORST_FIRST, GapOrder
from openworld.flows.store.ids import aliases_of, expand_group_id, expand_id
from openworld.flows.store.read.charts import Charts
from openworld.flows.store.read.finding import Finder
from openworld.flows.store.read.names import NameReader
from openworld.flows.store.read.outcomes import Key, StoredOutcome, numbered, of_context
from openworld.flows.store.read.pages import Page, Slice
from openworld.flows.store.read.patterns import PatternReader
from openworld.flows.store.read.probabilities import Probabilities
from openworld.flows.store.read.questions import Questions
from openworld.flows.store.read.releases import Releases
from openworld.flows.store.read.samples import Samples
from openworld.flows.store.read.search import Query, Search
from openworld.flows.store.read.vectors import Vectors
from openworld.flows.store.statements import NAMED
from openworld.flows.store.tables import in_context
from openworld.schemas.base import Value
from openworld.schemas.commands import Command, ForgetUser, GapCommand, LoggedCommand, MarkKnown, Receipt
from openworld.schemas.events import Event, Stream
from openworld.schemas.gap import Category, Cause, Gap, Kind, Severity, Status
from openworld.schemas.novelty import Cluster, Fingerprint
from openworld.schemas.outcome import Reject
from openworld.schemas.pattern import Pattern
from openworld.schemas.solution import CreateManualLearning, Solution
from openworld.schemas.time import utc
from openworld.schemas.update import Context, Group

_FETCH_ROWS = 1_000  # held at once by a query that streams
_MOST_USED = select(tables.fingerprints.c.body).order_by(
    tables.fingerprints.c.use_count.desc(), *tables.fingerprints.c["id", "context_hash"]
)
_LARGEST = select(tables.clusters.c.body).order_by(
    tables.clusters.c.member_count.desc(), *tables.clusters.c["id", "context_hash"]
)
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


class GapSummary(Value, frozen=True, kw_only=True):
    gap_count: int
    by_status: dict[Status, int]
    confirmed_by_severity: dict[Severity, int]
    confirmed_by_category: dict[Category, int]
    confirmed_by_kind: dict[Kind, int]


class Reader:
    """Every order is total, so equal stores give equal answers. An iterator ends with its reader."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.patterns = PatternReader(connection)
        self.names = NameReader(connection)
        self.finder = Finder(connection)
        self.probabilities = Probabilities(connection)
        self.questions = Questions(connection)
        self.charts = Charts(connection)
        self.releases = Releases(connection)
        self.samples = Samples(connection)
        self.vectors = Vectors(connection)

    def contexts(self) -> list[Context]:
        contexts = tables.contexts
        return list(self._connection.scalars(select(contexts.c.body).order_by(contexts.c.context_hash)))

    def fingerprints(self, limit: int | None = None) -> list[Fingerprint]:
        """Most used first."""
        return list(self._connection.scalars(_MOST_USED.limit(limit)))

    def fingerprint_page(self, context_hash: str | None, part: Slice) -> Page[Fingerprint]:
        where = in_context(tables.fingerprints, context_hash)
        return self._page(_MOST_USED.where(*where), part, self._count(tables.fingerprints, *where))

    def clusters(self, context_hash: str | None = None) -> list[Cluster]:
        """Largest first."""
        return list(self._connection.scalars(_LARGEST.where(*in_context(tables.clusters, context_hash))))

    def cluster_page(self, context_hash: str | None, words: str, part: Slice) -> Page[Cluster]:
        if not (wanted := Query(words)):
            where = in_context(tables.clusters, context_hash)
            return self._page(_LARGEST.where(*where), part, self._count(tables.clusters, *where))
        search, clusters = Search(self._connection, Group.CLUSTER, wanted), self.clusters(context_hash)
        return part.of([each for each in clusters if search.finds(each.id, each.context_hash, each.examples)])

    def cluster(self, prefix: str) -> Cluster:
        """Find a cluster by the start of its id, or of one that merged into it."""
        return self.cluster_in(None, expand_group_id(self._connection, Group.CLUSTER, prefix))

    def cluster_in(self, context_hash: str | None, id_: str) -> Cluster:
        table = tables.clusters
        query: Select[Cluster] = select(table.c.body).where(
            table.c.id == id_, *in_context(table, context_hash)
        )
        return self._connection.scalars(query).one()

    def gaps(self, status: Status | None = None, context_hash: str | None = None) -> list[Gap]:
        """Worst first."""
        return self._gaps(
            *self._gap_conditions(GapFilter([status] if status else [], context_hash=context_hash))
        )

    def gap(self, prefix: str) -> Gap:
        """Find a gap by the start of its id, or of one that merged into it."""
        return self.gap_in(None, expand_group_id(self._connection, Group.GAP, prefix))

    def gap_in(self, context_hash: str | None, id_: str) -> Gap:
        return self._gaps(tables.gaps.c.id == id_, *in_context(tables.gaps, context_hash))[0]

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

    def topicless_solutions(self, context_hash: str) -> list[Solution]:
        """The solutions that are applied to a context's gaps that are no topic."""
        gaps, solutions = tables.gaps, tables.solutions
        query = select(solutions.c.body).join(gaps, tables.OF_GAP).order_by(gaps.c.id, solutions.c.place)
        query = query.where(solutions.c.context_hash == context_hash, solutions.c.applied_at.is_not(None))
        found = self._connection.scalars(query.where(gaps.c.kind != Kind.TOPIC.value))
        return [solution for solution in found if solution.applied_at]

    def gap_counts(self, context_hash: str | None = None) -> dict[Status, int]:
        query = select(tables.gaps.c.status, func.count()).group_by(tables.gaps.c.status)
        query = query.where(*in_context(tables.gaps, context_hash))
        counted = {Status(status): count for status, count in self._connection.execute(query)}
        return dict.fromkeys(Status, 0) | counted

    def gap_summary(self, context_hash: str | None = None) -> GapSummary:
        gaps, by_status = tables.gaps, self.gap_counts(context_hash)

        def confirmed_by(column: ColumnElement[Any]) -> Counter[Any]:
            query = select(column, func.count()).where(gaps.c.status == Status.CONFIRMED.value)
            query = query.where(*in_context(gaps, context_hash)).group_by(column)
            return Counter(dict(self._connection.execute(query).all()))

        ranks, categories, kinds = map(confirmed_by, (gaps.c.severity_rank, gaps.c.category, gaps.c.kind))
        return GapSummary(
            gap_count=sum(by_status.values()),
            by_status=by_status,
            confirmed_by_severity={each: ranks[each.rank] for each in reversed(Severity)},
            confirmed_by_category={each: categories[each] for each in Category},
            confirmed_by_kind={each: kinds[each] for each in Kind},
        )

    def outcomes(self) -> Iterator[StoredOutcome]:
        """Context by context, in the order of their arrival."""
        for context in self.contexts():
            yield from self.probabilities.added_to(of_context(self._connection, context.context_hash))

    def latest_texts(self, context_hash: str, limit: int) -> list[str]:
        outcomes = tables.outcomes
        query = select(outcomes.c.text).where(outcomes.c.context_hash == context_hash)
        return list(self._connection.scalars(query.order_by(outcomes.c.number.desc()).limit(limit)))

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

    def traces(self, gap: Gap, limit: int) -> list[str]:
        """The http(s) URLs of a gap's latest failures, each once."""
        outcomes, failures = tables.outcomes, tables.failures
        its = failures.c.group_id.in_(aliases_of(self._connection, gap)), tables.is_latest(failures, failures)
        cited, url = (
            select(failures.c.outcome_number).where(*its, failures.c.cited),
            func.lower(outcomes.c.url),
        )
        query = select(outcomes.c.url).where(url.like("http://_%") | url.like("https://_%"))
        query = query.where(outcomes.c.context_hash == gap.context_hash, outcomes.c.number.in_(cited))
        query = query.group_by(outcomes.c.url).order_by(func.max(outcomes.c.number).desc())
        return list(self._connection.scalars(query.limit(limit)))

    def events(self) -> Iterator[Event]:
        """Context by context, in sequence."""
        events = tables.events
        for row in self._stream(select(events.c.body).order_by(events.c.context_hash, events.c.sequence)):
            yield row.body

    def latest_events(
        self, streams: Collection[Stream], *, gap: Gap | None = None, limit: int | None = None
    ) -> list[Event]:
        """The last `limit` events by time, oldest first. A gap's include those of gaps that it absorbed."""
        events = tables.events
        query = select(events.c.body).where(events.c.stream.in_([stream.value for stream in streams]))
        if gap is not None:
            query = query.where(events.c.gap_id.in_(aliases_of(self._connection, gap)))
        query = query.order_by(events.c.time.desc(), events.c.context_hash.desc(), events.c.sequence.desc())
        return list(self._connection.scalars(query.limit(limit)))[::-1]

    def history_page(self, gap: Gap, part: Slice) -> Page[Event]:
        events = tables.events
        query = select(events.c.body).where(events.c.gap_id.in_(aliases_of(self._connection, gap)))
        return self._page(query.order_by(events.c.sequence.desc()), part)

    def event_page(self, streams: Collection[Stream], part: Slice) -> Page[Event]:
        """Stream by stream, because only then does the index give the order."""
        found = [event for stream in streams for event in self.latest_events([stream], limit=part.end + 1)]
        found.sort(key=lambda event: (event.time, event.context_hash, event.sequence), reverse=True)
        return part.page(found[part.offset :])

    def reject_page(self, part: Slice) -> Page[DatedReject]:
        table = tables.rejects
        query = select(*(table.c[name] for name in Reject.__struct_fields__)).order_by(table.c.number.desc())
        rows = self._connection.execute(query.offset(part.offset).limit(part.limit + 1))
        page = part.page([Reject(*row) for row in rows], self.reject_count())
        times = self.reject_times(page.items)
        return page.holding([DatedReject(**asdict(r), rejected_at=times[r.id]) for r in page.items])

    def rejects(self, limit: int | None = None) -> Iterator[Reject]:
        """By source and position."""
        table = tables.rejects
        query = select(*(table.c[name] for name in Reject.__struct_fields__))
        for row in self._stream(query.order_by(table.c.source, table.c.position, table.c.id).limit(limit)):
            yield Reject(*row)

    def reject_times(self, rejects: Collection[Reject]) -> dict[str, datetime]:
        """When each was first rejected, by the wall clock."""
        table, times = tables.rejects, {}
        query = select(table.c.rejected_at).where(table.c.id == bindparam("id"))
        for reject in rejects:
            if time := self._connection.scalar(query, {"id": reject.id}):
                times[reject.id] = utc(int(time))
        return times

    def reject_count(self) -> int:
        return self._count(tables.rejects)

    def waiting_counts(self) -> tuple[int, int]:
        """How many traces wait for more spans, and how many scores for their outcomes."""
        traces, scores = self._connection.execute(select(tables.waiting)).first() or (0, 0)
        return traces, scores

    def queued_count(self) -> int:
        """How many commands wait for a job to apply them."""
        return self._count(tables.commands, tables.commands.c.revision.is_(None))

    def receipt(self, number: int) -> Receipt | None:
        """What became of a command, or None while it is queued."""
        commands = tables.commands
        query = select(commands).where(commands.c.number == number)
        row = self._connection.execute(query).first()
        return None if row is None else _receipt(row)

    def triage_log(self, gap: Gap | None = None) -> list[LoggedCommand]:
        """People's commands in order. A gap's include the split that made it, and those on its parts."""
        query = select(tables.commands).order_by(tables.commands.c.number)
        if gap is not None:
            query = query.where(tables.commands.c.context_hash == gap.context_hash)
        log = [LoggedCommand(_shown(row.body), _receipt(row)) for row in self._connection.execute(query)]
        if gap is None:
            return log
        aliases = aliases_of(self._connection, gap)
        return [
            entry
            for entry in log
            if isinstance(entry.command, GapCommand)
            and (entry.command.gap_id in aliases or entry.command.number == gap.split_command)
        ]

    def reviews(self, key: Key) -> list[LoggedCommand]:
        """The commands that gave an outcome a verdict or took it back, in order."""
        commands = tables.commands
        its = type_coerce(commands.c.body, Text).contains(f'"outcome_number":{key.number},')
        query = select(commands).where(commands.c.context_hash == key.context_hash, its)
        rows = self._connection.execute(query.order_by(commands.c.number))
        return [LoggedCommand(row.body, _receipt(row)) for row in rows]

    def marking(self, prefix: str) -> MarkKnown:
        """Find the command that marked a cluster known, by the start of the cluster's id."""
        marks = {
            e.command.cluster_id: e.command for e in self.triage_log() if isinstance(e.command, MarkKnown)
        }
        return marks[expand_id("marked cluster", prefix, marks)]

    def _gaps(self, *conditions: ColumnElement[bool]) -> list[Gap]:
        gaps, solutions = tables.gaps, tables.solutions
        suggested: dict[str, list[Solution]] = {}
        for gap_id, solution in self._connection.execute(
            select(gaps.c.id, solutions.c.body)
            .join(solutions, tables.OF_GAP)
            .where(*conditions)
            .order_by(solutions.c.place)
        ):
            suggested.setdefault(gap_id, []).append(solution)
        found = self._connection.scalars(select(gaps.c.body).where(*conditions).order_by(*WORST_FIRST))
        return [replace(gap, solutions=tuple(suggested.get(gap.id, ()))) for gap in found]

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

    def _stream(self, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
        return iter(self._connection.execute(query.execution_options(yield_per=_FETCH_ROWS)))

    def _count(self, table: Table, *conditions: ColumnElement[bool]) -> int:
        return self._connection.scalar(select(func.count()).select_from(table).where(*conditions)) or 0


def _shown(command: Command) -> Command:
    """A guess could confirm the digest of a forgotten user's id."""
    return replace(command, digests=()) if isinstance(command, ForgetUser) else command


def _receipt(row: Row[*tuple[Any, ...]]) -> Receipt | None:
    backdated_to = None if row.backdated_to is None else utc(row.backdated_to)
    return None if row.revision is None else Receipt(row.number, row.error, backdated_to)


def _suggestion(gap: Gap, place: int) -> Suggestion:
    return Suggestion(
        gap_id=gap.id,
        gap_title=gap.title,
        gap_status=gap.status,
        gap_last_command=gap.last_command,
        context_hash=gap.context_hash,
        solution=gap.solutions[place],
    )
