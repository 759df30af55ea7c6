"""The commands show words beside ids."""

import re

from tests.flows.store import rows
from tests.openworld.server.test_names import fill


def flat(result):
    return " ".join(result.stdout.split())


def test_the_history_names_gaps_solutions_and_former_titles(cli, store, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    fill(store)
    assert "absorbing gap dead “return parcel”" in flat(cli("history"))
    log = flat(cli("history", "--triage"))
    assert "title second; it was “first”" in log
    assert "solution “Tell users that refunds" in log


def test_a_cluster_shows_its_context_its_gap_its_stage_and_its_latest_members(cli, read, store):
    fill(store)
    listing = cli("novelty", "clusters")
    assert "aa11 book a flight (tenant=acme)" in flat(listing)
    assert "log_cluster: These requests recur" in listing.stderr
    assert "Gap aa11 “second”" in flat(cli("novelty", "cluster", "cc11"))
    assert [each["id"] for each in read("novelty", "cluster", "cc11")["members"]] == ["o1", "o2"]


def test_a_reject_shows_when_it_was_rejected(cli, store):
    store.write_rejects([rows.reject(7)])
    assert re.match(r"log.jsonl:7: text is empty \(rejected 2\d{3}-.*Z\)", cli("rejects").stdout)
