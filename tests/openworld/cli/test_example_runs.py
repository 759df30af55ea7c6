"""Answers, steps and attributes on their way from a log to a gap's examples, exports and `forget`."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from openworld.flows.privacy.posted_records import BatchCodec, without_user
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.outcome import Origin, Step
from openworld.schemas.records import Span
from tests.openworld.cli.test_forget import KNOWN, found, write_log

STEPS = [
    {"tool": "find_invoice", "arguments": '{"shop": "zebra"}', "error": None, "result": None, "agent": None},
    {"tool": "refund", "arguments": '{"amount": 12}', "error": "HTTP 503", "result": None, "agent": None},
    {"tool": "notify", "arguments": None, "error": None, "result": None, "agent": None},
]
RUN = {"response": "No quilt today.", "steps": STEPS, "attributes": {"model": "marzipan"}}


@pytest.fixture(autouse=True)
def _log(_new_user, monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    healthy = [{"text": text, "success": True} for text in KNOWN]
    worked = {"text": "refund the charge on my invoice", "success": True, "response": "Refunded."}
    failed = {"text": "refund the duplicate charge on my last invoice", "success": False, "user_id": "ann"}
    write_log(
        "log.jsonl",
        [worked, *healthy * 15, *[*healthy, failed | RUN] * 15, {"text": 1} | RUN | {"user_id": "ann"}],
    )


def test_a_gap_shows_the_failed_step_beside_the_nearest_run_that_worked(cli, read):
    cli("run", "log.jsonl")
    [gap] = read("gaps", "list")
    shown = read("gaps", "show", gap["id"])
    [run], _ = shown.pop("example_runs"), shown.pop("attempts")
    assert shown == gap
    assert RUN.items() <= run["failure"].items()
    assert (run["failed_step"], run["success"]["response"]) == (1, "Refunded.")
    lines = [" ".join(line.split()) for line in cli("gaps", "show", gap["id"]).stdout.splitlines()]
    assert {'Failed step refund {"amount": 12}', "Its error HTTP 503", "Answer Refunded."} <= set(lines)
    cases = [json.loads(line) for line in cli("gaps", "export", gap["id"]).stdout.splitlines()]
    assert RUN.items() <= cases[0].items()


def test_an_unrelated_success_is_not_shown_as_similar(cli, read):
    Path("rest.jsonl").write_text(Path("log.jsonl").read_text().partition("\n")[2])
    cli("run", "rest.jsonl")
    [run] = read("gaps", "show", read("gaps", "list")[0]["id"])["example_runs"]
    assert run["success"] is None


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_an_export_holds_the_run_and_reads_back(cli, format):
    cli("run", "log.jsonl")
    cli("export", "outcomes", "--format", format, "--output", f"out.{format}")
    cli("run", f"out.{format}", "--state", "again")
    cli("export", "outcomes", "--format", "parquet", "--output", "again.parquet", "--state", "again")
    last = pq.read_table("again.parquet").to_pylist(maps_as_pydicts="strict")[-1]
    assert (RUN | {"tools": ["find_invoice", "refund", "notify"]}).items() <= last.items()


def test_forget_reaches_answers_arguments_and_attributes(cli):
    cli("run", "log.jsonl")
    assert {word for _, word in found()} == {b"zebra", b"quilt", b"marzipan"}
    cli("forget", "--user", "ann")
    assert found() == set()


def test_forget_empties_the_spans_that_wait_in_the_inbox():
    place = {"trace_id": "t", "time": 1.0, "origin": Origin("intake", 1)}
    steps = (Step("find", "zebra", "zebra"),)
    run = {"response": "zebra", "steps": steps, "results": steps, "attributes": {"model": "zebra"}}
    spans = [Span(span_id="a", user_id="ann", **place), Span(span_id="b", **place, **run)]
    body = BatchCodec(PrivacyConfig()).encode(spans)
    assert "zebra" in body
    assert "zebra" not in without_user(body, {"ann"})


def test_a_setting_keeps_answers_and_arguments_out_of_the_state(cli, read, monkeypatch):
    monkeypatch.setenv("OPENWORLD_PRIVACY_KEEP_CONTENT", "false")
    cli("run", "log.jsonl")
    assert {word for _, word in found()} == {b"marzipan"}
    [run] = read("gaps", "show", read("gaps", "list")[0]["id"])["example_runs"]
    assert run["failure"]["steps"][1] == {
        "tool": "refund",
        "arguments": None,
        "error": "HTTP 503",
        "result": None,
        "agent": None,
    }
