"""The knowledge file: one Parquet table, with its version, pipeline and checksum in the metadata."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Meta
from msgspec.structs import replace

from openworld.flows.knowledge.bundle import Bundle
from openworld.flows.state.folder import Versioned
from openworld.flows.system.disk import attempt
from openworld.schemas import knowledge as shared
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError
from openworld.schemas.knowledge import ContextKnowledge, Count, Knowledge, Origin, Precedent, Report, Time
from openworld.schemas.pattern import Learned, Pattern
from openworld.schemas.pipeline import Pipeline

VERSION = 2
MAX_BYTES = 512 * 2**20  # on disk, and unpacked: about 500,000 fingerprints of the default model

_MAX_LENGTH = 1.1  # of a vector: 1, with room for the grid's rounding
_KEY = b"openworld.knowledge"
_MAGIC = b"PAR1"
_BATCH_ROWS = 1_024
_PLAIN = {"PLAIN", "RLE"}  # with a dictionary, rows could unpack to far more than the metadata says

_Id: TypeAlias = Annotated[str, Meta(pattern=r"\A[0-9a-z]{1,64}\Z")]


class Row(NamedTuple):
    context_hash: str
    kind: str
    body: str
    vector: bytes = b""


_SCHEMA = pa.schema(
    pa.field(name, pa.binary() if name == "vector" else pa.string(), nullable=False) for name in Row._fields
)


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


class _Header(Versioned, frozen=True):
    pipeline: Pipeline | None
    sha256: str  # of the pipeline, the salts and the rows
    salts: Annotated[tuple[str, ...], msgspec.Meta(max_length=10_000)] = ()


def write_bundle(bundle: Bundle, file: BinaryIO) -> None:
    rows = [row for hash_, content in sorted(bundle.contexts.items()) for row in _to_rows(hash_, content)]
    header = _Header(VERSION, bundle.pipeline, _checksum(bundle.pipeline, bundle.salts, rows), bundle.salts)
    columns = {name: [row[place] for row in rows] for place, name in enumerate(Row._fields)}
    table = pa.table(columns, _SCHEMA.with_metadata({_KEY: msgspec.json.encode(header)}))
    if table.nbytes > 0.95 * MAX_BYTES:  # Parquet's own framing counts too
        raise OpenworldError(
            f"this is too much for one file ({MAX_BYTES >> 20} MiB): export it in parts with --context"
        )
    pq.write_table(table, file, compression="zstd", use_dictionary=False, write_statistics=False)


def read_bundle(path: Path) -> Bundle:
    """Read and check all of a file, so that a refusal comes before anything has changed."""
    with attempt("read", path), path.open("rb") as file:
        if not file.seekable():
            raise OpenworldError(
                f"{path} is a pipe, and Parquet is read from its end: save it to a file first"
            )
        if file.read(len(_MAGIC)) != _MAGIC:
            raise _not_knowledge(path)
        try:
            return _read(path, pq.ParquetFile(file))
        except (pa.ArrowException, OSError, ValueError, msgspec.DecodeError, RecursionError) as error:
            cause = str(error).strip().partition("\n")[0][:200]
            raise OpenworldError(f"{path} is damaged ({cause}): copy or export it again") from error


def _read(path: Path, parquet: pq.ParquetFile) -> Bundle:
    metadata = parquet.metadata
    if (raw := (metadata.metadata or {}).get(_KEY)) is None:
        raise _not_knowledge(path)
    if (version := msgspec.json.decode(raw, type=Versioned).version) > VERSION:
        raise OpenworldError(
            f"the knowledge file {path} has version {version}, and this openworld reads up to "
            f"{VERSION}: upgrade"
        )
    header = msgspec.json.decode(raw, type=_Header)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
    _check_size(path, sum(chunk.total_uncompressed_size for chunk in chunks))
    if not parquet.schema_arrow.equals(_SCHEMA) or any(set(chunk.encodings) - _PLAIN for chunk in chunks):
        raise ValueError("another program has rewritten it")

    rows, size = list[Row](), 0
    for batch in parquet.iter_batches(_BATCH_ROWS, use_threads=False):
        _check_size(path, size := size + batch.nbytes)
        rows += map(Row, *(column.to_pylist() for column in batch.columns))
    contexts = _from_rows(rows)
    if _checksum(header.pipeline, header.salts, rows) != header.sha256:
        raise ValueError("its checksum does not match")
    return Bundle(header.pipeline, contexts, header.salts)


def _checksum(pipeline: Pipeline | None, salts: tuple[str, ...], rows: list[Row]) -> str:
    """An empty prefix and absent salts add nothing, so a file of any version is summed alike."""
    fields = msgspec.to_builtins(pipeline)
    if pipeline and not pipeline.prefix:
        del fields["prefix"]
    checksum = sha256(msgspec.msgpack.encode(fields) + " ".join(salts).encode())
    for row in rows:
        checksum.update(msgspec.msgpack.encode(row))
    return checksum.hexdigest()


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise OpenworldError(
            f"{path} is too large: it holds {size / 2**20:,.0f} MiB, and the limit is {MAX_BYTES >> 20} MiB. "
            "Export it in parts with --context"
        )


def _not_knowledge(path: Path) -> OpenworldError:
    return OpenworldError(f"{path} is not a knowledge file: make one with `openworld knowledge export`")


def _to_rows(context_hash: str, content: ContextKnowledge) -> Iterator[Row]:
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


def _from_rows(rows: Iterable[Row]) -> dict[str, ContextKnowledge]:
    """Take rows in the order of `_to_rows`. A bad one raises `ValueError`, which has its number."""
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
    if not np.linalg.norm(np.frombuffer(row.vector, "<f2").astype(np.float64)) <= _MAX_LENGTH:
        raise ValueError("its vector is not a unit vector")
    match row.kind:
        case "fingerprint":
            fingerprint = msgspec.json.decode(row.body, type=shared.SharedFingerprint)
            return "", replace(fingerprint, vector=row.vector)
        case "precedent":
            entry = msgspec.json.decode(row.body, type=_Precedent)
            return entry.origin, replace(entry.precedent, centre=row.vector)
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
