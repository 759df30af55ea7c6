import pytest

from openworld.flows.sources.kafka.source import CAUGHT_UP, UNKNOWN, TimeAlignment


@pytest.mark.parametrize(
    ("other", "times", "due"),
    [
        (100, [90, 110, 111], 2),
        (100, [500, 600], 0),
        (100, [90, 9e9, 95, 500], 3),  # one wild timestamp goes with its neighbours
        (UNKNOWN, [0], 0),
        (CAUGHT_UP, [500, 9e9], 2),
    ],
)
def test_a_partition_runs_only_a_little_ahead_of_the_others(other, times, due):
    alignment = TimeAlignment(["ours", "other"], 10, lambda *_: None)
    alignment.hear("other", other)
    assert alignment.due("ours", times) == due
