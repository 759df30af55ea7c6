"""From a log with no verdicts to a gap and a failure rate, as docs/guide/review.md goes."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from openworld.cli import main

ROOT = Path(__file__).parents[3]
GUIDE = (ROOT / "docs/guide/review.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def _quick_and_repeatable(monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    monkeypatch.setattr("openworld.flows.queries.review.default_rng", partial(np.random.default_rng, 0))


@pytest.fixture(scope="module")
def log():
    script = ROOT / "examples/make_unscored.py"
    made = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    return [json.loads(line) for line in made.stdout.splitlines()]


def is_right(run):
    """What a person sees: whether the answer gives the figure that the tool returned."""
    ((name, figure),) = json.loads(run["steps"][0]["result"]).items()
    return re.findall(r"\d+", run["response"]) == [str(figure // 100 if "cents" in name else figure)]


def run(cli, records, name="unscored.jsonl"):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in records))
    return cli("run", name).stdout


def review(keys, *words):
    result = CliRunner().invoke(main, ["review", *words], input=keys, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def answer(read, count):
    queue = read("outcomes", "list", "--to-review", "--limit", count)
    return review(
        "".join("y" if is_right(each) else "n" for each in queue), "--limit", str(count), "--by", "ann"
    )


def test_sixty_answers_confirm_the_gap_and_give_the_failure_rate(cli, read, log):
    for said in (run(cli, log), cli("gaps", "list").stdout, cli("status").stdout):
        warning = next(line for line in said.splitlines() if "cannot be seen" in line)
        assert warning in GUIDE
        assert "openworld review" in said
    assert read("status")["estimated_failure_rate"] is None
    assert {row["failure_probability"] for row in read("export", "outcomes")} == {None}

    said = [answer(read, 10) for _ in range(6)][-1]
    assert "Estimated failure rate" in said
    assert "Gaps: 1 confirmed" in said
    estimate, truth = read("status")["estimated_failure_rate"], np.mean([not is_right(each) for each in log])
    assert estimate["low"] < truth < estimate["high"] < estimate["low"] + 0.25

    (gap,) = read("gaps", "list")
    rows = read("export", "outcomes")
    held = [row for row in rows if row["gap_id"] == gap["id"]]
    assert {row["tools"][0] for row in held} == {"quote_refund"}
    assert sum(row["failure_probability"] is None for row in rows) == 60
    likeliest = max(rows, key=lambda row: row["failure_probability"] or 0)
    assert likeliest in held
    assert re.search(
        r"it failed is [\d.]+%.*quote_refund",
        " ".join(cli("outcomes", "show", likeliest["id"]).stdout.split()),
    )
    judged = next(row for row in rows if row["failed"] is not None)
    assert "ann reviewed it" in cli("outcomes", "show", judged["id"]).stdout


def test_a_run_stays_in_the_queue_until_it_is_judged_and_quitting_loses_no_answer(cli, read, log):
    run(cli, log[:40])
    ids = [row["id"] for row in read("outcomes", "list", "--to-review", "--limit", 5)]
    assert "Saved 2 verdicts" in review("ybn?syq")
    verdicts = {row["id"]: row["failed"] for row in read("export", "outcomes") if row["failed"] is not None}
    assert verdicts == {ids[0]: True, ids[2]: False}
    assert [row["id"] for row in read("outcomes", "list", "--to-review", "--limit", 3)] == [ids[1], *ids[3:]]
    assert "no filter" in cli("outcomes", "list", "--to-review", "--tool", "x", status=2).stderr


def test_verdicts_that_nobody_asked_for_teach_the_model_and_give_no_rate(cli, read, log):
    run(cli, log[:200])
    thumbs = [{"outcome_id": each["id"], "success": is_right(each)} for each in log[:100]]
    run(cli, thumbs, "thumbs.jsonl")
    assert read("status")["estimated_failure_rate"] is None
    assert all(0 < row["failure_probability"] < 1 for row in read("export", "outcomes")[100:])

    queue = read("outcomes", "list", "--to-review", "--limit", 100)
    run(cli, [{"outcome_id": each["id"], "success": is_right(each)} for each in queue], "judge.jsonl")
    truth = np.mean([not is_right(each) for each in log[:200]])
    assert read("status")["estimated_failure_rate"] == dict.fromkeys(("rate", "low", "high"), truth)
    assert "No other recent run" in review("")


def test_runs_that_come_after_the_review_widen_the_interval(cli, read, log):
    run(cli, log[:100])
    answer(read, 10)
    before = read("status")["estimated_failure_rate"]
    run(cli, log[100:400], "later.jsonl")
    after = read("status")["estimated_failure_rate"]
    assert after["high"] - after["low"] > max(0.75, before["high"] - before["low"])


def test_the_model_keeps_nothing_of_a_forgotten_user(cli, read, log):
    theirs = [each | {"user_id": "zoe", "success": False, "response": "zebra"} for each in log[:20]]
    others = [each | {"success": is_right(each)} for each in log[20:120]]
    run(cli, [*theirs, *others, log[120] | {"response": "zebra"}])
    assert "zebra" in " ".join(read("outcomes", "show", "run-121")["reasons"])
    cli("forget", "--user", "zoe")
    assert "zebra" not in " ".join(read("outcomes", "show", "run-121")["reasons"])
