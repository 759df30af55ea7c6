"""Events and rejects to Kafka. An epoch is not saved until the brokers have confirmed its messages."""

from collections.abc import Iterable
from typing import TypeAlias

import msgspec
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition
from confluent_kafka import KafkaError, KafkaException, Message

from openworld.flows.kafka.address import addresses, is_kafka
from openworld.flows.kafka.clients import Clients
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.events import Event, Stream
from openworld.schemas.outcome import Reject

_REJECTS = "rejects"
_LANES = 16  # stored format, and the most processes that can share the writing
_WAIT_SECONDS = 0.05
# A record may be larger than the megabyte that brokers take by default, and an event quotes its record.
_MESSAGE_BYTES = 900_000
_QUOTED_CHARACTERS = 1_000  # of each text in a message that is over that

_Item: TypeAlias = Event | Reject


class KafkaSink(FixedPartitionedSink[_Item, None], StatefulSinkPartition[_Item, None]):
    """It keeps no state. It is partitioned because only such a sink is told when an epoch ends."""

    def __init__(self, config: Config) -> None:
        if others := [name for name in config.sinks.rejects if not is_kafka(name)]:
            raise UsageError(f"sinks.rejects: {others[0]} must be kafka://BROKERS/TOPIC")
        self._routes = {name: addresses(getattr(config.sinks, name)) for name in (*Stream, _REJECTS)}
        every = dict.fromkeys(address for listed in self._routes.values() for address in listed)
        self._writers = {address: _Writer(Clients(address, config.kafka)) for address in every}

    def list_parts(self) -> list[str]:
        return [str(lane) for lane in range(_LANES)]

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "KafkaSink":
        return self

    def write_batch(self, values: Iterable[_Item]) -> None:
        for item in values:
            name, key = (_REJECTS, item.id) if isinstance(item, Reject) else (item.stream, item.context_hash)
            for address in self._routes[name]:
                self._writers[address].send(key, _encode(item))

    def snapshot(self) -> None:
        for writer in self._writers.values():
            writer.confirm()


def _encode(item: _Item) -> bytes:
    """A message that no broker takes would end every run at the same record."""
    whole = msgspec.json.encode(item)
    if len(whole) <= _MESSAGE_BYTES:
        return whole
    return msgspec.json.encode(_shortened(msgspec.json.decode(whole)))


def _shortened(value: object) -> object:
    match value:
        case str() if len(value) > _QUOTED_CHARACTERS:
            return f"{value[:_QUOTED_CHARACTERS]}…"
        case list():
            return [_shortened(each) for each in value]
        case dict():
            return {key: _shortened(each) for key, each in value.items()}
    return value


class _Writer:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._producer = self._clients.producer()
        self._clients.find_topic(self._producer)  # fail now, not after the work
        self._failure: OpenworldError | None = None

    def send(self, key: str, value: bytes) -> None:
        while True:
            try:
                self._producer.produce(self._clients.address.topic, value, key, on_delivery=self._delivered)
                return self._wait(0)
            except BufferError:  # the queue is full
                if not len(self._producer):
                    raise self._fault(KafkaError(KafkaError.MSG_SIZE_TOO_LARGE), len(value)) from None
                self._wait(_WAIT_SECONDS)
            except KafkaException as error:
                raise self._failure or self._fault(error.args[0], len(value)) from None

    def confirm(self) -> None:
        """Each message is confirmed or fails within `kafka.timeout_seconds`."""
        while self._producer.flush(_WAIT_SECONDS):
            self._wait(0)
        self._wait(0)

    def _wait(self, seconds: float) -> None:
        try:
            self._producer.poll(seconds)
        except KafkaException as error:
            raise self._failure or self._clients.fault("write to", error.args[0]) from None
        if self._failure:
            raise self._failure

    def _delivered(self, error: KafkaError | None, message: Message) -> None:
        if error and not self._failure:
            self._failure = self._fault(error, len(message))

    def _fault(self, error: KafkaError, size: int) -> OpenworldError:
        if error.code() != KafkaError.MSG_SIZE_TOO_LARGE:
            return self._clients.fault("write to", error)
        return OpenworldError(
            f"cannot write to {self._clients.address}: a message of {size:,} bytes is too large. Raise the "
            "topic's max.message.bytes and message.max.bytes in [kafka.properties]. "
            "The next run sends it again"
        )
