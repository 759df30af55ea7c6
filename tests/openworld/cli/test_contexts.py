"""Contexts and sessions that would hide every gap, and context.keys that change."""

import json
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _no_model(monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")


def log(count, fields):
    records = ({"id": n, "text": f"refund order {n}", "success": False} | fields(n) for n in range(count))
    Path("log.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    return "log.jsonl"


def with_request_id(n):
    return {"context": {"tenant": "ab"[n % 2], "request": f"r{n}"}, "user_id": f"u{n}"}


def test_an_id_in_the_context_is_named_with_the_setting_that_mends_it(cli):
    said = cli("run", log(40, lambda n: with_request_id(n) | {"success": True})).stderr
    assert "40 records are spread over 40 contexts" in said
    assert '"request" has 40 values: if it is an id, set context.keys = ["tenant"]' in said


def test_a_refused_record_keeps_its_vector_as_numbers_so_that_it_can_be_resent(cli, read, monkeypatch):
    monkeypatch.setenv("OPENWORLD_LIMITS_CONTEXTS", "1")
    cli("run", log(2, lambda n: with_request_id(n) | {"embedding": [0.5, -1]}))
    assert [json.loads(each["record"])["embedding"] for each in read("rejects")] == [[0.5, -1]]


def test_the_limit_on_contexts_holds_across_runs_and_the_known_ones_go_on(cli, read, monkeypatch):
    monkeypatch.setenv("OPENWORLD_LIMITS_CONTEXTS", "4")
    cli("run", log(3, with_request_id))
    assert "limits.contexts" in cli("run", log(9, lambda n: with_request_id(n % 6))).stderr
    status, rejects = read("status"), read("rejects")
    assert (status["context_count"], status["outcome_count"]) == (4, 7)
    assert sorted(json.loads(each["record"])["user_id"] for each in rejects) == ["u4", "u5"]
    assert all('"request" has 4 values' in each["cause"] for each in rejects)


@pytest.mark.parametrize(
    ("session", "warned"),
    [(lambda n: "default", True), (lambda n: f"s{n // 10}", False), (lambda n: None, False)],
    ids=["constant", "three long ones", "none"],
)
def test_a_constant_session_id_gets_a_warning(cli, session, warned):
    said = cli("run", log(30, lambda n: {"session_id": session(n)})).stderr
    assert ("The last 30 records have the same session_id" in said) is warned
    assert bool(said) is warned


def test_changed_keys_are_refused_with_their_effect_until_it_is_accepted(cli, read, monkeypatch):
    cli("run", log(4, with_request_id))
    monkeypatch.setenv("OPENWORLD_CONTEXT_KEYS", "tenant,request")  # the same contexts, spelt out
    cli("run", "log.jsonl")
    monkeypatch.setenv("OPENWORLD_CONTEXT_KEYS", "tenant")
    log(5, with_request_id)
    for command in (["run", "log.jsonl"], ["serve", "--port", 0]):
        said = " ".join(cli(*command, status=2).stderr.split())
        assert 'context.keys = ["request","tenant"], and the settings have context.keys = ["tenant"]' in said
        assert "counts twice" in said
    assert read("status")["outcome_count"] == 4

    monkeypatch.setenv("OPENWORLD_CONTEXT_CHANGED_KEYS", "accept")
    assert "two gaps" in cli("run", "log.jsonl").stderr
    monkeypatch.delenv("OPENWORLD_CONTEXT_CHANGED_KEYS")
    assert cli("run", "log.jsonl").stderr == ""
