"""Every query that people's tools ask of the store."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from msgspec.structs import replace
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
    type_coerce,
)

from openworld.flows.store import tables
from openworld.flows.store.gap_order import WORST_FIRST
from openworld.flows.store.ids import aliases_of, expand_group_id, expand_id
from openworld.flows.store.outcome_columns import latest_group
from openworld.flows.store.read.finding import Finder
from openworld.flows.store.read.names import NameReader
from openworld.flows.store.read.outcomes import Key, StoredOutcome, of_context
from openworld.flows.store.read.patterns import PatternReader
from openworld.flows.store.read.probabilities import Probabilities
from openworld.flows.store.read.questions import Questions
from openworld.flows.store.tables import in_context
from openworld.schemas.base import Value
from openworld.schemas.commands import Command, ForgetUser, GapCommand, LoggedCommand, MarkKnown, Receipt
from openworld.schemas.events import Event, Stream
from openworld.schemas.gap import Category, Gap, Kind, Severity, Status
from openworld.schemas.novelty import Cluster, Fingerprint
from openworld.schemas.outcome import Reject
from openworld.schemas.solution import Solution
from openworld.schemas.time import utc
from openworld.schemas.update import Context, Group

_FETCH_ROWS = 1_000  # held at once by a query that streams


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

    def contexts(self) -> list[Context]:
        contexts = tables.contexts
        return list(self._connection.scalars(select(contexts.c.body).order_by(contexts.c.context_hash)))

    def fingerprints(self, limit: int | None = None) -> list[Fingerprint]:
        """Most used first."""
        table = tables.fingerprints
        query = select(table.c.body).order_by(table.c.use_count.desc(), table.c.id, table.c.context_hash)
        return list(self._connection.scalars(query.limit(limit)))

    def clusters(self) -> list[Cluster]:
        """Largest first."""
        table = tables.clusters
        query = select(table.c.body).order_by(table.c.member_count.desc(), table.c.id, table.c.context_hash)
        return list(self._connection.scalars(query))

    def cluster(self, prefix: str) -> Cluster:
        """Find a cluster by the start of its id, or of one that merged into it."""
        id_ = expand_group_id(self._connection, Group.CLUSTER, prefix)
        query = select(tables.clusters.c.body).where(tables.clusters.c.id == id_)
        cluster: Cluster = self._connection.scalars(query).one()
        return cluster

    def gaps(self, status: Status | None = None) -> list[Gap]:
        """Worst first."""
        return self._gaps() if status is None else self._gaps(tables.gaps.c.status == status.value)

    def gaps_in(self, context_hash: str) -> list[Gap]:
        return self._gaps(tables.gaps.c.context_hash == context_hash)

    def confirmed_in(self, context_hash: str) -> list[Gap]:
        gaps = tables.gaps
        return self._gaps(gaps.c.context_hash == context_hash, gaps.c.status == Status.CONFIRMED.value)

    def gap(self, prefix: str) -> Gap:
        """Find a gap by the start of its id, or of one that merged into it."""
        id_ = expand_group_id(self._connection, Group.GAP, prefix)
        return self._gaps(tables.gaps.c.id == id_)[0]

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

    def traces(self, gap: Gap, limit: int) -> list[str]:
        """The http(s) URLs of a gap's latest failures, each once."""
        aliases = aliases_of(self._connection, gap)
        outcomes, failures = tables.outcomes, tables.failures
        ever_joined = select(failures.c.outcome_number).where(
            failures.c.group_id.in_(aliases), failures.c.cited
        )
        url = func.lower(outcomes.c.url)
        query = (
            select(outcomes.c.url)
            .where(outcomes.c.context_hash == gap.context_hash, outcomes.c.number.in_(ever_joined))
            .where(latest_group(failures).in_(aliases), url.like("http://_%") | url.like("https://_%"))
            .group_by(outcomes.c.url)
            .order_by(func.max(outcomes.c.number).desc())
        )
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
