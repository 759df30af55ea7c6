import pytest

from openworld.operators.text.shares import percent, rounded


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1e-5, "<0.1%"), (0.003, "0.3%"), (0.00999, "1%"), (1 / 8, "13%"), (0.99999, ">99.9%")],
)
def test_a_half_rounds_up_and_only_none_is_none(share, text):
    assert percent(share) == text


def test_a_stored_rate_shows_as_the_counts_that_it_comes_from():
    shares = [failures / total for total in (*range(1, 150), 3_000) for failures in range(total + 1)]
    assert [share for share in shares if percent(rounded(share)) != percent(share)] == []
    assert (rounded(2 / 3), rounded(1 - 1e-16)) == (0.667, 1)
