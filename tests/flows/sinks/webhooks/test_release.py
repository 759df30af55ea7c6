"""What the release of alerts assumes of Bytewax, checked against the recovery files themselves."""

import shutil
import sqlite3
import time
from contextlib import closing
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import cluster_main

from openworld.flows.sources import queues
from openworld.flows.sources.queues import CommandSource
from openworld.schemas.commands import ResetNovelty
from tests.several_workers import in_new_process


@pytest.mark.parametrize("workers", [1, 3])
def test_a_release_comes_after_every_worker_has_saved_the_epoch(tmp_path, workers):
    in_new_process(check_releases, tmp_path, workers)


def check_releases(tmp_path, workers):
    queues._POLL_SECONDS, queues._IDLE = 0, timedelta(0)  # so that every epoch has work
    recovery = tmp_path / "recovery"
    recovery.mkdir()
    init_db_dir(recovery, 3)
    epochs, senders, releases = [], [], []

    def held():
        epochs.append(len(epochs) + 1)
        return partial(release, epochs[-1:])

    def release(numbers):
        frontiers = []  # each worker's first epoch that is not saved
        # Bytewax has its own SQLite, whose locks do not hold against this process.
        copy = shutil.copytree(recovery, tmp_path / str(numbers[0]), ignore=shutil.ignore_patterns("*-shm"))
        for file in copy.glob("*.sqlite3"):
            with closing(sqlite3.connect(file)) as partition:
                frontiers += [row[0] for row in partition.execute("SELECT worker_frontier FROM fronts")]
        releases.append(len(frontiers) == workers and min(frontiers) > numbers[0])

    flow = Dataflow("release")
    store = SimpleNamespace(
        resume_commands=senders.append,
        commands_after=lambda n: [ResetNovelty(context_hash="c", number=n + 1)],
    )
    items = op.input("items", flow, CommandSource(store, lambda: len(epochs) >= 11, on_snapshot=held))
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
    assert senders == [0]
