"""What every backend of the store must do."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import add
from types import SimpleNamespace

import pytest

from openworld.flows.store.read.finding import OutcomeFilter
from openworld.flows.store.read.pages import Slice, UnknownIdError
from openworld.flows.store.write import retention
from openworld.flows.store.write.retention import KEPT_PER_GAP
from openworld.schemas.commands import DismissGap, Receipt, ResetNovelty
from openworld.schemas.errors import OpenworldError
from openworld.schemas.events import Stream
from openworld.schemas.gap import Severity, Status
from openworld.schemas.outcome import Origin
from openworld.schemas.time import DAY
from openworld.schemas.update import Group, Membership, Merge
from tests.flows.store.rows import (
    CONTEXT,
    accepted,
    cluster,
    event,
    fingerprint,
    gap,
    reject,
    solution,
    update,
)


def contents(store):
    with store.reading() as reader:
        return {
            "contexts": reader.contexts(),
            "outcomes": list(reader.outcomes()),
            "events": list(reader.events()),
            "fingerprints": reader.fingerprints(),
            "clusters": reader.clusters(),
            "gaps": reader.gaps(),
            "rejects": list(reader.rejects()),
        }


def joins(number, id_, group=Group.GAP):
    return Membership(group, number, id_)


def gap_ids(store):
    return [outcome.gap_id for outcome in contents(store)["outcomes"]]


def test_values_come_back_as_they_were_written(store):
    written = {
        "events": [event(1)],
        "fingerprints": [fingerprint("f1")],
        "clusters": [cluster("c1")],
        "gaps": [gap("g1", solutions=(solution("s2"), solution("s1")))],
        "rejects": [reject(4)],
    }
    store.write([update(1, **written)])
    assert {name: contents(store)[name] for name in written} == written


@pytest.mark.parametrize("text", ["a\0b", "\uffff0000", "退款 🙂 مرحبا", "'; DROP TABLE gaps; --", "%s :x ?"])
def test_any_text_survives(store, text):
    outcome = accepted(1, id=text, text=text, error=text, tools=(text,), origin=Origin("caf\udce9", 1))
    bad = reject(1, source="caf\udce9", cause=text, record=text)
    store.write([update(1, outcomes=[outcome], gaps=[gap("g", title=text)], rejects=[bad])])
    stored = contents(store)
    [row] = stored["outcomes"]
    assert (row.id, row.text, row.error, row.tools) == (text, text, text, (text,))
    assert stored["gaps"][0].title == text
    assert stored["rejects"] == [bad]


def test_the_present_is_overwritten_and_removed(store):
    first = update(1, gaps=[gap("g1", solutions=(solution("s1"), solution("s2"))), gap("g2")])
    changed = gap("g1", failure_count=13, solutions=(solution("s3"),))
    store.write([first, update(2, clusters=[cluster("c1")], fingerprints=[fingerprint("f1")])])
    store.write([update(3, gaps=[changed], removed=["g2", "c1", "f1"])])
    stored = contents(store)
    assert (stored["gaps"], stored["clusters"], stored["fingerprints"]) == ([changed], [], [])


def test_confirmed_gaps_are_listed_first_by_expected_rate_then_rank_then_failures_then_id(store):
    gaps = [
        gap("a", severity=Severity.LOW, failure_count=99),
        gap("c", severity=Severity.MEDIUM, failure_count=6),
        gap("b", severity=Severity.MEDIUM, failure_count=6),
        gap("d", severity=Severity.MEDIUM, failure_count=7, status=Status.DISMISSED),
        gap("e", severity=Severity.HIGH, failure_count=20),
        gap("f", severity=Severity.LOW, failure_count=4, expected_rate=0.9),
    ]
    store.write([update(1, gaps=gaps)])
    with store.reading() as reader:
        assert [each.id for each in reader.gaps()] == ["f", "e", "b", "c", "a", "d"]
        assert [each.id for each in reader.gaps(Status.CONFIRMED)] == ["f", "e", "b", "c", "a"]
        assert reader.gap_counts() == {"monitoring": 0, "confirmed": 5, "dismissed": 1, "resolved": 0}


def test_an_outcome_belongs_where_it_went_last(store):
    moves = [joins(1, "a"), joins(1, "b"), joins(2, "a"), joins(3, "a")]
    outcomes = [accepted(number) for number in (1, 2, 3, 4)]
    store.write([update(1, outcomes=outcomes, gaps=[gap("a"), gap("b")], memberships=moves)])
    store.write([update(2, memberships=[joins(2, None), joins(4, "b")])])
    assert gap_ids(store) == ["b", None, "a", "b"]
    store.write([update(3, removed=["b"])])
    assert gap_ids(store) == [None, None, "a", None]


def test_members_follow_a_chain_of_merges(store):
    moves = [joins(1, "c3", Group.CLUSTER), joins(2, "c1", Group.CLUSTER), joins(3, "c3", Group.CLUSTER)]
    merges = [Merge(Group.CLUSTER, "c3", "c2"), Merge(Group.CLUSTER, "c2", "c1")]
    store.write([update(1, outcomes=[accepted(number) for number in (1, 2, 3)], memberships=moves)])
    left = [joins(3, None, Group.CLUSTER)]
    store.write([update(2, merges=merges, clusters=[cluster("c1")], memberships=left)])
    with store.reading() as reader:
        assert [outcome.cluster_id for outcome in reader.outcomes()] == ["c1", "c1", None]
        members = reader.finder.page(OutcomeFilter(cluster="c3"), Slice(9)).items
        assert [outcome.id for outcome in members] == ["o2", "o1"]


def test_ids_resolve_by_prefix_and_through_merges(store):
    merges = [Merge(Group.GAP, "ff01", "ab12"), Merge(Group.GAP, "ab19", "ab12")]
    events = [event(1, gap_id="ff01"), event(2, gap_id="ab34")]
    store.write([update(1, gaps=[gap("ab12"), gap("ab34")], merges=merges, events=events)])
    with store.reading() as reader:
        assert [reader.gap(prefix).id for prefix in ("ab3", "FF", "ab1")] == ["ab34", "ab12", "ab12"]
        assert reader.latest_events([Stream.GAPS], gap=reader.gap("ab12")) == events[:1]
        with pytest.raises(UnknownIdError, match=r"matches 2 gaps \(ab12, ab34\)"):
            reader.gap("ab")
        for unknown in ("", "%", "zz"):
            with pytest.raises(UnknownIdError, match="no gap"):
                reader.gap(unknown)


def test_a_full_update_rewinds_to_its_base(store):
    number = store.queue(DismissGap(context_hash=CONTEXT, gap_id="a"))
    present = {"gaps": [gap("a"), gap("b")], "clusters": [cluster("c1")]}
    store.write(
        [update(1, outcomes=[accepted(1)], memberships=[joins(1, "a")], events=[event(1)], **present)]
    )
    store.write([update(5, context_hash="other", outcomes=[accepted(1)])])
    at_snapshot = contents(store)
    ahead = update(
        2,
        day=1,
        outcomes=[accepted(2)],
        memberships=[joins(1, "z")],
        merges=[Merge(Group.GAP, "y", "b")],
        events=[event(2)],
        receipts=[Receipt(number)],
        gaps=[gap("z", solutions=(solution("s"),))],
        fingerprints=[fingerprint("f1")],
        removed=["a", "c1"],
    )
    store.write([ahead])
    store.write([update(2, full=True, **present)])
    assert contents(store) == at_snapshot
    with store.reading() as reader:
        assert reader.receipt(number) is None
        with pytest.raises(UnknownIdError):
            reader.gap("y")


def test_a_context_that_the_snapshot_never_saw_is_dropped(store):
    empty = contents(store)
    store.write([update(1, outcomes=[accepted(1)], events=[event(1)], gaps=[gap("a")])])
    assert store.context_hashes() == [CONTEXT]
    store.write([update(0, base=0, full=True, context=None)])
    assert contents(store) == empty
    assert store.context_hashes() == []


def test_a_write_is_all_or_nothing(store):
    with pytest.raises(OpenworldError):
        store.write([update(1, outcomes=[accepted(1)]), update(2, outcomes=[accepted(2, text=None)])])
    assert contents(store)["outcomes"] == []


def test_a_reader_sees_one_moment_and_does_not_block_the_writer(store):
    store.write([update(1, gaps=[gap("a")])])
    with store.reading() as reader:
        before = reader.gaps()
        store.write([update(2, removed=["a"])])
        assert reader.gaps() == before == [gap("a")]


def test_commands_are_numbered_without_holes_under_contention(store):
    with ThreadPoolExecutor(4) as pool:
        numbers = list(pool.map(store.queue, [ResetNovelty(context_hash=CONTEXT)] * 12))
    assert sorted(numbers) == list(range(1, 13))
    assert store.commands_after(10) == [ResetNovelty(context_hash=CONTEXT, number=n) for n in (11, 12)]


def test_a_receipt_carries_the_refusal(store):
    first, second = (store.queue(DismissGap(context_hash=CONTEXT, gap_id="a")) for _ in range(2))
    store.write([update(1, receipts=[Receipt(first, "no such gap")])])
    with store.reading() as reader:
        assert (reader.receipt(first), reader.receipt(second)) == (Receipt(first, "no such gap"), None)
        assert reader.queued_count() == 1


def test_rejects_are_stored_once_and_bounded(new_store):
    store = new_store(max_rejects=3)
    store.write_rejects([reject(1), reject(2), reject(2)])
    store.write([update(1, rejects=[reject(1)])])
    assert contents(store)["rejects"] == [reject(1), reject(2)]
    store.write_rejects([reject(3), reject(4), reject(5)])
    assert contents(store)["rejects"] == [reject(3), reject(4), reject(5)]


@pytest.mark.usefixtures("arrived_long_ago")
def test_retention_goes_by_each_context_s_clock_and_keeps_the_present(new_store):
    store = new_store(retention_days=10)
    store.write([update(1, context_hash="quiet", outcomes=[accepted(1, id="quiet")])])
    store.write([update(1, outcomes=[accepted(1)], events=[event(1)], gaps=[gap("a")])])
    store.write([update(2, day=11, outcomes=[accepted(2, day=11)], events=[event(2, day=11)])])
    stored = contents(store)
    assert [outcome.id for outcome in stored["outcomes"]] == ["o2", "quiet"]
    assert (stored["events"], stored["gaps"]) == ([event(2, day=11)], [gap("a")])


@pytest.mark.parametrize("days", [1e9, float("inf")])
@pytest.mark.usefixtures("arrived_long_ago")
def test_an_endless_retention_keeps_everything(new_store, days):
    store = new_store(retention_days=days)
    store.write([update(1, outcomes=[accepted(1)], events=[event(1)])])
    stored = contents(store)
    assert ([outcome.id for outcome in stored["outcomes"]], stored["events"]) == (["o1"], [event(1)])


@pytest.mark.parametrize("batch", [1, 2, 3, 7])
@pytest.mark.usefixtures("arrived_long_ago")
def test_retention_keeps_late_arrivals_however_the_run_was_batched(new_store, batch):
    days = [0, 5, -400, 12, 1, 16, 20]
    updates = [
        update(n, day=max(days[:n]), outcomes=[accepted(n, day=day)], events=[event(n, day=day)])
        for n, day in enumerate(days, 1)
    ]
    store = new_store(retention_days=10)
    for start in range(0, len(updates), batch):
        store.write(updates[start : start + batch])
    stored = contents(store)
    assert [outcome.id for outcome in stored["outcomes"]] == ["o4", "o5", "o6", "o7"]
    assert [each.sequence for each in stored["events"]] == [4, 5, 6, 7]


@pytest.mark.usefixtures("arrived_long_ago")
def test_a_listed_gap_keeps_its_latest_examples_and_its_history_past_retention(new_store):
    store, many = new_store(retention_days=10), range(1, KEPT_PER_GAP + 4)
    homes = dict.fromkeys(many, "a") | {1: "absorbed", 2: "evicted"}
    first = update(
        1,
        outcomes=[accepted(n) for n in (*many, 99)],
        memberships=[Membership(Group.GAP, n, home) for n, home in homes.items()],
        merges=[Merge(Group.GAP, "absorbed", "a")],
        events=[event(n, gap_id=id_) for n, id_ in enumerate(["a", "absorbed", "evicted"], 1)],
        gaps=[gap("a")],
    )
    store.write([first])
    for number in (2, 3):
        store.write([update(number, day=400, outcomes=[accepted(100 + number, day=400)])])
    stored = contents(store)
    assert [each.id for each in stored["outcomes"] if each.gap_id == "a"] == [f"o{n}" for n in (1, *many[3:])]
    assert [each.id for each in stored["outcomes"] if each.gap_id is None] == ["o102", "o103"]
    assert [each.gap_id for each in stored["events"]] == ["a", "absorbed"]


def test_retention_waits_for_the_arrival_to_be_old_too(new_store, monkeypatch):
    store, kept = new_store(retention_days=10), []
    store.write([update(1, outcomes=[accepted(1)], events=[event(1)])])
    for number, days_later in ((2, 9), (3, 11)):
        monkeypatch.setattr(
            retention, "time", SimpleNamespace(time=partial(add, time.time(), days_later * DAY))
        )
        store.write([update(number, day=400, outcomes=[accepted(number, day=400)])])
        stored = contents(store)
        kept.append(([each.id for each in stored["outcomes"]], len(stored["events"])))
    assert kept == [(["o1", "o2"], 1), (["o2", "o3"], 0)]


def test_text_is_ordered_by_code_point(store):
    sources = ["B", "_c", "a", "a-z", "ab", "é"]
    store.write_rejects([reject(position, source=source) for position, source in enumerate(sources[::-1])])
    assert [each.source for each in contents(store)["rejects"]] == sources


def test_numbers_have_64_bits(new_store):
    store, big = new_store(max_rejects=2**63 - 1), 2**62
    written = {"events": [event(big)], "gaps": [gap("a", failure_count=big)], "rejects": [reject(big)]}
    store.write([update(big, outcomes=[accepted(big)], memberships=[joins(big, "a")], **written)])
    assert {name: contents(store)[name] for name in written} == written
    assert (gap_ids(store), store.commands_after(big)) == (["a"], [])


def test_a_store_belongs_to_one_state_wherever_it_moves(store):
    store.claim("one", "here")
    store.claim("one", "there")
    with pytest.raises(OpenworldError, match="belongs to the state folder there, and here holds other"):
        store.claim("two", "here")
    assert store.owner() == "one"


@pytest.mark.usefixtures("arrived_long_ago")
def test_contexts_written_together_expire_remove_and_rewind_each_their_own(store):
    def step(context_hash, revision, day, **fields):
        here = {"context_hash": context_hash}
        outcomes, listed = [accepted(revision, day=day)], [fingerprint(f"print{revision}", **here)]
        return update(revision, day=day, outcomes=outcomes, fingerprints=listed, **here, **fields)

    updates = [
        *(step(context_hash, 1, 0, full=True) for context_hash in "abc"),
        *(step("a", 2, 200), step("b", 2, 1, removed=["print1"]), step("c", 2, 1), step("c", 3, 1)),
        step("c", 2, 2, full=True),
    ]
    store.write(updates)
    stored = contents(store)
    outcomes = sorted((each.context_hash, each.id) for each in stored["outcomes"])
    assert outcomes == [("a", "o2"), ("b", "o1"), ("b", "o2"), ("c", "o1"), ("c", "o2")]
    prints = sorted((each.context_hash, each.id) for each in stored["fingerprints"])
    assert prints == [("a", "print1"), ("a", "print2"), ("b", "print2"), ("c", "print2")]
