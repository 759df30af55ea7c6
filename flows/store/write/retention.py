"""Keeps the store bounded.

History expires from its start, up to the first outcome whose time or whose arrival is recent enough. So an
old log that was read today is kept whole, and what is left does not depend on how the run was batched.
The present stays, and so do merges and commands: old ids must resolve, and numbers never repeat.
A listed gap keeps the latest of its failures and events that have expired.
"""

import time
from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Delete,
    Double,
    Select,
    Table,
    Text,
    bindparam,
    func,
    select,
)

from openworld.flows.store import tables
from openworld.flows.store.statements import execute
from openworld.schemas.time import Seconds
from openworld.schemas.update import Group

KEPT_PER_GAP = 50  # failures, and events: as many as an export takes by default. Each write looks at them
_STEP: Seconds = 60
_END = 2**63 - 1  # past every number


class Retention:
    """Expires a context's history a minute at a time, which spares most writes of a live stream."""

    def __init__(self, kept: Seconds) -> None:
        self._kept = kept
        self._done: dict[str, tuple[Seconds, Seconds]] = {}  # the last limits, by context

    def expire(self, connection: Connection, clocks: Mapping[str, Seconds]) -> None:
        arrived = self._limit(time.time())
        limits = {context: (self._limit(clock), arrived) for context, clock in clocks.items()}
        if due := {context: its for context, its in limits.items() if self._done.get(context) != its}:
            values = {"context": list(due), "horizon": [its[0] for its in due.values()], "arrived": arrived}
            failures, outcomes, buckets, events, *about_outcomes = _expiries()
            execute(connection, failures, **values)
            expired = execute(connection, outcomes, **values)
            for statement in (*(about_outcomes if expired else ()), buckets, events):
                execute(connection, statement, **values)
            self._done |= due

    def _limit(self, now: Seconds) -> Seconds:
        return max(now - self._kept, 0) // _STEP * _STEP  # `kept` may be infinite, and -inf // 60 is NaN


@cache
def _expiries() -> list[Delete]:
    context, horizon = bindparam("context", "", Text), bindparam("horizon", 0.0, Double)
    outcomes, failures, events = tables.outcomes, tables.failures, tables.events
    kept, told = outcomes.alias(), events.alias()
    is_recent = (kept.c.time >= horizon) | (kept.c.arrival >= bindparam("arrived", 0.0))

    def of_first_kept(column: ColumnElement[Any]) -> ColumnElement[Any]:
        recent = select(column).where(kept.c.context_hash == context, is_recent)
        return recent.order_by(kept.c.number).limit(1).scalar_subquery()

    end = bindparam("end", _END, BigInteger)
    first_outcome = func.coalesce(of_first_kept(kept.c.number), end)
    recent_events = select(told.c.sequence).where(
        told.c.context_hash == context,
        (told.c.time >= horizon) | (told.c.revision >= of_first_kept(kept.c.revision)),
    )
    first_event = func.coalesce(recent_events.order_by(told.c.sequence).limit(1).scalar_subquery(), end)

    def delete_before(table: Table, order: str, first: ColumnElement[Any]) -> Delete:
        return table.delete().where(table.c.context_hash == context, table.c[order] < first)

    def kept_for_gaps(order: ColumnElement[int], gap_id: ColumnElement[str], *where: Any) -> Select[Any]:
        place = func.row_number().over(partition_by=gap_id, order_by=order.desc())
        ranked = select(order.label("number"), gap_id.label("gap_id"), place.label("place")).where(*where)
        rows = ranked.correlate(None).subquery()
        return select(rows.c.number).where(rows.c.place <= KEPT_PER_GAP, rows.c.gap_id.in_(_listed(context)))

    joined, told = failures.alias(), events.alias()
    examples = kept_for_gaps(
        joined.c.outcome_number,
        joined.c.group_id,
        joined.c.context_hash == context,
        joined.c.outcome_number < first_outcome,
        joined.c.cited,
        tables.is_latest(joined, failures),
    )
    history = kept_for_gaps(
        told.c.sequence, told.c.gap_id, told.c.context_hash == context, told.c.sequence < first_event
    )
    still_joined = select(joined.c.outcome_number).where(
        joined.c.context_hash == context, joined.c.outcome_number < first_outcome
    )
    keeps_older = func.coalesce(of_first_kept(kept.c.time), horizon) < horizon

    def expired(table: Table, number: str, spared: Select[Any]) -> Delete:
        return delete_before(table, number, first_outcome).where(table.c[number].not_in(spared))

    return [
        expired(failures, "outcome_number", examples),
        expired(outcomes, "number", still_joined),
        delete_before(tables.buckets, "start", horizon).where(~keeps_older),
        delete_before(events, "sequence", first_event).where(events.c.sequence.not_in(history)),
        *(expired(table, "outcome_number", still_joined) for table in tables.ABOUT_OUTCOMES),
    ]


def _listed(context: ColumnElement[str]) -> Select[Any]:
    """The ids of a context's gaps, and of those that they absorbed."""
    gaps, merges = tables.gaps, tables.merges
    ids = select(gaps.c.id).where(gaps.c.context_hash == context).cte("listed", recursive=True, nesting=True)
    absorbed = select(merges.c.old_id).join(ids, merges.c.new_id == ids.c.id)
    whole = ids.union(absorbed.where(merges.c.context_hash == context, merges.c.kind == Group.GAP.value))
    return select(whole.c.id)


def expire_rejects(connection: Connection, keep: int) -> None:
    number = tables.rejects.c.number
    kept = bindparam("kept", min(keep, _END), BigInteger)  # a bare number would be sent as 32 bits
    newest_expired = select(number).order_by(number.desc()).offset(kept).limit(1)
    connection.execute(tables.rejects.delete().where(number <= newest_expired.scalar_subquery()))
