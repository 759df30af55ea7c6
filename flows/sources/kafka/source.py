"""A Kafka topic as a source, with one Bytewax partition for each of its own. Offsets live in the snapshot."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from threading import Event

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.flows.counters import Counters
from openworld.flows.sources.kafka.reader import Parsed, PartitionReader, close_all, report_lost_offset
from openworld.flows.sources.kafka.values import ValueParser
from openworld.flows.sources.kafka.watcher import TopicWatcher
from openworld.flows.sources.pacing import Allowance
from openworld.flows.state import positions
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds

# Parsed ahead, per partition. More embeds and stores faster. Less stops sooner.
_BATCH_MESSAGES = 256
_BATCH_BYTES = 4 << 20
_IDLE = timedelta(milliseconds=100)  # how long a record may wait to be noticed, against idle CPU
_HELD = timedelta(milliseconds=2)  # while ahead of another partition, or waiting for a fetch
UNKNOWN = -math.inf  # the event time of a partition that has a backlog, and has not yet seen any of it
CAUGHT_UP = math.inf


class _Position(Value, frozen=True):
    cluster_id: str
    offset: int
    records: int  # read so far. Offsets have holes, and a message may hold many


class TimeAlignment:
    """Keeps all processes' partitions level in event time, so that no outcome of a backlog comes too late."""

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


@dataclass(frozen=True)
class Reading:
    """What the partitions of all topics share in one run."""

    config: Config
    format: str | None
    follow: bool
    counters: Counters
    stop: Event
    alignment: TimeAlignment
    on_end: Callable[[str], None]  # takes a partition's label

    def end(self, partition: str) -> None:
        self.alignment.reach(partition, CAUGHT_UP)
        self.on_end(partition)


class KafkaSource(FixedPartitionedSource[Record, bytes]):
    def __init__(self, watcher: TopicWatcher, partition_count: int, reading: Reading) -> None:
        """`partition_count` includes any that the state knows and the topic has lost."""
        self.watcher, self.reading = watcher, reading
        self._partition_count = partition_count
        self.parser = ValueParser(watcher.clients, reading.config, reading.format)
        self._built: list[_Partition] = []

    def list_parts(self) -> list[str]:
        return [str(index) for index in range(self._partition_count)]

    def build_part(
        self, step_id: str, for_part: str, resume_state: bytes | None
    ) -> StatefulSourcePartition[Record, bytes]:
        index, watcher, reading = int(for_part), self.watcher, self.reading
        if index >= watcher.topic.partition_count:
            if resume_state:
                cause = f"it has {watcher.topic.partition_count} partitions, and this state has read more"
                report_lost_offset(str(watcher.clients.address), cause, reading.config)
            reading.end(label(watcher.clients.address.topic, index))
            return _Gone()
        position = positions.decode(resume_state, _Position) if resume_state else None
        self._built.append(_Partition(self, index, position))
        return self._built[-1]

    def mirror(self) -> None:
        """Call it once the flow has ended and its last snapshot is saved."""
        for partition in self._built:
            partition.mirror()

    def close(self) -> None:
        close_all([partition.reader for partition in self._built])
        self.parser.close()


def label(topic: str, index: int) -> str:
    return f"{topic}/{index}"


class _Partition(StatefulSourcePartition[Record, bytes]):
    def __init__(self, source: KafkaSource, index: int, position: _Position | None) -> None:
        watcher, reading = self._watcher, self._reading = source.watcher, source.reading
        self._index = index
        self._label = label(watcher.clients.address.topic, index)
        self.reader = PartitionReader(watcher.clients, index, reading.config, source.parser)
        moved = position and position.cluster_id != watcher.topic.cluster_id
        lost = "this state read a topic of that name in another Kafka cluster" if moved else None
        self.reader.seek(position.offset if position else None, lost)
        watcher.ends[index] = self.reader.end
        self._offset = self.reader.offset  # of the first message that the flow has not had
        self._records = position.records if position else 0
        reading.counters.skipped += self._records
        self._unmirrored: int | None = None
        self._waiting: list[Parsed] = []
        self._pause = timedelta()
        self._allowance = Allowance(self._reading.config, self._watcher.topic.partition_count)

    def next_batch(self) -> list[Record]:
        reading = self._reading
        self.mirror()  # Bytewax asks for an epoch's input only once the one before it is saved
        if reading.stop.is_set() or (not reading.follow and self._offset >= self.reader.end):
            reading.end(self._label)
            raise StopIteration
        if self._watcher.failure:
            raise self._watcher.failure
        due = self._take()
        self._allowance.spend(len(due), sum(message.size for message in due))
        if not self._waiting:
            self._offset = self.reader.offset
        elif due:
            self._offset = due[-1].next_offset
        records = [record for message in due for record in message.records]
        lag = max(self._watcher.ends[self._index] - self._offset, 0)
        reading.counters.lag[self._watcher.clients.address.topic, self._index] = lag
        self._records += len(records)
        reading.counters.count_read(len(records))
        return records

    def next_awake(self) -> datetime:
        return datetime.now(UTC) + self._pause

    def snapshot(self) -> bytes:
        self._allowance = Allowance(self._reading.config, self._watcher.topic.partition_count)
        self._unmirrored = self._offset
        return positions.encode(_Position(self._watcher.topic.cluster_id, self._offset, self._records))

    def mirror(self) -> None:
        if self._unmirrored is not None:
            self.reader.mirror(self._unmirrored)
            self._unmirrored = None

    def _take(self) -> list[Parsed]:
        alignment, waiting = self._reading.alignment, self._waiting
        room = _BATCH_BYTES - sum(message.size for message in waiting)
        waiting += self.reader.fetch(_BATCH_MESSAGES - len(waiting), room, past_end=self._reading.follow)
        times = [message.time for message in waiting]
        spent = self._allowance.is_spent
        count = 0 if spent else alignment.due(self._label, times)
        idle = not waiting and self.reader.caught_up
        if times or idle:
            alignment.reach(self._label, min(times[count:] or times[-1:], default=CAUGHT_UP))
        self._pause = timedelta() if count else _IDLE if idle or spent else _HELD
        self._waiting = waiting[count:]
        return waiting[:count]


class _Gone(StatefulSourcePartition[Record, bytes]):
    """Bytewax cannot resume without a partition that it has saved, so this stands in and forgets it."""

    def next_batch(self) -> list[Record]:
        raise StopIteration

    def snapshot(self) -> bytes:
        return b""
