"""What the ids in events and commands stand for, so that a feed can show words."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace
from sqlalchemy import select

from openworld.flows.store import tables
from openworld.flows.store.read.pages import Queries
from openworld.flows.store.tables import bodies, commands, events, members, outcomes
from openworld.schemas.base import Value
from openworld.schemas.commands import Command, MarkKnown, RenameGap, ScoreOutcome, UnmarkKnown
from openworld.schemas.events import Event, GapStatusChanged, NoveltyDetected, SolutionApplied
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


class NameReader(Queries):
    def of(self, entries: Sequence[Event | Command]) -> Names:
        gaps: dict[str, str] = {}  # the context of each id
        clusters: dict[str, str] = {}
        for entry in entries:
            gaps |= dict.fromkeys(_values(entry, *_GAP_FIELDS), entry.context_hash)
            clusters |= dict.fromkeys(_values(entry, "cluster_id"), entry.context_hash)
            merged = gaps if isinstance(entry, GapStatusChanged) else clusters
            merged |= dict.fromkeys(_values(entry, "merged_id"), entry.context_hash)
        given = [each for each in entries if isinstance(each, Command)]
        seen = self._seen([each.number for each in given])
        novel = [each for each in entries if isinstance(each, NoveltyDetected)]
        scores = [each for each in given if isinstance(each, ScoreOutcome)]
        return Names(
            gaps=self._names(Group.GAP, gaps, self.gap),
            clusters=self._names(Group.CLUSTER, clusters, self._example),
            solutions=self._solutions(entries),
            requests={each.event_id: text for each in novel if (text := self._request(each))},
            outcomes={each.number: text for each in scores if (text := self._request(each))},
            former_titles={number: names[_TITLE] for number, names in seen.items() if _TITLE in names},
            seen=seen,
            standing_marks=self._standing_marks() if any(isinstance(e, MarkKnown) for e in given) else [],
        )

    def seen(self, command: Command) -> dict[str, str]:
        """Return the names that a command's gaps or its cluster have now."""
        context = command.context_hash
        names = {id_: self.gap(context, id_) for id_ in _values(command, *_GAP_FIELDS)}
        names |= {id_: self._example(context, id_) for id_ in _values(command, "cluster_id")}
        if isinstance(command, RenameGap):
            gap = self._one(bodies(tables.gaps, context, id=command.gap_id))
            names[_TITLE] = gap and gap.title
        return {id_: name for id_, name in names.items() if name}

    def gap(self, context_hash: str, id_: str) -> str | None:
        gap = self._one(bodies(tables.gaps, context_hash, id=id_))
        gap = gap or next(iter(self._events(id_, GapStatusChanged)), None)
        return gap_name(gap) if gap else None

    def _names(
        self, group: Group, ids: dict[str, str], text: Callable[[str, str], str | None]
    ) -> dict[str, Name]:
        now = self.current_ids(group) if ids else {}
        return {id_: Name(text(context_hash, id_), now.get(id_)) for id_, context_hash in ids.items()}

    def _events(self, gap_id: str, kind: type[Event]) -> list[Any]:
        """Newest first. A stream in the query would tempt a planner to the wrong index."""
        found = self._all(bodies(events, gap_id=gap_id).order_by(events.c.sequence.desc()))
        return [each for each in found if isinstance(each, kind)]

    def _example(self, context_hash: str, cluster_id: str) -> str | None:
        """A cluster that has ended goes by its first request."""
        cluster = self._one(bodies(tables.clusters, context_hash, id=cluster_id))
        query = select(outcomes.c.text).join_from(members, outcomes, tables.of_outcome(members))
        query = query.where(members.c.group_id == cluster_id).order_by(members.c.outcome_number)
        text: str | None = cluster.examples[0] if cluster and cluster.examples else self._one(query.limit(1))
        return text

    def _solutions(self, entries: Iterable[Any]) -> dict[str, str]:
        found: dict[str, str] = {}
        named = ((e.context_hash, e.gap_id, e.solution_id) for e in entries if hasattr(e, "solution_id"))
        for context_hash, gap_id, id_ in dict.fromkeys(named):
            gap = self._one(bodies(tables.gaps, context_hash, id=gap_id))
            known = list(gap.solutions) if gap else []
            known += [event.solution for event in self._events(gap_id, SolutionApplied)]
            found |= {each.id: each.description for each in known if each.id == id_}
        return found

    def _request(self, entry: NoveltyDetected | ScoreOutcome) -> Any:
        query = select(outcomes.c.text).filter_by(context_hash=entry.context_hash)
        if isinstance(entry, ScoreOutcome):
            return self._one(query.filter_by(number=entry.outcome_number))
        return self._one(query.where(tables.of_outcome(events), events.c.sequence == entry.sequence))

    def _seen(self, numbers: list[int]) -> dict[int, dict[str, str]]:
        span = commands.c.number.between(min(numbers, default=0), max(numbers, default=0))
        found = dict(self._rows(select(commands.c.number, commands.c.seen).where(span)))
        return {number: found[number] for number in numbers if found.get(number)}

    def _standing_marks(self) -> list[int]:
        log = self._all(bodies(commands, error=None).order_by(commands.c.number))
        last = {each.cluster_id: each for each in log if isinstance(each, MarkKnown | UnmarkKnown)}
        return [each.number for each in last.values() if isinstance(each, MarkKnown)]


def _values(entry: Event | Command, *fields: str) -> list[str]:
    return [value for field in fields if (value := getattr(entry, field, None))]
