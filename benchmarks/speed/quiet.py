"""Rows of a job that follows a pipe and has little to do."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.speed.processes import Process, run_arguments
from benchmarks.speed.runs import Row, Runs, beside
from benchmarks.speed.traffic import encode

BEFORE, TIMED, A_SECOND = 600, 80, 4  # outcomes
# Short epochs show in a minute what the default ones show in ten.
EPOCH_SECONDS, EPOCHS, IDLE_SECONDS = 0.5, 100, 10


def quiet(runs: Runs) -> Iterator[Row]:
    timed = runs.scaled(TIMED)
    lines = list(encode(runs.traffic.lines(BEFORE + timed), size=1))

    def each_outcome(code: Path | None) -> float:
        job = _following(runs, lines[:BEFORE], code)
        before = job.so_far()
        for line in lines[BEFORE:]:
            job.send(line)
            time.sleep(1 / A_SECOND)
        seconds = job.so_far().cpu_seconds - before.cpu_seconds
        job.finish(len(lines))
        return seconds / timed * 1000

    def idle(code: Path | None) -> float:
        job = _following(runs, lines[:1], code, recovery_snapshot_seconds=EPOCH_SECONDS)
        time.sleep(EPOCHS * EPOCH_SECONDS)
        before = job.so_far()
        time.sleep(IDLE_SECONDS)
        seconds = job.so_far().cpu_seconds - before.cpu_seconds
        job.finish(1)
        return seconds / IDLE_SECONDS

    yield beside(f"an outcome of a stream of {A_SECOND} a second", "{:.1f} ms", *map(each_outcome, runs.both))
    yield beside(
        f"a job with nothing to read, after {EPOCHS} snapshots", "{:.0%} of a core", *map(idle, runs.both)
    )


def _following(runs: Runs, first: list[bytes], code: Path | None, **settings: object) -> Process:
    """Return a job that has stored these outcomes."""
    state = runs.new_name()
    job = Process("openworld", *run_arguments("-", state, ["--follow"]), code=code, **settings)
    job.send(b"".join(first))
    while job.is_running() and _stored(state) < len(first):
        time.sleep(1)
    return job


def _stored(state: Path) -> int:
    address = f"{(state / 'store.sqlite').as_uri()}?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as store:
        return store.execute("SELECT count(*) FROM outcomes").fetchone()[0]
    return 0  # the job has not made its store yet
