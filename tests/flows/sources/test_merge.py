"""The files of one run are one log."""

import errno
import gzip
import io
import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from openworld.flows.sources import files, spool
from openworld.operators.join.join import Join
from openworld.schemas.config import Config, TracesConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import Rescore
from tests.flows.formats.test_claude_code import answer, typed
from tests.flows.formats.test_claude_code import log as session
from tests.flows.sources.test_files import append, follow_until, line, texts

START = 1_760_000_000


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def at(minute, **fields):
    return {"id": f"r{minute}", "time": START + 60 * minute, "text": f"request {minute}"} | fields


def otlp(trace, number, minute):
    span = {
        "traceId": f"{trace:032x}",
        "spanId": f"{number + 1:016x}",
        "parentSpanId": f"{1:016x}" if number else "",
        "startTimeUnixNano": str((START + 60 * minute) * 10**9),
        "attributes": [{"key": "input.value", "value": {"stringValue": f"request {minute}"}}],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


@pytest.mark.parametrize("follow", [False, True])
def test_files_that_overlap_in_time_are_merged(runs, tmp_path, follow):
    write(tmp_path / "a", map(at, [1, 4, 7, 0]))
    write(tmp_path / "b", map(at, [8, 5, 2]))
    write(tmp_path / "c", map(at, [3, 6]))
    runs.start(tmp_path, follow=follow)
    records = follow_until(runs, 9) if follow else runs.read(tmp_path)
    assert texts(records) == [f"request {n}" for n in range(9)]


@pytest.mark.parametrize("step", [1, -1])
def test_equal_times_keep_their_order_in_an_export_either_way_round(runs, tmp_path, step):
    rows = [at(n // 2, text=str(n)) for n in range(6)]
    assert texts(runs.read(write(tmp_path / "log", rows[::step]))) == list("012345")


@pytest.mark.parametrize("step", [1, -1])
def test_scores_meet_their_outcomes_whichever_file_comes_first_and_none_has_to_wait(runs, tmp_path, step):
    outcomes = write(tmp_path / "outcomes", map(at, range(50)))
    scores = write(tmp_path / "scores", ({"id": f"r{n}", "success": False} for n in range(50)))
    join = Join(Config(traces=TracesConfig(waiting_scores=1, remembered_ids=2)))
    joined = list(join.take(runs.read(*[outcomes, scores][::step])))
    assert [type(item) for item in joined] == [Outcome, Rescore] * 50
    assert [item.id for item in joined[::2]] == [item.outcome_id for item in joined[1::2]]


def test_a_score_for_a_reused_id_goes_to_the_outcome_that_was_read_before_it(runs, tmp_path):
    first, second = (at(n, id="0") for n in (1, 2))
    log = write(
        tmp_path / "log", [second, {"id": "0", "success": True}, first, {"id": "0", "success": False}]
    )
    assert [(getattr(each, "text", None), each.success) for each in runs.read(log)] == [
        ("request 1", None),
        (None, False),
        ("request 2", None),
        (None, True),
    ]


def test_traces_spread_over_files_are_whole_and_in_order_among_the_outcomes(runs, tmp_path):
    write(tmp_path / "children", (otlp(n, 1, n + 20) for n in range(1, 10, 2)))
    write(tmp_path / "outcomes", map(at, range(0, 10, 2)))
    write(tmp_path / "roots", (otlp(n, 0, n) for n in range(9, 0, -2)))
    write(tmp_path / "scores", [{"trace_id": f"{3:032x}", "name": "helpfulness", "score": 0}])
    joined = Join(Config(traces=TracesConfig(waiting_spans=3))).take(runs.read(tmp_path))
    assert [(each.text, each.success, each.replaces) for each in joined] == [
        (f"request {n}", False if n == 3 else None, None) for n in range(10)
    ]


def test_a_copy_and_a_longer_copy_in_one_run_are_read_once(runs, tmp_path):
    write(tmp_path / "a", map(at, [2, 1]))
    shutil.copy(tmp_path / "a", tmp_path / "b")
    write(tmp_path / "c", map(at, [2, 1, 0]))
    assert texts(runs.read(tmp_path)) == ["request 0", "request 1", "request 2"]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=8), min_size=1, max_size=3),
    st.lists(st.tuples(st.integers(1, 12), st.booleans()), max_size=5),
)
def test_stopping_anywhere_changes_nothing(runs, tmp_path_factory, monkeypatch, contents, stops):
    monkeypatch.setattr(spool, "BATCH_BYTES", 1)
    monkeypatch.setattr(files, "_BATCH_CHUNKS", 1)
    folder = tmp_path_factory.mktemp("logs")
    for name, rows in enumerate(contents):
        lines = ({"id": f"r{n}", "success": True} if is_score else at(n) for n, is_score in rows)
        write(folder / f"{name}.jsonl", [at(9, id=name), *lines])
    runs.snapshot = None
    whole, parts = runs.read(folder), []
    runs.snapshot = None
    for batches, then_triage in stops:
        runs.start(folder)
        try:
            for _ in range(batches * 2):
                parts += runs.batch()
        except StopIteration:
            pass
        runs.snapshot = runs.partition.snapshot()
        runs.partition.close()
        parts += runs.read() if then_triage else []
    assert parts + runs.read(folder) == whole


def test_an_interrupted_merge_loses_nothing_when_its_files_are_given_apart(runs, tmp_path):
    paths = [write(tmp_path / str(n), map(at, range(n, 3_000, 2))) for n in range(2)]
    runs.start(*paths)
    records = runs.poll()
    runs.partition.close()
    assert 0 < len(records) < 3_000
    records += runs.read(paths[1]) + runs.read(paths[0])
    assert sorted(each.id for each in records) == sorted(f"r{n}" for n in range(3_000))


@pytest.mark.parametrize(
    "as_file",
    [
        lambda rows: "time,text\n" + "".join(f"{row['time']},{row['text']}\n" for row in rows),
        lambda rows: "".join(line(row["text"]) for row in rows),
        json.dumps,
        lambda rows: json.dumps(rows, indent=1),
        lambda rows: json.dumps({"results": rows}),
    ],
    ids=["csv", "no times", "array", "pretty array", "wrapper"],
)
def test_default_ids_survive_a_re_export_and_tell_equal_rows_apart(runs, tmp_path, as_file):
    rows, path = [at(n, id=None) for n in (3, 2, 1, 1)], tmp_path / "export"
    path.write_text(as_file(rows[1:]))
    monday = {each.id for each in runs.read(path)}
    path.write_text(as_file(rows))
    tuesday = {each.id for each in runs.read(path)}
    assert (len(monday), len(tuesday), monday < tuesday) == (3, 4, True)


def test_an_equal_line_that_is_appended_later_is_another_outcome(runs, tmp_path):
    ids = set()
    for _ in range(3):
        append(tmp_path / "log", line("hello"))
        ids |= {each.id for each in runs.read(tmp_path / "log")}
    assert len(ids) == 3


@pytest.mark.parametrize(
    ("name", "time", "is_same"),
    [
        ("app.log.1.gz", START, True),
        ("app.log-20260302.gz", START, True),
        ("app (1).log", START, True),
        ("app2.log", START, False),
        ("app.log.1.gz", None, False),
    ],
)
def test_a_timed_log_keeps_its_default_ids_when_it_is_rotated(runs, tmp_path, name, time, is_same):
    [first] = runs.read(log := write(tmp_path / "app.log", [{"text": "hello", "time": time}]))
    (tmp_path / name).write_bytes(gzip.compress(log.read_bytes()))
    [second] = runs.read(tmp_path / name)
    assert (first.id == second.id) is is_same


def test_a_claude_code_session_that_is_resumed_weeks_later_keeps_its_place_in_time(runs, tmp_path):
    def request(day):
        when = {"timestamp": f"2026-03-{day:02}T09:00:00Z", "uuid": f"u{day}"}
        return [typed(f"Fix the build of day {day}") | when, answer("Fixed.")]

    (tmp_path / "resumed.jsonl").write_bytes(session(*request(1), *request(29)))
    (tmp_path / "short.jsonl").write_bytes(session(*request(2), *request(3)))
    assert [each.text.split()[-1] for each in runs.read(tmp_path)] == ["1", "2", "3", "29"]


def test_a_log_too_large_to_hold_is_sorted_on_disk(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_HELD_BYTES", 1_000)
    records = runs.read(write(tmp_path / "log", map(at, range(200, 0, -1))))
    assert [record.id for record in records] == [f"r{minute}" for minute in range(1, 201)]


def test_a_full_temporary_folder_is_not_blamed_on_the_log(runs, tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spool, "SpooledTemporaryFile", lambda *_, **__: Full())
    with pytest.raises(OpenworldError, match=r"No space left on device\. Set TMPDIR"):
        runs.read(write(tmp_path / "log", [at(1)]))
