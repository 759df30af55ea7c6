import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from openworld.flows.store.read import export
from openworld.schemas.behavior import Behavior, Condition, Trait
from tests.flows.store.rows import CONTEXT, accepted, gap, update


def test_an_outcome_is_exported_with_where_it_belongs_now(cli, filled):
    first, second = map(json.loads, cli("export", "outcomes", "--format", "jsonl").stdout.splitlines())
    assert first == {
        "id": "o1",
        "time": "2026-01-01T00:00:00Z",
        "context_hash": CONTEXT,
        "text": "request 1",
        "failed": True,
        "error": "Timeout",
        "tools": ["search", "pay"],
        "result": "novel_outlier",
        "novelty": 0.5,
        "cluster_id": "cc44",
        "gap_id": "aa11",
        "response": None,
        "steps": None,
        "turns": None,
        "tokens": None,
        "seconds": None,
        "attributes": None,
        "verdict_source": "given",
        "signals": [],
        **dict.fromkeys(("session_id", "user_id", "release", "url")),
        "timed": True,
        "number": 1,
        "failure_probability": None,
    }
    assert (second["failed"], second["gap_id"]) == (None, None)


@pytest.mark.parametrize(("name", "count"), [("outcomes", 2), ("gaps", 3), ("events", 2)])
def test_every_format_has_the_same_rows(cli, filled, name, count):
    for ending in ("jsonl", "csv", "parquet"):
        assert f"Wrote {count} {name}" in cli("export", name, "--output", f"out.{ending}").stderr
    key = "event_id" if name == "events" else "id"
    lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    cells = list(csv.DictReader(io.StringIO(Path("out.csv").read_text())))
    table = pq.read_table("out.parquet")
    assert [row[key] for row in lines] == [row[key] for row in cells] == table[key].to_pylist()
    assert set(lines[0]) <= set(cells[0]) == set(table.column_names)


def test_parquet_is_typed_and_versioned_even_when_empty(cli, store):
    schema = pq.read_schema(io.BytesIO(cli("export", "outcomes", "--format", "parquet").stdout_bytes))
    assert schema.field("time").type == pa.timestamp("us", "UTC")
    assert schema.field("failed").type == pa.bool_()
    assert schema.field("tools").type.value_type == pa.string()
    assert schema.metadata[b"openworld.schema_version"] == b"1"


def test_parquet_has_a_gaps_behavior(cli, store):
    behavior = Behavior(conditions=(Condition(Trait.CALLS, "refund"),), facts=(("release", "v7"),))
    store.write([update(1, gaps=[gap("aa11", behavior=behavior)])])
    table = pq.read_table(io.BytesIO(cli("export", "gaps", "--format", "parquet").stdout_bytes))
    assert table["behavior"].to_pylist() == [json.loads(cli("export", "gaps").stdout)["behavior"]]


def test_csv_holds_no_formula(cli, store):
    texts = ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\r=1"]
    store.write(
        [update(1, outcomes=[accepted(n, text=text) for n, text in enumerate([*texts, 'a,"b"\n=c'])])]
    )
    rows = csv.DictReader(io.StringIO(cli("export", "outcomes", "--format", "csv").stdout, newline=""))
    assert [row["text"] for row in rows] == [*(f"'{text}" for text in texts), 'a,"b"\n=c']


def test_a_json_line_is_one_line_to_any_reader(cli, store):
    text = "a\u2028b\x85c\nd"
    store.write([update(1, outcomes=[accepted(1, text=text)])])
    assert [json.loads(line)["text"] for line in cli("export", "outcomes").stdout.splitlines()] == [text]


def test_a_failed_export_leaves_the_old_file(cli, filled, monkeypatch):
    def fill_the_disk(dataset, rows, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(export.WRITERS, "jsonl", fill_the_disk)
    Path("out.jsonl").write_text("old")
    result = cli("export", "gaps", "--output", "out.jsonl", status=1)
    assert result.stderr == "Error: cannot write out.jsonl: No space left on device\n"
    assert {path.name: path.read_text() for path in Path().iterdir() if path.is_file()} == {
        "out.jsonl": "old"
    }


def test_a_closed_pipe_ends_the_export_quietly(store):
    store.write([update(1, outcomes=[accepted(number) for number in range(2000)])])
    command = [sys.executable, "-m", "openworld", "export", "outcomes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_json_is_the_same_rows_as_one_array(cli, filled):
    lines = cli("export", "outcomes").stdout.splitlines()
    assert json.loads(cli("export", "outcomes", "--json").stdout) == [json.loads(line) for line in lines]
