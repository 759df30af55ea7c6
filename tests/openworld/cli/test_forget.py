"""Redaction and `forget` as an auditor would check them: by searching every byte of the state folder."""

import json
import re
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.store import Store, open_store
from openworld.schemas.config import PrivacyConfig, StoreConfig
from tests.flows.traffic import stored
from tests.operators.world import outcome

STATE = Path(".openworld")
ANN = "Ann.Lee@example.com"
HERS = (b"zebra", b"quilt", b"marzipan", b"trace-ann", b"xylophone")
KNOWN = ["reset my login", "show the weather forecast", "translate this letter", "play some jazz music"]


def write_log(name, records, start=0):
    lines = (
        json.dumps({"id": n, "time": 1_767_225_600 + 60 * n} | each) for n, each in enumerate(records, start)
    )
    Path(name).write_text("\n".join(lines) + "\n")


def found(words=HERS):
    files = [path for path in STATE.rglob("*") if path.is_file()]
    return {(path.name, word) for path in files for word in words if word in path.read_bytes().lower()}


@pytest.fixture(autouse=True)
def _log(_new_user, monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    monkeypatch.setenv("OPENWORLD_SINKS_GAPS", "gaps.parquet")
    healthy = [{"text": text, "success": True, "user_id": "cat"} for text in KNOWN]
    refund = "refund the duplicate charge on my last invoice from the shop"
    hers = {"user_id": ANN, "success": False, "url": "https://t.test/trace-ann", "error": "no quilt"}
    write_log(
        "log.jsonl",
        healthy * 15
        + [*healthy, hers | {"text": f"{refund} zebra"}] * 12
        + [*healthy, {"text": refund, "success": False, "user_id": "bob"}] * 15
        + [*healthy, hers | {"text": "bake marzipan pigs"}] * 12
        + [*healthy, {"text": "book a flight to Oslo", "success": False, "user_id": "bob"}] * 12
        + [{"text": "tune xylophone, call +1 415 555 0132", "user_id": ANN, "context": {"owner": ANN}}]
        + [{"text": ["zebra"], "user_id": ANN}, {"text": ["walrus"], "user_id": "bob"}],
    )


def test_no_address_or_number_reaches_the_state_or_the_screen(cli):
    Path("bad.jsonl").write_text(json.dumps({"text": "hi", "time": ANN}) + "\n")
    shown = (
        cli("run", "log.jsonl", "bad.jsonl").output
        + cli("inspect", "log.jsonl", "--json", "--limit", 999).output
    )
    assert "[email]" in shown
    assert "[phone]" in shown
    assert "example.com" not in shown
    assert found([b"example.com", b"555 0132"]) == set()


def test_a_forgotten_users_words_are_in_no_file_and_the_others_are_intact(cli, read):
    cli("run", "log.jsonl")
    write_log("more.jsonl", [{"text": KNOWN[0], "success": True}], start=1_000)
    cli("run", "more.jsonl")  # a second snapshot of her context
    for gap in read("gaps", "list"):
        cli("gaps", "apply", gap["id"], gap["solutions"][0]["id"])
    before = stored(STATE)
    assert {word for _, word in found()} == set(HERS)

    said = cli("forget", "--user", ANN.lower()).stdout
    assert said == "Forgot the user ann.lee@example.com: removed 25 outcomes and 1 reject.\n"
    assert found() == set()
    after = stored(STATE)
    assert sorted((gap["failure_count"], gap["status"]) for gap in after["gaps"]) == [
        (12, "confirmed"),
        (15, "confirmed"),
    ]
    others = [each for each in before["outcomes"] if not any(word.decode() in each["text"] for word in HERS)]
    assert after["outcomes"] == others
    assert len(after["events"]) >= len(before["events"])
    assert ["walrus" in record for record in after["rejects"]] == [True]


def test_her_old_records_are_refused_when_they_come_again_and_her_new_ones_are_taken(cli):
    cli("run", "log.jsonl")
    cli("forget", "--user", ANN)
    again = Path("log.jsonl").read_text().replace('{"id": ', '{"was": ')
    later = json.dumps({"text": "hello again", "user_id": ANN, "time": time.time() + 1})
    Path("again.jsonl").write_text(f"{again}{later}\n")
    cli("run", "again.jsonl")
    assert found() == set()
    assert "hello again" in [each["text"] for each in stored(STATE)["outcomes"]]


def test_forgetting_holds_when_a_crash_loses_its_snapshot(cli):
    cli("run", "log.jsonl")
    shutil.copytree(STATE / "recovery", "saved")
    cli("forget", "--user", ANN)
    clean = stored(STATE)
    shutil.rmtree(STATE / "recovery")  # the store is now ahead of the snapshot, as after a kill
    shutil.move("saved", STATE / "recovery")
    (STATE / "erased").unlink()
    (STATE / "unfinished").touch()
    assert found()
    cli("run", "log.jsonl")
    assert found() == set()
    assert stored(STATE) == clean


def test_alerts_that_wait_are_reworded_or_dropped(cli, monkeypatch):
    monkeypatch.setattr("openworld.flows.store.Store.write", with_endpoint())
    cli("run", "log.jsonl")
    assert "marzipan" in repr(alerts())
    cli("forget", "--user", ANN)
    assert found() == set()
    assert {alert.gap.id for alert in alerts()} == {gap["id"] for gap in stored(STATE)["gaps"]}


def with_endpoint():
    write = Store.write
    return lambda store, updates, endpoints=(): write(store, updates, ["hook"])


def alerts():
    with closing(open_store(StoreConfig(), STATE, create=False)) as store:
        store.outbox.release(store.outbox.held(), 0)
        return [entry.alert for entry in store.outbox.pending("hook", 100)]


def test_her_posted_records_that_no_job_has_read_go_too(cli):
    cli("run", "log.jsonl")
    posted = [outcome(1, user_id=ANN, text="zebra"), outcome(2, user_id="bob", text="pelican")]
    with closing(open_store(StoreConfig(), STATE, create=False)) as store:
        store.inbox.add(BatchCodec(PrivacyConfig(), store.salts()).encode(posted), 2, 0, lambda _: None)
    cli("forget", "--user", ANN)
    assert found() == set()
    assert found([b"pelican"])


def test_an_unknown_or_empty_user_is_said_plainly(cli):
    cli("run", "log.jsonl")
    before = stored(STATE)
    assert cli("forget", "--user", "Bob").stdout.startswith("No stored outcome belongs to the user Bob.")
    assert "it is empty" in cli("forget", "--user", " ", status=2).output
    assert stored(STATE) == before


def long_record(word, user, repeats=12_000):
    return json.dumps({"text": f"{word} " * repeats, "success": "perhaps?", "user_id": user}) + "\n"


def test_a_long_reject_goes_though_its_user_comes_after_what_is_kept(cli):
    Path("long.jsonl").write_text(long_record("zebra", ANN) + long_record("pelican", "bob"))
    cli("run", "long.jsonl", status=1)
    assert found()
    assert found([b"example.com"]) == set()
    assert "1 reject" in cli("forget", "--user", ANN).stdout
    assert found() == set()
    assert ["pelican" in record for record in stored(STATE)["rejects"]] == [True]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("past-the-limit.jsonl", long_record("zebra", ANN, 20_000)),
        ("cells.csv", f"text,time,user_id\n{'zebra ' * 12_000},never,{ANN}\n"),
    ],
    ids=["its end is never read", "it has no user field"],
)
def test_a_cut_reject_of_an_unknown_user_keeps_only_its_cause(cli, read, monkeypatch, name, content):
    monkeypatch.setenv("OPENWORLD_LIMITS_RECORD_BYTES", "100000")
    monkeypatch.setenv("OPENWORLD_LIMITS_DOCUMENT_BYTES", "100000")
    Path(name).write_text(content)
    cli("run", name, status=1)
    (before,) = read("rejects")
    assert "zebra" in before["record"]
    cli("forget", "--user", ANN)
    assert read("rejects") == [before | {"record": "[forgotten]"}]
    Path(f"again-{name}").write_text(content.replace("zebra", "quilt"))
    cli("run", f"again-{name}", status=1)
    assert found() == set()


def test_the_triage_log_gives_the_time_of_forgetting_as_a_date(cli):
    cli("run", "log.jsonl")
    cli("forget", "--user", ANN)
    assert re.search(r"forget user: until \d{4}-\d\d-\d\dT", cli("history", "--triage").stdout)
