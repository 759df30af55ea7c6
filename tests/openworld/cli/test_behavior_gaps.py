"""Behaviour gaps, on their way from a log to lists, triage, exports and `forget`."""

import csv
import json
from pathlib import Path

import pytest

from tests.openworld.cli.test_forget import KNOWN, found, write_log

SKIPPED = "calls issue_refund without check_policy"
FIX = "Call check_policy before issue_refund."


@pytest.fixture
def gaps(_new_user, monkeypatch, cli, read):
    """The skipped check, and an argument that only one user's runs have."""
    monkeypatch.setenv("OPENWORLD_EMBEDDING_BACKEND", "projection")
    check, refund = {"tool": "check_policy"}, {"tool": "issue_refund"}
    here, there = ({"tool": "ship", "arguments": {"country": each}} for each in ("FR", "Zebraland"))
    runs = [{"steps": steps, "success": True} for steps in ([check, refund], [here])] * 2
    runs += [{"steps": [refund], "success": False}, {"steps": [there], "success": False, "user_id": "ann"}]
    write_log("log.jsonl", [{"text": KNOWN[n % len(KNOWN)], **run} for n in range(24) for run in runs])
    cli("run", "log.jsonl")
    skipped, argument = sorted(read("gaps", "list", "--kind", "behavior"), key=lambda gap: gap["subject"])
    assert (skipped["subject"], argument["subject"]) == (SKIPPED, "calls ship with country=Zebraland")
    return skipped, argument


def test_a_fix_is_applied_as_it_is_or_in_a_persons_words(gaps, cli, read):
    gap = gaps[0]
    apply = ("gaps", "apply", gap["id"], gap["solutions"][0]["id"])

    def applied():
        return [s["action"]["draft"] for s in read("gaps", "show", gap["id"])["solutions"] if s["applied_at"]]

    assert "take care" not in cli(*apply).output
    assert applied() == [FIX]
    for instructions in ("Ask a person.", "Ask finance."):
        cli(*apply, "--instructions", instructions)
        assert applied() == [f"When a run {SKIPPED}: {instructions}"]

    cli("export", "gaps", "--output", "gaps.csv")
    rows = csv.DictReader(Path("gaps.csv").read_text(encoding="utf-8-sig").splitlines())
    assert FIX in [json.loads(row["behavior"])["fix"] for row in rows]


@pytest.mark.parametrize("merged", [False, True])
def test_forget_reaches_an_argument_that_only_one_user_gave(gaps, cli, read, merged):
    skipped, argument = gaps
    cli("gaps", "apply", argument["id"], argument["solutions"][0]["id"], "--instructions", "Ask first.")
    if merged:
        cli("gaps", "merge", skipped["id"], argument["id"])
    assert found([b"zebraland"])
    cli("forget", "--user", "ann")
    assert found([b"zebraland"]) == set()
    [gap] = read("gaps", "list")
    assert (gap["subject"], gap["failure_count"]) == (SKIPPED, 24)
