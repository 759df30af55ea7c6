"""Columns for a query of outcomes: each one's run, and its verdict and group as they stand now."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, FromClause, Row, Select, case, select

from openworld.flows.store import tables
from openworld.flows.store.statements import parts
from openworld.schemas.comparison import Recorded
from openworld.schemas.outcome import Outcome


def _revised(column: str) -> ColumnElement[Any]:
    revised = _latest(tables.verdicts, column)
    return case((revised.exists(), revised.scalar_subquery()), else_=tables.outcomes.c[column]).label(column)


def latest_group(memberships: FromClause) -> ColumnElement[str]:
    """The group that the enclosing query's outcome joined last."""
    return _latest(memberships, "group_id").scalar_subquery()


def _latest(history: FromClause, column: str) -> Select[Any]:
    its = select(history.c[column]).where(tables.of_outcome(history))
    return its.order_by(history.c.revision.desc()).limit(1)


# Of the enclosing query's outcome, by its last score. Each may be null.
FAILED, INFERRED, SIGNALS = map(_revised, ("failed", "inferred", "signals"))
GIVEN_VERDICT = case((INFERRED.is_(True), None), else_=FAILED)  # null if nobody has judged it

_FIELDS = ("id", "time", "context_hash", "text", "error", "tools", "session_id", "user_id", "release")
RECORDED = (
    *(tables.outcomes.c[name] for name in (*_FIELDS, "number", "direction", "source", "position", "details")),
    FAILED,
    INFERRED,
    SIGNALS,
)


def recorded(row: Row[*tuple[Any, ...]]) -> Recorded:
    """Return the outcome in a row of `RECORDED`, with its last verdict."""
    fields = {"context": {}} | row.details | dict(zip(_FIELDS, row, strict=False))
    fields |= {"origin": {"source": row.source, "position": row.position}, "signals": row.signals}
    return Recorded(msgspec.convert(fields, Outcome), row.failed, bool(row.inferred), row.direction)


def records(
    connection: Connection, context_hash: str, numbers: Iterable[int]
) -> Iterator[tuple[int, Recorded]]:
    """Yield those of these outcomes that are still stored, in order."""
    outcomes = tables.outcomes
    for part in parts(sorted(numbers)):
        query = select(*RECORDED).where(outcomes.c.context_hash == context_hash, outcomes.c.number.in_(part))
        rows = connection.execute(query.order_by(outcomes.c.number)).all()
        yield from ((row.number, recorded(row)) for row in rows)
