"""Gaps that are no topic, on their way from a log to lists, events, advice and `forget`."""

import json
import random
from pathlib import Path

import pytest

from tests.openworld.cli.test_forget import KNOWN, found, write_log

REFUND = "refund the duplicate charge on my last invoice"
ERROR = "the zebra ledger is locked"


@pytest.fixture(autouse=True)
def _ran(_new_user, monkeypatch, cli):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    chance = random.Random(0)
    healthy = [{"text": text, "success": True} for text in KNOWN]
    records = healthy * 15
    for number in range(30):
        hers = {"text": chance.choice(KNOWN), "success": False, "error": ERROR, "user_id": "ann"}
        records += [*healthy * 2, {"text": REFUND, "success": False}, *[hers] * (number % 2)]
    write_log("log.jsonl", records)
    assert "Overall failure rate: 13% of 345 scored outcomes." in cli("run", "log.jsonl").output


def test_only_a_topic_is_quoted_and_the_list_filters_by_kind(cli, read):
    [error] = read("gaps", "list", "--kind", "error")
    [topic] = read("gaps", "list", "--kind", "topic")
    assert (error["subject"], topic["subject"]) == (ERROR, None)
    assert cli("gaps", "show", error["id"]).stdout.startswith(f"error: {ERROR}\n")
    assert cli("gaps", "show", topic["id"]).stdout.startswith(f"“{topic['title']}”\n")
    assert "No confirmed gaps of kind tool." in cli("gaps", "list", "--kind", "tool").stdout
    counts = read("gaps", "status")["confirmed_by_kind"]
    assert counts == {"topic": 1, "error": 1, "tool": 0, "attribute": 0, "behavior": 0, "outage": 0}
    events = read("history", "--gap", error["id"])
    assert {(each["kind"], each["subject"]) for each in events if each.get("new_status") == "confirmed"} == {
        ("error", ERROR)
    }


@pytest.mark.parametrize("merged", [False, True])
def test_forget_reaches_a_subject_that_only_one_user_met(cli, read, merged):
    ids = [gap["id"] for gap in read("gaps", "list")]
    if merged:
        cli("gaps", "merge", *ids)
    assert found([b"zebra"])
    cli("forget", "--user", "ann")
    assert found([b"zebra"]) == set()
    [gap] = read("gaps", "list")
    assert (gap["kind"], gap["subject"], gap["failure_count"]) == ("topic", None, 30)


def test_an_export_of_events_has_the_kind_and_the_subject(cli):
    cli("export", "events", "--output", "events.jsonl")
    events = map(json.loads, Path("events.jsonl").read_text().splitlines())
    assert ("error", ERROR) in {(each.get("kind"), each.get("subject")) for each in events}
