import pytest

from openworld.operators.admission.repeats import Repeats
from openworld.operators.migrations import to_v3
from openworld.operators.state import snapshots
from openworld.schemas.base import digest
from openworld.schemas.outcome import Origin, Outcome


def outcome(name="a", text="Pay it", time=0, line=1, **fields):
    return Outcome(
        id=name, text=text, time=time, context={}, context_hash="c", origin=Origin("", line), **fields
    )


@pytest.mark.parametrize(
    ("second", "is_new"),
    [
        (outcome(), False),
        (outcome(time=5, success=True), False),
        (outcome(name="b"), True),
        (outcome(text="Refund it"), True),
        (outcome(release="2"), True),
    ],
)
def test_a_repeat_has_the_same_id_request_and_release(second, is_new):
    repeats = Repeats()
    assert repeats.add(outcome(), 10)
    repeats = snapshots.decode(snapshots.encode(repeats), Repeats)
    assert [repeats.add(second, 10), repeats.add(second, 10)] == [is_new, False]


@pytest.mark.parametrize("timed", [True, False])
def test_an_id_that_a_whole_batch_shares_drops_only_what_is_read_again(timed):
    batch = [outcome(text=text, time=n * timed, line=n, timed=timed) for n, text in enumerate("abcabcc")]
    repeats = Repeats()
    assert [repeats.add(each, 100) for each in batch * 2] == [True] * 7 + [False] * 7


def test_the_memory_is_bounded_and_holds_what_it_promises():
    repeats = Repeats()
    for number in range(1_005):
        repeats.add(outcome(str(number)), 10)
        assert not repeats.add(outcome(str(max(0, number - 9))), 10)
    assert repeats.add(outcome("980"), 10)


def test_an_id_from_before_an_upgrade_stands_only_for_its_own_time():
    repeats = to_v3.repeats(digest("a").to_bytes(8, "little"), {"now": 100.5, "leap": None})
    assert not repeats.add(outcome(time=100.5, release="1"), 10)
    assert repeats.add(outcome(text="Refund it", time=200), 10)
