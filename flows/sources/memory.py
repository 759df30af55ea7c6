"""What a Python caller holds, as a source: paths, records, or a pandas, Polars or Arrow table.

Records become JSON Lines and a table becomes Parquet, in a file with no name. So they are read by the
same rules as a file is, with its columns, its dates and its order of time.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from tempfile import TemporaryFile
from typing import IO, Any, Protocol, TypeAlias

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.layouts import check_options
from openworld.flows.formats.objects import with_input
from openworld.flows.sources.bookmarks import Bookmarks
from openworld.flows.sources.files import Chunks, FileSource, Traversal
from openworld.flows.sources.listing import Entry, Listing
from openworld.flows.sources.spread import Spread
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError


class _Table(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = str | os.PathLike[str] | _Table | Iterable[object]

_FILE_LAYOUTS = ("json", "csv", "tsv", "parquet", "protobuf", "claude-code")


@contextmanager
def reading(
    source: Source, config: Config, format: str | None = None, spread: Spread | None = None
) -> Iterator[Chunks]:
    """Raise `TypeError` for what is no source. A bad record becomes a reject, numbered from 1."""
    check_options(config, format)
    with ExitStack() as stack:
        if paths := as_paths(source):
            (listing := Listing(paths)).check()
        elif format in _FILE_LAYOUTS:
            raise UsageError(f"the format {format!r} is for files, and this source is no path")
        else:
            file = stack.enter_context(TemporaryFile())
            if (table := _as_table(source)) is not None:
                # Uncompressed, so that the limit on how far a file may expand never applies.
                pq.write_table(table, file, compression="none")
                name = "table"
            else:
                _write_records(source, file)
                name, format = "records", format or "jsonl"
            file.flush()
            listing = Listing([Entry(name, os.fstat(file.fileno()), descriptor=file.fileno())])
            config = with_input(config, encoding="utf-8")
        files = FileSource(listing, config, format=format)
        yield stack.enter_context(closing(Traversal(files, Bookmarks(), spread).chunks()))


def as_paths(source: object) -> list[str]:
    """Return none unless the source is a path, or a list of paths."""
    if isinstance(source, str | os.PathLike):
        return [os.fsdecode(source)]
    if isinstance(source, list | tuple) and all(map(_is_path, source)):
        return [os.fsdecode(path) for path in source]
    return []


def _is_path(item: object) -> bool:
    """A string may also be a line of JSON."""
    return isinstance(item, os.PathLike) or (isinstance(item, str) and item.lstrip()[:1] not in ("{", "["))


def _as_table(source: Any) -> pa.Table | None:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")  # loaded, if the source is theirs
    if pandas and isinstance(source, pandas.DataFrame):
        named = [name for name in source.index.names if name is not None and name not in source.columns]
        columns = [
            (str(name), cells) for name, cells in (source.reset_index(named) if named else source).items()
        ]
    elif polars and isinstance(source, polars.LazyFrame | polars.DataFrame):
        columns = [(cells.name, cells) for cells in source.lazy().collect()]
    elif hasattr(source, "__arrow_c_stream__") and not (pandas and isinstance(source, pandas.Series)):
        table = pa.table(source)
        columns = list(zip(table.column_names, table.columns, strict=True))
    else:
        return None
    return pa.table([_column(cells) for _, cells in columns], [name for name, _ in columns])


def _column(cells: Any) -> pa.Array | pa.ChunkedArray:
    """Python objects may mix types, and Parquet lacks some. As text, a bad cell spoils only its row."""
    is_arrow, is_pandas = isinstance(cells, pa.ChunkedArray), hasattr(cells, "isna")
    if is_arrow or str(cells.dtype).lower() != "object":
        with suppress(pa.ArrowException, TypeError):
            column = cells if is_arrow else pa.array(cells) if is_pandas else cells.to_arrow()
            pq.write_table(pa.table({"trial": column[:1]}), pa.BufferOutputStream())
            return column
    values = cells.to_pylist() if is_arrow else cells.to_list()
    missing = cells.isna() if is_pandas else [value is None for value in values]
    return pa.array(
        [None if no else _cell(value) for value, no in zip(values, missing, strict=True)], pa.string()
    )


def _cell(cell: object) -> str:
    if isinstance(cell, date):
        return cell.isoformat()
    return valid_text(cell) if isinstance(cell, str) else _json(cell).decode()


def _write_records(source: object, file: IO[bytes]) -> None:
    if isinstance(source, Mapping | bytes | bytearray) or not isinstance(source, Iterable):
        raise TypeError(
            "the source must be a path, a list of records, or a pandas, Polars or Arrow table, "
            f"not {type(source).__name__}"
        )
    for record in source:
        if isinstance(record, str):  # such as the lines of an open file
            record = valid_text(record).encode()
        file.write((record.replace(b"\n", b" ") if isinstance(record, bytes) else _json(record)) + b"\n")


def _json(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=_plain)
    except (TypeError, ValueError, RecursionError):  # such as half a surrogate pair, or a cycle
        return as_bytes(value) or b'"a value that has no form in JSON"'


def _plain(value: Any) -> object:
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):  # Pydantic's
        return value.model_dump()
    is_time = getattr(getattr(value, "dtype", None), "kind", "") == "M"  # NumPy's
    return value.tolist() if hasattr(value, "tolist") and not is_time else str(value)
