"""Clusters of threads, which meet over loopback and move real recovery partitions but run no flow."""

import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

import pytest
from msgspec.structs import replace

from openworld.flows.runtime.cluster import placement
from openworld.flows.runtime.cluster.placement import plan_moves
from openworld.flows.runtime.recovery import Partitions
from openworld.flows.runtime.runner import rescale, run
from openworld.schemas.config import ClusterConfig, StoreConfig
from openworld.schemas.errors import OpenworldError, UsageError
from tests.flows.traffic import PROJECTION, traffic, write


class Folders:
    def __init__(self, root):
        self.root = root
        self.config = replace(PROJECTION, store=StoreConfig(url=f"sqlite:///{root}/store.sqlite"))
        self.log = write(root / "log", traffic(30))
        run([self.log], state=root / "0", config=self.config)

    def rescale(self, size, to, present=None, wait=20):
        """Return each process's error, or None."""
        with ExitStack() as ports:
            servers = [ports.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(size)]
            peers = tuple(f"127.0.0.1:{server.getsockname()[1]}" for server in servers)

        def process(index):
            cluster = ClusterConfig(process_id=index, peers=peers, wait_seconds=wait)
            rescale(self.root / str(index), replace(self.config, cluster=cluster), to)

        with ThreadPoolExecutor() as pool:
            return [
                job.exception() for job in [pool.submit(process, index) for index in present or range(size)]
            ]

    def shares(self):
        return [len(list(self.root.glob(f"{index}/recovery/*.sqlite3"))) for index in range(3)]

    def rows(self):
        rows = []
        for file in self.root.glob("?/recovery/*.sqlite3"):
            with closing(sqlite3.connect(file)) as partition:
                rows += partition.execute("SELECT step_id, state_key, snap_epoch, ser_change FROM snaps")
        return sorted(rows)


@pytest.fixture
def folders(tmp_path):
    return Folders(tmp_path)


def test_only_what_must_move_does():
    moves = plan_moves({index: index % 2 for index in range(16)}, 3)
    assert list(moves.values()) == [2] * 5


def test_up_and_down_keeps_every_row(folders):
    before = folders.rows()
    for size, to, shares in [(3, 3, [6, 5, 5]), (3, 2, [8, 8, 0]), (2, 1, [16, 0, 0])]:
        assert not any(folders.rescale(size, to))
        assert (folders.shares(), folders.rows()) == (shares, before)
    assert run([folders.log], state=folders.root / "0", config=folders.config).skipped == 30


@pytest.mark.parametrize(
    ("owner", "step", "call"),
    [
        *((placement, "write_manifest", call) for call in (1, 2, 5)),
        (Partitions, "write_file", 2),
        (Partitions, "drop", 3),
    ],
)
def test_an_interrupted_rescale_is_finished_by_the_next(folders, monkeypatch, owner, step, call):
    before, calls, original = folders.rows(), count(), getattr(owner, step)
    folders.rescale(3, 3)

    def interrupted(*arguments):
        if next(calls) == call:
            raise OpenworldError("power cut")
        original(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, interrupted)
        assert all(folders.rescale(3, 1))
    assert not any(folders.rescale(3, 2))
    assert (folders.shares(), folders.rows()) == ([8, 8, 0], before)


def test_an_unfinished_epoch_is_dropped_from_folders_that_cannot_see_the_others_progress(folders):
    before = folders.rows()
    folders.rescale(3, 3)
    for file in folders.root.glob("?/recovery/*.sqlite3"):
        with closing(sqlite3.connect(file)) as partition, partition:
            partition.execute(
                "INSERT INTO snaps (step_id, state_key, snap_epoch) VALUES ('step', 'key', 999)"
            )
    folders.rescale(3, 3)
    assert folders.rows() == before


def test_leaving_a_folder_out_is_refused_and_changes_nothing(folders):
    folders.rescale(3, 3)
    assert all("hold only 11 of the recovery partitions" in str(error) for error in folders.rescale(2, 2))
    assert folders.shares() == [6, 5, 5]
    assert not any(folders.rescale(3, 2))


@pytest.mark.parametrize("restored", [0, 1])
def test_one_folder_restored_alone_is_refused(folders, restored):
    folders.rescale(2, 2)
    folder = folders.root / str(restored)
    shutil.copytree(folder, folders.root / "backup")
    folders.rescale(2, 2)
    shutil.rmtree(folder)
    (folders.root / "backup").rename(folder)
    assert all(f"folder of process {restored} is older" in str(error) for error in folders.rescale(2, 2))


def test_another_jobs_folder_is_refused(folders, tmp_path_factory):
    other = Folders(tmp_path_factory.mktemp("other"))
    other.rescale(2, 2)
    shutil.copytree(other.root / "1", folders.root / "1")
    assert all("belongs to another job" in str(error) for error in folders.rescale(2, 2, wait=1))


def test_waiting_for_a_missing_process_is_bounded_and_names_it(folders):
    for error in folders.rescale(3, 3, present=[0, 1], wait=1):
        assert str(error).startswith("process 2 (127.0.0.1:")
    assert "process 0 (127.0.0.1:" in str(folders.rescale(2, 2, present=[1], wait=1)[0])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"peers": ("a:1", "b:1")}, "needs --process-id"),
        ({"process_id": 1}, "needs --peers"),
        ({"peers": ("a:1", "b:1"), "process_id": 2}, "from 0 to 1"),
        ({"peers": ("a:1", "b"), "process_id": 0}, "HOST:PORT"),
        ({"peers": ("a:1", "a:1"), "process_id": 0}, "twice"),
        ({"peers": ("a:1", "b:1"), "process_id": 0, "processes": 2}, "only one of them"),
        ({"peers": ("a:1", "b:1"), "process_id": 0}, "store.url"),
    ],
)
def test_settings_that_make_no_cluster_are_refused_before_any_work(tmp_path, settings, cause):
    with pytest.raises(UsageError, match=cause):
        run([], state=tmp_path / "state", config=replace(PROJECTION, cluster=ClusterConfig(**settings)))
    assert not (tmp_path / "state").exists()
