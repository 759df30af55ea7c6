import pytest

from openworld.operators.gaps.window import Span, Window
from openworld.schemas.time import HOUR


def span(hour):
    return Span(hour * HOUR, 168 * HOUR)


@pytest.mark.parametrize(
    ("arrivals", "now", "expected"),
    [  # each arrival is (the clock, its own hour, failed)
        pytest.param([(1, 1, True), (2, 2, False)], 2, (1, 2), id="both are counted"),
        pytest.param([(1, 1, True), (100, 100, False)], 170, (0, 1), id="the old expire"),
        pytest.param([(200, 40, True)], 200, (1, 1), id="late but inside"),
        pytest.param([(200, 40, True)], 210, (0, 0), id="late ones expire by their own time"),
        pytest.param([(200, 10, True)], 200, (0, 0), id="too late"),
    ],
)
def test_the_window_slides_with_event_time(arrivals, now, expected):
    window = Window()
    for clock, hour, failed in arrivals:
        window.count(span(clock), hour * HOUR, failed=failed)
    assert window.counts(span(now)) == expected


def test_taking_back_more_than_was_counted_stops_at_zero():
    window = Window()
    window.count(span(1), HOUR, failed=True)
    window.count(span(2), 2 * HOUR, failed=False)
    for _ in range(3):
        window.count(span(2), HOUR, failed=True, times=-1)
    assert window.counts(span(2)) == (0, 1)
