"""Applies updates to the tables, by the protocol in `schemas.update`."""

import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TypeAlias
from uuid import uuid4

from msgspec.structs import asdict, replace
from sqlalchemy import ColumnElement, Connection, Table, UpdateBase, bindparam, func, select

from openworld.flows.store import outcome_words, request_words, tables
from openworld.flows.store.gap_order import ranking_rate
from openworld.flows.store.statements import NAMED, Rows, delete, execute, insert_new, look_up, upsert
from openworld.schemas.events import Event, NoveltyDetected
from openworld.schemas.gap import Gap
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.update import Accepted, Update

_HISTORY = (
    tables.outcomes,
    tables.verdicts,
    tables.releases,
    tables.members,
    tables.failures,
    tables.merges,
    tables.events,
    tables.alert_levels,
    tables.outbox,
)
_LISTED = (tables.fingerprints, tables.clusters, tables.gaps)
_VECTORS = (tables.points, tables.regions, tables.lenses, tables.risks)
_PRESENT = (tables.contexts, tables.solutions, tables.knowledge, *_LISTED, *_VECTORS)
_COLUMNS = [name for name in Outcome.__struct_fields__ if name in tables.outcomes.c.keys()[1:]]  # no hash
_NOT_DETAILS = {*_COLUMNS, "context_hash", "origin", "embedding", "dialogue", "error_is_of_step", "replaces"}
_DETAILS = [name for name in Outcome.__struct_fields__ if name not in _NOT_DETAILS]
_IN_WINDOW = tables.buckets.delete().where(
    tables.buckets.c.context_hash == bindparam("context"), tables.buckets.c.start >= bindparam("window_start")
)
_ONE_OUTCOME = tables.outcomes.update().where(
    tables.outcomes.c.context_hash == bindparam("context"), tables.outcomes.c.number == bindparam("outcome")
)
_POSTED = tables.rejects.update().where(
    tables.rejects.c.id == bindparam("same"), tables.rejects.c.inbox_number.is_not(None)
)

_Row: TypeAlias = dict[str, object]
_Rows: TypeAlias = Iterator[tuple[Table, list[_Row]]]  # of one context, without its hash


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
    """Apply one of `rounds`, given the `stored` revisions. Its contexts share each statement."""

    def write(how: Callable[[Connection, Table, Rows], None], make: Callable[[Update], _Rows]) -> None:
        by_table: dict[Table, list[_Row]] = defaultdict(list)
        for update in updates:
            for table, rows in make(update):
                for row in rows:
                    row["context_hash"] = update.context_hash
                by_table[table] += rows
        for table, rows in by_table.items():
            how(connection, table, rows)

    full = [update for update in updates if update.full]
    for update in full:
        # A clean stop leaves nothing to rewind, and looking would scan the whole history.
        if stored.get(update.context_hash, update.base + 1) > update.base:
            _rewind(connection, update.context_hash, update.base)
    for table in _PRESENT:
        delete(connection, table, [{"context_hash": update.context_hash} for update in full])
    execute(
        connection, _IN_WINDOW, [{"context": u.context_hash, "window_start": u.window_start} for u in full]
    )
    spaced = (update.context_hash for update in updates if update.vectors.space)
    generations = dict(look_up(connection, tables.lenses.c.context_hash, spaced, "generation"))

    write(delete, _outdated)
    write(upsert, _history)
    write(upsert, _present)
    write(upsert, lambda update: _vectors(update, generations.get(update.context_hash)))
    write(insert_new, _releases)
    write(delete, _removed)
    for update in updates:
        _amend(connection, update)
        _project_patterns(connection, update)
        request_words.project(connection, update)
    outcome_words.project(connection, updates)


def add_rejects(connection: Connection, rejects: Sequence[Reject]) -> None:
    """The job's copy takes the place of the intake's, since the job may hide more of a record."""
    copies = [{"same": r.id, "cause": r.cause, "record": r.record, "inbox_number": None} for r in rejects]
    execute(connection, _POSTED, copies)
    insert_new(
        connection, tables.rejects, [asdict(reject) | {"rejected_at": time.time()} for reject in rejects]
    )


def _rewind(connection: Connection, context_hash: str, base: int) -> None:
    def later(table: Table) -> ColumnElement[bool]:
        return (table.c.context_hash == context_hash) & (table.c.revision > base)

    def numbers(table: Table, column: str = "outcome_number") -> set[int]:
        return set(connection.scalars(select(table.c[column]).where(later(table))))

    moved = {group: numbers(joined) for group, joined in tables.MEMBERSHIPS.items()}
    judged = numbers(tables.outcomes, "number") | numbers(tables.verdicts)
    for table in _HISTORY:
        connection.execute(table.delete().where(later(table)))
    for group, its in moved.items():
        request_words.index_again(connection, group, context_hash, its)
    outcome_words.index_again(connection, context_hash, judged)
    connection.execute(
        tables.commands.update().where(later(tables.commands)).values(revision=None, error=None)
    )


def _outdated(update: Update) -> _Rows:
    yield tables.solutions, [{"gap_id": gap.id} for gap in update.gaps]
    yield tables.knowledge, [{"id": id_} for id_ in update.removed]
    for table in (tables.points, tables.regions):
        yield table, [{"id": id_} for id_ in update.vectors.removed]


def _removed(update: Update) -> _Rows:
    for table in (tables.solutions, tables.buckets):
        yield table, [{"gap_id": id_} for id_ in update.removed]
    for table in _LISTED:
        yield table, [{"id": id_} for id_ in update.removed]


def _history(update: Update) -> _Rows:
    stamp: _Row = {"revision": update.revision}
    now = time.time()
    yield tables.outcomes, [_outcome_row(each, update.revision, now) for each in update.outcomes]
    verdicts = {each.outcome_number: each for each in update.revisions}.values()
    yield tables.verdicts, [stamp | asdict(each) for each in verdicts]
    times = {each.number: each.outcome.time for each in update.outcomes}
    for (group, number), move in {(m.group, m.outcome_number): m for m in update.memberships}.items():
        joined = {"outcome_number": number, "group_id": move.group_id, "cited": move.cited}
        yield tables.MEMBERSHIPS[group], [stamp | joined | {"time": times.get(number, 0)}]
    merges = {(each.group, each.old_id): each for each in update.merges}.values()
    yield (
        tables.merges,
        [stamp | {"kind": m.group.value, "old_id": m.old_id, "new_id": m.new_id} for m in merges],
    )
    numbers = {each.outcome.id: each.number for each in update.outcomes}
    yield tables.events, [_event_row(event, update.revision, numbers) for event in update.events]


def _event_row(event: Event, revision: int, numbers: Mapping[str, int]) -> _Row:
    return {
        "revision": revision,
        "sequence": event.sequence,
        "stream": event.stream.value,
        "time": event.time.timestamp(),
        "gap_id": getattr(event, "gap_id", None),
        "outcome_number": numbers.get(event.outcome_id) if isinstance(event, NoveltyDetected) else None,
        "body": event,
    }


def _outcome_row(accepted: Accepted, revision: int, now: float) -> _Row:
    return _record_columns(accepted.outcome) | {
        "revision": revision,
        "number": accepted.number,
        "arrival": now,
        "failed": accepted.failed,
        "inferred": accepted.inferred,
        "result": accepted.result.value,
        "novelty": accepted.novelty,
        "direction": accepted.direction,
    }


def _record_columns(outcome: Outcome) -> _Row:
    fields = asdict(outcome)
    details = {name: fields[name] for name in _DETAILS if fields[name] is not None}
    return {name: fields[name] for name in _COLUMNS} | asdict(outcome.origin) | {"details": details}


def _releases(update: Update) -> _Rows:
    outcomes = (accepted.outcome for accepted in reversed(update.outcomes))  # so that the first one stays
    first = {
        outcome.release[: tables.RELEASE_LENGTH]: outcome.time for outcome in outcomes if outcome.release
    }
    yield (
        tables.releases,
        [{"revision": update.revision, "release": r, "first_seen": first[r]} for r in first],
    )


def _present(update: Update) -> _Rows:
    if update.context is not None:
        yield tables.contexts, [{"revision": update.revision, "body": update.context}]
    yield (
        tables.fingerprints,
        [{"id": f.id, "use_count": f.use_count, "body": f} for f in update.fingerprints],
    )
    yield tables.clusters, [{"id": c.id, "member_count": c.member_count, "body": c} for c in update.clusters]
    yield tables.buckets, list(map(asdict, update.buckets))
    yield tables.knowledge, [{"id": id_, "body": entry} for id_, entry in update.knowledge.items()]
    yield tables.gaps, list(map(_gap_row, update.gaps))
    for gap in update.gaps:
        for place, solution in enumerate(gap.solutions):
            decided = solution.applied_at or solution.withdrawn_at
            row = {"gap_id": gap.id, "place": place, "applied_at": decided and decided.timestamp()}
            yield tables.solutions, [{**row, "body": solution}]


def _gap_row(gap: Gap) -> _Row:
    return {
        "id": gap.id,
        "status": gap.status.value,
        "category": gap.category.value,
        "severity_rank": gap.severity.rank,
        "failure_count": gap.failure_count,
        "kind": gap.kind.value,
        "ranking_rate": ranking_rate(gap),
        "avoidable_failures": gap.avoidable_failures,
        "body": replace(gap, solutions=()),
    }


def _vectors(update: Update, generation: str | None) -> _Rows:
    stamp: _Row = {"revision": update.revision}
    vectors = update.vectors
    yield tables.points, [asdict(point) | stamp for point in vectors.points]
    yield tables.regions, [stamp | {"id": region.id, "body": region} for region in vectors.regions]
    if vectors.risk:
        yield tables.risks, [stamp | {"body": vectors.risk}]
    if vectors.space:
        yield tables.lenses, [stamp | {"generation": generation or uuid4().hex, "body": vectors.space}]


def _amend(connection: Connection, update: Update) -> None:
    """Change rows that earlier updates wrote. Each keeps its revision, so no rewind deletes it."""
    outcomes, commands, key = tables.outcomes, tables.commands, {"context": update.context_hash}
    replaced = [
        key | {"outcome": each.number, "direction": each.direction} | _record_columns(each.outcome)
        for each in update.replacements
    ]
    execute(connection, _ONE_OUTCOME, replaced)
    if new := update.new_directions:
        earlier = outcomes.c.context_hash == update.context_hash, outcomes.c.number <= new.through
        connection.execute(outcomes.update().where(*earlier).values(direction=None))
        rows = [key | {"outcome": number, "direction": each} for number, each in new.by_number.items()]
        execute(connection, _ONE_OUTCOME, rows)
    numbers = {each.number for each in update.outcomes}
    for group, joined in tables.MEMBERSHIPS.items():
        older = {move.outcome_number for move in update.memberships if move.group is group} - numbers
        execute(connection, _dating(joined), [key | {"outcome": number} for number in older])
    for receipt in update.receipts:
        backdated_to = receipt.backdated_to and receipt.backdated_to.timestamp()
        its = commands.update().where(commands.c.number == receipt.number)
        connection.execute(
            its.values(revision=update.revision, error=receipt.error, backdated_to=backdated_to)
        )


@cache
def _dating(joined: Table) -> UpdateBase:
    """Look up the time of an outcome that joined a group in a later update than its own."""
    its_time = select(tables.outcomes.c.time).where(tables.of_outcome(joined)).scalar_subquery()
    these = joined.c.context_hash == bindparam("context"), joined.c.outcome_number == bindparam("outcome")
    return joined.update().where(*these).values(time=func.coalesce(its_time, 0))


def _project_patterns(connection: Connection, update: Update) -> None:
    key = {"context_hash": update.context_hash}
    for changes in update.patterns:
        delete(connection, tables.patterns, [key] if changes.full else [])
        rows = [
            key
            | {"id": each.pattern.id, "body": each.pattern, "evidence": changes.evidence.get(each.pattern.id)}
            | {"vector": b64encode(each.vector).decode(), "near": each.near}
            for each in changes.changed
        ]
        upsert(connection, tables.patterns, rows)
        delete(connection, tables.patterns, [key | {"id": id_} for id_ in changes.removed])
