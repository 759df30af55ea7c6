from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.flows.sources import pacing

EPOCH = timedelta(seconds=5)


class Sleeper(FixedPartitionedSource, StatefulSourcePartition):
    def __init__(self, milliseconds):
        self.sleep = timedelta(milliseconds=milliseconds)

    def list_parts(self):
        return ["only"]

    def build_part(self, step_id, for_part, resume_state):
        return self

    def next_batch(self):
        return []

    def next_awake(self):
        return pacing._now() + self.sleep

    def snapshot(self):
        return None


@pytest.mark.parametrize("most_late", [0, 0.005, 0.4])
def test_sources_that_sleep_for_different_times_end_their_epochs_together(monkeypatch, most_late):
    """The loop does what Bytewax does, on a clock of its own. `most_late` is in seconds."""
    now, random = datetime(2026, 1, 1, tzinfo=UTC), Random(0)
    monkeypatch.setattr(pacing, "_now", lambda: now)
    pace, partitions, starts = pacing.Pace(EPOCH, now), [], []
    for milliseconds in (70, 330):
        now += timedelta(seconds=0.2)
        partitions.append(pacing.Paced(Sleeper(milliseconds), pace).build_part("step", "only", None))
        starts.append([now])
    wakes = [each.next_awake() for each in partitions]

    while min(map(len, starts)) <= 200:
        which = wakes.index(min(wakes))
        now = max(now, wakes[which])
        partitions[which].next_batch()
        wakes[which] = partitions[which].next_awake() + timedelta(seconds=random.uniform(0, most_late))
        if now - starts[which][-1] >= EPOCH:
            partitions[which].snapshot()
            starts[which].append(now)

    apart = [abs(one - other).total_seconds() for one, other in zip(*starts, strict=False)]
    assert max(apart[1:]) <= 3 * most_late


def test_the_worker_sleeps_only_while_the_other_sources_are_idle_and_never_past_the_epoch(monkeypatch):
    now, slept = datetime(2026, 1, 1, tzinfo=UTC), []
    monkeypatch.setattr(pacing, "_now", lambda: now)
    pace, queue = pacing.Pace(EPOCH, now), Sleeper(50)
    files = pacing.Paced(Sleeper(20), pace, sleep=slept.append).build_part("step", "only", None)
    other = pacing.Paced(queue, pace, slack=timedelta(milliseconds=200)).build_part("step", "only", None)

    def wake(*partitions):
        slept.clear()
        for each in partitions:
            each.next_batch()
            each.next_awake()
        return slept

    assert wake(files, other, files) == [0.25]
    now += timedelta(seconds=4.9)
    assert wake(files) == []  # the other is overdue
    assert wake(other, files) == [0.1]
    queue.next_batch = lambda: ["a command"]
    assert wake(other, files) == []
