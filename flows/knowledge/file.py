"""The knowledge file: one Parquet table, with its version, pipeline and checksum in the metadata."""

from hashlib import sha256
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from openworld.flows.knowledge.bundle import Bundle
from openworld.flows.knowledge.rows import Row, from_rows, to_rows
from openworld.flows.state.folder import Versioned
from openworld.flows.system.disk import attempt
from openworld.schemas.errors import OpenworldError
from openworld.schemas.pipeline import Pipeline

VERSION = 2
MAX_BYTES = 512 * 2**20  # on disk, and unpacked: about 500,000 fingerprints of the default model

_KEY = b"openworld.knowledge"
_MAGIC = b"PAR1"
_BATCH_ROWS = 1_024
_SCHEMA = pa.schema(
    pa.field(name, pa.binary() if name == "vector" else pa.string(), nullable=False) for name in Row._fields
)
_PLAIN = {"PLAIN", "RLE"}  # with a dictionary, rows could unpack to far more than the metadata says


class _Header(Versioned, frozen=True):
    pipeline: Pipeline | None
    sha256: str  # of the pipeline, the salts and the rows
    salts: Annotated[tuple[str, ...], msgspec.Meta(max_length=10_000)] = ()


def write_bundle(bundle: Bundle, file: BinaryIO) -> None:
    rows = [row for hash_, content in sorted(bundle.contexts.items()) for row in to_rows(hash_, content)]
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
        _check_size(path, file.seek(0, 2))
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
    contexts = from_rows(rows)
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
