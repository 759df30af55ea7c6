"""Keeps the store bounded.

History expires from its start, up to the first row that is recent enough. So a late outcome stays as
long as those that arrived around it, and what is left does not depend on how the run was batched.
The present stays, and so do merges and commands: old ids must resolve, and numbers never repeat.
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
    Table,
    Text,
    bindparam,
    func,
    literal,
    select,
)

from openworld.flows.store import tables
from openworld.flows.store.statements import execute
from openworld.schemas.time import Seconds

_END = 2**63 - 1  # past every number


def expire_history(connection: Connection, horizons: Mapping[str, Seconds]) -> None:
    """`horizons` gives the earliest time to keep, by context hash."""
    rows = [{"context": context_hash, "horizon": horizon} for context_hash, horizon in horizons.items()]
    for statement in _expiries():
        execute(connection, statement, rows)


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

    first_outcome = first_kept(tables.outcomes, "number")
    about_outcomes = (tables.verdicts, *tables.MEMBERSHIPS.values())
    return [
        delete_before(tables.outcomes, "number", first_outcome),
        *(delete_before(table, "outcome_number", first_outcome) for table in about_outcomes),
        delete_before(tables.buckets, "start", horizon),
        delete_before(tables.events, "sequence", first_kept(tables.events, "sequence")),
    ]


def expire_rejects(connection: Connection, keep: int) -> None:
    number = tables.rejects.c.number
    kept = literal(min(keep, _END), BigInteger)  # a bare number would be sent as 32 bits
    newest_expired = select(number).order_by(number.desc()).offset(kept).limit(1)
    connection.execute(tables.rejects.delete().where(number <= newest_expired.scalar_subquery()))
