import io
import json

import pytest
from backports.zstd import zipfile

from openworld.flows.sources.inspection import inspect_source
from openworld.schemas.config import Config, LimitsConfig
from openworld.schemas.outcome import Step
from tests.flows.formats.samples import read

ASK = "How many legs have three spiders?"
SPEC = {
    "task": "sums",
    "task_id": "t",
    "run_id": "r",
    "created": "2026-01-01T00:00:00Z",
    "model": "lab/small",
}


def sample(value="C", **fields):
    messages = [
        {"role": "user", "content": f"Think, then answer: {ASK}"},
        {"role": "assistant", "content": "24"},
    ]
    usual = {"id": 1, "epoch": 1, "input": ASK, "target": "24", "messages": messages}
    return usual | {"scores": {"match": {"value": value}}} | fields


def as_json(*samples, **spec):
    return json.dumps({"version": 2, "eval": SPEC | spec, "samples": samples}, indent=2).encode()


def as_eval(*samples, compression=zipfile.ZIP_ZSTANDARD):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": SPEC}))
        for each in samples:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
    return file.getvalue()


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_archive_and_a_json_log_give_the_same_outcomes(compression):
    samples = sample(), sample("I", epoch=2, started_at="2026-01-01T00:01:00Z")
    right, wrong = outcomes = read(as_eval(*samples, compression=compression))
    assert outcomes == read(as_json(*samples))
    assert (right.text, right.response, right.success, wrong.success) == (ASK, "24", True, False)
    assert (right.attributes, wrong.time - right.time) == ({"model": "lab/small", "task": "sums"}, 60)


@pytest.mark.parametrize(
    ("value", "success"),
    [("N", False), ("P", True), (0.2, False), (True, True), ({"a": "C", "b": "I"}, False), ("blue", None)],
)
def test_a_score_is_a_grade_a_number_or_several(value, success):
    assert read(as_json(sample(value, metadata={"passed": False})))[0].success is success


def test_a_sample_is_a_repeat_only_when_a_retry_copied_it():
    logs = [
        as_json(sample(), sample(epoch=2)),
        as_json(sample(), task="riddles"),
        as_json(sample(), run_id="2"),
    ]
    assert len({outcome.id for log in logs for outcome in read(log)}) == 4
    assert len({read(as_json(sample(uuid="u"), run_id=run))[0].id for run in "12"}) == 1


def test_tools_errors_and_attachments_are_read():
    messages = [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c", "function": "bash", "arguments": {}}],
        },
        {
            "role": "tool",
            "content": "",
            "tool_call_id": "c",
            "error": {"type": "timeout", "message": "Too slow"},
        },
    ]
    stored = {"input": "attachment://h", "attachments": {"h": ASK}}
    [outcome] = read(as_json(sample(None, messages=messages, error={"message": "Sandbox died"}, **stored)))
    assert (outcome.text, outcome.error) == (ASK, "Sandbox died")
    assert outcome.steps == (Step("bash", "{}", "Too slow"),)


def test_a_json_log_past_the_size_limit_is_read_sample_by_sample(tmp_path):
    (tmp_path / "log.json").write_bytes(as_json(*(sample("I", id=n) for n in range(30))))
    found = inspect_source(str(tmp_path / "log.json"), Config(limits=LimitsConfig(document_bytes=3000)), None)
    assert (found.format, found.failure_count, found.reject_count) == ("inspect", 30, 0)


def test_a_bad_log_is_refused_with_its_cause():
    assert "damaged or cut short" in read(as_eval(sample())[:-30])[0].cause
    assert "holds no samples" in read(as_json())[0].cause
    bomb = as_eval(sample(target=" " * 3_000_000))
    assert "limits.expansion" in read(bomb, limits={"document_bytes": 10_000})[0].cause


@pytest.mark.parametrize(
    "ended", [{"limit": {"type": "message"}}, {"output": {"choices": [{"stop_reason": "model_length"}]}}]
)
def test_a_sample_that_met_a_limit_gave_up(ended):
    assert read(as_json(sample(None, **ended)))[0].signals == ("gave_up",)
