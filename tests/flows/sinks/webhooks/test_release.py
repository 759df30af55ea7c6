"""What the release of alerts assumes of Bytewax, checked against the recovery files themselves."""

import shutil
import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSource as ListSource
from bytewax.testing import cluster_main

from openworld.flows.sinks.webhooks.release import ReleasingSource
from tests.several_workers import in_new_process


@pytest.mark.parametrize("workers", [1, 3])
def test_a_release_comes_after_every_worker_has_saved_the_epoch(tmp_path, workers):
    in_new_process(check_releases, tmp_path, workers)


def check_releases(tmp_path, workers):
    recovery = tmp_path / "recovery"
    recovery.mkdir()
    init_db_dir(recovery, 3)
    epochs, senders, releases = [], [], []

    def held():
        epochs.append(len(epochs) + 1)
        return epochs[-1:]

    def release(numbers):
        frontiers = []  # each worker's first epoch that is not saved
        # Bytewax has its own SQLite, whose locks do not hold against this process.
        copy = shutil.copytree(recovery, tmp_path / str(numbers[0]), ignore=shutil.ignore_patterns("*-shm"))
        for file in copy.glob("*.sqlite3"):
            with closing(sqlite3.connect(file)) as partition:
                frontiers += [row[0] for row in partition.execute("SELECT worker_frontier FROM fronts")]
        releases.append(len(frontiers) == workers and min(frontiers) > numbers[0])

    flow = Dataflow("release")
    items = op.input(
        "items", flow, ReleasingSource(ListSource(range(12)), held, release, lambda: senders.append(1))
    )
    op.inspect("slow", op.redistribute("spread", items), lambda *_: time.sleep(0.02))
    cluster_main(
        flow,
        [],
        0,
        epoch_interval=timedelta(0),
        recovery_config=RecoveryConfig(recovery),
        worker_count_per_proc=workers,
    )
    assert releases == [True] * 12
    assert senders == [1]
