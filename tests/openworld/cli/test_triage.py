"""The command line's half of triage. test_end_to_end.py has the flow's half too."""

import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from openworld.flows.state.folder import held_for_run
from openworld.schemas.commands import (
    ApplySolution,
    DismissGap,
    MarkKnown,
    MergeGaps,
    Receipt,
    RenameGap,
    ReopenGap,
    ResetNovelty,
    ResolveGap,
    RestoreTitle,
    SnoozeGap,
    SplitGap,
    WithdrawSolution,
)
from tests.flows.store.rows import CONTEXT, update

FIRST = {"context_hash": CONTEXT, "number": 1}


@pytest.mark.parametrize(
    ("words", "command"),
    [
        ("gaps dismiss ee", DismissGap(gap_id="aa11", **FIRST)),
        ("gaps resolve aa2", ResolveGap(gap_id="aa22", **FIRST)),
        ("gaps apply aa1 50b", ApplySolution(gap_id="aa11", solution_id="50b2", **FIRST)),
        ("gaps resolve aa2 --release 1.10", ResolveGap(gap_id="aa22", release="1.10", **FIRST)),
        ("gaps snooze aa2 --for 2h --count 5", SnoozeGap(gap_id="aa22", seconds=7200, failures=5, **FIRST)),
        (
            "gaps snooze aa2 --until 2999-01-01",
            SnoozeGap(gap_id="aa22", until=datetime(2999, 1, 1, tzinfo=UTC), **FIRST),
        ),
        ("gaps withdraw aa1 50b", WithdrawSolution(gap_id="aa11", solution_id="50b2", **FIRST)),
        (
            "gaps apply aa1 50b --instructions Ask",
            ApplySolution(gap_id="aa11", solution_id="50b2", instructions="Ask", **FIRST),
        ),
        ("gaps restore-title aa2", RestoreTitle(gap_id="aa22", **FIRST)),
        ("gaps reopen aa2", ReopenGap(gap_id="aa22", **FIRST)),
        ("gaps rename aa2 Refunds", RenameGap(gap_id="aa22", title="Refunds", **FIRST)),
        ("gaps merge aa2 ee", MergeGaps(gap_id="aa22", other_id="aa11", **FIRST)),
        ("gaps split aa2 o1 o2", SplitGap(gap_id="aa22", outcome_ids=("o1", "o2"), **FIRST)),
        ("novelty mark-known c", MarkKnown(cluster_id="cc44", **FIRST)),
        ("novelty reset", ResetNovelty(**FIRST)),
    ],
)
def test_without_the_snapshot_a_command_is_queued_and_says_so(cli, read, filled, words, command):
    assert (
        "queued. The next run will apply it"
        in cli(*words.split(), "--by", "ana", "--reason", "known issue").stdout
    )
    (queued,) = filled.commands_after(0)
    assert queued == replace(command, actor="ana", reason="known issue", requested_at=queued.requested_at)
    assert "why: known issue; still queued" in " ".join(cli("history", "--triage").stdout.split())
    assert "seconds" not in cli("history", "--triage").stdout
    assert read("status")["queued_command_count"] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gaps apply aa11 9", "gap aa11 has 50a1, 50b2"),
        ("gaps apply aa11 50", "matches 2 solutions"),
        ("gaps apply bb33 50a1", "has no solutions"),
        ("gaps merge aa11 ee", "one gap already"),
        ("gaps dismiss cc44", "no gap has"),
        ("novelty mark-known aa11", "no cluster has"),
        ("novelty reset --context 9", "no context has"),
    ],
)
def test_a_wrong_id_queues_nothing(cli, filled, words, message):
    assert message in cli(*words.split(), status=1).stderr
    assert filled.commands_after(0) == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gaps rename aa11 caf\udce9", "not UTF-8"),
        ("gaps split aa11 \udcff", "not UTF-8"),
        ("gaps dismiss aa11 --reason caf\udce9", "not UTF-8"),
        ("gaps snooze aa11 --until 9999-12-31T23:59:59-12:00", "before the year 9999"),
    ],
)
def test_an_argument_that_cannot_be_stored_is_bad_usage(cli, filled, words, message):
    assert message in cli(*words.split(), status=2).stderr
    assert filled.commands_after(0) == []


def test_reset_can_keep_to_one_context(cli, filled):
    filled.write([update(1, context_hash="dd77")])
    cli("novelty", "reset", "--context", "dd")
    assert [command.context_hash for command in filled.commands_after(0)] == ["dd77"]


@pytest.mark.parametrize(
    ("error", "status", "message"), [(None, 0, "Dismissed gap aa11"), ("gone", 1, "gone")]
)
def test_a_running_job_s_receipt_is_awaited(cli, filled, error, status, message):
    def job():
        while not filled.commands_after(0):
            time.sleep(0.01)
        filled.write([update(2, receipts=[Receipt(1, error)])])

    with held_for_run(Path(".openworld")):
        thread = threading.Thread(target=job, daemon=True)
        thread.start()
        assert message in cli("gaps", "dismiss", "aa11", status=status).output
        thread.join()


def test_a_busy_job_leaves_the_command_queued(cli, filled, monkeypatch):
    monkeypatch.setattr("openworld.flows.store.store._RECEIPT_SECONDS", 0)
    with held_for_run(Path(".openworld")):
        assert "The running job will apply it" in cli("gaps", "dismiss", "aa11").stdout


def test_a_mark_is_undone_by_the_id_of_a_cluster_that_is_no_longer_listed(cli, read, filled):
    assert "no marked cluster" in cli("novelty", "mark-known", "--undo", "cc", status=1).output
    filled.queue(MarkKnown(context_hash=CONTEXT, cluster_id="dd55"))
    cli("novelty", "mark-known", "--undo", "dd")
    command = read("history", "--triage")[-1]["command"]
    assert (command["kind"], command["cluster_id"]) == ("unmark_known", "dd55")


def test_an_old_id_says_where_its_gap_went(cli, filled):
    assert "Gap ee55 was merged into gap aa11." in cli("gaps", "show", "ee55").stdout
    assert "merged" not in cli("gaps", "show", "aa1").stdout


def test_status_shows_a_stopped_webhook_with_its_reason(cli, read, filled):
    filled.outbox.stop("slack", "digest", "HTTP 410, channel_is_archived")
    assert "slack is stopped (HTTP 410, channel_is_archived)" in cli("status").stdout
    assert read("status")["stopped_webhooks"] == {"slack": "HTTP 410, channel_is_archived"}
