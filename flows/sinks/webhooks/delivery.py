"""Releases each alert once a snapshot covers it, and sends it from a thread of its endpoint's own."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Semaphore, Thread

from openworld.flows.sinks.webhooks.endpoints import Endpoint
from openworld.flows.store.queues.outbox import Outbox
from openworld.schemas.config import WebhooksConfig
from openworld.schemas.time import Seconds


class _RunEndsError(Exception):
    """Interrupts a sender's wait."""


class Delivery:
    def __init__(self, endpoints: Sequence[Endpoint], outbox: Outbox, config: WebhooksConfig) -> None:
        self._outbox, self._config = outbox, config
        self._due = {endpoint: Semaphore() for endpoint in endpoints}  # releases that are not yet handled
        self._ending = Event()
        self._deadline = 0.0  # for what is left when the run ends

    def hold(self) -> Callable[[], None]:
        """Note the alerts of the epoch that is ending. Call the result once it is saved, to release them.

        Alerts that a crash left behind are not among them, because the first epoch rewinds the store.
        """
        numbers = self._outbox.held() if self._due else []

        def release() -> None:
            if numbers:
                self._outbox.release(numbers, time.time())
                self._wake()

        return release

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Run the flow inside this block, in one process of the cluster."""
        # Daemons, because a request that hangs must not keep the process.
        threads = [Thread(target=self._send, args=[each], name="webhook", daemon=True) for each in self._due]
        if threads:
            self._outbox.keep_stops_of([endpoint.url_digest for endpoint in self._due])
        for thread in threads:
            thread.start()
        try:
            yield
            self.hold()()  # a flow that has ended has saved everything
            self._deadline = time.monotonic() + self._config.drain_seconds
        finally:
            self._ending.set()
            self._wake()
        for thread in threads:
            thread.join(max(0, self._deadline - time.monotonic()))
        for name, count in self._outbox.waiting().items() if threads else ():
            logging.getLogger("openworld").warning(
                "%d alert(s) for the %s webhook wait for the next run", count, name
            )

    def _wake(self) -> None:
        for semaphore in self._due.values():
            semaphore.release()

    def _send(self, endpoint: Endpoint) -> None:
        from openworld.flows.sinks.webhooks.sender import Sender  # its HTTP client is slow to import

        sender = Sender(endpoint, self._outbox, self._config, time.time)
        with suppress(_RunEndsError):
            while self._due[endpoint].acquire():
                sender.deliver(self._sleep_while_running)
        with suppress(_RunEndsError):
            sender.deliver(self._sleep_if_there_is_time, hurry=True)

    def _sleep_while_running(self, seconds: Seconds) -> None:
        if self._ending.wait(seconds):
            raise _RunEndsError

    def _sleep_if_there_is_time(self, seconds: Seconds) -> None:
        if time.monotonic() + seconds >= self._deadline:
            raise _RunEndsError
        time.sleep(seconds)
