"""Streams the store's outcomes, gaps or events to JSON Lines, JSON, CSV or Parquet."""

import codecs
import csv
import re
from collections.abc import Callable, Iterable
from itertools import count
from typing import BinaryIO, NamedTuple, get_args

import msgspec

from openworld.flows.store.database import parts
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.flows.store.read.reader import Reader
from openworld.schemas.base import Value
from openworld.schemas.events import Event
from openworld.schemas.gap import Gap

# Valid inside a JSON string, but a line break to some readers and a control to some terminals.
_BARE_CONTROL = re.compile(rb"\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]")
_FORMULA = re.compile(r"[\t\r\n]|[\s\0]*[-=+@－＝＋＠]")
_GROUP_ROWS = 10_000  # of Parquet, held in memory at once. Larger row groups would compress a little better


class Dataset(NamedTuple):
    kinds: tuple[type[Value], ...]
    read: Callable[[Reader], Iterable[Value]]


def write_export(reader: Reader, name: str, format: str, file: BinaryIO) -> int:
    """Write one of `DATASETS` with one of `WRITERS`, and count its rows."""
    dataset, counter = DATASETS[name], count()
    WRITERS[format](dataset, (row for row, _ in zip(dataset.read(reader), counter, strict=False)), file)
    return next(counter)


def _write_jsonl(dataset: Dataset, rows: Iterable[Value], file: BinaryIO) -> None:
    file.writelines(_json(row) + b"\n" for row in rows)


def _write_json(dataset: Dataset, rows: Iterable[Value], file: BinaryIO) -> None:
    file.write(b"[")
    file.writelines((b",\n" if place else b"") + _json(row) for place, row in enumerate(rows))
    file.write(b"]\n")


def _write_csv(dataset: Dataset, rows: Iterable[Value], file: BinaryIO) -> None:
    """Null is an empty cell, and a list or a map is JSON."""
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    names = [name for kind in dataset.kinds for name in kind.__struct_fields__]
    columns = dict.fromkeys(["type", *names] if len(dataset.kinds) > 1 else names)
    writer.writerow(columns)
    writer.writerows([_cell(row.get(name)) for name in columns] for row in map(msgspec.to_builtins, rows))


def _write_parquet(dataset: Dataset, rows: Iterable[Value], file: BinaryIO) -> None:
    """Events have the same columns here as in their sinks."""
    from pyarrow.parquet import ParquetWriter  # slow to import

    from openworld.schemas.arrow import EVENT_SCHEMA, schema_of, to_table

    schema = EVENT_SCHEMA if len(dataset.kinds) > 1 else schema_of(*dataset.kinds)
    with ParquetWriter(file, schema, compression="zstd") as writer:
        for group in parts(rows, _GROUP_ROWS):
            writer.write_table(to_table(group, schema))


def _json(row: Value) -> bytes:
    return _BARE_CONTROL.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), msgspec.json.encode(row))


def _cell(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return msgspec.json.encode(value).decode()
    return f"'{value}" if _FORMULA.match(value) else value  # a spreadsheet shows it, and does not run it


DATASETS = {
    "outcomes": Dataset((StoredOutcome,), Reader.outcomes),
    "gaps": Dataset((Gap,), Reader.gaps),
    "events": Dataset(get_args(Event), Reader.events),
}
WRITERS = {"jsonl": _write_jsonl, "json": _write_json, "csv": _write_csv, "parquet": _write_parquet}
