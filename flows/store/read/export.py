"""Streams the store's outcomes, gaps or events to JSON Lines, JSON, CSV or Parquet."""

import codecs
import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO, get_args

import msgspec

from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.flows.store.read.reader import Reader
from openworld.schemas.base import Value
from openworld.schemas.events import Event
from openworld.schemas.gap import Gap

# Valid inside a JSON string, but a line break to some readers and a control to some terminals.
_BARE_CONTROL = re.compile(rb"\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]")
_FORMULA = re.compile(r"[\t\r\n]|[\s\0]*[-=+@－＝＋＠]")


@dataclass(frozen=True)
class Dataset:
    name: str
    columns: tuple[str, ...]
    read: Callable[[Reader], Iterable[Value]]


def write_jsonl(dataset: Dataset, rows: Iterable[Value], file: BinaryIO) -> int:
    count = 0
    for row in rows:
        file.write(_json(row) + b"\n")
        count += 1
    return count


def write_json(dataset: Dataset, rows: Iterable[Value], file: BinaryIO) -> int:
    count = 0
    file.write(b"[")
    for row in rows:
        file.write((b",\n" if count else b"") + _json(row))
        count += 1
    file.write(b"]\n")
    return count


def write_csv(dataset: Dataset, rows: Iterable[Value], file: BinaryIO) -> int:
    """Null is an empty cell, and a list or a map is JSON."""
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(dataset.columns)
    count = 0
    for row in rows:
        fields = msgspec.to_builtins(row)
        writer.writerow([_cell(fields.get(name)) for name in dataset.columns])
        count += 1
    return count


def write_parquet(dataset: Dataset, rows: Iterable[Value], file: BinaryIO) -> int:
    from openworld.flows.store.read import parquet

    return parquet.write(dataset.name, rows, file)


def _json(row: Value) -> bytes:
    return _BARE_CONTROL.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), msgspec.json.encode(row))


def _cell(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return msgspec.json.encode(value).decode()
    return f"'{value}" if _FORMULA.match(value) else value  # a spreadsheet shows it, and does not run it


_EVENT_COLUMNS = dict.fromkeys(name for kind in get_args(Event) for name in kind.__struct_fields__)

DATASETS = {
    dataset.name: dataset
    for dataset in (
        Dataset("outcomes", StoredOutcome.__struct_fields__, Reader.outcomes),
        Dataset("gaps", Gap.__struct_fields__, Reader.gaps),
        Dataset("events", ("type", *_EVENT_COLUMNS), Reader.events),
    )
}
WRITERS = {"jsonl": write_jsonl, "json": write_json, "csv": write_csv, "parquet": write_parquet}
