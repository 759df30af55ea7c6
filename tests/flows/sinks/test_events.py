import json
import shutil
from datetime import UTC, datetime
from typing import get_args

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from openworld.flows.sinks.events import EventFileSink
from openworld.flows.sinks.parquet import ensure_events_file, move_events
from openworld.schemas.arrow import EVENT_SCHEMA, to_table
from openworld.schemas.config import SinksConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.events import Event, SolutionApplied, SolutionsGenerated
from openworld.schemas.solution import ReviewChange, Solution, Source

NOON = datetime(2025, 1, 1, 12, tzinfo=UTC)
SOLUTION = Solution(
    id="s", description="d", action=ReviewChange(NOON), confidence=0.7, source=Source.TEMPLATE
)


def event(number):
    return SolutionsGenerated(
        event_id=f"e{number}", context_hash="c", sequence=number, time=NOON, gap_id="g", solutions=(SOLUTION,)
    )


def applied(number):
    return SolutionApplied(
        event_id=f"e{number}", context_hash="c", sequence=number, time=NOON, gap_id="g", solution=SOLUTION
    )


def sequences(path):
    if path.suffix == ".parquet":
        return pq.read_table(path)["sequence"].to_pylist()
    return [json.loads(line)["sequence"] for line in path.read_text().splitlines()]


def prepared(path, **more):
    (path.parent / "state").mkdir(exist_ok=True)
    sink = EventFileSink(SinksConfig(gaps=(str(path),), **more), path.parent / "state")
    sink.prepare()
    return sink


def started(path, snapshot=None, **more):
    return prepared(path, **more).build_part("write_events", "files", snapshot)


@pytest.fixture(params=["events.jsonl", "events.parquet"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_each_stream_goes_to_its_own_files(path, tmp_path):
    sink = started(path, feedback=(str(tmp_path / "feedback.jsonl"),))
    sink.write_batch([event(1), applied(2)])
    sink.finish()
    assert (sequences(path), sequences(tmp_path / "feedback.jsonl")) == ([1], [2])


def test_new_state_adds_to_an_existing_file(path):
    for number in (1, 2):
        sink = started(path)
        sink.write_batch([event(number)])
        sink.finish()
        shutil.rmtree(path.parent / "state")
    assert sequences(path) == [1, 2]


def test_events_past_the_snapshot_are_taken_back_however_often_the_run_crashes(path):
    sink = started(path)
    sink.write_batch([event(1)])
    snapshot = sink.snapshot()
    sink.write_batch([event(2)])
    started(path, snapshot).write_batch([event(2), event(3)])
    sink = started(path, snapshot)
    sink.write_batch([event(2)])
    sink.finish()
    assert sequences(path) == [1, 2]


def test_a_crash_before_any_snapshot_is_taken_back_by_a_run_with_no_events(path):
    started(path).write_batch([event(1)])
    prepared(path).finish()
    assert sequences(path) == []


def test_what_others_add_between_runs_is_kept(tmp_path):
    path = tmp_path / "events.jsonl"
    sink = started(path)
    sink.write_batch([event(1)])
    snapshot = sink.snapshot()
    sink.finish()
    path.write_text(path.read_text() + '{"sequence": 99}')
    started(path, snapshot).write_batch([event(2)])
    started(path, snapshot).write_batch([event(2)])
    assert sequences(path) == [1, 99, 2]


def test_a_crash_while_publishing_parquet_adds_nothing_twice(tmp_path):
    path = tmp_path / "events.parquet"
    sink = started(path)
    sink.write_batch([event(1)])
    (spool,) = (tmp_path / "state").glob("spool-*")
    spooled = spool.read_bytes()
    sink.finish()
    spool.write_bytes(spooled)
    sink = started(path)
    sink.write_batch([event(2)])
    sink.finish()
    assert sequences(path) == [1, 2]


@pytest.mark.parametrize(
    "make", [lambda path: path.write_text("notes"), lambda path: pq.write_table(pa.table({"a": [1]}), path)]
)
def test_a_foreign_parquet_file_is_refused_and_left_alone(tmp_path, make):
    path = tmp_path / "events.parquet"
    make(path)
    before = path.read_bytes()
    with pytest.raises(OpenworldError, match=r"cannot add events to .*events\.parquet"):
        prepared(path)
    assert path.read_bytes() == before


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"sinks\.gaps: .*events\.csv must end in"):
        prepared(tmp_path / "events.csv")


def test_the_arrow_schema_has_a_column_for_each_field_of_each_event():
    fields = {field for kind in get_args(Event) for field in kind.__struct_fields__}
    assert set(EVENT_SCHEMA.names) == fields | {"type"}
    assert EVENT_SCHEMA.field("solution").type.names == list(Solution.__struct_fields__)


def test_a_row_keeps_its_type_its_zone_and_its_actions():
    generated, chosen = to_table([event(1), applied(2)], EVENT_SCHEMA).to_pylist()
    assert (generated["type"], generated["time"]) == ("solutions_generated", NOON)
    assert generated["solutions"] == [chosen["solution"]]
    assert json.loads(chosen["solution"]["action"])["kind"] == "review_change"


def test_a_crashed_state_folder_can_be_restored_from_a_copy(path):
    started(path).write_batch([event(1)])
    shutil.copytree((path.parent / "state").rename(path.parent / "backup"), path.parent / "state")
    sink = started(path)
    sink.write_batch([event(1)])
    sink.finish()
    assert sequences(path) == [1]


def test_a_parquet_file_with_the_fewer_columns_of_an_earlier_release_takes_more_events(tmp_path):
    path, spool = tmp_path / "events.parquet", tmp_path / "spool"
    pq.write_table(to_table([event(1)], EVENT_SCHEMA).drop_columns(["kind", "reopened"]), path)
    spool.write_bytes(msgspec.json.encode(applied(2)) + b"\n")
    ensure_events_file(path)
    move_events(spool, path)
    assert pq.read_table(path, columns=["sequence", "reopened"]).to_pydict() == {
        "sequence": [1, 2],
        "reopened": [None, None],
    }
