"""Listing and comparing releases, which every backend of the store must do."""

import pytest
from msgspec.structs import replace

from openworld.flows.queries.comparison import Comparer, compare_releases
from openworld.flows.store import GapFilter
from openworld.flows.store.read.pages import UnknownIdError
from openworld.schemas.update import Group, Membership, Merge, Revised
from openworld.schemas.vector import coarse
from tests.flows.store.rows import CONTEXT, accepted, gap, update
from tests.operators.world import centre

CASES = 40
NEWER = "2 \x00'%"  # text that a backend could mistake


def release(store, revision, name, failing, *, day=0):
    """Write one run of the same cases. The failures join a gap."""
    first = (revision - 1) * CASES + 1
    outcomes = [
        replace(
            accepted(first + case, day=day, text=f"case {case}", failed=case in failing, release=name),
            direction=coarse(centre("refunds")),
        )
        for case in range(CASES)
    ]
    joins = [Membership(Group.GAP, first + case, "aa11") for case in failing]
    store.write([update(revision, day=day, outcomes=outcomes, memberships=joins, gaps=[gap("aa11")])])


def compared(store, *names):
    with store.reading() as reader:
        return compare_releases(reader, *names)


def test_releases_are_listed_and_compared_by_their_last_verdicts(store):
    release(store, 1, "1", [0, 1])
    release(store, 2, NEWER, range(30), day=1)
    store.write([update(3, day=1, revisions=[Revised(2 * CASES, True)])])
    with store.reading() as reader:
        assert [each.name for each in reader.releases.listed()] == [NEWER, "1"]
        assert reader.releases.listed("another") == []
    found = compared(store, "1", NEWER, CONTEXT)
    [overall] = found.overall
    assert (found.verdict, len(found.newly_failing)) == ("worse", 29)
    assert (overall.before.failure_count, overall.after.failure_count) == (2, 31)
    with pytest.raises(UnknownIdError, match="no stored outcome has the release '3': the latest releases"):
        compared(store, "1", "3")


@pytest.mark.parametrize("names", [("1.9.0", "1.10.0"), ("old", "new")])
def test_releases_of_one_moment_are_listed_by_their_arrival(store, names):
    outcomes = [accepted(n, release=name) for n, name in enumerate(names, 1)]
    outcomes = [
        replace(each, outcome=replace(each.outcome, time=outcomes[0].outcome.time)) for each in outcomes
    ]
    store.write([update(1, outcomes=outcomes)])
    with store.reading() as reader:
        assert [each.name for each in reader.releases.listed()] == [names[1], names[0]]


def test_a_report_is_reused_until_an_outcome_of_its_releases_changes(store):
    release(store, 1, "1", [])
    release(store, 2, "2", [])
    comparer = Comparer()
    first = comparer.compare(store, "1", "2")
    release(store, 3, "another", [])
    assert comparer.compare(store, "1", "2") is first
    store.write([update(4, revisions=[Revised(2 * CASES, True)])])
    assert len(comparer.compare(store, "1", "2").newly_failing) == 1
    release(store, 5, "2", [])
    assert comparer.compare(store, "1", "2").after.outcome_count == 2 * CASES


def test_a_release_s_gaps_follow_a_merge(store):
    release(store, 1, "1", [])
    release(store, 2, "2", [5])
    merge = Merge(Group.GAP, "aa11", "bb22")
    store.write([update(3, gaps=[gap("bb22")], merges=[merge], removed=["aa11"])])
    with store.reading() as reader:
        assert [reader.gap_ids(GapFilter(release=name)) for name in "12"] == [set(), {"bb22"}]


@pytest.mark.usefixtures("arrived_long_ago")
def test_the_examples_that_outlive_retention_do_not_stand_for_their_release(new_store):
    store = new_store(retention_days=10)
    release(store, 1, "1", range(10))
    release(store, 2, "2", range(10), day=20)
    release(store, 3, "3", range(10), day=21)
    with pytest.raises(UnknownIdError, match="release '1' are no longer stored"):
        compared(store, "1", "2")
    [overall] = compared(store, "2", "3").overall
    assert (overall.before.failure_count, overall.before.outcome_count) == (10, CASES)
