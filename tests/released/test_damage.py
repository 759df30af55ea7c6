"""Bytes that are overwritten inside any snapshot end the run, with one line, before it changes a gap."""

import pickle
import shutil
import sqlite3
from contextlib import closing

import pytest
from bytewax import operators
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink as ListSink
from bytewax.testing import TestingSource as ListSource
from bytewax.testing import cluster_main

from tests.released.deployment import Deployment, unpack
from tests.released.scenario import START, SUPPORT, Traffic, lines

STEPS = ["commands", "records", "intake", "join", "admit", "detect", "write_events"]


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


def assert_refused(deployment, cause, source="log.jsonl"):
    before = deployment.gaps()
    status, _, stderr = deployment.call("run", source)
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


def test_the_error_is_one_line_in_a_process_that_has_run_a_cluster(upgraded, tmp_path):
    flow = Dataflow("earlier")
    operators.output("out", operators.input("in", flow, ListSource([])), ListSink([]))
    cluster_main(flow, [], 0)
    deployment = Deployment(tmp_path)
    shutil.copytree(upgraded.folder, tmp_path, dirs_exist_ok=True)
    overwrite(deployment.state, "join", lambda saved: saved[:-1])
    assert_refused(deployment, "")


def test_512_bytes_overwritten_in_a_context_are_noticed(upgraded, tmp_path):
    def fill(saved):
        middle = len(saved) // 2
        return saved[:middle] + b"\x01" * 512 + saved[middle + 512 :]

    deployment = Deployment(tmp_path)
    shutil.copytree(upgraded.folder, tmp_path, dirs_exist_ok=True)
    overwrite(deployment.state, "detect", fill)
    assert_refused(deployment, "")  # the checksum, unless the damage hits the framing first


def test_a_garbled_field_name_is_noticed_in_the_release_s_snapshots_which_have_no_checksum(tmp_path):
    deployment = Deployment(tmp_path)
    unpack(tmp_path)
    overwrite(deployment.state, "detect", lambda saved: saved.replace(b"\xa6prints", b"\xa6prxnts"))
    assert_refused(deployment, "unknown field `prxnts` - at `$.novelty.fingerprints`")


def test_damage_to_the_release_s_own_step_for_patterns_is_noticed(tmp_path):
    deployment = Deployment(tmp_path)
    unpack(tmp_path)
    overwrite(deployment.state, "distil", lambda saved: saved.replace(b"\xa7founded", b"\xa7fxunded"))
    assert_refused(deployment, "unknown field `fxunded` - at `$.book`")


@pytest.mark.parametrize("step", ["distil", "detect"])
def test_the_release_s_patterns_are_not_lost_in_silence(tmp_path, step):
    deployment = Deployment(tmp_path)
    unpack(tmp_path)
    for file in (deployment.state / "recovery").glob("*.sqlite3"):
        with closing(sqlite3.connect(file)) as partition, partition:
            partition.execute("DELETE FROM snaps WHERE step_id = ?", [f"openworld.{step}"])
    assert_refused(deployment, "patterns is missing")


@pytest.mark.parametrize("step", ["admit", "detect"])
def test_a_context_whose_snapshot_is_lost_does_not_start_empty(upgraded, tmp_path, step):
    deployment = Deployment(tmp_path)
    shutil.copytree(upgraded.folder, tmp_path, dirs_exist_ok=True)
    for file in (deployment.state / "recovery").glob("*.sqlite3"):
        with closing(sqlite3.connect(file)) as partition, partition:
            partition.execute("DELETE FROM snaps WHERE step_id = ?", [f"openworld.{step}"])
    (tmp_path / "more.jsonl").write_text(lines(Traffic("new", START).routine(1)))
    assert_refused(deployment, "is missing, or older than its others", "more.jsonl")


def test_a_damaged_snapshot_in_the_store_names_the_store(tmp_path):
    deployment = Deployment(tmp_path)
    unpack(tmp_path)
    with closing(sqlite3.connect(deployment.state / "store.sqlite")) as store, store:
        for row, body in store.execute("SELECT rowid, body FROM lenses").fetchall():
            store.execute("UPDATE lenses SET body = ? WHERE rowid = ?", (body.replace(b"axes", b"oxen"), row))
    with deployment.serving() as client:
        answer = client.post("/api/advice", json={"text": "an invoice", "context": SUPPORT})
    assert answer.is_error
    assert answer.json()["error"].startswith("the store is damaged (a snapshot of ")
    assert answer.json()["error"].endswith("): restore it from a backup")
