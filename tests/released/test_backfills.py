import json
import sqlite3
from contextlib import closing

import pytest

from openworld.flows.store import Slice, open_store
from openworld.flows.store.backends import open_database
from openworld.operators.join.join import JoinState
from openworld.operators.migrations import to_v3
from openworld.operators.state.snapshots import from_plain
from openworld.schemas.config import StoreConfig
from openworld.schemas.outcome import Step
from tests.flows.store.test_database import differences
from tests.released.deployment import RELEASES, Deployment, unpack
from tests.released.scenario import START


def test_a_reject_that_6f08fec_cut_without_a_note_could_be_anyone_s(tmp_path):
    deployment = Deployment(tmp_path)
    unpack(tmp_path)
    with closing(sqlite3.connect(deployment.state / "store.sqlite")) as store, store:
        store.execute("UPDATE rejects SET record = ?", ['{"text": "' + "zebra " * 10_000])
    assert "zebra" in deployment.do("rejects", "--json")
    deployment.do("forget", "--user", "ann")
    assert [each["record"] for each in deployment.read("rejects")] == ["[forgotten]"]


SPAN = {
    "trace_id": "waiting",
    "span_id": "1",
    "time": START,
    "origin": {"source": "intake/1", "position": 1},
    "root": True,
    "text": "water the ferns",
    "tool_calls": ["water"],
    "steps": [{"tool": "water"}],
}
LATER_SPAN = {name: SPAN[name] for name in ("trace_id", "origin")} | {
    "span_id": "2",
    "time": START + 1,
    "failed_steps": [{"tool": "water", "error": "No can"}],
}


def test_a_span_in_the_inbox_keeps_its_failed_steps(tmp_path):
    deployment = Deployment(tmp_path)
    unpack(tmp_path, release="b9c13b7")
    body = json.dumps({"privacy": "", "items": [{"span": SPAN}, {"span": LATER_SPAN}]})
    with closing(sqlite3.connect(deployment.state / "store.sqlite")) as store, store:
        totals = "SELECT coalesce(max(number), 0) + 2, coalesce(max(bytes), 0) + ?, 0, ? FROM inbox"
        store.execute(f"INSERT INTO inbox (number, bytes, received_at, body) {totals}", [len(body), body])
    deployment.do("run", "log.jsonl")
    [outcome] = [each for each in deployment.export("outcomes") if each["id"] == "waiting"]
    assert [(step["tool"], step["error"]) for step in outcome["steps"]] == [("water", "No can")]


def test_a_span_in_the_join_keeps_its_failed_steps():
    state = from_plain(to_v3.join({"traces": {"waiting": {"spans": {"2": dict(LATER_SPAN)}}}}), JoinState)
    assert state.traces["waiting"].spans["2"].results == (Step("water", error="No can"),)


@pytest.mark.parametrize("release", RELEASES)
def test_an_upgraded_store_has_the_tables_of_a_new_one(tmp_path, release):
    unpack(tmp_path, release=release)
    database = open_database(StoreConfig(), Deployment(tmp_path).state, create=False)
    with closing(database), database.transaction() as connection:
        assert differences(connection) == []


@pytest.mark.parametrize("release", RELEASES)
def test_an_upgraded_store_lists_the_solutions_that_were_applied(tmp_path, release):
    unpack(tmp_path, release=release)
    store = open_store(StoreConfig(), Deployment(tmp_path).state, create=False)
    with closing(store), store.reading() as reader:
        applied = {each.id for gap in reader.gaps() for each in gap.solutions if each.applied_at}
        listed = {each.solution.id for each in reader.solution_page(True, None, Slice(50)).items}
    assert listed >= applied != set()
