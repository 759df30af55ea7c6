import json
import re
from pathlib import Path

import pytest

START = 1_772_409_600
RUN = {
    "id": "trip/7",
    "text": "Refund my ticket",
    "session_id": "s-7",
    "user_id": "ann@example.com",
    "release": "1.2",
    "success": True,
    "learning": {"id": "L1"},
    "attribution": {"value": -0.8},
    "steps": [{"tool": "find", "result": "one booking"}, {"tool": "refund", "error": "HTTP 503"}],
    "turns": [
        {"role": "user", "text": "Refund my ticket"},
        {"role": "assistant", "text": "Shall I go ahead?", "steps_before": 1},
        {"role": "assistant", "text": "It is done.", "steps_before": 2},
    ],
}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")


def run(cli, records, name="log.jsonl"):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in records))
    return cli("run", name)


def test_a_run_is_found_by_its_user_and_reads_in_order_with_its_reason(cli, read):
    run(cli, [RUN, {"text": "Hello", "user_id": "joanna"}])
    [row] = read("outcomes", "list", "--user", "ann@example.com")
    assert (row["id"], row["session_id"], row["release"]) == ("trip/7", "s-7", "1.2")
    assert row in read("export", "outcomes")
    shown = " ".join(cli("outcomes", "show", "trip").stdout.split())
    assert "did harm: its attribution is -0.8" in shown
    places = [shown.index(each) for each in ("one booking", "go ahead?", "HTTP 503", "It is done.")]
    assert places == sorted(places)


def test_a_verdict_outranks_later_scores_until_it_is_undone(cli, read):
    run(cli, [{"id": "a", "text": "Book a flight", "time": START}])
    assert "counts as failed" in cli("outcomes", "score", "a", "--failure", "--by", "judge-2").stdout
    run(cli, [{"outcome_id": "a", "success": True}], "scores.jsonl")
    shown = read("outcomes", "show", "a")
    assert (shown["failed"], shown["verdict_source"]) == (True, "given")
    assert shown["reasons"] == ["judge-2 reviewed it, and marked it as a failure."]
    assert "counts as succeeded" in cli("outcomes", "score", "a", "--undo").stdout
    assert (read("status")["success_count"], read("status")["failure_count"]) == (1, 0)
    assert "no verdict from a review" in cli("outcomes", "score", "a", "--undo", status=1).stderr
    assert "verdict undone" in " ".join(cli("history", "--triage").stdout.split())


def test_an_outcome_that_has_left_the_window_is_recounted(cli, read, monkeypatch):
    monkeypatch.setenv("OPENWORLD_GAPS_WINDOW_HOURS", "24")
    monkeypatch.setenv("OPENWORLD_LIMITS_MEMBERS", "12")
    texts = ["renew work visa embassy passport", "show account balance today", "track parcel courier status"]
    early = [
        {"id": f"e{n}.", "text": f"{texts[n % 3]} {n}", "time": START + 60 * n, "success": n % 3 > 0}
        for n in range(120)
    ]
    late = [{"text": f"{texts[1]} {n}", "time": START + 3_600 * (9 + n), "success": True} for n in range(150)]
    run(cli, early + late)
    [gap] = read("gaps", "list")

    def counts():
        listed = read("outcomes", "list", "--gap", gap["id"], "--verdict", "failed")
        return len(listed), read("gaps", "show", gap["id"])["failure_count"], read("status")["failure_count"]

    assert counts() == (40, 40, 40)
    cli("outcomes", "score", "e3.", "--success")
    assert counts() == (39, 39, 39)
    cli("outcomes", "score", "e3.", "--undo")
    assert counts() == (40, 40, 40)


def test_a_log_with_no_times_is_given_no_date(cli, read):
    asked = [("track my parcel", True, ["track", "notify"]), ("renew my work visa", False, ["visa"])] * 20
    lines = (json.dumps({"text": f"{t} {n}", "success": s, "tools": c}) for n, (t, s, c) in enumerate(asked))
    Path("sample.jsonl").write_text("\n".join(lines))
    state = "--state", "sample"
    cli("run", "sample.jsonl", *state)
    commands = [("status",), ("history",), ("outcomes", "list")]
    for group, listing, one in (
        ("gaps", "list", "show"),
        ("patterns", "list", "show"),
        ("novelty", "clusters", "cluster"),
    ):
        commands.append((group, one, read(group, listing, *state)[0]["id"]))
    for words in commands:
        assert not re.search(r"\d\dT\d\d:", cli(*words, *state).output), words


def test_an_inferred_gap_with_no_other_unscored_run_does_not_say_that_nothing_succeeds(cli, read):
    refused = {"text": "what dose of ibuprofen is safe", "response": "I'm sorry, but I can't help with that."}
    rows = [{"text": "track my parcel", "success": True}] * 40 + [refused] * 16
    Path("refusals.jsonl").write_text("\n".join(json.dumps(row | {"id": n}) for n, row in enumerate(rows)))
    cli("run", "refusals.jsonl", "--state", "refusals")
    [gap] = read("gaps", "list", "--state", "refusals")
    brief = cli("gaps", "show", gap["id"], "--format", "markdown", "--state", "refusals").stdout
    assert "Baseline: none: next to no other run with no verdict goes well" in brief
