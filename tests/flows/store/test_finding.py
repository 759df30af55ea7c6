import pytest

from openworld.flows.store.read import finding
from openworld.flows.store.read.finding import OutcomeFilter, Standing
from openworld.flows.store.read.pages import Slice, UnknownIdError
from openworld.schemas.base import digest
from openworld.schemas.outcome import Attribution, Learning, Step
from openworld.schemas.signals import RunSignal
from openworld.schemas.time import DAY, utc
from openworld.schemas.update import Forgotten, Group, Membership, Merge, Revised
from tests.flows.store.rows import CONTEXT, START, accepted, cluster, gap, update

FIRST = update(
    1,
    outcomes=[
        accepted(1, day=3, text="Refund my order", user_id="ann", session_id="s1", tools=("search",)),
        accepted(2, day=1, text="ask ann to search", user_id="joanna", session_id="s10", tools=("research",)),
        accepted(3, day=2, failed=False, release="1.1", attributes={"model": "small"}),
        accepted(4, failed=None, release="1.10", steps=(Step("pay", error="HTTP 503 for order 81723"),)),
        accepted(5, text="退款我的订单", signals=(RunSignal.REFUSED,)),
        accepted(6, id="o5", learning=Learning("L7"), attribution=Attribution(-0.8)),
    ],
    memberships=[
        Membership(Group.GAP, 1, "ee55"),
        Membership(Group.GAP, 2, "aa11"),
        Membership(Group.GAP, 3, "aa11", cited=False),
        Membership(Group.GAP, 5, "bb22"),
        Membership(Group.CLUSTER, 4, "cc44"),
    ],
    merges=[Merge(Group.GAP, "ee55", "aa11")],
    gaps=[gap("aa11"), gap("bb22", confirmed_at=None)],
    clusters=[cluster("cc44")],
)
FILTERS = [
    ({}, [1, 3, 2, 6, 5, 4]),
    ({"context_hash": CONTEXT, "verdict": Standing.FAILED}, [1, 2, 6, 5]),
    ({"context_hash": "other"}, []),
    ({"attribute": "language=zh"}, [5]),
    ({"gap": "aa"}, [1, 3, 2]),
    ({"gap": "ee55", "verdict": Standing.SUCCEEDED}, [3]),
    ({"cluster": "cc"}, [4]),
    ({"unexplained": True}, [6, 5]),
    ({"users": ["ann", "another spelling"]}, [1]),
    ({"sessions": ["s1"]}, [1]),
    ({"tool": "search"}, [1]),
    ({"failed_tool": "pay"}, [4]),
    ({"failed_tool": "search"}, []),
    ({"release": "1.1"}, [3]),
    ({"release": "1.10", "words": "503"}, [4]),
    ({"release": "1.1", "words": "503"}, []),
    ({"attribute": "model=small"}, [3]),
    ({"attribute": "learning=L7", "signal": "negative_outcome"}, [6]),
    ({"signal": "refused"}, [5]),
    ({"error": "HTTP 503 for order 99999"}, [4]),
    ({"error": "HTTP 404"}, []),
    ({"verdict": Standing.UNSCORED}, [4]),
    ({"since": utc(START + DAY), "until": utc(START + 3 * DAY)}, [3, 2]),
    ({"words": "REFUN order"}, [1]),
    ({"words": "81723"}, [4]),
    ({"words": "订单"}, [5]),
    ({"words": "%"}, []),
    ({"ids": ["o5"]}, [6, 5]),
    ({"context_hash": CONTEXT, "numbers": [2, 4]}, [2, 4]),
]


def found(store, **parts):
    with store.reading() as reader:
        return [each.number for each in reader.finder.page(OutcomeFilter(**parts), Slice(50)).items]


@pytest.mark.parametrize("few", [finding.FEW, -1], ids=["from an index", "from the latest"])
def test_each_filter_finds_exactly_its_outcomes_latest_first(store, monkeypatch, few):
    monkeypatch.setattr(finding, "FEW", few)
    store.write([FIRST])
    assert [(parts, found(store, **parts)) for parts, _ in FILTERS] == FILTERS


def test_a_filter_follows_a_new_verdict_a_rewind_and_a_forgotten_user(store):
    later = update(2, outcomes=[accepted(7, failed=False)], revisions=[Revised(1, False)])
    store.write([FIRST, later])
    assert found(store, verdict=Standing.SUCCEEDED) == [1, 3, 7]
    store.write([update(2, base=1, full=True)])
    assert found(store, verdict=Standing.SUCCEEDED) == [3]
    assert found(store, verdict=Standing.FAILED, users=["ann"]) == [1]
    store.write([update(3, forgotten=[Forgotten((digest("ann"),), 6, ())])])
    assert found(store, words="refund") == []


def test_an_id_that_two_outcomes_have_asks_for_a_key(store):
    store.write([FIRST])
    with store.reading() as reader:
        assert reader.finder.one("o4").number == 4
        with pytest.raises(UnknownIdError, match=f"Give a key: {CONTEXT}-5 .*{CONTEXT}-6 "):
            reader.finder.one("o5")
        assert reader.finder.one(f"{CONTEXT}-6").number == 6
        with pytest.raises(UnknownIdError, match="no stored outcome"):
            reader.finder.one("p")
