"""Looks at a topic beside the flow: for its end offsets, for added partitions, and for an outage.

A consumer whose brokers are gone looks just like one with nothing to read.
"""

import logging
import time
from collections.abc import Callable
from threading import Event, Thread

from confluent_kafka import KafkaException, TopicPartition

from openworld.flows.kafka.clients import Clients
from openworld.schemas.config import KafkaConfig
from openworld.schemas.errors import OpenworldError

_log = logging.getLogger("openworld")

_LOOK_SECONDS = 5  # between looks and for each answer: fresh lag, against requests to the brokers


class Outage:
    """Faults that follow each other are tolerated for `kafka.timeout_seconds`, with one warning."""

    def __init__(self, config: KafkaConfig) -> None:
        self._patience = config.timeout_seconds
        self.since: float | None = None

    def tolerate(self, fault: OpenworldError, began: float) -> None:
        """Raise `fault` once they have lasted too long. `began` is the monotonic time of this attempt."""
        is_first, self.since = self.since is None, self.since or began
        if time.monotonic() - self.since >= self._patience:
            raise fault from None
        if is_first:
            _log.warning("%s. Trying for up to %g s (kafka.timeout_seconds).", fault, self._patience)


class TopicWatcher:
    def __init__(self, clients: Clients, on_growth: Callable[[], None]) -> None:
        self.clients = clients
        self._on_growth = on_growth
        self._seconds = min(_LOOK_SECONDS, clients.config.timeout_seconds / 3)
        self._closed = Event()
        self._consumer = clients.consumer()
        try:
            self.topic = clients.find_topic(self._consumer)
        except OpenworldError:
            self._consumer.close()
            raise
        self.ends: dict[int, int] = {}  # a partition that wants its end kept fresh adds itself
        self.failure: OpenworldError | None = None
        self._thread = Thread(target=self._keep_looking, name="kafka-watch", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._consumer.close()

    def _keep_looking(self) -> None:
        outage = Outage(self.clients.config)
        while not (self.failure or self._closed.wait(self._seconds)):
            began = time.monotonic()
            try:
                self._look()
            except KafkaException as error:
                try:
                    outage.tolerate(self.clients.fault("reach", error.args[0]), began)
                except OpenworldError as fault:
                    self.failure = fault
            else:
                if outage.since:
                    _log.info("%s answers again.", self.clients.address)
                outage.since = None

    def _look(self) -> None:
        self._consumer.poll(0)
        if self.clients.describe(self._consumer, self._seconds).partition_count > self.topic.partition_count:
            self._on_growth()
        for index in list(self.ends):
            if not self._closed.is_set():
                place = TopicPartition(self.clients.address.topic, index)
                _, self.ends[index] = self._consumer.get_watermark_offsets(place, self._seconds)
