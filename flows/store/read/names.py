"""What the ids in events and commands stand for, so that a feed can show words."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, select

from openworld.flows.store import tables
from openworld.flows.store.ids import current_ids
from openworld.schemas.base import Value
from openworld.schemas.commands import Command, MarkKnown, RenameGap, ScoreOutcome, UnmarkKnown
from openworld.schemas.events import Event, GapStatusChanged, NoveltyDetected, SolutionApplied, Stream
from openworld.schemas.gap import Gap, Kind
from openworld.schemas.update import Group

_GAP_FIELDS = ("gap_id", "other_id", "split_from")
_TITLE = "title"  # in the place of an id


class Name(Value, frozen=True):
    text: str | None  # None if nothing that told it is stored any more
    listed_as: str | None  # its id, or that of what absorbed it. None if it is gone


class Names(Value, frozen=True, kw_only=True):
    gaps: dict[str, Name]  # an absorbed gap keeps the title that it had
    clusters: dict[str, Name]
    solutions: dict[str, str]  # descriptions
    requests: dict[str, str]  # by the id of the event that scored them
    outcomes: dict[int, str]  # a request, by the number of the command that gave it a verdict
    former_titles: dict[int, str]  # by the number of the command that renamed the gap
    seen: dict[int, dict[str, str]]  # by a command's number: the name of each of its ids when it was given
    standing_marks: list[int]  # the commands that marked a cluster known, and have not been undone

    def as_seen(self, command: Command) -> "Names":
        """Return these with the names that a command's gaps or its cluster had when it was given."""
        seen = self.seen.get(command.number, {})

        def then(names: dict[str, Name]) -> dict[str, Name]:
            return {id_: Name(seen.get(id_, name.text), name.listed_as) for id_, name in names.items()}

        return replace(self, gaps=then(self.gaps), clusters=then(self.clusters))


def gap_name(gap: Gap | GapStatusChanged) -> str:
    """Only a topic's title quotes what users asked. Any other gap goes by its kind and its subject."""
    if gap.kind in (Kind.TOPIC, None):
        return f"“{gap.title}”"
    # A title may join a tool and its error, and the subject is then one of the two.
    if gap.subject is None or f": {gap.subject}: ".lower() in f": {gap.title}: ".lower():
        return f"{gap.kind}: {gap.title}"
    return f"{gap.title} ({gap.kind}: {gap.subject})"  # a person has renamed it


class NameReader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def of(self, entries: Sequence[Event | Command]) -> Names:
        gaps: dict[str, str] = {}  # the context of each id
        clusters: dict[str, str] = {}
        for entry in entries:
            gaps |= dict.fromkeys(_values(entry, *_GAP_FIELDS), entry.context_hash)
            clusters |= dict.fromkeys(_values(entry, "cluster_id"), entry.context_hash)
            merged = gaps if isinstance(entry, GapStatusChanged) else clusters
            merged |= dict.fromkeys(_values(entry, "merged_id"), entry.context_hash)
        seen = self._seen(entries)
        return Names(
            gaps=self._names(Group.GAP, gaps, self.gap),
            clusters=self._names(Group.CLUSTER, clusters, self._example),
            solutions=self._solutions(entries),
            requests=dict(self._requests(entries)),
            outcomes=dict(self._scored(entries)),
            former_titles={number: names[_TITLE] for number, names in seen.items() if _TITLE in names},
            seen=seen,
            standing_marks=self._standing_marks(entries),
        )

    def seen(self, command: Command) -> dict[str, str]:
        """Return the names that a command's gaps or its cluster have now."""
        context = command.context_hash
        names = {id_: self.gap(context, id_) for id_ in _values(command, *_GAP_FIELDS)}
        names |= {id_: self._example(context, id_) for id_ in _values(command, "cluster_id")}
        if isinstance(command, RenameGap) and (gap := self._listed(Group.GAP, context, command.gap_id)):
            names[_TITLE] = gap.title
        return {id_: name for id_, name in names.items() if name}

    def gap(self, context_hash: str, id_: str) -> str | None:
        gap = self._listed(Group.GAP, context_hash, id_) or self._last_change(id_)
        return gap_name(gap) if gap else None

    def _names(
        self, group: Group, ids: dict[str, str], text: Callable[[str, str], str | None]
    ) -> dict[str, Name]:
        now = current_ids(self._connection, group) if ids else {}
        return {id_: Name(text(context_hash, id_), now.get(id_)) for id_, context_hash in ids.items()}

    def _listed(self, group: Group, context_hash: str, id_: str) -> Any:
        table = tables.GROUPS[group]
        query = select(table.c.body).where(table.c.context_hash == context_hash, table.c.id == id_)
        return self._connection.scalar(query)

    def _events(self, gap_id: str, stream: Stream) -> Iterator[Event]:
        """Newest first. The stream is not in the query, where it would tempt a planner to the wrong index."""
        events = tables.events
        query = select(events.c.body).where(events.c.gap_id == gap_id).order_by(events.c.sequence.desc())
        return (each for each in self._connection.scalars(query).all() if each.stream is stream)

    def _last_change(self, gap_id: str) -> GapStatusChanged | None:
        return next((e for e in self._events(gap_id, Stream.GAPS) if isinstance(e, GapStatusChanged)), None)

    def _example(self, context_hash: str, cluster_id: str) -> str | None:
        """A cluster that has ended goes by its first request."""
        members, outcomes = tables.members, tables.outcomes
        cluster = self._listed(Group.CLUSTER, context_hash, cluster_id)
        if cluster and cluster.examples:
            return str(cluster.examples[0])
        query = select(outcomes.c.text).join_from(members, outcomes, tables.of_outcome(members))
        query = query.where(members.c.group_id == cluster_id).order_by(members.c.outcome_number)
        text: str | None = self._connection.scalar(query.limit(1))
        return text

    def _solutions(self, entries: Iterable[Event | Command]) -> dict[str, str]:
        solutions = tables.solutions
        found: dict[str, str] = {}
        for context_hash, gap_id, id_ in dict.fromkeys(
            (entry.context_hash, *_values(entry, "gap_id", "solution_id"))
            for entry in entries
            if hasattr(entry, "solution_id")
        ):
            query = select(solutions.c.body).where(
                solutions.c.context_hash == context_hash, solutions.c.gap_id == gap_id
            )
            sent = (
                e.solution for e in self._events(gap_id, Stream.FEEDBACK) if isinstance(e, SolutionApplied)
            )
            known = [*self._connection.scalars(query), *sent]
            found |= {each.id: each.description for each in known if each.id == id_}
        return found

    def _requests(self, entries: Iterable[Event | Command]) -> Iterator[tuple[str, str]]:
        events, outcomes = tables.events, tables.outcomes
        query = select(outcomes.c.text).join_from(events, outcomes, tables.of_outcome(events))
        for event in entries:
            if isinstance(event, NoveltyDetected):
                this = events.c.context_hash == event.context_hash, events.c.sequence == event.sequence
                if text := self._connection.scalar(query.where(*this)):
                    yield event.event_id, text

    def _scored(self, entries: Iterable[Event | Command]) -> Iterator[tuple[int, str]]:
        outcomes = tables.outcomes
        for each in entries:
            if isinstance(each, ScoreOutcome):
                this = outcomes.c.context_hash == each.context_hash, outcomes.c.number == each.outcome_number
                if text := self._connection.scalar(select(outcomes.c.text).where(*this)):
                    yield each.number, text

    def _seen(self, entries: Iterable[Event | Command]) -> dict[int, dict[str, str]]:
        commands, numbers = tables.commands, [each.number for each in entries if isinstance(each, Command)]
        span = commands.c.number.between(min(numbers, default=0), max(numbers, default=0))
        found = dict(self._connection.execute(select(commands.c.number, commands.c.seen).where(span)).all())
        return {number: found[number] for number in numbers if found.get(number)}

    def _standing_marks(self, entries: Iterable[Event | Command]) -> list[int]:
        if not any(isinstance(each, MarkKnown) for each in entries):
            return []
        commands = tables.commands
        query = select(commands.c.body).where(commands.c.error.is_(None)).order_by(commands.c.number)
        log = self._connection.scalars(query)
        last = {each.cluster_id: each for each in log if isinstance(each, MarkKnown | UnmarkKnown)}
        return [each.number for each in last.values() if isinstance(each, MarkKnown)]


def _values(entry: Event | Command, *fields: str) -> list[str]:
    return [value for field in fields if (value := getattr(entry, field, None))]
