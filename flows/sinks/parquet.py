"""Adding spooled events to a Parquet file. Parquet cannot be appended to, so the file is replaced whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from itertools import islice
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from openworld.flows.system.disk import attempt, replacing, sync
from openworld.schemas.arrow import EVENT_SCHEMA, to_table
from openworld.schemas.errors import OpenworldError
from openworld.schemas.events import Event

_ROW_GROUP = 50_000  # rows in memory at once, against how well the file compresses
_SPOOL_DIGEST = b"openworld.last_spool"


def ensure_events_file(path: Path) -> None:
    """Create the file with no rows, or check that the one there holds events."""
    with _writing(path):
        if not path.exists() or not path.stat().st_size:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                pq.write_table(EVENT_SCHEMA.empty_table(), draft)
        elif not _holds_events(pq.read_schema(path)):
            raise OpenworldError(f"cannot add events to {path}: it has other columns. Name another file")


def move_events(spool: Path, path: Path) -> None:
    """Add the spool's events to the file and empty the spool. Safe to repeat after a crash."""
    with _writing(path), spool.open("rb") as lines:
        if not spool.stat().st_size:
            return
        digest = file_digest(lines, "sha256").hexdigest().encode()
        if (pq.read_schema(path).metadata or {}).get(_SPOOL_DIGEST) != digest:
            lines.seek(0)
            schema = EVENT_SCHEMA.with_metadata({**EVENT_SCHEMA.metadata, _SPOOL_DIGEST: digest})
            decoder = msgspec.json.Decoder(Event)
            with (
                replacing(path) as draft,
                pq.ParquetFile(path) as old,
                pq.ParquetWriter(draft, schema) as new,
            ):
                for batch in old.iter_batches(_ROW_GROUP):
                    parts = EVENT_SCHEMA.empty_table(), pa.table(batch)  # it may lack newer columns
                    new.write_table(pa.concat_tables(parts, promote_options="default"))
                while events := [decoder.decode(line) for line in islice(lines, _ROW_GROUP)]:
                    new.write_table(to_table(events, EVENT_SCHEMA))
        os.truncate(spool, 0)
        sync(spool)


def _holds_events(schema: pa.Schema) -> bool:
    """An earlier release wrote fewer columns."""
    is_ours = EVENT_SCHEMA.metadata.items() <= (schema.metadata or {}).items()
    return is_ours and set(schema.names) <= set(EVENT_SCHEMA.names)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        with attempt("write to", path):
            yield
    except pa.ArrowInvalid as error:
        raise OpenworldError(f"cannot add events to {path}: it is not a Parquet file") from error
