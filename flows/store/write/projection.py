"""Applies updates to the tables, by the protocol in `schemas.update`."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import TypeAlias

from msgspec.structs import asdict, replace
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Table,
    Text,
    UpdateBase,
    bindparam,
    func,
    select,
    union,
)

from openworld.flows.store import knowledge, outcome_words, patterns, request_words, tables, vectors
from openworld.flows.store.gap_order import ranking_rate
from openworld.flows.store.statements import clear, delete, execute, execute_kept, insert_new, stamp, upsert
from openworld.flows.store.write import continuity, series
from openworld.schemas.events import NoveltyDetected
from openworld.schemas.gap import Gap
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.update import Accepted, Group, Update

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
_OUTCOME_COLUMNS = (
    "id",
    "time",
    "timed",
    "text",
    "error",
    "tools",
    "session_id",
    "user_id",
    "release",
    "url",
)
_NOT_DETAILS = frozenset(
    {
        *_OUTCOME_COLUMNS,
        "context_hash",
        "origin",
        "embedding",
        "signals",
        "dialogue",
        "error_is_of_step",
        "replaces",
    }
)
_ROUND = 1_000  # contexts, well within what one statement may name

_Row: TypeAlias = tuple[Table, dict[str, object]]


def rounds(updates: Iterable[Update]) -> Iterator[list[Update]]:
    """Cut updates into runs in which no context comes twice."""
    run: dict[str, Update] = {}
    for update in updates:
        if update.context_hash in run or len(run) == _ROUND:
            yield list(run.values())
            run = {}
        run[update.context_hash] = update
    if run:
        yield list(run.values())


def project(connection: Connection, updates: Sequence[Update]) -> None:
    """Apply one of `rounds`. Its contexts share each statement, which costs far more than a row does."""
    if full := [update for update in updates if update.full]:
        _rewind_history(connection, full)
        for table in (tables.contexts, tables.solutions, *_LISTED):
            clear(connection, table, (update.context_hash for update in full))
    delete(connection, tables.solutions, "gap_id", ((u.context_hash, g.id) for u in updates for g in u.gaps))
    _upsert_all(connection, (row for update in updates for row in chain(_history(update), _present(update))))
    _replace_outcomes(connection, updates)
    _date_memberships(connection, updates)
    removed = [(update.context_hash, id_) for update in updates for id_ in update.removed]
    delete(connection, tables.solutions, "gap_id", removed)
    for table in _LISTED:
        delete(connection, table, "id", removed)
    _add_receipts(connection, updates)
    for part in (series, patterns, vectors, knowledge, request_words, outcome_words):
        part.project(connection, updates)


def add_rejects(connection: Connection, rejects: Sequence[Reject]) -> None:
    """The job's copy takes the place of the intake's, since the job may hide more of a record."""
    table, now = tables.rejects, time.time()
    posted = table.update().where(table.c.id == bindparam("same"), table.c.inbox_number.is_not(None))
    copies = [{"same": r.id, "cause": r.cause, "record": r.record, "inbox_number": None} for r in rejects]
    execute(connection, posted, copies)
    insert_new(connection, table, [asdict(reject) | {"rejected_at": now} for reject in rejects])


def _replace_outcomes(connection: Connection, updates: Sequence[Update]) -> None:
    """A row keeps its revision, so that a rewind does not delete it. The replay then replaces it again."""
    table = tables.outcomes
    for update in updates:
        for each in update.replacements:
            row = table.update().where(
                table.c.context_hash == update.context_hash, table.c.number == each.number
            )
            connection.execute(row.values(**_record_columns(each.outcome), direction=each.direction))


def _date_memberships(connection: Connection, updates: Sequence[Update]) -> None:
    """Look up the times of the outcomes that joined a group in a later update than their own."""
    moves: dict[Group, list[dict[str, object]]] = defaultdict(list)
    for update in updates:
        new = {each.number for each in update.outcomes}
        for move in update.memberships:
            if move.outcome_number not in new:
                moves[move.group].append({"context": update.context_hash, "joined": move.outcome_number})
    for group, rows in moves.items():
        execute_kept(connection, _dating(tables.MEMBERSHIPS[group]), rows)


@cache
def _dating(table: Table) -> UpdateBase:
    outcomes = tables.outcomes
    context, number = bindparam("context", type_=Text), bindparam("joined", type_=BigInteger)
    its_time = select(outcomes.c.time).where(outcomes.c.context_hash == context, outcomes.c.number == number)
    these = table.update().where(table.c.context_hash == context, table.c.outcome_number == number)
    return these.values(time=func.coalesce(its_time.scalar_subquery(), 0))


def _rewind_history(connection: Connection, updates: Sequence[Update]) -> None:
    commands, stored = tables.commands, continuity.stored_revisions(connection, updates)
    # A clean stop leaves nothing to rewind, and looking would scan the whole history.
    ahead = [
        {"context": update.context_hash, "base": update.base}
        for update in updates
        if update.context_hash not in stored or stored[update.context_hash] > update.base
    ]

    def past_base(table: Table) -> ColumnElement[bool]:
        return (table.c.context_hash == bindparam("context")) & (table.c.revision > bindparam("base"))

    moved = {
        (group, str(each["context"])): set(
            connection.scalars(select(joined.c.outcome_number).where(past_base(joined)), each)
        )
        for group, joined in tables.MEMBERSHIPS.items()
        for each in ahead
    }
    judged = union(
        select(tables.outcomes.c.number).where(past_base(tables.outcomes)),
        select(tables.verdicts.c.outcome_number).where(past_base(tables.verdicts)),
    )
    changed = {str(each["context"]): connection.scalars(judged, each).all() for each in ahead}
    for table in _HISTORY:
        execute(connection, table.delete().where(past_base(table)), ahead)
    for (group, context_hash), numbers in moved.items():
        request_words.rewound(connection, group, context_hash, numbers)
    for context_hash, outcome_numbers in changed.items():
        outcome_words.index_again(connection, context_hash, outcome_numbers)
    execute(connection, commands.update().where(past_base(commands)).values(revision=None, error=None), ahead)


def _upsert_all(connection: Connection, rows: Iterable[_Row]) -> None:
    by_table = defaultdict(list)
    for table, row in rows:
        by_table[table].append(row)
    for table, its_rows in by_table.items():
        upsert(connection, table, its_rows)


def _add_receipts(connection: Connection, updates: Sequence[Update]) -> None:
    for update in updates:
        for receipt in update.receipts:
            backdated_to = receipt.backdated_to and receipt.backdated_to.timestamp()
            connection.execute(
                tables.commands.update()
                .where(tables.commands.c.number == receipt.number)
                .values(revision=update.revision, error=receipt.error, backdated_to=backdated_to)
            )


def _history(update: Update) -> Iterator[_Row]:
    key = stamp(update)
    for accepted in update.outcomes:
        yield tables.outcomes, key | _outcome_row(accepted)
    for revised in {each.outcome_number: each for each in update.revisions}.values():
        yield tables.verdicts, key | asdict(revised)
    latest = {(move.group, move.outcome_number): move for move in update.memberships}
    times = {each.number: each.outcome.time for each in update.outcomes}
    for (group, number), move in latest.items():
        joined = {"outcome_number": number, "group_id": move.group_id, "cited": move.cited}
        yield tables.MEMBERSHIPS[group], key | joined | {"time": times.get(number, 0)}
    for merge in {(each.group, each.old_id): each for each in update.merges}.values():
        yield tables.merges, key | {"kind": merge.group.value, "old_id": merge.old_id, "new_id": merge.new_id}
    numbers = {each.outcome.id: each.number for each in update.outcomes}
    for event in update.events:
        columns = {"sequence": event.sequence, "stream": event.stream.value, "time": event.time.timestamp()}
        scored = numbers.get(event.outcome_id) if isinstance(event, NoveltyDetected) else None
        about = {"gap_id": getattr(event, "gap_id", None), "outcome_number": scored}
        yield tables.events, key | columns | about | {"body": event}


def _outcome_row(accepted: Accepted) -> dict[str, object]:
    return _record_columns(accepted.outcome) | {
        "number": accepted.number,
        "arrival": time.time(),
        "failed": accepted.failed,
        "inferred": accepted.inferred,
        "result": accepted.result.value,
        "novelty": accepted.novelty,
        "direction": accepted.direction,
    }


def _record_columns(outcome: Outcome) -> dict[str, object]:
    fields = asdict(outcome)
    return {name: fields[name] for name in _OUTCOME_COLUMNS} | {
        "signals": outcome.signals,
        "source": outcome.origin.source,
        "position": outcome.origin.position,
        "details": {
            name: value for name, value in fields.items() if value is not None and name not in _NOT_DETAILS
        },
    }


def _present(update: Update) -> Iterator[_Row]:
    key: dict[str, object] = {"context_hash": update.context_hash}
    if update.context is not None:
        yield tables.contexts, stamp(update) | {"body": update.context}
    for each in update.fingerprints:
        yield tables.fingerprints, key | {"id": each.id, "use_count": each.use_count, "body": each}
    for cluster in update.clusters:
        yield tables.clusters, key | {"id": cluster.id, "member_count": cluster.member_count, "body": cluster}
    for gap in update.gaps:
        yield tables.gaps, key | _gap_row(gap)
        for place, solution in enumerate(gap.solutions):
            decided = solution.applied_at or solution.withdrawn_at
            columns = {
                "gap_id": gap.id,
                "place": place,
                "applied_at": decided and decided.timestamp(),
                "body": solution,
            }
            yield tables.solutions, key | columns


def _gap_row(gap: Gap) -> dict[str, object]:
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
