"""Keeps the store bounded.

History expires from its start, up to the first row that is recent enough. So a late outcome stays as
long as those that arrived around it, and what is left does not depend on how the run was batched.
The present stays, and so do merges and commands: old ids must resolve, and numbers never repeat.
A listed gap keeps the latest of its failures and events that have expired.
"""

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
    literal,
    select,
)

from openworld.flows.store import tables
from openworld.flows.store.statements import execute_kept
from openworld.schemas.time import Seconds
from openworld.schemas.update import Group

KEPT_PER_GAP = 50  # failures, and events: as many as an export takes by default. Each write looks at them
_END = 2**63 - 1  # past every number


def expire_history(connection: Connection, horizons: Mapping[str, Seconds]) -> None:
    """`horizons` gives the earliest time to keep, by context hash."""
    rows = [{"context": context_hash, "horizon": horizon} for context_hash, horizon in horizons.items()]
    for statement in _expiries():
        execute_kept(connection, statement, rows)


@cache
def _expiries() -> list[Delete]:
    context, horizon = bindparam("context", type_=Text), bindparam("horizon", type_=Double)

    def first_kept(table: Table, order: str) -> ColumnElement[int]:
        kept = table.alias()
        recent = select(kept.c[order]).where(kept.c.context_hash == context, kept.c.time >= horizon)
        first = recent.order_by(kept.c[order]).limit(1).scalar_subquery()
        return func.coalesce(first, literal(_END, BigInteger))

    def delete_before(table: Table, order: str, first: ColumnElement[Any]) -> Delete:
        return table.delete().where(table.c.context_hash == context, table.c[order] < first)

    def kept_for_gaps(order: ColumnElement[int], gap_id: ColumnElement[str], *where: Any) -> Select[Any]:
        place = func.row_number().over(partition_by=gap_id, order_by=order.desc())
        ranked = select(order.label("number"), gap_id.label("gap_id"), place.label("place")).where(*where)
        rows = ranked.correlate(None).subquery()
        return select(rows.c.number).where(rows.c.place <= KEPT_PER_GAP, rows.c.gap_id.in_(_listed(context)))

    outcomes, failures, events = tables.outcomes, tables.failures, tables.events
    first_outcome, first_event = first_kept(outcomes, "number"), first_kept(events, "sequence")
    joined, later, told = failures.alias(), failures.alias(), events.alias()
    superseded = select(later.c.revision).where(
        later.c.context_hash == joined.c.context_hash,
        later.c.outcome_number == joined.c.outcome_number,
        later.c.revision > joined.c.revision,
    )
    examples = kept_for_gaps(
        joined.c.outcome_number,
        joined.c.group_id,
        joined.c.context_hash == context,
        joined.c.outcome_number < first_outcome,
        ~superseded.exists(),
    )
    history = kept_for_gaps(
        told.c.sequence, told.c.gap_id, told.c.context_hash == context, told.c.sequence < first_event
    )
    still_joined = select(joined.c.outcome_number).where(
        joined.c.context_hash == context, joined.c.outcome_number < first_outcome
    )
    about_outcomes = (tables.verdicts, tables.members, *tables.REQUEST_WORDS.values())
    of_outcomes = {outcomes: "number"} | dict.fromkeys(about_outcomes, "outcome_number")
    return [
        delete_before(failures, "outcome_number", first_outcome).where(
            failures.c.outcome_number.not_in(examples)
        ),
        *(
            delete_before(table, number, first_outcome).where(table.c[number].not_in(still_joined))
            for table, number in of_outcomes.items()
        ),
        delete_before(tables.buckets, "start", horizon),
        delete_before(events, "sequence", first_event).where(events.c.sequence.not_in(history)),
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
    kept = literal(min(keep, _END), BigInteger)  # a bare number would be sent as 32 bits
    newest_expired = select(number).order_by(number.desc()).offset(kept).limit(1)
    connection.execute(tables.rejects.delete().where(number <= newest_expired.scalar_subquery()))
