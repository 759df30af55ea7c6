"""A run's turns and results, from a log to the store and out again."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.flows.formats.traces import samples

KEY = "ghp_" + "a1B2" * 9
RUN = {
    "id": "r1",
    "user_id": "ann",
    "tokens": 900,
    "seconds": 4.5,
    "messages": [
        {"role": "user", "content": "Move my delivery to Friday"},
        {"role": "assistant", "content": "Looking it up.", "tool_calls": [{"id": "c", "name": "find"}]},
        {"role": "tool", "tool_call_id": "c", "content": "The zebra parcel of ann@example.com"},
        {"role": "user", "content": "The okapi one, for bob@example.com"},
        {"role": "assistant", "content": "Moved."},
    ],
}


@pytest.fixture
def stored(cli, monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")

    def run(record):
        Path("log.jsonl").write_text(json.dumps(record) + "\n")
        cli("run", "log.jsonl")
        return json.loads(cli("export", "outcomes", "--format", "jsonl").stdout)

    return run


def held(word):
    return any(word in file.read_bytes() for file in Path(".openworld").rglob("*") if file.is_file())


def test_turns_and_results_are_redacted_stored_exported_and_forgotten(cli, stored):
    row = stored(RUN)
    assert [tuple(turn.values()) for turn in row["turns"]] == [
        ("user", "Move my delivery to Friday", 0),
        ("assistant", "Looking it up.", 0),
        ("user", "The okapi one, for [email]", 1),
        ("assistant", "Moved.", 1),
    ]
    assert (row["steps"][0]["result"], row["tokens"], row["seconds"]) == (
        "The zebra parcel of [email]",
        900,
        4.5,
    )
    cli("export", "outcomes", "--format", "parquet", "--output", "out.parquet")
    [typed] = pq.read_table("out.parquet").to_pylist()
    assert (typed["turns"], typed["steps"]) == (row["turns"], row["steps"])
    assert (held(b"zebra"), held(b"okapi")) == (True, True)
    cli("forget", "--user", "ann")
    assert (held(b"zebra"), held(b"okapi")) == (False, False)


def test_they_are_left_out_when_no_content_is_kept(stored, monkeypatch):
    monkeypatch.setenv("OPENWORLD_PRIVACY_KEEP_CONTENT", "false")
    row = stored(RUN)
    assert (row["turns"], row["steps"][0]["result"]) == (None, None)
    assert (held(b"zebra"), held(b"okapi")) == (False, False)


def test_a_long_run_keeps_both_ends_and_each_turns_place(stored):
    steps = [{"tool": f"t{n}", "result": "word " * 400} for n in range(200)]
    turns = [{"role": "user", "text": f"t{n} " * 400, "steps_before": n} for n in range(200)]
    row = stored({"text": "Tidy the repository", "steps": steps, "turns": turns})
    assert (len(row["steps"]), len(row["turns"])) == (100, 60)
    assert all(row["steps"][turn["steps_before"]]["tool"] == turn["text"].split()[0] for turn in row["turns"])
    assert max(len(each.get("result") or each["text"]) for each in row["steps"] + row["turns"]) == 1000


def test_no_half_of_a_secret_is_kept_where_a_result_is_cut(stored):
    steps = [{"tool": "env", "result": " " * n + f"{KEY} " * 500} for n in range(41)]
    assert "ghp_" not in json.dumps(stored({"text": "Show the settings", "steps": steps}))


@pytest.mark.parametrize("keep_content", ["true", "false"])
@pytest.mark.parametrize(("calls", "failed"), [((1,), True), ((3,), True), ((1, 3), None)])
def test_a_tool_s_no_that_the_conversation_took_up_fails_no_trace(
    cli, monkeypatch, keep_content, calls, failed
):
    """`calls` are the lengths of the prompts that follow the tool's error within the trace."""
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    monkeypatch.setenv("OPENWORLD_PRIVACY_KEEP_CONTENT", keep_content)
    said = [
        "Move me to the noon flight",
        "Sorry, that failed.",
        "Then leave it as it is",
        "Sorry, that failed.",
    ]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    tool = {"gen_ai.tool.name": "rebook", "output.value": "Error: not enough seats"}
    models = [
        {
            "gen_ai.input.messages": json.dumps(messages[:n]),
            "gen_ai.output.messages": json.dumps([messages[n]]),
        }
        for n in calls
    ]
    spans = [samples.span(n, each) for n, each in enumerate([{}, tool, *models], 1)]
    Path("trace.json").write_text(json.dumps(samples.otlp(*spans)))
    cli("run", "trace.json")
    [outcome] = json.loads(cli("export", "outcomes", "--format", "json").stdout)
    assert outcome["failed"] is failed
