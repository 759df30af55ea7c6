"""However a run is split, stopped or killed, it ends with the results of one clean run."""

import json
import os
import random
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from openworld.flows.state.folder import is_running
from openworld.flows.store import open_store
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError
from tests.flows.traffic import in_order, stored, traffic, write

LINES = traffic(1200)
CONFIG = """
[embedding]
backend = "projection"
[recovery]
snapshot_seconds = 0.1
[sinks]
novelty = ["events.jsonl", "events.parquet"]
gaps = ["events.jsonl", "events.parquet"]
feedback = ["events.jsonl", "events.parquet"]
"""


class Job:
    """A working folder, and the processes started in it."""

    def __init__(self, folder):
        self.folder = folder
        self.state = folder / ".openworld"
        self.processes = []
        (folder / "config.toml").write_text(CONFIG)
        write(folder / "all.jsonl", LINES)

    def start(self, *arguments, module="openworld", variables=(), **options):
        process = subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            cwd=self.folder,
            env={**os.environ, "OPENWORLD_CONFIG": "config.toml", **dict(variables)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self.processes.append(process)
        return process

    def run(self, *arguments, expect=0, stdin_text=None, **options):
        process = self.start(*arguments, stdin=subprocess.PIPE, **options)
        _, errors = process.communicate(stdin_text, timeout=120)
        assert process.returncode == expect, errors
        assert "Exception ignored" not in errors, errors
        return errors

    def outcome_count(self):
        try:
            with (
                closing(open_store(StoreConfig(), self.state, create=False)) as store,
                store.reading() as reader,
            ):
                return sum(context.outcome_count for context in reader.contexts())
        except OpenworldError:
            return 0

    def results(self):
        results = stored(self.state)
        copied = in_order(map(json.loads, (self.folder / "events.jsonl").read_text().splitlines()))
        assert copied == results["events"]
        rows = in_order(pq.read_table(self.folder / "events.parquet").to_pylist())
        assert [row["event_id"] for row in rows] == [event["event_id"] for event in copied]
        return results


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_work(job, target):
    """Wait until a run that has just started has written to the store, and has counted `target` outcomes."""
    before = job.outcome_count()
    wait_until(lambda: job.outcome_count() != before or before > 1150)
    wait_until(lambda: job.outcome_count() >= target)


def assert_same(results, clean):
    for name in clean:
        assert results[name] == clean[name], name


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    yield job
    for process in job.processes:
        with process:
            process.kill()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("clean"))
    job.run("run", "all.jsonl", variables={"OPENWORLD_RECOVERY_SNAPSHOT_SECONDS": "600"})
    results = job.results()
    assert len(results["outcomes"]) == len(LINES) - len(results["rejects"])
    assert any(gap["status"] == "confirmed" for gap in results["gaps"])
    return results


def test_two_halves_and_then_the_file_twice_equal_one_run(job, clean):
    job.run("run", write(job.folder / "first.jsonl", LINES[:600]))
    job.run("run", "-", stdin_text="".join(LINES[600:]))
    assert_same(job.results(), clean)
    job.run("run", "all.jsonl", "all.jsonl")
    results = job.results()
    results["rejects"] = sorted(set(results["rejects"]))  # a bad line is reported for each place it is in
    assert_same(results, clean)


def test_killing_at_random_moments_equals_one_run(job, clean):
    chance, kills = random.Random(int(os.environ.get("KILL_SEED", 1))), 0
    for target in sorted(chance.sample(range(1, 800), 3)):
        process = job.start("run", "all.jsonl", "--follow")
        wait_for_work(job, target)
        time.sleep(chance.uniform(0, 0.05))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        kills += job.outcome_count() < len(clean["outcomes"])
    assert kills >= 1, "too few kills came before the end of the file"
    job.run("run", "all.jsonl")
    assert_same(job.results(), clean)


def test_following_refuses_a_second_run_and_drains_on_sigterm(job, clean):
    log = Path(write(job.folder / "log.jsonl", LINES[:400]))
    process = job.start("run", "log.jsonl", "--follow")
    wait_until(lambda: job.outcome_count() == 396)
    assert "another run is using" in job.run("run", "all.jsonl", expect=1)
    log.rename(job.folder / "log.jsonl.1")
    write(log, LINES[400:])
    wait_until(lambda: job.outcome_count() > 396)
    process.terminate()
    assert process.wait(timeout=60) == 0
    assert not is_running(job.state)
    job.run("run", "log.jsonl")
    assert_same(job.results(), clean)


def room_for(kilobytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes * 1024,) * 2)


def test_a_full_disk_is_one_line_and_the_next_run_recovers(job, clean):
    for kilobytes in (16, 500):
        errors = job.run("run", "all.jsonl", expect=1, preexec_fn=room_for(kilobytes))
        assert re.fullmatch("Error: cannot .*\n", errors)
    job.run("run", "all.jsonl")
    assert_same(job.results(), clean)


def test_a_snapshot_that_does_not_fit_is_one_line_and_the_next_run_recovers(job):
    (job.folder / "config.toml").write_text('embedding.backend = "projection"')
    # Copies fill the snapshot with vectors, and give the store next to nothing to write on a resume.
    copies = [json.dumps({"id": str(n), "text": "Any news?", "success": True}) + "\n" for n in range(901)]
    job.run("run", write(job.folder / "first.jsonl", copies[:900]))
    more = write(job.folder / "more.jsonl", copies[900:])
    errors = job.run("run", more, expect=1, preexec_fn=room_for(300))
    assert re.fullmatch("Error: cannot write to the state folder .*disk.*\n", errors)
    job.run("run", more)
    assert job.outcome_count() == 901


def test_bytewaxs_launcher_resumes_the_same_state_with_or_without_its_recovery_flag(job, clean):
    for number in range(3):
        write(job.folder / f"{number}.jsonl", LINES[400 * number : 400 * (number + 1)])
    flags = ["-r", ".openworld/recovery", "-s", "1", "-b", "0"]
    job.run("openworld.job:flow('0.jsonl')", *flags, module="bytewax.run")
    job.run("run", "1.jsonl")
    job.run("openworld.job:flow", "-w", "2", module="bytewax.run", variables={"OPENWORLD_SOURCES": "2.jsonl"})
    assert_same(job.results(), clean)
    flags[1] = "elsewhere"
    assert "recovers from" in job.run("openworld.job:flow('0.jsonl')", *flags, module="bytewax.run", expect=2)


FAILS_TO_FINISH = """
from concurrent.futures import ThreadPoolExecutor

from openworld.flows.sinks.events import EventFileSink
from openworld.job import flow
from openworld.schemas.errors import OpenworldError

def finish(sink):
    with ThreadPoolExecutor() as pool:  # which an interpreter that is shutting down refuses
        raise {error}(pool.submit(str, "no room").result())

EventFileSink.finish = finish
"""


@pytest.mark.parametrize(("error", "said"), [("OpenworldError", "Error"), ("ValueError", "ValueError")])
def test_bytewaxs_launcher_finishes_before_python_shuts_down_and_fails_if_it_cannot(job, error, said):
    (job.folder / "faulty.py").write_text(FAILS_TO_FINISH.format(error=error))
    write(job.folder / "few.jsonl", LINES[:5])
    flags = ["-r", ".openworld/recovery", "-s", "1", "-b", "0"]
    errors = job.run("faulty:flow('few.jsonl')", *flags, module="bytewax.run", expect=1)
    assert errors.endswith(f"{said}: no room\n")
