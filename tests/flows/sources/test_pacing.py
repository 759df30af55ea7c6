from datetime import UTC, datetime, timedelta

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


def test_sources_that_sleep_for_different_times_end_their_epochs_together(monkeypatch):
    """The loop does what Bytewax does, on a clock of its own. The second source starts a second late."""
    now = datetime(2026, 1, 1, tzinfo=UTC)
    monkeypatch.setattr(pacing, "_now", lambda: now)
    pace, partitions, starts = pacing.Pace(EPOCH, now), [], []
    for milliseconds in (70, 330):
        now += timedelta(seconds=1)
        partitions.append(pace.keep(Sleeper(milliseconds)).build_part("step", "only", None))
        starts.append([now])
    wakes = [each.next_awake() for each in partitions]

    while min(map(len, starts)) <= 20:
        now = min(wakes)
        which = wakes.index(now)
        partitions[which].next_batch()
        wakes[which] = partitions[which].next_awake()
        if now - starts[which][-1] >= EPOCH:
            partitions[which].snapshot()
            starts[which].append(now)

    assert starts[0][1:] == starts[1][1:] == [starts[1][0] + EPOCH * n for n in range(1, 21)]
