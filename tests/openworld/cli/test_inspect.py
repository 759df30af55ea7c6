import json
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _export(_new_user):
    rows = (
        "Café \x1b[2J;no;Sorry;\nHello;yes;Hi;\nOops;maybe;;"
        + "Nobody has looked at this one yet. " * 8
        + "\n"
    )
    Path("export.csv").write_text(f"Report\nPrompt;Passed;Agent says;Notes\n{rows}", encoding="cp1252")


def test_inspect_shows_the_format_the_mapping_and_the_first_outcomes_and_makes_no_state(cli):
    shown = " ".join(cli("inspect", "export.csv").stdout.split())
    assert "csv, windows-1252, separated by ';', header on line 2" in shown
    assert "text Prompt success Passed (unused) Agent says, Notes" in shown
    assert r"export.csv:3 failed text Café \x1b[2J" in shown
    assert "5 success: expected bool" in shown
    assert [path.name for path in Path().iterdir()] == ["export.csv"]


def test_a_flag_adds_to_the_configured_mapping_and_wins(read):
    Path("c.toml").write_text('[input]\nmap = ["text=Notes", "success="]')
    found = read("inspect", "export.csv", "--config", "c.toml", "--map", "text=agent_says", "--limit", 1)
    assert (found["format"], found["mapping"], found["outcome_count"]) == ("csv", {"text": "agent_says"}, 2)
    assert [(outcome["text"], outcome["failed"]) for outcome in found["outcomes"]] == [("Sorry", None)]


def test_a_file_with_no_verdict_is_told_how_to_get_one(cli):
    assert "--map success=NAME" in cli("inspect", "export.csv", "--map", "success=").stdout


def test_nothing_usable_fails_and_a_bad_option_is_bad_usage(cli):
    assert "no usable record" in cli("inspect", "export.csv", "--format", "jsonl", status=1).stderr
    assert "did you mean text" in cli("inspect", "export.csv", "--map", "txt=a", status=2).stderr
    assert "is a folder" in cli("inspect", ".", status=2).stderr


def test_run_takes_the_same_options_and_says_when_it_finds_no_verdict(cli, read, monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    shown = cli("run", "export.csv", "--map", "success=", "--format", "csv").stdout
    assert "Read 3 outcomes, rejected 0." in shown
    assert "No outcome has a verdict" in shown


def test_a_score_of_unknown_scale_is_listed_as_unused(cli):
    Path("stars.csv").write_text("text,score\nBook a room,1\nPay the rent,5\n")
    assert json.loads(cli("inspect", "stars.csv", "--json").stdout)["unused"] == ["score"]


def test_a_verdict_that_is_read_already_is_not_suggested_when_every_row_is_rejected(cli):
    Path("blank.csv").write_text("id,text,success\n1,,true\n2,,false\n")
    assert "--map success" not in cli("inspect", "blank.csv", status=1).stdout
