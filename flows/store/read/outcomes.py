"""Stored outcomes, each with its verdict, cluster and gap as they stand now."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import asdict
from sqlalchemy import Connection, Row, Select, select

from openworld.flows.store import tables
from openworld.flows.store.ids import current_ids
from openworld.flows.store.outcome_columns import INFERENCE, RUN, inference, latest_group, latest_verdict
from openworld.schemas.base import Value
from openworld.schemas.novelty import Result
from openworld.schemas.outcome import Step, Turn
from openworld.schemas.signals import RunSignal, VerdictSource
from openworld.schemas.time import utc
from openworld.schemas.update import Group

_FETCH_ROWS = 1_000
_AS_STORED = ("id", "context_hash", "text", "error", "tools", "novelty", "session_id", "user_id", "release")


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


def of_context(connection: Connection, context_hash: str) -> Iterator[StoredOutcome]:
    """Yield a context's outcomes in the order of their arrival."""
    query = _select(context_hash).order_by(tables.outcomes.c.number)
    return _read(connection, context_hash, query.execution_options(yield_per=_FETCH_ROWS))


def numbered(connection: Connection, context_hash: str, numbers: Collection[int]) -> dict[int, StoredOutcome]:
    """Return those of these outcomes that are still stored, latest first."""
    found = _read(
        connection, context_hash, _select(context_hash).where(tables.outcomes.c.number.in_(numbers))
    )
    return {each.number: each for each in sorted(found, key=lambda each: (each.time, each.number))[::-1]}


def _select(context_hash: str) -> Select[*tuple[Any, ...]]:
    outcomes = tables.outcomes
    return select(
        *(outcomes.c[name] for name in (*_AS_STORED, "number", "time", "timed", "result", "url")),
        latest_verdict().label("failed"),
        latest_group(tables.members).label("cluster_id"),
        latest_group(tables.failures).label("gap_id"),
        RUN,
        *INFERENCE,
    ).where(outcomes.c.context_hash == context_hash)


def _read(
    connection: Connection, context_hash: str, query: Select[*tuple[Any, ...]]
) -> Iterator[StoredOutcome]:
    clusters, gaps = (current_ids(connection, group, context_hash) for group in (Group.CLUSTER, Group.GAP))
    return (_outcome(row, clusters, gaps) for row in connection.execute(query))


def _outcome(
    row: Row[*tuple[Any, ...]], clusters: Mapping[str, str], gaps: Mapping[str, str]
) -> StoredOutcome:
    is_link = row.url and row.url.lower().startswith(("http://", "https://"))
    return StoredOutcome(
        **dict(zip(_AS_STORED, row, strict=False)),
        **asdict(row.run),
        **inference(row.failed, row.inferred, row.signals),
        number=row.number,
        time=utc(row.time),
        timed=row.timed,
        failed=row.failed,
        result=Result(row.result),
        url=row.url if is_link else None,
        cluster_id=clusters.get(row.cluster_id),
        gap_id=gaps.get(row.gap_id),
    )
