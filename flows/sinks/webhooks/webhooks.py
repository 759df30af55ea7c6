"""Runs a sender per endpoint in a thread of its own, so that no endpoint holds up the flow or another."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import TYPE_CHECKING, TypeVar

from bytewax.inputs import FixedPartitionedSource

from openworld.flows.sinks.webhooks.endpoints import Endpoint
from openworld.flows.sinks.webhooks.release import ReleasingSource
from openworld.flows.store.queues.outbox import Outbox
from openworld.schemas.config import WebhooksConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.time import Seconds

if TYPE_CHECKING:
    from openworld.flows.sinks.webhooks.sender import Sender

_STORE_PAUSE = 10.0  # seconds before a sender asks a store again that has failed it

_log = logging.getLogger("openworld")
_Item = TypeVar("_Item")
_State = TypeVar("_State")


class Webhooks:
    def __init__(self, endpoints: Sequence[Endpoint], outbox: Outbox, config: WebhooksConfig) -> None:
        self.names = tuple(endpoint.name for endpoint in endpoints)
        self._endpoints = endpoints
        self._outbox = outbox
        self._config = config
        self._threads: list[_SenderThread] = []

    def watch(self, commands: FixedPartitionedSource[_Item, _State]) -> FixedPartitionedSource[_Item, _State]:
        """The source has one partition in the whole cluster, and only its process sends."""
        if not self._endpoints:
            return commands
        return ReleasingSource(commands, self._outbox.held, self._release, self._start)

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Run the flow that reads the source from `watch` inside this block."""
        try:
            yield
            if self._threads:
                self._drain()
        finally:
            for thread in self._threads:
                thread.stop_at(time.monotonic())

    def _start(self) -> None:
        from openworld.flows.sinks.webhooks.sender import Sender  # its HTTP client is slow to import

        self._outbox.keep_stops_of([endpoint.url_digest for endpoint in self._endpoints])
        for endpoint in self._endpoints:
            self._threads.append(_SenderThread(Sender(endpoint, self._outbox, self._config, time.time)))
            self._threads[-1].start()

    def _release(self, numbers: list[int]) -> None:
        self._outbox.release(numbers, time.time())
        for thread in self._threads:
            thread.wake()

    def _drain(self) -> None:
        self._outbox.release(self._outbox.held(), time.time())  # a flow that has ended has saved everything
        deadline = time.monotonic() + self._config.drain_seconds
        for thread in self._threads:
            thread.stop_at(deadline)
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        for name, count in self._outbox.waiting().items():
            _log.warning("%d alert(s) for the %s webhook wait for the next run", count, name)


class _SenderThread(Thread):
    def __init__(self, sender: "Sender") -> None:
        super().__init__(name="webhook", daemon=True)  # a request that hangs must not keep the process
        self._sender = sender
        self._woken = Event()
        self._deadline: Seconds | None = None

    def wake(self) -> None:
        self._woken.set()

    def stop_at(self, deadline: Seconds) -> None:
        self._deadline = deadline
        self.wake()

    def run(self) -> None:
        while True:
            self._woken.clear()
            if self._deadline is not None:
                break
            self._woken.wait(self._step())
        self._sender.hurry()
        wait: Seconds | None = 0
        while wait is not None and time.monotonic() + wait < self._deadline:
            time.sleep(wait)
            wait = self._step()

    def _step(self) -> Seconds | None:
        try:
            return self._sender.step()
        except OpenworldError as error:
            _log.warning("webhooks wait: %s", error)
            return _STORE_PAUSE
