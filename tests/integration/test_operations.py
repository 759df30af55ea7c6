"""Metrics, probes, logs and the drain, on real processes."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from tests.flows.monitoring.scraping import free_ports, get, scrape
from tests.flows.traffic import stored, traffic, write
from tests.integration.control_plane import eventually

LINES = traffic(800)
GOOD = sum("broken" not in line for line in LINES)
SETTINGS = {
    "OPENWORLD_EMBEDDING_BACKEND": "projection",
    "OPENWORLD_RECOVERY_SNAPSHOT_SECONDS": "0.2",
    "OPENWORLD_LOG_FORMAT": "json",
}


@pytest.fixture
def port():
    """A free port with another above it."""
    while True:
        [port] = free_ports(1)
        with socket.socket() as above:
            try:
                above.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
        return port


@pytest.fixture
def start(tmp_path, port):
    write(tmp_path / "all.jsonl", LINES)
    with ExitStack() as stack:

        def start(*words, **settings):
            variables = {f"OPENWORLD_{name.upper()}": str(value) for name, value in settings.items()}
            process = subprocess.Popen(
                [sys.executable, "-m", "openworld", "run", "all.jsonl", "--follow", *words],
                cwd=tmp_path,
                env=os.environ | SETTINGS | {"OPENWORLD_METRICS_ADDRESS": str(port)} | variables,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def value(port, name, *labels):
    return scrape(port).get((f"openworld_{name}", *labels), 0)


def until(job, check):
    eventually(lambda: job.poll() is not None or check(), seconds=60)
    assert job.poll() is None, job.stderr.read()


def drain(process):
    process.terminate()
    log = process.communicate(timeout=60)[1]
    assert process.returncode == 0, log
    return [json.loads(line) for line in log.splitlines()]


def test_sigterm_saves_the_open_epoch_so_that_the_next_run_redoes_nothing(start, port, tmp_path):
    job = start(recovery_snapshot_seconds=600)  # so only the drain can save anything
    until(job, lambda: value(port, "outcomes_total"))
    last = drain(job)[-1]["message"]
    drained = len(stored(tmp_path / ".openworld")["outcomes"])
    assert f"is saved: {drained} accepted" in last

    job = start()
    until(job, lambda: value(port, "counted_outcomes") == GOOD)
    until(job, lambda: value(port, "outcomes_total") == GOOD - drained)
    assert value(port, "repeats_total") == 0
    gaps = stored(tmp_path / ".openworld")["gaps"]
    assert value(port, "gaps", "confirmed") == sum(gap["status"] == "confirmed" for gap in gaps) > 0


def test_health_holds_while_idle_and_fails_while_a_write_hangs(start, port, tmp_path):
    job = start(metrics_stall_seconds=3)
    until(job, lambda: value(port, "counted_outcomes") == GOOD)
    assert value(port, "snapshot_bytes_sum") > 0
    idle_until = value(port, "last_snapshot_timestamp_seconds") + 4
    until(job, lambda: value(port, "last_snapshot_timestamp_seconds") > idle_until)
    assert get(port, "/healthz") == get(port, "/readyz") == (200, "running\n")

    with closing(sqlite3.connect(tmp_path / ".openworld/store.sqlite")) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        with (tmp_path / "all.jsonl").open("a") as file:
            file.write(traffic(1, seed=2)[0])
        until(job, lambda: get(port, "/healthz") == (503, "stuck\n"))
    until(job, lambda: get(port, "/readyz")[0] == 200)
    [error] = [line["message"] for line in drain(job) if line["level"] == "error"]
    assert "stuck" in error
    assert "write_batch" in error


def test_the_processes_of_one_machine_serve_on_ports_of_their_own_and_add_up(start, port):
    job = start("--processes", "2")

    def total(name):
        return value(port, name) + value(port + 1, name)

    until(job, lambda: total("outcomes_total") == total("counted_outcomes") == GOOD)
    until(job, lambda: total("rejects_total") == len(LINES) - GOOD)
    until(job, lambda: get(port, "/readyz")[0] == get(port + 1, "/readyz")[0] == 200)
    assert value(port + 1, "embedded_texts_total") > 0
    assert {line["level"] for line in drain(job)} == {"info"}
