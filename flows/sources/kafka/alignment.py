"""Keeping partitions level in event time, so that a backlog's outcomes do not arrive too late to count."""

import math
from collections.abc import Callable, Iterable, Sequence

from openworld.schemas.time import Seconds

UNKNOWN = -math.inf  # a partition that has a backlog, and has not yet seen any of it
CAUGHT_UP = math.inf


class TimeAlignment:
    """The event time that each partition has reached, in this process and in its peers."""

    def __init__(
        self, partitions: Iterable[str], lead: Seconds, tell: Callable[[str, Seconds], None]
    ) -> None:
        self._times = dict.fromkeys(partitions, UNKNOWN)
        self._lead = lead
        self._tell = tell

    def hear(self, partition: str, time: Seconds) -> None:
        if partition in self._times:
            self._times[partition] = time

    def reach(self, partition: str, time: Seconds) -> None:
        if self._times[partition] != time:
            self._times[partition] = time
            self._tell(partition, time)

    def due(self, partition: str, times: Sequence[Seconds]) -> int:
        """Return how many of the partition's next messages, which have these times, may go on now.

        It counts up to the last one that is early enough, so one wild timestamp holds nothing up.
        """
        others = (time for name, time in self._times.items() if name != partition)
        limit = min(others, default=CAUGHT_UP) + self._lead
        return max((number for number, time in enumerate(times, 1) if time <= limit), default=0)
