"""Every query that people's tools ask of the store."""

from collections.abc import Collection, Iterator
from datetime import datetime
from operator import attrgetter
from typing import Any, Self

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Select, Text, desc, func, select, true, type_coerce

from openworld.flows.store import tables
from openworld.flows.store.database import parts
from openworld.flows.store.read.charts import Charts
from openworld.flows.store.read.finding import Finder
from openworld.flows.store.read.gaps import GapReader
from openworld.flows.store.read.names import NameReader
from openworld.flows.store.read.outcomes import Key, StoredOutcome
from openworld.flows.store.read.pages import Page, Slice, expand_id
from openworld.flows.store.read.patterns import PatternReader
from openworld.flows.store.read.probabilities import Probabilities
from openworld.flows.store.read.releases import Releases
from openworld.flows.store.read.samples import Samples
from openworld.flows.store.read.search import Search
from openworld.flows.store.read.vectors import Vectors
from openworld.flows.store.tables import bodies, clusters, commands, events, fingerprints, outcomes, rejects
from openworld.schemas.base import Value
from openworld.schemas.commands import ForgetUser, GapCommand, LoggedCommand, MarkKnown, Receipt
from openworld.schemas.events import Event, Stream
from openworld.schemas.gap import Gap, Status
from openworld.schemas.novelty import Cluster, Fingerprint
from openworld.schemas.outcome import Reject
from openworld.schemas.pattern import Pattern
from openworld.schemas.time import utc
from openworld.schemas.update import Context, Group

_MOST_USED = (fingerprints.c.use_count.desc(), fingerprints.c.id, fingerprints.c.context_hash)
_LARGEST = (clusters.c.member_count.desc(), clusters.c.id, clusters.c.context_hash)
_REJECTS = select(*rejects.c[Reject.__struct_fields__])


class DatedReject(Reject, frozen=True):
    rejected_at: datetime  # by the wall clock


class Reader(GapReader):
    """Every order is total, so equal stores give equal answers. An iterator ends with its reader."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.patterns = PatternReader(connection)
        self.names = NameReader(connection)
        self.finder = Finder(connection)
        self.probabilities = Probabilities(connection)
        self.charts = Charts(connection)
        self.releases = Releases(connection)
        self.samples = Samples(connection)
        self.vectors = Vectors(connection)

    def contexts(self, context_hash: str | None = None) -> list[Context]:
        return self._all(bodies(tables.contexts, context_hash).order_by(tables.contexts.c.context_hash))

    def fingerprints(self) -> list[Fingerprint]:
        """Most used first."""
        return self._all(bodies(fingerprints).order_by(*_MOST_USED))

    def fingerprint_page(self, context_hash: str | None, part: Slice) -> Page[Fingerprint]:
        return self._page(bodies(fingerprints, context_hash).order_by(*_MOST_USED), part, counted=True)

    def clusters(self, context_hash: str | None = None) -> list[Cluster]:
        """Largest first."""
        return self._all(bodies(clusters, context_hash).order_by(*_LARGEST))

    def cluster_page(self, context_hash: str | None, words: str, part: Slice) -> Page[Cluster]:
        query = bodies(clusters, context_hash).order_by(*_LARGEST)
        if not words:
            return self._page(query, part, counted=True)
        search = Search(self._connection)
        return part.of(search.among(Group.CLUSTER, self._all(query), words, lambda each: each.examples))

    def cluster(self, prefix: str) -> Cluster:
        """Find a cluster by the start of its id, or of one that merged into it."""
        return self.cluster_in(None, self._expand_id(Group.CLUSTER, prefix))

    def cluster_in(self, context_hash: str | None, id_: str) -> Cluster:
        found: Cluster = self._one(bodies(clusters, context_hash, id=id_))
        return found

    def outcomes(self) -> Iterator[StoredOutcome]:
        """Context by context, in the order of their arrival."""
        for context in self.contexts():
            yield from self.probabilities.added_to(self.finder.of_context(context.context_hash))

    def latest_texts(self, context_hash: str, limit: int) -> list[str]:
        query = select(outcomes.c.text).filter_by(context_hash=context_hash)
        return self._all(query.order_by(outcomes.c.number.desc()).limit(limit))

    def member_page(self, group: Gap | Cluster, part: Slice) -> Page[StoredOutcome]:
        """A cluster's members, or the outcomes that a gap cites, latest first."""
        cited = self._cited(Group.GAP if isinstance(group, Gap) else Group.CLUSTER, group)
        numbers = self._page(cited.order_by(desc("time"), desc("outcome_number")), part)
        return numbers.holding(list(self.finder.numbered(group.context_hash, numbers.items).values()))

    def pattern_members(self, pattern: Pattern) -> list[StoredOutcome]:
        """A few of the outcomes that a pattern rests on. Numbers differ where patterns were once off."""
        ids = self.patterns.evidence(pattern)
        found = self.finder.numbered(pattern.context_hash, list(ids)).values()
        return [each for each in found if each.id == ids[each.number]]

    def traces(self, gap: Gap, limit: int) -> list[str]:
        """The http(s) URLs of a gap's latest failures, each once."""
        url, cited = func.lower(outcomes.c.url), self._cited(Group.GAP, gap)
        query = select(outcomes.c.url).filter_by(context_hash=gap.context_hash)
        query = query.where(url.like("http://_%") | url.like("https://_%"), outcomes.c.number.in_(cited))
        query = query.group_by(outcomes.c.url).order_by(func.max(outcomes.c.number).desc())
        return self._all(query.limit(limit))

    def events(self) -> Iterator[Event]:
        """Context by context, in sequence."""
        query = bodies(events).order_by(events.c.context_hash, events.c.sequence)
        return (row.body for row in self._stream(query))

    def latest_events(
        self, streams: Collection[Stream], *, gap: Gap | None = None, limit: int | None = None
    ) -> list[Event]:
        """The last `limit` events by time, oldest first. A gap's include those of gaps that it absorbed."""
        query = (self._history(gap) if gap else bodies(events)).limit(limit)
        query = query.order_by(events.c.time.desc(), events.c.context_hash.desc(), events.c.sequence.desc())
        # Stream by stream, because only then does the index give the order.
        found = [event for stream in streams for event in self._all(query.filter_by(stream=stream))]
        return sorted(found, key=attrgetter("time", "context_hash", "sequence"))[-(limit or 0) :]

    def event_page(self, streams: Collection[Stream], part: Slice) -> Page[Event]:
        return part.page(self.latest_events(streams, limit=part.end + 1)[::-1][part.offset :])

    def history_page(self, gap: Gap, part: Slice) -> Page[Event]:
        return self._page(self._history(gap).order_by(events.c.sequence.desc()), part)

    def reject_page(self, part: Slice) -> Page[DatedReject]:
        query = _REJECTS.add_columns(rejects.c.rejected_at).order_by(rejects.c.number.desc())
        rows = self._rows(query.offset(part.offset).limit(part.limit + 1))
        dated = [DatedReject(**row._asdict() | {"rejected_at": utc(int(row.rejected_at))}) for row in rows]
        return part.page(dated, self.reject_count())

    def rejects(self, limit: int | None = None) -> Iterator[Reject]:
        """By source and position."""
        query = _REJECTS.order_by(rejects.c.source, rejects.c.position, rejects.c.id).limit(limit)
        return (Reject(*row) for row in self._stream(query))

    def reject_times(self, of: Collection[Reject]) -> dict[str, datetime]:
        """When each was first rejected, by the wall clock."""
        query, ids = select(rejects.c.id, rejects.c.rejected_at), parts(each.id for each in of)
        rows = (row for part in ids for row in self._rows(query.where(rejects.c.id.in_(part))))
        return {id_: utc(int(time)) for id_, time in rows if time}

    def reject_count(self) -> int:
        return self._count(_REJECTS)

    def waiting_counts(self) -> tuple[int, int]:
        """How many traces wait for more spans, and how many scores for their outcomes."""
        traces, scores = self._connection.execute(select(tables.waiting)).first() or (0, 0)
        return traces, scores

    def queued_count(self) -> int:
        """How many commands wait for a job to apply them."""
        return self._count(bodies(commands, revision=None))

    def receipt(self, number: int) -> Receipt | None:
        """What became of a command, or None while it is queued."""
        return next((entry.receipt for entry in self._log(commands.c.number == number)), None)

    def triage_log(self, gap: Gap | None = None) -> list[LoggedCommand]:
        """People's commands in order. A gap's include the split that made it, and those on its parts."""
        if gap is None:
            return list(self._log())
        aliases = self._aliases_of(Group.GAP, gap.id, gap.context_hash)
        return [
            entry
            for entry in self._log(commands.c.context_hash == gap.context_hash)
            if isinstance(entry.command, GapCommand)
            and (entry.command.gap_id in aliases or entry.command.number == gap.split_command)
        ]

    def reviews(self, key: Key) -> list[LoggedCommand]:
        """The commands that gave an outcome a verdict or took it back, in order."""
        its = type_coerce(commands.c.body, Text).contains(f'"outcome_number":{key.number},')
        return list(self._log(commands.c.context_hash == key.context_hash, its))

    def marking(self, prefix: str) -> MarkKnown:
        """Find the command that marked a cluster known, by the start of the cluster's id."""
        marks = {e.command.cluster_id: e.command for e in self._log() if isinstance(e.command, MarkKnown)}
        return marks[expand_id("marked cluster", prefix, marks)]

    def _cited(self, kind: Group, group: Gap | Cluster) -> Select[Any]:
        joined = tables.MEMBERSHIPS[kind]
        ids = self._aliases_of(kind, group.id, group.context_hash)
        # Ids differ between contexts. Naming the context here would tempt a planner away from the index.
        query = select(joined.c.outcome_number).where(joined.c.group_id.in_(ids), joined.c.cited == true())
        return query.where(tables.is_latest(joined))

    def _history(self, gap: Gap) -> Select[Any]:
        aliases = self._aliases_of(Group.GAP, gap.id, gap.context_hash)
        return bodies(events).where(events.c.gap_id.in_(aliases))

    def _log(self, *conditions: ColumnElement[bool]) -> Iterator[LoggedCommand]:
        for row in self._rows(select(commands).where(*conditions).order_by(commands.c.number)):
            # A guess could confirm the digest of a forgotten user's id.
            command = replace(row.body, digests=()) if isinstance(row.body, ForgetUser) else row.body
            receipt = Receipt(row.number, row.error, utc(row.backdated_to) if row.backdated_to else None)
            yield LoggedCommand(command, None if row.revision is None else receipt)


class Totals(Value, frozen=True, kw_only=True):
    """Sums over every run. Rejects and what waits belong to no context, so they are always whole."""

    context_count: int
    outcome_count: int
    success_count: int
    failure_count: int
    failure_rate: float | None
    rated_count: int  # what that rate is a share of: see `Context.rated_count`
    inferred_outcome_count: int  # runs with no verdict that were read for signals
    inferred_failure_count: int
    known_count: int
    late_count: int
    fingerprint_count: int
    cluster_count: int
    outlier_count: int
    reject_count: int
    waiting_trace_count: int  # for more spans
    waiting_score_count: int  # for their outcomes
    gaps: dict[Status, int]
    clock: datetime | None

    @classmethod
    def read(cls, reader: Reader, context_hash: str | None = None) -> Self:
        contexts = reader.contexts(context_hash)
        # A count that a context has too is the sum of theirs.
        names = [name for name in cls.__struct_fields__ if name.endswith("_count") and hasattr(Context, name)]
        sums = {name: sum(getattr(each, name) for each in contexts) for name in names}
        failures, rated = sums["failure_count"], sums["rated_count"]
        traces, scores = reader.waiting_counts()
        return cls(
            **sums,
            context_count=len(contexts),
            failure_rate=round(failures / rated, 4) if rated else None,
            reject_count=reader.reject_count(),
            waiting_trace_count=traces,
            waiting_score_count=scores,
            gaps=reader.gap_counts(context_hash),
            clock=max((each.clock for each in contexts if each.outcome_count), default=None),
        )
