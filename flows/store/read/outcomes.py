"""Stored outcomes, each with its verdict, cluster and gap as they stand now."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from openworld.flows.store import tables
from openworld.flows.store.ids import current_ids
from openworld.flows.store.outcome_columns import FAILED, INFERRED, SIGNALS, latest_group
from openworld.schemas.base import Value
from openworld.schemas.novelty import Result
from openworld.schemas.outcome import Step, Turn
from openworld.schemas.signals import RunSignal, VerdictSource
from openworld.schemas.time import utc
from openworld.schemas.update import Group

_FETCH_ROWS = 1_000


class Key(NamedTuple):
    """Names one outcome, which an id may not."""

    context_hash: str
    number: int

    def __str__(self) -> str:
        return f"{self.context_hash}-{self.number}"

    @classmethod
    def parse(cls, text: str) -> "Key | None":
        context_hash, _, number = text.partition("-")
        is_key = text.isascii() and context_hash.isalnum() and number.isdigit() and len(number) < 19
        return cls(context_hash, int(number)) if is_key else None


class StoredOutcome(Value, frozen=True, kw_only=True):
    """An accepted outcome, with the cluster and the gap that it belongs to now."""

    id: str
    time: datetime
    context_hash: str
    text: str
    failed: bool | None
    error: str | None
    tools: tuple[str, ...] | None
    result: Result
    novelty: float
    cluster_id: str | None
    gap_id: str | None
    response: str | None = None
    steps: tuple[Step, ...] | None = None
    turns: tuple[Turn, ...] | None = None
    tokens: int | None = None
    seconds: float | None = None
    attributes: dict[str, str] | None = None
    verdict_source: VerdictSource | None = None  # None while `failed` is
    signals: tuple[RunSignal, ...] = ()
    session_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    url: str | None = None  # only if it is http(s)
    timed: bool = True  # False if its log has no times, so that `time` is a stand-in
    number: int = 0  # its place in its context, from 1
    failure_probability: float | None = None  # see `Probabilities.added_to`

    @property
    def key(self) -> Key:
        return Key(self.context_hash, self.number)

    @property
    def calls(self) -> tuple[Step, ...]:
        """Its steps or, where the log has only the names of its tools, those."""
        return self.steps or tuple(Step(tool) for tool in self.tools or ())


_FIELDS = {name: tables.outcomes.c.get(name) for name in StoredOutcome.__struct_fields__}
_COLUMNS = {name: column for name, column in _FIELDS.items() if column is not None} | {
    "failed": FAILED,
    "inferred": INFERRED,
    "signals": SIGNALS,
    "details": tables.outcomes.c.details,  # has the other fields
    "cluster_id": latest_group(tables.members).label("cluster_id"),
    "gap_id": latest_group(tables.failures).label("gap_id"),
}


def of_context(
    connection: Connection, context_hash: str, *only: ColumnElement[bool]
) -> Iterator[StoredOutcome]:
    """Yield a context's outcomes in the order of their arrival."""
    outcomes = tables.outcomes
    clusters, gaps = (current_ids(connection, group, context_hash) for group in (Group.CLUSTER, Group.GAP))
    query = (
        select(*_COLUMNS.values())
        .where(outcomes.c.context_hash == context_hash, *only)
        .order_by(outcomes.c.number)
    )
    for row in connection.execute(query.execution_options(yield_per=_FETCH_ROWS)):
        source = VerdictSource.INFERRED if row.inferred else VerdictSource.GIVEN
        shown = {
            "time": utc(row.time),
            "verdict_source": None if row.failed is None else source,
            "signals": row.signals or (),
            "url": row.url if row.url and row.url.lower().startswith(("http://", "https://")) else None,
            "cluster_id": clusters.get(row.cluster_id),
            "gap_id": gaps.get(row.gap_id),
        }
        yield msgspec.convert(row.details | dict(zip(_COLUMNS, row, strict=True)) | shown, StoredOutcome)


def numbered(connection: Connection, context_hash: str, numbers: Collection[int]) -> dict[int, StoredOutcome]:
    """Return those of these outcomes that are still stored, latest first."""
    found = of_context(connection, context_hash, tables.outcomes.c.number.in_(numbers))
    return {each.number: each for each in sorted(found, key=lambda each: (each.time, each.number))[::-1]}
