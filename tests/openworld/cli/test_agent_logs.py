"""Runs and verdicts that lie in several files or under other names."""

import json
from pathlib import Path

import pytest

from tests.flows.formats import one_run
from tests.flows.formats.one_run import ASK
from tests.flows.formats.samples import as_csv, as_jsonl


@pytest.fixture(autouse=True)
def _no_model(monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(
            content if isinstance(content, bytes) else json.dumps(content, indent=2).encode()
        )


def verdicts(cli):
    rows = map(json.loads, cli("export", "outcomes", "--format", "jsonl").stdout.splitlines())
    return {row["id"]: row["failed"] for row in rows}


def test_the_runs_that_a_list_of_resolved_ids_leaves_out_have_failed(cli):
    write({f"big/trajs/a-{n}.traj": one_run.swe_agent() | {"environment": n} for n in (1, 2, 3)})
    write({"big/results/results.json": {"no_generation": [], "no_logs": ["a-3"], "resolved": ["a-1"]}})
    cli("run", "big", "--strict")
    assert verdicts(cli) == {"a-1": False, "a-2": True, "a-3": True}


@pytest.mark.parametrize("failures", [{}, {"generated": ["a-1", "a-2"]}])
def test_experiments_on_the_same_instances_keep_their_own_verdicts(cli, failures):
    for model, resolved in (("big", "a-1"), ("small", "a-2"), ("unjudged", None)):
        run = one_run.swe_agent() | {"model": model}
        write({f"all/{model}/trajs/a-{n}.traj": run | {"environment": n} for n in (1, 2)})
        if resolved:
            write({f"all/{model}/results.json": {"resolved": [resolved], **failures}})
    cli("run", "all", "--strict")
    rows = map(json.loads, cli("export", "outcomes", "--format", "jsonl").stdout.splitlines())
    failed = {(row["attributes"]["model"], row["id"]): row["failed"] for row in rows}
    assert [failed[key] for key in sorted(failed)] == [False, True, True, False, None, None]


def test_a_harbor_job_is_read_from_its_folder(cli):
    result = {"trial_name": "dates__x", "task_name": "dates", "verifier_result": {"rewards": {"reward": 0.0}}}
    write({"job/dates__x/agent/trajectory.json": one_run.atif(), "job/dates__x/result.json": result})
    write({"job/config.json": {"job_name": "job"}, "job/result.json": {"id": "j", "n_total_trials": 1}})
    cli("run", "job", "--strict")
    assert verdicts(cli) == {"dates__x": True}


@pytest.mark.parametrize("name", ["sessions/s/events/{}.json", "conversations/s/events/event-{:05}-a1.json"])
def test_a_folder_with_a_file_for_each_event_is_one_log_that_may_grow(cli, name):
    events = {name.format(n + 5): event for n, event in enumerate(one_run.openhands())}
    for count in (5, len(events)):
        write({f"home/{path}": event for path, event in list(events.items())[:count]})
        cli("run", "home", "--strict")
    row = json.loads(cli("export", "outcomes", "--format", "jsonl").stdout)
    assert (row["text"], row["response"], len(row["steps"]), row["failed"]) == (ASK, one_run.ANSWER, 2, None)


def test_one_star_is_no_success_though_the_other_stars_come_much_later(cli):
    write({"stars.csv": as_csv([{"id": n, "question": ASK, "score": 1 + n // 2_500} for n in range(2_501)])})
    found = json.loads(cli("inspect", "stars.csv", "--json").stdout)
    assert (found["outcome_count"], found["success_count"]) == (2_501, 0)


def test_a_scores_scale_is_that_of_all_the_files(cli):
    write({f"runs/{n}.json": {"id": n, "text": ASK, "score": n} for n in (1, 4)})
    cli("run", "runs")
    assert verdicts(cli) == {"1": None, "4": None}


def test_the_likely_places_of_the_request_and_the_verdict_are_named(cli):
    rows = [
        {
            "id": n,
            "note": "ran on the old box",
            "job": {"goal": f"{ASK} {n}"},
            "check": {"green": n > 1},
            "try": n,
        }
        for n in range(4)
    ]
    write({"log.jsonl": as_jsonl(rows)})
    assert "--map text=job.goal" in " ".join(cli("run", "log.jsonl", status=1).stdout.split())
    said = " ".join(cli("run", "log.jsonl", "--map", "text=job.goal").stdout.split())
    assert "may be the verdict: check.green. To use one, give --map success=check.green" in said
    said = cli("inspect", "log.jsonl", "--map", "text=job.goal", "--map", "success=check.green").stdout
    assert "may be the verdict" not in said
    assert "succeeded" in said
