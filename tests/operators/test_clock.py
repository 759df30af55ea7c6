import pytest

from openworld.operators.journal import Clock
from openworld.schemas.time import DAY


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        pytest.param([10, 10.5, 10.2], 10.5, id="the newest time, not the last"),
        pytest.param([10, 10.1, 300, 10.2], 10.2, id="a lone timestamp far ahead"),
        pytest.param([10, 10.1, 300, 10.2, 300.1, 10.3], 10.3, id="two wild ones apart"),
        pytest.param([10, 10.1, 300, 300, 300, 10.2], 10.2, id="records with no time repeat a wild one"),
        pytest.param([10, 10.1, *[40] * 8], 40, id="a later file with no times at all"),
        pytest.param([10, 10.1, 1], 10.1, id="a lone timestamp far behind"),
        pytest.param([10, 10.1, 40, 40.1], 40.1, id="traffic resumes after a silence"),
        pytest.param([300, 10, 10.1], 10.1, id="the first timestamp is far ahead"),
        pytest.param([0, 300, 300.1], 300.1, id="the first timestamp is far behind"),
        pytest.param([300, 0, 300.1, 300.2], 300.2, id="the second timestamp is far behind"),
        pytest.param([10, 13, 16, 19], 16, id="sparse traffic lags by one outcome"),
    ],
)
def test_the_clock_follows_the_traffic_and_not_a_stray(days, expected):
    clock = Clock()
    for day in days:
        clock.advance(day * DAY, window=7 * DAY)
    assert clock.now == expected * DAY


def test_far_off_is_nearer_for_a_short_window():
    clock = Clock()
    for day in (10, 10.01, 10.8, 10.02):
        clock.advance(day * DAY, window=DAY / 2)
    assert clock.now == 10.02 * DAY
