from openworld.operators.state.seen import Seen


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
