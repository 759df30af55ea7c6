"""Bytes that are overwritten inside any snapshot end the run, with one line, before it changes a gap."""

import pickle
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.released.deployment import Deployment, unpack

STEPS = ["commands", "records", "intake", "join", "admit", "distil", "detect", "write_events"]


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    deployment = Deployment(tmp_path_factory.mktemp("upgraded"))
    unpack(deployment.folder)
    deployment.do("run", "log.jsonl")
    return deployment


def overwrite(state, step, damage):
    """Damage the last snapshot of each of a step's keys. Bytewax keeps it as a pickle."""
    count = 0
    for file in (state / "recovery").glob("*.sqlite3"):
        with closing(sqlite3.connect(file)) as partition, partition:
            query = (
                "SELECT rowid, ser_change, max(snap_epoch) FROM snaps WHERE step_id = ? GROUP BY state_key"
            )
            for row, pickled, _ in partition.execute(query, [f"openworld.{step}"]).fetchall():
                spoilt = pickle.dumps(damage(pickle.loads(pickled)))
                partition.execute("UPDATE snaps SET ser_change = ? WHERE rowid = ?", (spoilt, row))
                count += 1
    assert count


def assert_refused(deployment, cause):
    before = deployment.gaps()
    status, _, stderr = deployment.call("run", "log.jsonl")
    assert status == 1
    assert stderr.startswith("Error: the state folder .openworld is damaged (a snapshot of ")
    assert stderr.endswith(f"{cause}): restore it from a backup, or use another --state\n")
    assert stderr.count("\n") == 1
    assert deployment.gaps() == before


@pytest.mark.parametrize("step", STEPS)
def test_one_changed_bit_in_any_snapshot_is_noticed_even_in_an_idle_context(upgraded, tmp_path, step):
    deployment = Deployment(tmp_path)
    shutil.copytree(upgraded.folder, tmp_path, dirs_exist_ok=True)
    overwrite(deployment.state, step, lambda saved: saved[:-1] + bytes([saved[-1] ^ 1]))
    assert_refused(deployment, "")


def test_512_bytes_overwritten_in_a_context_are_noticed(upgraded, tmp_path):
    def fill(saved):
        middle = len(saved) // 2
        return saved[:middle] + b"\x01" * 512 + saved[middle + 512 :]

    deployment = Deployment(tmp_path)
    shutil.copytree(upgraded.folder, tmp_path, dirs_exist_ok=True)
    overwrite(deployment.state, "detect", fill)
    assert_refused(deployment, "DetectorState: its checksum does not match its content")


def test_a_garbled_field_name_is_noticed_in_the_release_s_snapshots_which_have_no_checksum(tmp_path):
    deployment = Deployment(tmp_path)
    unpack(tmp_path)
    overwrite(deployment.state, "detect", lambda saved: saved.replace(b"\xa6prints", b"\xa6prxnts"))
    assert_refused(deployment, "has no field 'prxnts'")
