from openworld.operators.common.seen import Seen, digest
from openworld.operators.common.sessions import EXACT, Sessions


def test_only_the_last_ids_are_remembered_also_across_a_snapshot():
    seen = Seen()
    assert [seen.add(text, 3) for text in "abcad"] == [True, True, True, False, True]
    seen = Seen(bytes(seen))
    assert [seen.add(text, 3) for text in "bdab"] == [False, False, True, True]


def test_a_lowered_capacity_keeps_the_newest():
    seen = Seen()
    for text in "abcde":
        seen.add(text, 4)
    assert [seen.add(text, 2) for text in "fec"] == [True, False, True]


def test_sessions_are_counted_exactly_and_can_be_taken_back():
    sessions = Sessions()
    for session in (1, 1, 2):
        sessions.add(session)
    counts = []
    for session in (1, 1, 2, 2):
        sessions.remove(session)
        counts.append(len(sessions))
    assert counts == [2, 1, 0, 0]


def test_very_many_sessions_are_estimated_in_bounded_memory():
    one, other = Sessions(), Sessions()
    for n in range(20_000):
        (one if n < 500 else other).add(digest(str(n)))
    one.absorb(other)
    assert len(one.outcomes) <= EXACT
    assert 18_000 < len(one) < 22_000
