"""The commands over the real flow, with the projection for a model."""

import json
from pathlib import Path

import pytest

from openworld.schemas.summary import Summary

KNOWN = ["reset my password", "show the weather forecast", "translate this letter", "play some jazz music"]
FAILING = "refund the duplicate charge on my invoice"
NEW = "reserve a parking space at the airport"
ENDINGS = ["", "please", "now", "today", "thanks"]


def write_log(name, requests, start=0):
    records = (
        {"id": n, "time": 1_767_225_600 + 60 * n, "text": f"{text} {ENDINGS[n % 5]}", "success": success}
        for n, (text, success) in enumerate(requests, start)
    )
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture(autouse=True)
def _log(_new_user, monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    monkeypatch.setenv("OPENWORLD_NOVELTY_DBSCAN_EPS", "0.4")  # calibration has its own tests
    healthy = [(text, True) for text in KNOWN]
    write_log("log.jsonl", healthy * 15 + [*healthy, (FAILING, False)] * 25 + [(NEW, None)] * 6)


@pytest.fixture
def gap(cli, read):
    cli("run", "log.jsonl")
    [gap] = read("gaps", "list")
    return gap


def test_a_run_sums_up_and_names_the_next_command(cli):
    assert cli("run", "log.jsonl", "--state", "my state").stdout.splitlines() == [
        "Read 191 outcomes, rejected 0.",
        "Overall failure rate: 14% of 185 scored outcomes.",
        "Gaps: 1 confirmed.",
        "Gaps hold 25 of 25 failures (100%).",
        "Next: openworld gaps list --state 'my state'",
    ]


def test_every_failure_is_exported_with_its_gap(cli, gap):
    rows = [json.loads(line) for line in cli("export", "outcomes").stdout.splitlines()]
    assert len(rows) == 191
    assert [row["gap_id"] for row in rows if row["failed"]] == [gap["id"]] * 25


def test_a_file_that_was_read_adds_nothing_and_is_no_error(cli, read, gap):
    assert "Skipped 191 records" in cli("run", "log.jsonl").stdout
    assert read("gaps", "list") == [gap]


def test_rejects_are_summed_up_and_fail_a_strict_run(cli, read):
    with Path("log.jsonl").open("a") as log:
        log.write("{broken\n" * 5)
    result = cli("run", "log.jsonl", "--strict", status=1)
    assert "Read 191 outcomes, rejected 5." in result.stdout
    assert "log.jsonl:192: " in result.stdout
    assert "and 2 more: openworld rejects" in result.stdout
    assert [each["position"] for each in read("rejects")] == [192, 193, 194, 195, 196]
    again = cli("run", "log.jsonl", "--strict", status=1)
    assert "It rejected 5 of them" in again.stdout


def test_late_outcomes_are_pointed_out(cli, gap):
    write_log("old.jsonl", [(FAILING, False)], start=-100_000)
    Path("week.toml").write_text("[gaps]\nwindow_hours = 168")
    assert (
        "1 outcome so far arrived over 168 hours late"
        in cli("run", "old.jsonl", "--config", "week.toml").stdout
    )


@pytest.mark.parametrize(("flags", "status"), [([], 130), (["--follow"], 0)])
def test_a_stopped_run_is_unfinished_unless_it_was_following(cli, store, monkeypatch, flags, status):
    monkeypatch.setattr(
        "openworld.flows.runtime.runner.run", lambda *_, **__: Summary(accepted=3, stopped=True)
    )
    assert "Read 3 outcomes" in cli("run", "log.jsonl", *flags, status=status).stdout


@pytest.mark.parametrize("content", ["", "{broken\n"])
def test_a_source_with_no_usable_record_fails_every_time(cli, content):
    Path("bad.jsonl").write_text(content)
    for _ in range(2):
        assert "no usable record in bad.jsonl" in cli("run", "bad.jsonl", status=1).stderr


def test_config_shows_the_pipeline_that_the_state_keeps(read, gap, monkeypatch):
    monkeypatch.delenv("OPENWORLD_EMBEDDING_BACKEND")
    assert read("config")["embedding"]["backend"] == "projection"


def test_a_dismissed_gap_keeps_counting(cli, read, gap):
    assert "Dismissed gap" in cli("gaps", "dismiss", gap["id"][:6]).stdout
    write_log("later.jsonl", [(FAILING, False)] * 5, start=1000)
    cli("run", "later.jsonl")
    after = read("gaps", "show", gap["id"])
    assert (after["status"], after["failure_count"], read("gaps", "list")) == ("dismissed", 30, [])


def test_a_gap_is_fixed_and_regresses(cli, read, gap):
    solution = gap["solutions"][0]["id"]
    cli("gaps", "apply", gap["id"], solution[:6])
    assert read("history")[-1]["solution"]["id"] == solution
    cli("gaps", "resolve", gap["id"])
    assert read("gaps", "show", gap["id"])["status"] == "resolved"
    write_log("later.jsonl", [(FAILING, False), (KNOWN[0], True)] * 20, start=1000)
    cli("run", "later.jsonl")
    assert [(each["id"], each["regressed"]) for each in read("gaps", "list")] == [(gap["id"], True)]


def test_a_cluster_is_marked_known_and_the_rest_are_reset(cli, read, gap):
    [parking] = [each for each in read("novelty", "clusters") if NEW in each["examples"][0]]
    cli("novelty", "mark-known", parking["id"])
    fingerprints = read("novelty", "fingerprints")
    assert any(each["manual"] and NEW in each["example"] for each in fingerprints)
    assert read("novelty", "clusters")
    cli("novelty", "reset")
    assert (read("novelty", "clusters"), read("novelty", "fingerprints")) == ([], fingerprints)
