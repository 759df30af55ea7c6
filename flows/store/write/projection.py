"""Applies updates to the tables, by the protocol in `schemas.update`."""

import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import repeat
from math import inf
from operator import attrgetter, is_not, itemgetter
from typing import Any
from uuid import uuid4

from sqlalchemy import BigInteger, Column, Connection, Table, Text, bindparam, func, select, union

from openworld.flows.store import tables
from openworld.flows.store.database import NAMED, delete, execute, insert_new, inserting, look_up, upsert
from openworld.flows.store.read.gaps import ranking_rate, was_tried
from openworld.flows.store.write import indexing
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.update import Accepted, Group, Membership, Replacement, Update

_LISTED = (tables.fingerprints, tables.clusters, tables.gaps)
_VECTORS = (tables.points, tables.regions, tables.lenses, tables.risks)
_PRESENT = (tables.contexts, tables.knowledge, tables.patterns, *_LISTED, *_VECTORS)
_REVISED = [table for table in tables.metadata.sorted_tables if "revision" in table.c]
_HISTORY = [table for table in _REVISED if table not in (*_PRESENT, tables.commands)]
_COLUMNS = [name for name in Outcome.__struct_fields__ if name in tables.outcomes.c.keys()[1:]]  # no hash
_NOT_DETAILS = {*_COLUMNS, "context_hash", "origin", "embedding", "dialogue", "error_is_of_step", "replaces"}
_DETAILS = [name for name in Outcome.__struct_fields__ if name not in _NOT_DETAILS]
_IN_WINDOW = tables.buckets.delete().filter_by(context_hash=bindparam("context"))
_IN_WINDOW = _IN_WINDOW.where(tables.buckets.c.start >= bindparam("since"))
_ONE_OUTCOME = tables.outcomes.update().filter_by(context_hash=bindparam("context"), number=bindparam("of"))
_POSTED = tables.rejects.update().filter_by(id=bindparam("same"))
_POSTED = _POSTED.where(tables.rejects.c.inbox_number.is_not(None))

_details_of = attrgetter(*_DETAILS)
_ItemsOf = Callable[[Update], Iterable[Any]]
_Getter = str | Callable[[Any], object]  # the path of an item's attribute, or a function of the item


class _Round:
    """Writes the rows of several contexts' updates with one statement for each table."""

    def __init__(self, connection: Connection, updates: Sequence[Update]) -> None:
        self.connection = connection
        self.updates = updates

    def columns(self, table: Table, items_of: _ItemsOf, **getters: _Getter) -> dict[str, list[Any]]:
        """Make a row of each item. By default `body` is the item, and a column is its field of that name."""
        owners: list[Update] = []
        items: list[Any] = []
        for update in self.updates:
            items += items_of(update)
            owners += [update] * (len(items) - len(owners))
        columns = {}
        for name in table.c.keys() if items else ():
            if name in ("context_hash", "revision"):
                columns[name] = list(map(attrgetter(name), owners))
            elif name in getters or hasattr(items[0], name):
                get = getters.get(name, name)
                columns[name] = list(map(attrgetter(get) if isinstance(get, str) else get, items))
            elif name == "body":
                columns[name] = items
        return columns

    def save(self, table: Table, items_of: _ItemsOf, **getters: _Getter) -> None:
        """A column of nulls is left out, since the driver is slow to pass them."""
        if columns := self.columns(table, items_of, **getters):
            given = {name: its for name, its in columns.items() if any(map(is_not, its, repeat(None)))}
            upsert(self.connection, table, **given)

    def drop(self, ids_of: Callable[[Update], Sequence[str]], *keys: Column[str]) -> None:
        """Delete the rows that have these ids in any of these columns."""
        if pairs := [(update.context_hash, id_) for update in self.updates for id_ in ids_of(update)]:
            contexts, ids = map(list, zip(*pairs, strict=True))
            for key in keys:
                delete(self.connection, key.table, context_hash=contexts, **{key.name: ids})


def rounds(updates: Iterable[Update]) -> Iterator[list[Update]]:
    """Cut updates into runs in which no context comes twice."""
    run: dict[str, Update] = {}
    for update in updates:
        if update.context_hash in run or len(run) == NAMED:
            yield list(run.values())
            run = {}
        run[update.context_hash] = update
    if run:
        yield list(run.values())


def project(connection: Connection, updates: Sequence[Update], stored: Mapping[str, int]) -> None:
    """Apply one of `rounds`, given the `stored` revisions."""
    # The store is ahead after a crash, and when a write is repeated because its answer was lost.
    # A context with no row may still have receipts.
    _rewind(connection, [u for u in updates if stored.get(u.context_hash, inf if u.full else 0) > u.base])
    if full := [update for update in updates if update.full]:
        contexts = [update.context_hash for update in full]
        for table in _PRESENT:
            delete(connection, table, context_hash=contexts)
        execute(connection, _IN_WINDOW, context=contexts, since=[update.window_start for update in full])

    rows = _Round(connection, updates)
    _add_history(rows)
    _set_vectors(rows)
    _set_present(rows)
    for update in updates:
        _amend(connection, update)
    indexing.project(connection, updates)


def add_rejects(
    connection: Connection, rejects: Sequence[Reject], now: float, request: int | None = None
) -> None:
    """The intake gives the number of its `request`. The job's copy replaces that one, as it may hide more."""
    columns = {name: [getattr(each, name) for each in rejects] for name in Reject.__struct_fields__}
    if request is None:
        hidden = {"cause": columns["cause"], "record": columns["record"]}
        execute(connection, _POSTED, same=columns["id"], inbox_number=None, **hidden)
    insert_new(connection, tables.rejects, **columns, rejected_at=now, inbox_number=request)


def _rewind(connection: Connection, updates: Sequence[Update]) -> None:
    """Delete each context's history past the `base` of its update."""
    limits: list[dict[str, Any]] = [{"context": u.context_hash, "base": u.base} for u in updates]
    if not limits:
        return

    def later(table: Table) -> Any:
        return (table.c.context_hash == bindparam("context")) & (table.c.revision > bindparam("base"))

    added = select(tables.outcomes.c.number).where(later(tables.outcomes))
    changed = union(added, select(tables.verdicts.c.outcome_number).where(later(tables.verdicts)))
    stale = {each["context"]: connection.scalars(changed, each).all() for each in limits}
    for table in _HISTORY:
        connection.execute(table.delete().where(later(table)), limits)
    receipts = tables.commands.update().where(later(tables.commands))
    connection.execute(receipts.values(revision=None, error=None), limits)
    for context_hash, numbers in stale.items():
        indexing.index_again(connection, context_hash, numbers)


def _add_history(rows: _Round) -> None:
    """Where an update has two items with one key, the later overwrites the earlier."""
    connection, now = rows.connection, time.time()
    rows.save(tables.outcomes, lambda u: u.outcomes, **_RECORD, arrival=lambda _: now)
    rows.save(tables.verdicts, lambda u: u.revisions)
    rows.save(tables.merges, lambda u: u.merges, kind="group")
    for group, joined in tables.MEMBERSHIPS.items():
        if moves := rows.columns(joined, partial(_moves, group)):
            execute(connection, _joining(connection.dialect.name, joined), **moves)

    numbers = {(u.context_hash, run.outcome.id): run.number for u in rows.updates for run in u.outcomes}
    rows.save(
        tables.events,
        lambda u: u.events,
        time=lambda event: event.time.timestamp(),
        gap_id=lambda event: getattr(event, "gap_id", None),
        outcome_number=lambda event: numbers.get((event.context_hash, getattr(event, "outcome_id", ""))),
    )
    if firsts := rows.columns(tables.releases, _releases, release=itemgetter(0), first_seen=itemgetter(1)):
        insert_new(connection, tables.releases, **firsts)


def _details(run: Accepted | Replacement) -> dict[str, object]:
    return {
        name: each for name, each in zip(_DETAILS, _details_of(run.outcome), strict=True) if each is not None
    }


_RECORD: dict[str, _Getter] = {name: f"outcome.{name}" for name in _COLUMNS}
_RECORD |= {"source": "outcome.origin.source", "position": "outcome.origin.position", "details": _details}


def _moves(group: Group, update: Update) -> Iterable[Membership]:
    return (move for move in update.memberships if move.group is group)


@cache
def _joining(dialect: str, joined: Table) -> Any:
    """A membership has a copy of its outcome's time, which an earlier update may have written."""
    context, number = bindparam("context_hash", type_=Text), bindparam("outcome_number", type_=BigInteger)
    its_time = select(tables.outcomes.c.time).filter_by(context_hash=context, number=number).scalar_subquery()
    return inserting(dialect, joined, overwrite=True).values(
        context_hash=context, outcome_number=number, time=func.coalesce(its_time, 0)
    )


def _releases(update: Update) -> Iterable[tuple[str, float]]:
    outcomes = (run.outcome for run in reversed(update.outcomes))  # so that the first one stays
    return {each.release[: tables.RELEASE_LENGTH]: each.time for each in outcomes if each.release}.items()


def _set_vectors(rows: _Round) -> None:
    rows.drop(lambda u: u.vectors.removed, tables.points.c.id, tables.regions.c.id)
    rows.save(tables.points, lambda u: u.vectors.points)
    rows.save(tables.regions, lambda u: u.vectors.regions)
    rows.save(tables.risks, lambda u: filter(None, [u.vectors.risk]))
    spaced = [update.context_hash for update in rows.updates if update.vectors.space]
    generations = look_up(rows.connection, tables.lenses.c.generation, spaced)
    rows.save(
        tables.lenses,
        lambda u: [u] if u.vectors.space else [],
        body="vectors.space",
        generation=lambda u: generations.get(u.context_hash) or uuid4().hex,
    )


def _set_present(rows: _Round) -> None:
    rows.drop(lambda u: u.removed, tables.knowledge.c.id)
    rows.save(tables.contexts, lambda u: filter(None, [u.context]))
    rows.save(tables.fingerprints, lambda u: u.fingerprints)
    rows.save(tables.clusters, lambda u: u.clusters)
    rows.save(tables.buckets, lambda u: u.buckets)
    rows.save(tables.knowledge, lambda u: u.knowledge.items(), id=itemgetter(0), body=itemgetter(1))
    rows.save(
        tables.gaps,
        lambda u: u.gaps,
        severity_rank="severity.rank",
        ranking_rate=ranking_rate,
        was_tried=was_tried,
    )
    evidence = {update.context_hash: update.patterns.evidence for update in rows.updates}
    rows.save(
        tables.patterns,
        lambda u: u.patterns.changed,
        id="pattern.id",
        body="pattern",
        vector=lambda each: b64encode(each.vector).decode(),
        evidence=lambda each: evidence[each.pattern.context_hash].get(each.pattern.id),
    )
    rows.drop(lambda u: u.patterns.removed, tables.patterns.c.id)
    rows.drop(lambda u: u.removed, tables.buckets.c.gap_id, *(table.c.id for table in _LISTED))


def _amend(connection: Connection, update: Update) -> None:
    """Change rows that earlier updates wrote. Each keeps its revision, so no rewind deletes it."""
    outcomes, context_hash = tables.outcomes, update.context_hash
    if update.replacements:
        new = _Round(connection, [update]).columns(outcomes, lambda u: u.replacements, **_RECORD)
        del new["revision"]
        execute(connection, _ONE_OUTCOME, context=new.pop("context_hash"), of=new.pop("number"), **new)
    if turned := update.new_directions:
        earlier = outcomes.c.context_hash == context_hash, outcomes.c.number <= turned.through
        connection.execute(outcomes.update().where(*earlier).values(direction=None))
        numbers, directions = list(turned.by_number), list(turned.by_number.values())
        execute(connection, _ONE_OUTCOME, context=context_hash, of=numbers, direction=directions)
    for receipt in update.receipts:
        backdated_to = receipt.backdated_to and receipt.backdated_to.timestamp()
        its = tables.commands.update().filter_by(number=receipt.number)
        connection.execute(
            its.values(revision=update.revision, error=receipt.error, backdated_to=backdated_to)
        )
