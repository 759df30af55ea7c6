"""A bundle as the rows of a file: each has a context, a kind, a JSON body and perhaps a vector."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta, field
from msgspec.structs import replace

from openworld.schemas.base import Value
from openworld.schemas.knowledge import (
    Calibrated,
    ContextKnowledge,
    Count,
    Digest,
    Knowledge,
    Origin,
    Precedent,
    Report,
    SharedFingerprint,
    Time,
    VectorLength,
)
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
    vector_length: VectorLength
    calibration: Calibrated | None
    editions: dict[Origin, Count]
    tombstones: list[tuple[Digest, Time]]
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
    yield row(
        "context",
        _Context(
            content.context, content.vector_length, known.calibration, editions, tombstones, content.pipeline
        ),
    )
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


class _Part(msgspec.Struct):
    head: _Context
    fingerprints: list[SharedFingerprint] = field(default_factory=list)
    precedents: list[_Precedent] = field(default_factory=list)
    patterns: list[_Pattern] = field(default_factory=list)

    def whole(self) -> ContextKnowledge:
        head = self.head
        reports = {
            origin: Report(
                edition,
                frozenset(each.precedent for each in self.precedents if each.origin == origin),
                frozenset(each.learned for each in self.patterns if each.origin == origin),
            )
            for origin, edition in head.editions.items()
        }
        knowledge = Knowledge(
            fingerprints={each.key: each for each in self.fingerprints},
            reports=reports,
            tombstones=dict(head.tombstones),
            calibration=head.calibration,
        )
        return ContextKnowledge(head.context, head.vector_length, knowledge, head.pipeline)


class Assembler:
    """Takes rows in the order of `to_rows`. A bad one raises `ValueError` or `msgspec.DecodeError`."""

    def __init__(self) -> None:
        self._parts: dict[str, _Part] = {}

    def add(self, row: Row) -> None:
        part = self._parts.get(row.context_hash)
        if part is None and row.kind == "context":
            msgspec.convert(row.context_hash, _Id)
            self._parts[row.context_hash] = _Part(msgspec.json.decode(row.body, type=_Context))
            return
        if part is None:
            raise ValueError("it comes before its context's row")
        _check_vector(row.vector, part.head.vector_length)
        match row.kind:
            case "fingerprint":
                fingerprint = msgspec.json.decode(row.body, type=SharedFingerprint)
                part.fingerprints.append(replace(fingerprint, vector=row.vector))
            case "precedent":
                told = msgspec.json.decode(row.body, type=_Precedent)
                part.precedents.append(replace(told, precedent=replace(told.precedent, centre=row.vector)))
            case "pattern":
                found = msgspec.json.decode(row.body, type=_Pattern)
                _check_pattern(found.learned.pattern)
                part.patterns.append(replace(found, learned=replace(found.learned, vector=row.vector)))
            case _:
                raise ValueError(f"its kind, {row.kind[:40]!r}, is unknown")

    def contexts(self) -> dict[str, ContextKnowledge]:
        return {context_hash: part.whole() for context_hash, part in self._parts.items()}


def _check_pattern(pattern: Pattern) -> None:
    """Its type is the API's too, and states no limits."""
    rivals = pattern.failure_count, pattern.other_successes, pattern.other_failures
    detour = (pattern.detour.failures, pattern.detour.outcomes) if pattern.detour else ()
    msgspec.convert((pattern.occurrences, pattern.session_count, *rivals, *detour), list[Count])
    msgspec.convert((pattern.id, *pattern.siblings), list[_Id])
    msgspec.convert(pattern.last_seen.timestamp(), Time)


def _check_vector(vector: bytes, length: int) -> None:
    if len(vector) != 2 * length:
        raise ValueError(f"its vector has length {len(vector) // 2}, and its context's is {length}")
    if not np.linalg.norm(np.frombuffer(vector, "<f2").astype(np.float64)) <= MAX_LENGTH:
        raise ValueError("its vector is not a unit vector")
