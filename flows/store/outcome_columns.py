"""Columns for a query of outcomes: each one's run, and its verdict and group as they stand now."""

from __future__ import annotations

from typing import Any

import msgspec
from sqlalchemy import (
    ColumnElement,
    FromClause,
    Row,
    Select,
    case,
    select,
    type_coerce,
)

from openworld.flows.store import tables
from openworld.flows.store.columns import Json
from openworld.schemas.base import Value
from openworld.schemas.comparison import Recorded
from openworld.schemas.outcome import Outcome, Step, Turn
from openworld.schemas.signals import RunSignal, VerdictSource


class _Run(Value, frozen=True):
    response: str | None = None
    steps: tuple[Step, ...] | None = None
    turns: tuple[Turn, ...] | None = None
    tokens: int | None = None
    seconds: float | None = None
    attributes: dict[str, str] | None = None


# What the agent did and answered: the part of an outcome's details that is shown.
RUN = type_coerce(tables.outcomes.c.details, Json(_Run)).label("run")


def latest_verdict() -> ColumnElement[bool | None]:
    """Whether the enclosing query's outcome failed, by its last score. That too may be null."""
    return _revised("failed")


def inference(
    failed: bool | None, inferred: bool | None, signals: tuple[RunSignal, ...] | None
) -> dict[str, Any]:
    """Return an outcome's `verdict_source` and `signals`, from its verdict and the `INFERENCE` columns."""
    source = VerdictSource.INFERRED if inferred else VerdictSource.GIVEN
    return {"verdict_source": None if failed is None else source, "signals": signals or ()}


def _revised(column: str) -> ColumnElement[Any]:
    revised = _latest(tables.verdicts, column)
    return case((revised.exists(), revised.scalar_subquery()), else_=tables.outcomes.c[column])


def latest_group(memberships: FromClause) -> ColumnElement[str]:
    """The group that the enclosing query's outcome joined last."""
    return _latest(memberships, "group_id").scalar_subquery()


def _latest(history: FromClause, column: str) -> Select[Any]:
    outcomes = tables.outcomes
    return (
        select(history.c[column])
        .where(
            history.c.context_hash == outcomes.c.context_hash, history.c.outcome_number == outcomes.c.number
        )
        .order_by(history.c.revision.desc())
        .limit(1)
    )


INFERENCE = tuple(_revised(name).label(name) for name in ("inferred", "signals"))

_FIELDS = ("id", "time", "context_hash", "text", "error", "tools", "session_id", "user_id", "release")
RECORDED = (
    *(tables.outcomes.c[name] for name in (*_FIELDS, "number", "direction", "source", "position", "details")),
    latest_verdict().label("failed"),
    *INFERENCE,
)


def recorded(row: Row[*tuple[Any, ...]]) -> Recorded:
    """Return the outcome in a row of `RECORDED`, with its last verdict."""
    fields = {"context": {}} | row.details | dict(zip(_FIELDS, row, strict=False))
    fields |= {"origin": {"source": row.source, "position": row.position}, "signals": row.signals}
    return Recorded(msgspec.convert(fields, Outcome), row.failed, bool(row.inferred), row.direction)
