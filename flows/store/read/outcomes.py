"""Stored outcomes, each with its verdict, cluster and gap as they stand now."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Boolean, ColumnElement, FromClause, Row, Select, case, select, type_coerce

from openworld.flows.store import tables
from openworld.flows.store.database import parts
from openworld.flows.store.read.pages import Queries
from openworld.schemas.base import Value
from openworld.schemas.comparison import Recorded
from openworld.schemas.novelty import Result
from openworld.schemas.outcome import Outcome, Step, Turn
from openworld.schemas.signals import RunSignal, VerdictSource
from openworld.schemas.time import utc
from openworld.schemas.update import Group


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


def latest_group(memberships: FromClause) -> ColumnElement[str]:
    """The group that the enclosing query's outcome joined last."""
    return _latest(memberships, "group_id").scalar_subquery()


def _latest(history: FromClause, column: str) -> Select[Any]:
    its = select(history.c[column]).where(tables.of_outcome(history))
    return its.order_by(history.c.revision.desc()).limit(1)


def _revised(column: str) -> ColumnElement[Any]:
    revised = _latest(tables.verdicts, column)
    return case((revised.exists(), revised.scalar_subquery()), else_=tables.outcomes.c[column]).label(column)


# Of the enclosing query's outcome, by its last score. Each may be null.
FAILED, INFERRED, SIGNALS = map(_revised, ("failed", "inferred", "signals"))
GIVEN_VERDICT = type_coerce(case((INFERRED.is_(True), None), else_=FAILED), Boolean)  # null if unjudged
_UNREVISED = [column for column in tables.outcomes.c if column.name not in ("failed", "inferred", "signals")]
RECORDED = select(*_UNREVISED, FAILED, INFERRED, SIGNALS)  # the record's other fields are in `details`
_WITH_GROUPS = RECORDED.add_columns(latest_group(tables.members), latest_group(tables.failures))
_NAMES = [str(column.name) for column in RECORDED.selected_columns]  # msgspec takes no subclass of str


def _fields(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    """A dictionary is also far quicker to read than a row's attributes."""
    fields = dict(zip(_NAMES, row, strict=False))
    return {**fields["details"], **fields}


def recorded(row: Row[*tuple[Any, ...]]) -> Recorded:
    """Return the outcome in a row of `RECORDED`, with its last verdict."""
    fields = _fields(row)
    origin = {"source": fields["source"], "position": fields["position"]}
    outcome = msgspec.convert({"context": {}, **fields, "origin": origin}, Outcome)
    return Recorded(outcome, fields["failed"], bool(fields["inferred"]), fields["direction"])


class OutcomeReader(Queries):
    """Where outcomes are asked for by number, those that are no longer stored are left out."""

    def records(self, context_hash: str, numbers: Iterable[int]) -> dict[int, Recorded]:
        """Return outcomes with every field of their records, in order."""
        number = tables.outcomes.c.number
        query = RECORDED.where(tables.outcomes.c.context_hash == context_hash).order_by(number)
        found = (self._rows(query.where(number.in_(part))) for part in parts(sorted(numbers)))
        return {row.number: recorded(row) for rows in found for row in rows}

    def record(self, key: Key) -> Recorded:
        return self.records(key.context_hash, [key.number])[key.number]

    def numbered(self, context_hash: str, numbers: Collection[int]) -> dict[int, StoredOutcome]:
        """Latest first."""
        found = self.of_context(context_hash, tables.outcomes.c.number.in_(numbers))
        return {each.number: each for each in sorted(found, key=lambda each: (each.time, each.number))[::-1]}

    def at(self, keys: Sequence[Key]) -> list[StoredOutcome]:
        """In the order of `keys`."""
        found = {c: self.numbered(c, numbers) for c, numbers in by_context(keys).items()}
        return [run for context_hash, number in keys if (run := found[context_hash].get(number))]

    def of_context(self, context_hash: str, *only: ColumnElement[bool]) -> Iterator[StoredOutcome]:
        """In the order of their arrival."""
        outcomes = tables.outcomes
        clusters, gaps = (self.current_ids(group, context_hash) for group in (Group.CLUSTER, Group.GAP))
        query = _WITH_GROUPS.where(outcomes.c.context_hash == context_hash, *only).order_by(outcomes.c.number)
        for row in self._stream(query):
            fields = _fields(row)
            source, url = VerdictSource.INFERRED if fields["inferred"] else VerdictSource.GIVEN, fields["url"]
            fields |= {
                "time": utc(fields["time"]),
                "verdict_source": None if fields["failed"] is None else source,
                "signals": fields["signals"] or (),
                "url": url if url and url.lower().startswith(("http://", "https://")) else None,
                "cluster_id": clusters.get(row[-2]),
                "gap_id": gaps.get(row[-1]),
            }
            yield msgspec.convert(fields, StoredOutcome)


def by_context(keys: Iterable[Key]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for context_hash, number in keys:
        numbers[context_hash].append(number)
    return numbers
