"""Takes a forgotten user out of the history. The present is overwritten by the same update.

This is the one change to history that no rewind undoes. It is safe to repeat, as a replay does.
"""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, bindparam, select

from openworld.flows.store import tables
from openworld.flows.store.database import delete, execute
from openworld.flows.store.read.pages import FETCH_ROWS
from openworld.flows.store.read.reader import Reader
from openworld.flows.store.write import indexing
from openworld.operators.join.forgotten import may_have_lost_user, users_named
from openworld.operators.solutions.scrubbing import FORGOTTEN, quotes_another_gap, scrubbed
from openworld.operators.state.users import User
from openworld.schemas.events import Event, GapStatusChanged, NoveltyDetected, SolutionsGenerated
from openworld.schemas.gap import Gap
from openworld.schemas.solution import FollowPattern, Solution
from openworld.schemas.update import Forgotten, Group

_NAMING_FIELDS = ("tool", "release", "attribute", "strategy", "learning_id")  # of actions


def remove_rejects(connection: Connection, user: User) -> int:
    rejects = tables.rejects
    query = select(rejects.c.number, rejects.c.record).execution_options(yield_per=FETCH_ROWS)
    named, unknown = [], []
    for number, text in connection.execute(query):
        if any(map(user.is_, users_named(text))):
            named.append(number)
        elif may_have_lost_user(text):
            unknown.append(number)
    execute(connection, rejects.update().filter_by(number=bindparam("of")), of=unknown, record=FORGOTTEN)
    delete(connection, rejects, number=named)
    return len(named)


def forget(connection: Connection, context_hash: str, forgotten: Forgotten) -> None:
    outcomes, failures, user = tables.outcomes, tables.failures, User(forgotten.digests)
    here = outcomes.c.context_hash == context_hash
    user_ids = list(filter(user.is_, connection.scalars(select(outcomes.c.user_id).where(here).distinct())))
    theirs = here & outcomes.c.user_id.in_(user_ids) & (outcomes.c.number <= forgotten.last_outcome)
    numbers = select(outcomes.c.number).where(theirs)

    # The store also knows of gaps that the state has evicted.
    joined = select(failures.c.group_id).filter_by(context_hash=context_hash, cited=True)
    joined = joined.where(failures.c.outcome_number.in_(numbers))
    gap_ids = {*forgotten.gap_ids, *filter(None, connection.scalars(joined))}
    if user_ids:
        their_releases = set(connection.scalars(select(outcomes.c.release).where(theirs).distinct()))
        _unlink_novelty_events(connection, context_hash, theirs)
        for table in (failures, *tables.ABOUT_OUTCOMES):
            about = table.c.context_hash == context_hash, table.c.outcome_number.in_(numbers)
            connection.execute(table.delete().where(*about))
        connection.execute(outcomes.delete().where(theirs))
        indexing.erase_deleted(connection)
        _drop_releases(connection, context_hash, their_releases)
    if gap_ids or user_ids:
        connection.execute(tables.commands.update().filter_by(context_hash=context_hash).values(seen=None))
        scrubber = _Scrubber(connection, context_hash, gap_ids)
        scrubber.scrub_events()
        scrubber.scrub_outbox()


def _drop_releases(connection: Connection, context_hash: str, theirs: set[str | None]) -> None:
    """Remove those that no other outcome has."""
    query = select(tables.outcomes.c.release).filter_by(context_hash=context_hash).distinct()
    kept = {each[: tables.RELEASE_LENGTH] for each in connection.scalars(query) if each}
    gone = {each[: tables.RELEASE_LENGTH] for each in theirs if each} - kept
    delete(connection, tables.releases, context_hash=context_hash, release=list(gone))


def _unlink_novelty_events(connection: Connection, context_hash: str, theirs: ColumnElement[bool]) -> None:
    """An outcome's id leads back to its trace. The event stays, because a sequence has no holes."""
    outcomes, events = tables.outcomes, tables.events
    ids = set(connection.scalars(select(outcomes.c.id).where(theirs)))
    number = events.c.outcome_number  # which version 1 of the store did not record
    query = tables.bodies(events, context_hash, stream=NoveltyDetected.stream.value)
    query = query.where(number.is_(None) | number.in_(select(outcomes.c.number).where(theirs)))
    found = connection.scalars(query.execution_options(yield_per=FETCH_ROWS))
    for event in [each for each in found if isinstance(each, NoveltyDetected) and each.outcome_id in ids]:
        _overwrite(connection, replace(event, outcome_id=FORGOTTEN))


def _overwrite(connection: Connection, event: Event) -> None:
    its = tables.events.update().filter_by(context_hash=event.context_hash, sequence=event.sequence)
    connection.execute(its.values(body=event))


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
        self._connection = connection
        self._context_hash = context_hash
        self._reader = Reader(connection)
        self._current = self._reader.current_ids(Group.GAP, context_hash)
        self._affected = set(map(self._current.get, gap_ids))
        self._gaps = {gap.id: gap for gap in self._reader.gaps(context_hash=context_hash)}

    def scrub_events(self) -> None:
        query = tables.bodies(tables.events, self._context_hash).where(tables.events.c.gap_id.is_not(None))
        for event in self._connection.scalars(query).all():
            if changes := self._changes(event):
                _overwrite(self._connection, replace(event, **changes))

    def scrub_outbox(self) -> None:
        """An alert that waits is still sent, unless its gap has gone."""
        outbox = tables.outbox
        query = select(outbox.c.number, outbox.c.body).filter_by(context_hash=self._context_hash)
        for number, alert in self._connection.execute(query).all():
            affected, gap = self._look_up(alert.gap.id)
            if gap is None:
                delete(self._connection, outbox, number=number)
            elif affected or any(map(quotes_another_gap, alert.gap.solutions)):
                new = replace(alert, gap=gap, traces=tuple(self._reader.traces(gap, len(alert.traces))))
                self._connection.execute(outbox.update().filter_by(number=number).values(body=new))

    def _changes(self, event: Any) -> dict[str, Any]:
        affected, gap = self._look_up(event.gap_id)
        if isinstance(event, GapStatusChanged) and affected:
            if gap is None:
                return {"title": FORGOTTEN, "subject": event.subject and FORGOTTEN}
            return {"title": gap.title, "kind": gap.kind, "subject": gap.subject}
        if isinstance(event, SolutionsGenerated):
            return {"solutions": tuple(self._solution(each, event.gap_id) for each in event.solutions)}
        if hasattr(event, "solution"):  # it was applied or withdrawn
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
        gap = self._gaps.get(self._current.get(gap_id, ""))
        return gap is None or gap.id in self._affected, gap
