"""One Kafka partition's messages as records, from a given offset. A lost offset is always reported."""

import logging
import time
from concurrent.futures import wait
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from openworld.flows.kafka.clients import Clients, persist
from openworld.flows.sources.kafka.values import ValueParser
from openworld.flows.sources.kafka.watcher import Outage
from openworld.flows.system.waiting import in_background
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Origin
from openworld.schemas.records import Record
from openworld.schemas.time import Seconds

_log = logging.getLogger("openworld")

_LAST_COMMIT_SECONDS = 5
_POLL_SECONDS = 0.01

# librdkafka gets over these by itself, and the watcher ends an outage that lasts.
_PASSING = (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._ALL_BROKERS_DOWN, KafkaError._RESOLVE)
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)
_QUIET_SECONDS = 5  # ten times librdkafka's pause before it repeats a fetch that failed


class Parsed(Value, frozen=True):
    next_offset: int
    time: Seconds
    size: int  # bytes
    records: list[Record]


class PartitionReader:
    def __init__(self, clients: Clients, index: int, config: Config, parser: ValueParser) -> None:
        self._clients = clients
        self._index = index
        self._config = config
        self._parser = parser
        self._outage, self._last_refusal = Outage(config.kafka), 0.0
        self._name = f"partition {index} of {clients.address}"
        self._source = f"kafka:{clients.address.topic}/{index}"  # no brokers: ids outlive their addresses
        self._consumer = clients.consumer()
        self._last_time: Seconds | None = None
        self.offset = 0  # of the next message to fetch
        self.end = 0  # as it was when the reading began
        self.caught_up = False

    def seek(self, offset: int | None, lost: str | None = None) -> None:
        """Start at `offset`, or else at the oldest message. `lost` says why `offset` cannot be trusted."""
        oldest, self.end = self._watermarks()
        if offset is not None and not lost:
            if offset < oldest:
                lost = f"offsets {offset:,} to {oldest - 1:,} expired before they were read"
            elif offset > self.end:
                lost = f"it ends at offset {self.end:,}, and this state has read to {offset:,}"
        if lost:
            report_lost_offset(self._name, lost, self._config)
        self.offset = oldest if offset is None or lost else offset
        self.caught_up = self.offset >= self.end
        self._consumer.assign([self._place(self.offset)])

    def fetch(self, count: int, size: int, *, past_end: bool) -> list[Parsed]:
        """Return what has arrived, without waiting: up to `count` messages, or about `size` bytes."""
        fetched: list[Parsed] = []
        while len(fetched) < count and size > 0 and (past_end or self.offset < self.end):
            message = self._consumer.poll(0)
            if message is None:
                break
            if error := message.error():
                self._handle(error, message.offset() or 0)
            elif (offset := message.offset() or 0) >= self.end and not past_end:
                self.offset = self.end
            else:
                self.offset, self.caught_up = offset + 1, False
                self._outage.since = None
                fetched.append(self._parse(message, offset))
                size -= len(message)
        return fetched

    def mirror(self, offset: int) -> None:
        """Tell the consumer group, without waiting. Only lag tools read it."""
        self._clients.unanswered.add(self._index)
        try:
            self._consumer.commit(offsets=[self._place(offset)], asynchronous=True)
        except KafkaException as error:
            self._clients.note_commit(self._index, error.args[0])

    def give_up_commit(self) -> None:
        self._clients.note_commit(self._index, KafkaError(KafkaError._TIMED_OUT))

    def close(self) -> None:
        # A denied group never answers a commit. Only a poll tells why, and a short run may not have seen it.
        while self._index in self._clients.unanswered:
            message = self._consumer.poll(_POLL_SECONDS)
            error = None if message is None else message.error()
            if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                self._clients.note_commit(self._index, error)
        self._consumer.close()

    def _handle(self, error: KafkaError, offset: int) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            # A transaction's marker or a compacted gap is no message, and only this gets past it.
            self.offset, self.caught_up = max(self.offset, offset), True
            self._outage.since = None
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            end = self.end
            self.seek(self.offset, f"offset {self.offset:,} is no longer there")
            self.end = min(end, self.end)
        elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            self._clients.note_commit(self._index, error)
        elif error.code() not in _PASSING:
            self._wait_out(error)

    def _wait_out(self, error: KafkaError) -> None:
        """librdkafka repeats a fetch that a broker has refused, at the same offset, for ever."""
        fault, now = self._clients.fault(f"read partition {self._index} of", error), time.monotonic()
        # A negative code is the client's own. It skips a batch that it cannot decode, so it must not go on.
        if error.code() < KafkaError.UNKNOWN or error.code() in _DENIED:
            raise fault
        # On an idle partition, silence is the only sign that a fetch has worked.
        if self.caught_up and now - self._last_refusal > _QUIET_SECONDS:
            self._outage.since = None
        self._last_refusal = now
        self._outage.tolerate(fault, now)

    def _parse(self, message: Message, offset: int) -> Parsed:
        now = time.time()
        milliseconds = message.timestamp()[1]
        sent = min(milliseconds / 1000, now) if milliseconds > 0 else now
        records = self._parser.parse(message, Origin(self._source, offset), sent=sent, now=now)
        self._last_time = min((r.time for r in records if hasattr(r, "time")), default=self._last_time)
        return Parsed(offset + 1, sent if self._last_time is None else self._last_time, len(message), records)

    def _watermarks(self) -> tuple[int, int]:
        request = partial(self._consumer.get_watermark_offsets, self._place(-1))
        try:
            return persist(request, self._config.kafka.timeout_seconds)
        except KafkaException as error:
            raise self._clients.fault(f"reach partition {self._index} of", error.args[0]) from None

    def _place(self, offset: int) -> TopicPartition:
        return TopicPartition(self._clients.address.topic, self._index, offset)


def report_lost_offset(place: str, cause: str, config: Config) -> None:
    """Stop, unless the settings say to go on. Then warn."""
    if config.kafka.lost_offset == "fail":
        raise OpenworldError(
            f"cannot resume {place}: {cause}. To go on from the oldest message that is there, "
            'run once with kafka.lost_offset = "earliest"'
        )
    _log.warning("%s: %s. Going on from the oldest message that is there.", place, cause)


def close_all(readers: list[PartitionReader]) -> None:
    """Closing waits for commits, and so for a broker that may be gone. Hence threads to give up on."""
    closing = {in_background(reader.close): reader for reader in readers}
    for late in wait(closing, _LAST_COMMIT_SECONDS).not_done:
        closing[late].give_up_commit()
