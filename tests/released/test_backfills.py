import sqlite3
from contextlib import closing

from tests.released.deployment import Deployment, unpack


def test_a_reject_that_6f08fec_cut_without_a_note_could_be_anyone_s(tmp_path):
    deployment = Deployment(tmp_path)
    unpack(tmp_path)
    with closing(sqlite3.connect(deployment.state / "store.sqlite")) as store, store:
        store.execute("UPDATE rejects SET record = ?", ['{"text": "' + "zebra " * 10_000])
    assert "zebra" in deployment.do("rejects", "--json")
    deployment.do("forget", "--user", "ann")
    assert [each["record"] for each in deployment.read("rejects")] == ["[forgotten]"]
