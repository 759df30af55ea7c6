"""A bundle as the rows of a file: each has a context, a kind, a JSON body and perhaps a vector."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from openworld.schemas import knowledge as shared
from openworld.schemas.base import Value
from openworld.schemas.knowledge import ContextKnowledge, Count, Knowledge, Origin, Precedent, Report, Time
from openworld.schemas.pattern import Learned, Pattern
from openworld.schemas.pipeline import Pipeline

MAX_LENGTH = 1.1  # of a vector: 1, with room for the grid's rounding

_Id: TypeAlias = Annotated[str, Meta(pattern=r"\A[0-9a-z]{1,64}\Z")]


class Row(NamedTuple):
    context_hash: str
    kind: str
    body: str
    vector: bytes = b""


class _Context(Value, frozen=True):
    context: dict[str, str]
    vector_length: shared.VectorLength
    calibration: shared.Calibrated | None
    editions: dict[Origin, Count]
    tombstones: list[tuple[shared.Digest, Time]]
    pipeline: Pipeline | None = None


class _Precedent(Value, frozen=True):
    origin: Origin
    precedent: Precedent


class _Pattern(Value, frozen=True):
    origin: Origin
    learned: Learned


def to_rows(context_hash: str, content: ContextKnowledge) -> Iterator[Row]:
    """The context's own row comes first. Equal knowledge gives equal rows."""

    def row(kind: str, body: Value, vector: bytes = b"") -> Row:
        return Row(context_hash, kind, msgspec.json.encode(body, order="deterministic").decode(), vector)

    known = content.knowledge
    editions = {origin: report.edition for origin, report in known.reports.items()}
    tombstones = sorted(known.tombstones.items())
    head = _Context(content.context, content.vector_length, known.calibration, editions, tombstones)
    yield row("context", replace(head, pipeline=content.pipeline))
    for _, each in sorted(known.fingerprints.items()):
        yield row("fingerprint", replace(each, vector=b""), each.vector)
    for origin, report in sorted(known.reports.items()):
        yield from sorted(
            row("precedent", _Precedent(origin, replace(each, centre=b"")), each.centre)
            for each in report.precedents
        )
        yield from sorted(
            row("pattern", _Pattern(origin, replace(each, vector=b"")), each.vector)
            for each in report.patterns
        )


def from_rows(rows: Iterable[Row]) -> dict[str, ContextKnowledge]:
    """Take rows in the order of `to_rows`. A bad one raises `ValueError`, which has its number."""
    heads: dict[str, _Context] = {}
    parts = defaultdict[tuple[str, str, str], list[Any]](list)  # by context, kind and origin
    for number, row in enumerate(rows, 1):
        try:
            if head := heads.get(row.context_hash):
                origin, part = _part(row, head.vector_length)
                parts[row.context_hash, row.kind, origin].append(part)
            elif row.kind == "context":
                heads[msgspec.convert(row.context_hash, _Id)] = msgspec.json.decode(row.body, type=_Context)
            else:
                raise ValueError("it comes before its context's row")
        except (ValueError, msgspec.DecodeError) as error:
            raise ValueError(f"row {number}: {error}") from error

    def whole(hash_: str, head: _Context) -> ContextKnowledge:
        reports = {
            origin: Report(
                edition, *(frozenset(parts[hash_, kind, origin]) for kind in ("precedent", "pattern"))
            )
            for origin, edition in head.editions.items()
        }
        knowledge = Knowledge(
            fingerprints={each.key: each for each in parts[hash_, "fingerprint", ""]},
            reports=reports,
            tombstones=dict(head.tombstones),
            calibration=head.calibration,
        )
        return ContextKnowledge(head.context, head.vector_length, knowledge, head.pipeline)

    return {hash_: whole(hash_, head) for hash_, head in heads.items()}


def _part(row: Row, length: int) -> tuple[str, shared.SharedFingerprint | Precedent | Learned]:
    """Return the origin of a row that has a vector, and what it holds."""
    if len(row.vector) != 2 * length:
        raise ValueError(f"its vector has length {len(row.vector) // 2}, and its context's is {length}")
    if not np.linalg.norm(np.frombuffer(row.vector, "<f2").astype(np.float64)) <= MAX_LENGTH:
        raise ValueError("its vector is not a unit vector")
    match row.kind:
        case "fingerprint":
            return "", replace(
                msgspec.json.decode(row.body, type=shared.SharedFingerprint), vector=row.vector
            )
        case "precedent":
            told = msgspec.json.decode(row.body, type=_Precedent)
            return told.origin, replace(told.precedent, centre=row.vector)
        case "pattern":
            found = msgspec.json.decode(row.body, type=_Pattern)
            _check_pattern(found.learned.pattern)
            return found.origin, replace(found.learned, vector=row.vector)
    raise ValueError(f"its kind, {row.kind[:40]!r}, is unknown")


def _check_pattern(pattern: Pattern) -> None:
    """Its type is the API's too, and states no limits."""
    rivals = pattern.failure_count, pattern.other_successes, pattern.other_failures
    detour = (pattern.detour.failures, pattern.detour.outcomes) if pattern.detour else ()
    msgspec.convert((pattern.occurrences, pattern.session_count, *rivals, *detour), list[Count])
    msgspec.convert((pattern.id, *pattern.siblings), list[_Id])
    msgspec.convert(pattern.last_seen.timestamp(), Time)
