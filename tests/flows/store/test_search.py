"""Search by words, which every backend of the store must do."""

import pytest

from openworld.flows.store import GapFilter, GapOrder
from openworld.flows.store.read.pages import Slice
from openworld.schemas.base import digest
from openworld.schemas.update import Forgotten, Group, Membership, Merge
from tests.flows.store.rows import CONTEXT, accepted, cluster, gap, update

GAPS = [gap("aa11"), gap("bb22")]


def found(store, words):
    with store.reading() as reader:
        gaps = reader.gap_page(GapFilter(words=words), GapOrder.WORST, Slice(9))
        clusters = reader.cluster_page(None, words, Slice(9))
    return [each.id for each in (*gaps.items, *clusters.items)]


def asked(revision, number, text, gap_id="aa11", *, day=0, **fields):
    outcomes, joins = (
        [accepted(number, text=text, day=day, **fields)],
        [Membership(Group.GAP, number, gap_id)],
    )
    return update(revision, day=day, gaps=GAPS, outcomes=outcomes, memberships=joins)


def test_words_are_found_in_any_request_and_with_its_context(store):
    texts = [
        "I need Priya's e-signature",
        "ÜBERWEISUNG prüfen 我想申请退款",
        "a letter for Lena",
        "Oslo",
        "stray",
    ]
    groups = [(Group.GAP, "aa11"), (Group.GAP, "bb22"), (Group.GAP, "aa11"), (Group.CLUSTER, "cc33")]
    rows = {
        "outcomes": [accepted(n, text=text) for n, text in enumerate(texts, 1)],
        "memberships": [Membership(group, n, id_) for n, (group, id_) in enumerate(groups, 1)],
    }
    store.write([update(1, gaps=GAPS, clusters=[cluster("cc33")], **rows)])
    everything = ["aa11", "bb22", "cc33"]
    expected = {
        "priya": ["aa11"],
        "Priya's E-SIGN": ["aa11"],
        "acme priya": ["aa11"],
        "überweis": ["bb22"],
        "退款": ["bb22"],
        "款退": [],
        "oslo": ["cc33"],
        "priya lena": [],  # in two requests
        "stray": [],  # in no gap or cluster
        "tenant=acme": everything,
        CONTEXT[:6]: everything,
    }
    assert {words: found(store, words) for words in expected} == expected


@pytest.mark.parametrize("text", ['x" OR "y', "x' | !y:*", "NEAR(x y) ^z\\", "x\0y", "ж" * 5_000])
def test_no_text_is_taken_for_a_query_s_syntax(store, text):
    store.write([asked(1, 1, text), asked(2, 2, "y", "bb22")])
    assert found(store, text) == ["aa11"]


def test_the_words_follow_a_move_a_rewind_and_a_merge(store):
    store.write([asked(1, 1, "Priya")])
    store.write([asked(1, 1, "Priya")])  # as after a commit whose answer was lost
    store.write([update(2, memberships=[Membership(Group.GAP, 1, "bb22")]), asked(3, 2, "Lena")])
    assert (found(store, "priya"), found(store, "lena")) == (["bb22"], ["aa11"])
    store.write([update(2, base=1, full=True, gaps=GAPS)])
    assert (found(store, "priya"), found(store, "lena")) == (["aa11"], [])
    store.write([update(3, merges=[Merge(Group.GAP, "aa11", "bb22")], removed=["aa11"])])
    assert found(store, "priya") == found(store, "aa11") == ["bb22"]
    store.write([update(4, memberships=[Membership(Group.GAP, 1, None)])])
    assert found(store, "priya") == []


def test_a_gap_is_found_by_an_error_of_a_run_that_it_cites(store):
    store.write([asked(1, 1, "Priya", error="quota exceeded"), asked(2, 2, "Lena", "bb22")])
    assert found(store, "quota") == ["aa11"]
    store.write([update(3, memberships=[Membership(Group.GAP, 1, "aa11", cited=False)])])
    assert found(store, "quota") == []


@pytest.mark.parametrize("test_cost", [0, 1_000])  # it tests the other runs, or follows the matches
def test_a_common_word_finds_the_same_gaps_by_its_shortcut(store, monkeypatch, test_cost):
    for name, value in (("_MANY", 2), ("_FIRST_RUNS", 1), ("_TEST_COST", test_cost)):
        monkeypatch.setattr(f"openworld.flows.store.read.search.{name}", value)
    places = ["first", "deep", "deep", "deep", "old", "moved", "uncited", "without"]
    texts = ["Priya", "Lena", "Priya", "Lena", "Priya", "Priya", "Priya", "Lena"]
    outcomes = [accepted(n, text=text, release=text) for n, text in enumerate(texts, 1)]
    joins = [Membership(Group.GAP, n, id_, cited=id_ != "uncited") for n, id_ in enumerate(places, 1)]
    store.write([update(1, gaps=list(map(gap, {*places, "new"})), outcomes=outcomes, memberships=joins)])
    merged = {"merges": [Merge(Group.GAP, "old", "new")], "removed": ["old"]}
    store.write([update(2, memberships=[Membership(Group.GAP, 6, None)], **merged)])
    assert found(store, "priya") == ["deep", "first", "new"]
    with store.reading() as reader:
        assert reader.gap_ids(GapFilter(release="Priya")) == {"deep", "first", "new"}


def test_forgetting_reaches_the_words(store):
    store.write([asked(1, 1, "Priya", user_id="ann"), asked(2, 2, "Lena", user_id="bob")])
    store.write([update(3, forgotten=[Forgotten((digest("ann"),), 2, ())])])
    assert (found(store, "priya"), found(store, "lena")) == ([], ["aa11"])


@pytest.mark.usefixtures("arrived_long_ago")
def test_retention_reaches_the_words(new_store):
    store = new_store(retention_days=10)
    store.write([asked(1, 1, "Priya")])
    store.write([asked(number, number, "Lena") for number in range(2, 100)])
    store.write([asked(100, 100, "Oslo", day=11)])
    assert (found(store, "priya"), found(store, "oslo")) == ([], ["aa11"])
