"""The same outcomes in each format, and ways to read them."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from openworld.flows.formats.parser import parse_message
from openworld.schemas.config import Config, InputConfig, LimitsConfig
from openworld.schemas.outcome import Origin, Outcome

NOW = 1_800_000_000.0
TEXTS = ["Book a room, please", 'Send the "NDA" to Zoë', "Café menu;\ntoday?", "Reset {my} [password]"]


def rows(count=4, step=timedelta(hours=100)):
    start = datetime(2025, 3, 3, 8, 30, tzinfo=UTC)
    return [
        {
            "id": f"r{n}",
            "timestamp": (start + n * step).isoformat(),
            "prompt": TEXTS[n % 4],
            "session_id": f"s{n % 3}",
            "passed": n % 2 == 0,
        }
        for n in range(count)
    ]


def as_csv(rows, separator=",", **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=separator, **{"lineterminator": "\n", **options})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_jsonl(rows, **options):
    return "".join(json.dumps(row, ensure_ascii=False, **options) + "\n" for row in rows).encode()


def as_parquet(rows):
    file = io.BytesIO()
    pq.write_table(rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows), file)
    return file.getvalue()


WRITERS = {
    "jsonl": as_jsonl,
    "array": lambda rows: json.dumps(rows).encode(),
    "pretty array": lambda rows: json.dumps(rows, indent=2).encode(),
    "documents": lambda rows: as_jsonl(rows, indent=1),
    "csv": as_csv,
    "tsv": lambda rows: as_csv(rows, "\t"),
    "utf-16 csv": lambda rows: as_csv(rows).decode().encode("utf-16"),
    "parquet": as_parquet,
    "gzip jsonl": lambda rows: gzip.compress(as_jsonl(rows), mtime=0),
    "gzip csv": lambda rows: gzip.compress(as_csv(rows), mtime=0),
}


def read(content, *entries, format=None, limits=None, **options):
    config = Config(input=InputConfig(map=entries, **options), limits=LimitsConfig(**limits or {}))
    payload = content.encode() if isinstance(content, str) else content
    return parse_message(payload, Origin("sample", 1), default_time=0, now=NOW, config=config, format=format)


def gist(records):
    """What should not depend on the format. A reject is its cause."""
    return [
        (each.id, each.time, each.text, each.session_id, each.success)
        if isinstance(each, Outcome)
        else each.cause
        for each in records
    ]


def expected(rows):
    return [
        (
            r["id"],
            datetime.fromisoformat(r["timestamp"]).timestamp(),
            r["prompt"],
            r["session_id"],
            r["passed"],
        )
        for r in rows
    ]
