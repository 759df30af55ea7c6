"""Takes a forgotten user out of the history. The present is overwritten by the same update.

This is the one change to history that no rewind undoes. It is safe to repeat, as a replay does.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Text, func, select, type_coerce

from openworld.flows.store import request_words, tables
from openworld.flows.store.read.reader import Reader
from openworld.flows.store.statements import delete
from openworld.operators.join.forgotten import may_have_lost_user, users_named
from openworld.operators.solutions.scrubbing import FORGOTTEN, quotes_another_gap, scrubbed
from openworld.operators.state.users import User
from openworld.schemas.events import (
    Event,
    GapStatusChanged,
    NoveltyDetected,
    SolutionApplied,
    SolutionsGenerated,
    SolutionWithdrawn,
)
from openworld.schemas.gap import Gap
from openworld.schemas.solution import FollowPattern, Solution
from openworld.schemas.time import Seconds
from openworld.schemas.update import Forgotten, Group

_NAMING_FIELDS = ("tool", "release", "attribute", "strategy", "learning_id")  # of actions
_FETCH_ROWS = 1_000
_ROUNDING: Seconds = 0.001  # an event's time is its outcome's, to the microsecond


class Holdings(NamedTuple):
    outcomes: int
    latest: Seconds | None


def holdings(connection: Connection, user_ids: Collection[str]) -> Holdings:
    outcomes = tables.outcomes
    query = select(func.count(), func.max(outcomes.c.time)).where(outcomes.c.user_id.in_(user_ids))
    return Holdings(*connection.execute(query).one())


def remove_rejects(connection: Connection, user: User) -> int:
    rejects = tables.rejects
    query = select(rejects.c.number, rejects.c.record).execution_options(yield_per=_FETCH_ROWS)
    named, unknown = [], []
    for number, text in connection.execute(query):
        if any(map(user.is_, users_named(text))):
            named.append(number)
        elif may_have_lost_user(text):
            unknown.append(number)
    for number in unknown:
        connection.execute(rejects.update().where(rejects.c.number == number).values(record=FORGOTTEN))
    delete(connection, rejects, [{"number": number} for number in named])
    return len(named)


def last_applied(connection: Connection) -> int:
    """Return the number of the last command to forget that has been applied, or 0."""
    commands = tables.commands
    forgets = type_coerce(commands.c.body, Text).contains('"forget_user"')
    query = select(func.max(commands.c.number)).where(forgets, commands.c.revision.is_not(None))
    return connection.scalar(query) or 0


def forget(connection: Connection, context_hash: str, forgotten: Forgotten) -> None:
    outcomes, failures, user = tables.outcomes, tables.failures, User(forgotten.digests)
    here = outcomes.c.context_hash == context_hash
    user_ids = list(filter(user.is_, connection.scalars(select(outcomes.c.user_id).where(here).distinct())))
    theirs = here & outcomes.c.user_id.in_(user_ids) & (outcomes.c.number <= forgotten.last_outcome)
    numbers = select(outcomes.c.number).where(theirs)

    # The store also knows of gaps that the state has evicted.
    joined = select(failures.c.group_id).where(
        failures.c.context_hash == context_hash, failures.c.outcome_number.in_(numbers), failures.c.cited
    )
    gap_ids = {*forgotten.gap_ids, *filter(None, connection.scalars(joined))}
    if user_ids:
        their_releases = set(connection.scalars(select(outcomes.c.release).where(theirs).distinct()))
        _unlink_novelty_events(connection, context_hash, theirs)
        for table in (failures, *tables.ABOUT_OUTCOMES):
            about = table.c.context_hash == context_hash, table.c.outcome_number.in_(numbers)
            connection.execute(table.delete().where(*about))
        connection.execute(outcomes.delete().where(theirs))
        request_words.erase_deleted(connection)
        _drop_releases(connection, context_hash, their_releases)
    if gap_ids or user_ids:
        commands = tables.commands
        connection.execute(commands.update().where(commands.c.context_hash == context_hash).values(seen=None))
        scrubber = _Scrubber(connection, context_hash, gap_ids)
        scrubber.scrub_events()
        scrubber.scrub_outbox()


def _drop_releases(connection: Connection, context_hash: str, theirs: set[str | None]) -> None:
    """Remove those that no other outcome has."""
    outcomes = tables.outcomes
    query = select(outcomes.c.release).where(outcomes.c.context_hash == context_hash).distinct()
    kept = {each[: tables.RELEASE_LENGTH] for each in connection.scalars(query) if each}
    gone = {each[: tables.RELEASE_LENGTH] for each in theirs if each} - kept
    delete(connection, tables.releases, [{"context_hash": context_hash, "release": each} for each in gone])


def _unlink_novelty_events(connection: Connection, context_hash: str, theirs: ColumnElement[bool]) -> None:
    """An outcome's id leads back to its trace. The event stays, because a sequence has no holes."""
    outcomes, events = tables.outcomes, tables.events
    times = dict(connection.execute(select(outcomes.c.id, outcomes.c.time).where(theirs)).all())
    if not times:
        return
    query = select(events.c.body).where(
        events.c.context_hash == context_hash,
        events.c.stream == NoveltyDetected.stream.value,
        events.c.time.between(min(times.values()) - _ROUNDING, max(times.values()) + _ROUNDING),
    )
    found = connection.scalars(query.execution_options(yield_per=_FETCH_ROWS))
    for event in [each for each in found if isinstance(each, NoveltyDetected) and each.outcome_id in times]:
        _overwrite(connection, replace(event, outcome_id=FORGOTTEN))


def _overwrite(connection: Connection, event: Event) -> None:
    events = tables.events
    row = (events.c.context_hash == event.context_hash) & (events.c.sequence == event.sequence)
    connection.execute(events.update().where(row).values(body=event))


def _without_names(solution: Solution) -> Solution:
    """A solution that is no longer suggested may name a tool or a release that only the user had."""
    action = solution.action
    names: dict[str, Any] = {field: FORGOTTEN for field in _NAMING_FIELDS if getattr(action, field, None)}
    if isinstance(action, FollowPattern):
        names["tools"] = ()
    return replace(solution, action=replace(action, **names))


class _Scrubber:
    """Replaces the text of past events and alerts about the user's gaps with those gaps' current text."""

    def __init__(self, connection: Connection, context_hash: str, gap_ids: Collection[str]) -> None:
        merges = tables.merges
        query = select(merges.c.old_id, merges.c.new_id).where(
            merges.c.context_hash == context_hash,
            merges.c.kind == Group.GAP.value,
            merges.c.old_id != merges.c.new_id,
        )
        self._connection = connection
        self._context_hash = context_hash
        self._reader = Reader(connection)
        self._merged: Mapping[str, str] = dict(connection.execute(query).all())
        self._affected = set(map(self._survivor, gap_ids))
        self._gaps = {gap.id: gap for gap in self._reader.gaps(context_hash=context_hash)}

    def scrub_events(self) -> None:
        events = tables.events
        query = select(events.c.body).where(
            events.c.context_hash == self._context_hash, events.c.gap_id.is_not(None)
        )
        for event in self._connection.scalars(query).all():
            if changes := self._changes(event):
                _overwrite(self._connection, replace(event, **changes))

    def scrub_outbox(self) -> None:
        """An alert that waits is still sent, unless its gap has gone."""
        outbox = tables.outbox
        query = select(outbox.c.number, outbox.c.body).where(outbox.c.context_hash == self._context_hash)
        for number, alert in self._connection.execute(query).all():
            affected, gap = self._look_up(alert.gap.id)
            if not (affected or any(map(quotes_another_gap, alert.gap.solutions))):
                continue
            row = outbox.c.number == number
            if gap is None:
                self._connection.execute(outbox.delete().where(row))
            else:
                traces = tuple(self._reader.traces(gap, len(alert.traces)))
                self._connection.execute(
                    outbox.update().where(row).values(body=replace(alert, gap=gap, traces=traces))
                )

    def _changes(self, event: Event) -> dict[str, Any]:
        match event:
            case GapStatusChanged():
                affected, gap = self._look_up(event.gap_id)
                if affected and gap:
                    return {"title": gap.title, "kind": gap.kind, "subject": gap.subject}
                return {"title": FORGOTTEN, "subject": event.subject and FORGOTTEN} if affected else {}
            case SolutionsGenerated():
                return {"solutions": tuple(self._solution(each, event.gap_id) for each in event.solutions)}
            case SolutionApplied() | SolutionWithdrawn():
                return {"solution": self._solution(event.solution, event.gap_id)}
        return {}

    def _solution(self, solution: Solution, gap_id: str) -> Solution:
        affected, gap = self._look_up(gap_id)
        if affected or quotes_another_gap(solution):
            current = gap.solutions if gap else ()
            new = scrubbed(solution, current)
            return new if any(each.id == new.id for each in current) else _without_names(new)
        return solution

    def _look_up(self, gap_id: str) -> tuple[bool, Gap | None]:
        """A gap that is no longer listed counts as affected, since it may have quoted anyone."""
        gap_id = self._survivor(gap_id)
        return gap_id in self._affected or gap_id not in self._gaps, self._gaps.get(gap_id)

    def _survivor(self, gap_id: str) -> str:
        while gap_id in self._merged:
            gap_id = self._merged[gap_id]
        return gap_id
