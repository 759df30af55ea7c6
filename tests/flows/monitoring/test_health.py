import os
from threading import Event
from types import SimpleNamespace

import pytest

from openworld.flows.counters import Counters
from openworld.flows.monitoring import Monitor, Phase
from openworld.schemas.config import ClusterConfig, Config, MetricsConfig, RecoveryConfig

STALL, EPOCH = 60, 5


class Run:
    """A clock to move by hand, and a recovery folder that an earlier run has written to."""

    def __init__(self, folder):
        self.folder = folder
        self.time = 1_000
        (folder / "part-0.sqlite3").touch()
        self.save()
        self.time += 1
        self.stop = Event()

    def watching(self, epoch=EPOCH):
        config = Config(
            metrics=MetricsConfig(stall_seconds=STALL),
            recovery=RecoveryConfig(snapshot_seconds=epoch),
            cluster=ClusterConfig(process_id=1),  # which asks no store
        )
        self.monitor = Monitor(config, Counters())
        return self.monitor.watching(None, self.folder, self.stop)

    def work(self):
        self.monitor.timed(lambda *_: None)("a pipeline", [])

    def last_snapshot(self):
        return self.monitor.registry.get_sample_value("openworld_last_snapshot_timestamp_seconds")

    def save(self, content=b"pages", name="part-0.sqlite3-wal"):
        (self.folder / name).write_bytes(content)
        os.utime(self.folder / name, (self.time, self.time))

    def phase_after(self, seconds):
        self.time += seconds
        return self.monitor.phase()


@pytest.fixture
def run(tmp_path, monkeypatch):
    run = Run(tmp_path)
    monkeypatch.setattr("openworld.flows.monitoring.time", SimpleNamespace(time=lambda: run.time))
    return run


def test_only_a_write_of_this_run_makes_it_ready(run):
    with run.watching():
        run.work()
        run.save(b"", "part-1.sqlite3-wal")
        assert run.phase_after(1) is Phase.STARTING
        run.save()
        assert run.phase_after(1) is Phase.RUNNING


@pytest.mark.parametrize("move", [Run.save, Run.work], ids=["idle", "one long epoch"])
def test_a_flow_is_stuck_only_while_it_does_not_move(run, move):
    with run.watching():
        run.save()
        for _ in range(5):
            assert run.phase_after(STALL - 1) is Phase.RUNNING
            move(run)
        assert run.phase_after(STALL + 1) is Phase.STUCK
        move(run)
        assert run.phase_after(1) is Phase.RUNNING


def test_a_flow_that_hangs_before_its_first_snapshot_is_stuck(run):
    with run.watching():
        assert run.phase_after(STALL + 1) is Phase.STUCK


def test_a_model_may_take_any_time_to_load(run):
    with run.watching():
        run.save()
        assert run.monitor.timed(lambda *_: run.phase_after(100 * STALL))("a pipeline", []) is Phase.STARTING


def test_a_drain_is_not_ready_and_may_get_stuck_too(run):
    with run.watching():
        run.save()
        run.stop.set()
        assert run.phase_after(1) is Phase.STOPPING
        assert run.phase_after(STALL) is Phase.STUCK
    assert run.phase_after(100 * STALL) is Phase.STOPPING


def test_a_process_that_holds_no_partition_waits_for_no_snapshot(run):
    for file in run.folder.iterdir():
        file.unlink()
    with run.watching():
        assert run.phase_after(100 * STALL) is Phase.RUNNING


def test_the_write_that_starts_a_run_is_no_snapshot(run):
    with run.watching():
        run.time += 1
        run.save()
        assert run.last_snapshot() is None
        run.time += EPOCH
        run.save()
        assert run.last_snapshot() == run.time


def test_a_long_wait_between_snapshots_is_no_stall(run):
    with run.watching(10 * STALL):
        run.save()
        assert run.phase_after(11 * STALL) is Phase.RUNNING
        assert run.phase_after(20 * STALL) is Phase.STUCK
