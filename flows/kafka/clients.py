"""Kafka clients made from the settings, and their faults as one line without secrets."""

import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from openworld.flows.common.secret_files import read_secret
from openworld.flows.kafka.address import Address
from openworld.schemas.base import Value
from openworld.schemas.config import KafkaConfig
from openworld.schemas.errors import OpenworldError, UsageError

_log = logging.getLogger("openworld")
_native_log = logging.Logger("librdkafka")  # outside the tree of loggers: its lines may quote a secret
_native_log.addHandler(logging.NullHandler())

_FIRST_CONTACT_SECONDS = 10  # a mistyped address should fail sooner than an outage
_RETRY_SECONDS = 0.25
# Exact counts rest on these, so the settings may not change them.
_CONSUMER_RULES = {
    "auto.offset.reset": "error",
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "true",
}
_PRODUCER_RULES = {"enable.idempotence": "true", "acks": "all"}
_RESERVED = {
    *_CONSUMER_RULES,
    *_PRODUCER_RULES,
    *("bootstrap.servers", "metadata.broker.list", "group.id", "request.required.acks", "transactional.id"),
}
_CONSUMER_DEFAULTS = {
    "queued.max.messages.kbytes": "4096",  # read ahead, per partition: memory against round trips
    "fetch.queue.backoff.ms": "20",
    "fetch.wait.max.ms": "100",  # a request for offsets waits behind an idle fetch
}
_PRODUCER_DEFAULTS = {
    "queue.buffering.max.kbytes": "16384",  # unconfirmed events: memory against throughput
    "partitioner": "murmur2_random",  # as Java's clients place a key
}

_Client = TypeVar("_Client", Consumer, Producer)


class Topic(Value, frozen=True):
    cluster_id: str
    partition_count: int


class Clients:
    def __init__(self, address: Address, config: KafkaConfig) -> None:
        self.address = address
        self.config = config
        self._properties = dict(config.properties)
        for name, path in config.property_files.items():
            self._properties[name] = read_secret(Path(path), f"kafka.property_files.{name}")
        if reserved := sorted(_RESERVED & set(self._properties)):
            raise UsageError(f"kafka.properties: openworld sets {reserved[0]} itself, so remove it")
        self._secrets = [
            value
            for name, value in self._properties.items()
            if value and (config.is_secret(name) or name in config.property_files)
        ]
        self._last_trouble = ""

    def consumer(self) -> Consumer:
        return self._make(Consumer, _CONSUMER_DEFAULTS, _CONSUMER_RULES | {"group.id": self.config.group})

    def producer(self) -> Producer:
        timeout = {"message.timeout.ms": str(round(self.config.timeout_seconds * 1000))}
        return self._make(Producer, _PRODUCER_DEFAULTS | timeout, _PRODUCER_RULES)

    def find_topic(self, client: Consumer | Producer) -> Topic:
        """Describe the topic at the start of a run. One that is being created gets a moment."""
        deadline = time.monotonic() + min(self.config.timeout_seconds, _FIRST_CONTACT_SECONDS)
        while True:
            try:
                return self.describe(client, max(deadline - time.monotonic(), _RETRY_SECONDS))
            except KafkaException as error:
                if time.monotonic() >= deadline:
                    client.poll(0)  # delivers the reason, such as a refused password
                    raise self.fault("reach", error.args[0]) from None
            time.sleep(_RETRY_SECONDS)

    def describe(self, client: Consumer | Producer, seconds: float) -> Topic:
        metadata = client.list_topics(self.address.topic, timeout=seconds)
        topic = metadata.topics[self.address.topic]
        if topic.error:
            raise KafkaException(topic.error)
        return Topic(metadata.cluster_id or "", len(topic.partitions))

    def fault(self, action: str, error: KafkaError) -> OpenworldError:
        cause = error.str()
        if (
            self._last_trouble and error.code() < 0
        ):  # the client's own errors say little more than "timed out"
            cause = f"{cause}; last seen: {self._last_trouble}"
        return OpenworldError(f"cannot {action} {self.address}: {self._without_secrets(cause)}")

    def _make(
        self, kind: Callable[[dict[str, Any]], _Client], defaults: Mapping[str, str], rules: Mapping[str, str]
    ) -> _Client:
        own = {"bootstrap.servers": self.address.brokers, "error_cb": self._note, "logger": _native_log}
        try:
            return kind({"client.id": "openworld", **defaults, **self._properties, **rules, **own})
        except (KafkaException, TypeError, ValueError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            raise UsageError(f"kafka.properties: {self._without_secrets(cause)}") from None

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_trouble = error.str()
            _log.debug("%s: %s", self.address, self._without_secrets(error.str()))

    def _without_secrets(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return " ".join(text.split())
