"""Logs as people have them lose no record at default settings."""

import json
import os
from pathlib import Path

import pytest

from tests.flows.sources.test_merge import write

LOGS = Path(__file__).parent / "logs"
DAY = 86_400
START = 1_700_000_000


@pytest.fixture(autouse=True)
def _no_model(monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")


@pytest.fixture
def stored(cli):
    def export(state=".openworld"):
        lines = cli("export", "outcomes", "--format", "jsonl", "--state", state).stdout.splitlines()
        return [json.loads(line) for line in lines]

    return export


def month(count=300, days=30):
    """Every fifth request is about invoices, and those fail."""
    texts = [
        "pay the supplier invoice",
        "reset my password",
        "book a room",
        "order a laptop",
        "find the wiki",
    ]
    return [
        {"id": f"r{n}", "time": START + n * days * DAY // count, "text": f"{texts[n % 5]} {'abcdefg'[n % 7]}"}
        | {"success": n % 5 > 0}
        for n in range(count)
    ]


def without(rows, field):
    return [{name: value for name, value in row.items() if name != field} for row in rows]


def test_logs_of_two_servers_or_grouped_by_team_give_the_gaps_of_one_log(cli, read):
    rows = month()
    cli("run", write(Path("whole"), rows))
    cli("run", write(Path("a"), rows[::2]), write(Path("b"), rows[1::2]), "--state", "servers")
    cli("run", write(Path("grouped"), rows[::3] + rows[1::3] + rows[2::3]), "--state", "teams")
    whole, servers, teams = (
        [
            (gap["id"], gap["failure_count"], gap["confirmed_at"])
            for gap in read("gaps", "list", "--state", state)
        ]
        for state in (".openworld", "servers", "teams")
    )
    assert whole == servers == teams != []


@pytest.mark.parametrize("step", [1, -1])
def test_a_month_of_scores_counts_whichever_file_comes_first(read, step):
    rows = month()
    scores = write(Path("scores"), ({"id": row["id"], "success": row["success"]} for row in rows))
    summary = read("run", *[write(Path("outcomes"), without(rows, "success")), scores][::step])
    assert (summary["rejected"], summary["totals"]["failure_count"]) == (0, 60)
    assert [gap["failure_count"] for gap in read("gaps", "list")] == [60]


@pytest.mark.parametrize(
    "second",
    [
        lambda row: row | {"time": row["time"] + DAY, "text": f"please {row['text']}"},
        lambda row: row | {"release": "2"},
    ],
    ids=["row numbers", "another release"],
)
def test_ids_that_are_used_again_are_kept(read, second):
    rows = month(20, days=1)
    read("run", write(Path("first"), rows))
    assert read("run", write(Path("second"), map(second, rows)))["accepted"] == 20
    assert read("run", write(Path("both"), [*map(second, rows), *rows]))["accepted"] == 0


def test_an_id_column_that_names_the_whole_batch_drops_nothing(read):
    rows = "".join(f"{row['time']},nightly,{row['text']},{row['success']}\n" for row in month(100))
    Path("log.csv").write_text("time,run_id,question,passed\n" + rows)
    assert read("run", "log.csv")["accepted"] == 100


def test_a_longer_export_at_the_same_path_adds_only_its_new_rows(read):
    rows = without(month(30), "id")
    counts = [read("run", write(Path("export"), rows[:end][::-1]))["accepted"] for end in (25, 30)]
    assert counts == [25, 5]


def test_an_old_log_that_was_read_today_is_kept_whole(cli, stored):
    cli("run", write(Path("old"), month(60, days=200)))
    cli("run", write(Path("sample"), [{"text": "hello"}, {"text": "hello"}]))
    cli("run", write(Path("later"), ({"text": "hello", "time": START + 400 * DAY + n} for n in range(3))))
    assert len(stored()) == 65


@pytest.mark.parametrize(("name", "appended"), [("cc_midrun", True), ("split_trace", False)])
def test_a_run_that_is_read_part_by_part_ends_as_if_it_was_read_whole(cli, read, stored, name, appended):
    first, second = (path.read_text() for path in sorted((LOGS / name).iterdir()))
    Path("log").write_text(first)
    cli("run", "log")
    assert stored()[0]["failed"]
    Path("log").write_text(first + second if appended else second)
    assert "Updated 1 outcome" in cli("run", "log").stdout
    Path("log").write_text(first + second)
    cli("run", "log", "--state", "whole")
    fields = ("id", "time", "text", "failed", "error", "tools", "response", "steps", "signals")
    parts, whole = (
        [[row[field] for field in fields] for row in rows] for rows in (stored(), stored("whole"))
    )
    assert parts == whole
    assert read("status")["inferred_failure_count"] == 0


def test_a_row_that_was_read_half_written_is_counted_once(cli, stored):
    for content in ("success,text\nno,pay the", "success,text\nno,pay the invoice\n"):
        Path("log.csv").write_text(content)
        cli("run", "log.csv")
    assert [row["text"] for row in stored()] == ["pay the invoice"]


@pytest.mark.parametrize(
    ("key", "values"),
    [("request_id", 300), ("caller", 12), ("userId", 10), ("app_user_id", 12), ("projectRunID", 300)],
)
def test_a_context_key_that_hides_the_gaps_stops_the_run_until_keys_are_chosen(
    cli, read, monkeypatch, key, values
):
    rows = (row | {"context": {"agent": "a", key: f"v{n % values}"}} for n, row in enumerate(month(days=3)))
    log = write(Path("log"), rows)
    for _ in range(2):
        said = " ".join(cli("run", log, status=2).stderr.split())
        assert f'key "{key}" has {values} values' in said
        assert 'context.keys = ["agent"]' in said
    monkeypatch.setenv("OPENWORLD_CONTEXT_KEYS", "agent")
    assert read("run", log)["accepted"] == 300
    assert len(read("gaps", "list")) == 1


def test_failures_that_come_as_scores_stop_such_a_run_too(cli):
    rows = [row | {"context": {"ticket": row["id"]}} for row in month(100)]
    scores = write(Path("scores"), ({"id": row["id"], "success": row["success"]} for row in rows))
    assert '"ticket"' in cli("run", scores, write(Path("log"), without(rows, "success")), status=2).stderr


@pytest.mark.parametrize("key", ["tenant", "TENANT_ID", "organizationName", "request_type"])
def test_many_small_tenants_are_no_reason_to_stop(read, key):
    rows = (row | {"context": {key: f"t{n % 12}"}} for n, row in enumerate(month(100)))
    assert read("run", write(Path("log"), rows))["accepted"] == 100


def test_a_placeholder_for_most_sessions_stops_the_run(cli):
    rows = (row | {"session_id": "unknown" if n % 10 else f"s{n}"} for n, row in enumerate(month(days=3)))
    assert "270 records have the same session_id" in cli("run", write(Path("log"), rows), status=2).stderr


@pytest.mark.parametrize(("choice", "gaps"), [("session_id=", 1), ("session_id=session_id", 0)])
def test_one_session_for_a_whole_log_stops_the_run_until_it_is_mapped(cli, read, choice, gaps):
    log = write(Path("log"), (row | {"session_id": "default"} for row in month(days=3)))
    assert "--map session_id=" in " ".join(cli("run", log, status=2).stderr.split())
    assert read("run", log, "--map", choice)["accepted"] == 300
    assert len(read("gaps", "list")) == gaps


def test_a_score_of_unknown_scale_leaves_the_verdicts_of_other_records_alone(cli, stored):
    first = write(Path("first"), [{"text": "one star", "score": 1}, {"text": "judged", "success": False}])
    cli("run", first, write(Path("second"), [{"text": "five stars", "score": 5}]))
    failed = {row["text"]: row["failed"] for row in stored()}
    assert failed == {"one star": None, "judged": True, "five stars": None}


def test_a_pipe_whose_context_hides_the_gaps_stops_the_first_run_too(cli, read, monkeypatch):
    rows = (row | {"context": {"user": f"u{n % 12}"}} for n, row in enumerate(month(200, days=3)))
    content = write(Path("log"), rows).read_bytes()

    def piped():
        read_end, write_end = os.pipe()
        os.write(write_end, content)
        os.close(write_end)
        return os.fdopen(read_end)

    with piped() as pipe:
        assert 'key "user" has 12 values' in cli("run", f"/dev/fd/{pipe.fileno()}", status=2).stderr
    monkeypatch.setenv("OPENWORLD_CONTEXT_KEYS", "agent")
    with piped() as pipe:
        assert read("run", f"/dev/fd/{pipe.fileno()}")["accepted"] == 200
    assert len(read("gaps", "list")) == 1


@pytest.mark.parametrize(
    ("count", "rate"),
    [(2, "100% of 1 scored outcome"), (10, "10% of 10 outcomes, counting 9 with no verdict as not failed")],
)
def test_the_failure_rate_says_when_it_counts_runs_with_no_verdict(cli, count, rate):
    failure, *others = month(count)
    Path("log.jsonl").write_text("\n".join(map(json.dumps, [failure, *without(others, "success")])))
    assert f"Overall failure rate: {rate}." in cli("run", "log.jsonl").stdout
    assert rate in " ".join(cli("status").stdout.split())
