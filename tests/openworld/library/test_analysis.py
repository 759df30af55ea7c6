import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import openworld
from openworld.cli import main
from tests.flows.traffic import traffic, write

LINES = traffic(600)
RECORDS = [json.loads(line) for line in LINES if "broken" not in line]


@pytest.fixture(autouse=True)
def _new_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")


def ids(report):
    return [gap.id for gap in report.gaps]


def test_the_report_is_what_a_run_finds_and_no_file_is_left(tmp_path, monkeypatch):
    def cli(*words):
        return CliRunner().invoke(main, words, catch_exceptions=False).stdout

    path = write(tmp_path / "run.jsonl", LINES)
    elsewhere = {"store": {"url": "sqlite:///other.sqlite", "retention_days": 0.01}}
    report = openworld.analyze(path, config=elsewhere)
    assert [each.name for each in tmp_path.iterdir()] == ["run.jsonl"]

    cli("run", path)
    cli("export", "outcomes", "-o", "outcomes.parquet")
    assert report.gaps
    assert json.loads(msgspec.json.encode(list(report.gaps))) == json.loads(cli("gaps", "list", "--json"))
    assert [each.id for each in report.clusters] == [
        each["id"] for each in json.loads(cli("novelty", "clusters", "--json"))
    ]
    assert report.outcomes.to_pylist() == pq.read_table("outcomes.parquet").to_pylist()
    assert [reject.position for reject in report.rejects] == list(range(97, 600, 97))
    for kind in (list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist):
        assert openworld.analyze(kind(RECORDS)).gaps == report.gaps


def test_it_runs_on_threads_at_once_and_inside_an_event_loop():
    async def cell():
        return openworld.analyze(RECORDS)

    with ThreadPoolExecutor(2) as threads:
        one, other = threads.map(openworld.analyze, [RECORDS, RECORDS])
    assert ids(one) == ids(other) == ids(asyncio.run(cell())) != []


WATCHER = """
import gc, logging, os, signal, sys, threading

def look():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    logs = [(log.level, list(log.handlers)) for log in map(logging.getLogger, (None, "openworld"))]
    streams = sys.stderr, sys.stderr.fileno(), os.fstat(2).st_ino, os.fstat(1).st_ino
    return handlers, logs, streams, gc.get_threshold(), gc.isenabled(), sys.excepthook, os.getcwd()

before, during = look(), []
import openworld
openworld.Client
assert not {"numpy", "pyarrow", "bytewax", "msgspec"} & set(sys.modules)

from openworld.operators.context.detector import Detector
take = Detector.take
Detector.take = lambda *arguments: during.append(look()) or take(*arguments)
for _ in range(2):
    assert openworld.analyze("run.jsonl").gaps
assert during and all(each == before for each in [*during, look()])
assert threading.active_count() == 1
"""


def test_the_process_is_left_alone_during_and_after(tmp_path, request):
    write(tmp_path / "run.jsonl", LINES)
    env = os.environ | {"PYTHONPATH": str(request.config.rootpath)}

    result = subprocess.run([sys.executable, "-c", WATCHER], env=env, capture_output=True, check=False)

    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


@pytest.fixture
def _interruptible():
    """A shell starts a background job with SIGINT ignored, and Python then installs no handler for it."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("_interruptible")
def test_an_interrupt_ends_the_call_quietly(monkeypatch, capfd):
    batches = []

    def interrupt(store, updates):
        if not batches:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        batches.append(updates)

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr("openworld.flows.store.Store.write", interrupt)
        openworld.analyze(traffic(9_000))
        pytest.fail("the interrupt was lost")

    assert sum(len(update.outcomes) for updates in batches for update in updates) < 8_000
    assert capfd.readouterr() == ("", "")
    assert openworld.analyze(RECORDS).gaps


@pytest.mark.parametrize(
    ("source", "options", "error", "words"),
    [
        (None, {}, TypeError, "not NoneType"),
        ({"text": "one record"}, {}, TypeError, "not dict"),
        ("missing.jsonl", {}, FileNotFoundError, "missing.jsonl"),
        (["missing.jsonl"], {}, FileNotFoundError, "missing.jsonl"),
        ([], {"format": "xml"}, ValueError, "unknown format"),
        ([], {"format": "csv"}, ValueError, "is for files"),
        ([], {"map": {"txt": "question"}}, ValueError, "did you mean text"),
        ([], {"map": "text=question"}, TypeError, "map must be"),
        ([], {"config": {"gaps": {"window_hour": 1}}}, ValueError, "did you mean gaps.window_hours"),
        ([], {"config": {"gaps": {"window_hours": -1}}}, ValueError, "must be a number"),
        ([], {"config": "missing.toml"}, ValueError, "missing.toml"),
        ([], {"config": 3}, TypeError, "config must be"),
    ],
)
def test_a_bad_argument_raises(source, options, error, words):
    with pytest.raises(error, match=words):
        openworld.analyze(source, **options)


def test_the_report_says_why_it_may_have_found_nothing():
    frame = pd.DataFrame({"asked": ["reset my password"], "graded": [False]})

    assert "no outcomes" in repr(openworld.analyze([]))
    assert "No record could be used" in repr(openworld.analyze(frame))
    assert "No outcome has a verdict" in repr(openworld.analyze(frame, map={"text": "asked"}))
    assert "repeats: 1" in repr(openworld.analyze(RECORDS[:1] * 2))
    mapped = openworld.analyze(frame, map={"text": "asked", "success": "graded"})
    assert (mapped.outcomes["failed"].to_pylist(), mapped.warnings) == ([True], [])


def test_users_text_stays_text_in_a_notebook():
    markup = "<img src=x onerror=alert(1)>"
    records = [each | {"text": f"{markup} {each['text']}", "context": {"tenant": markup}} for each in RECORDS]

    report = openworld.analyze([*records, {"text": markup, "success": markup}])

    for shown in (report, report.gaps, report.clusters, report.rejects):
        html = shown._repr_html_()
        assert "<table" in html
        assert "&lt;img" in html
        assert "<img" not in html
