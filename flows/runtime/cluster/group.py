"""The processes of one run, as one of them sees them. A lone process is a group of one."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from openworld.flows.counters import add_up
from openworld.flows.runtime.cluster.link import (
    Done,
    Failed,
    Heartbeat,
    Kind,
    Link,
    Message,
    PeerError,
    Report,
    Stop,
)
from openworld.flows.system.tuning import keep_thread_state, wake_seldom
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.summary import Summary

_log = logging.getLogger("openworld")

_POLL_SECONDS = 0.02
_GRACE_SECONDS = 2  # after a failure: for its cause to arrive, and for the worker to end by itself
_HEARTBEATS = 4  # in the time after which silence is a failure
# Bytewax sleeps for a second if a process with a lower id is not listening yet. This mostly spares it that.
_STAGGER_SECONDS = 0.05


class StopSignal(Event):
    """Ends the input of every process. `set` ends the job, and `for_restart` only this run of it."""

    def __init__(self, tell_peers: Callable[[], None]) -> None:
        super().__init__()
        self.final = False
        self._tell_peers = tell_peers

    def set(self) -> None:
        self.final = True
        self.for_restart()

    def for_restart(self) -> None:
        if not self.is_set():
            self._tell_peers()  # first, so that none takes the end of our input for the real end
        self.obey()

    def obey(self) -> None:
        super().set()


class ProcessGroup:
    """Process 0 leads: it has a link to each other process, and passes on what one tells the rest."""

    def __init__(self, process_id: int = 0, addresses: Sequence[str] = (), patience: float = 0) -> None:
        self.process_id = process_id
        self.leads = process_id == 0
        self.addresses = list(addresses)
        self.links: list[Link] = []
        self.stop = StopSignal(lambda: self.tell(Stop()))
        self._handlers: dict[type, Callable[[Any], object]] = {Stop: lambda _: self.stop.obey()}
        self._is_connected = False
        self._patience = patience
        self._reports: dict[Link, Summary] = {}
        self._failure: OpenworldError | None = None
        self._over = Event()

    def tell(self, message: Message, *, but: Link | None = None) -> None:
        for link in self.links:
            if link is not but:
                link.send(message)

    def on(self, kind: type[Kind], handle: Callable[[Kind], object]) -> None:
        """Call it before `start`. The messages that other processes tell are handled in another thread."""
        self._handlers[kind] = handle

    @contextmanager
    def together(self) -> Iterator[None]:
        """Tell the others why this process fails, if it does, and hang up at the end."""
        try:
            yield
        except BaseException as error:
            cause = str(error) if isinstance(error, OpenworldError) else f"ended by {type(error).__name__}"
            if not cause.startswith("process "):
                cause = f"process {self.process_id}: {cause}"
            self.tell(Failed(cause, isinstance(error, UsageError)))
            raise
        finally:
            self._over.set()
            for link in self.links:
                link.close()

    def meet(self) -> None:
        """Wait until every process has come this far. Only before `start`."""
        if not self.leads:
            self.tell(Done())
        for link in self.links:
            while not isinstance(message := link.receive(), Done):
                self._hear(message, link)
        if self.leads:
            self.tell(Done())

    def start(self) -> None:
        """Wait until every process is ready to run, and then keep listening to them."""
        self.meet()
        for link in self.links:
            link.set_timeout(self._patience)
            Thread(target=self._listen, args=(link,), name="cluster-link", daemon=True).start()
        if self.links:
            Thread(target=self._beat, name="cluster-beat", daemon=True).start()
            time.sleep(_STAGGER_SECONDS * self.process_id)

    def on_worker_start(self) -> None:
        """Call it in each thread that runs the flow. Bytewax starts those once it has connected."""
        self._is_connected = True
        keep_thread_state()

    def supervise(self, work: Callable[[], None], cause: Callable[[], BaseException | None]) -> None:
        """Do `work` until it ends or a peer fails. `cause` returns this process's own error, if any."""
        raised: list[BaseException] = []

        def attempt() -> None:
            try:
                wake_seldom()
                work()
            except BaseException as error:  # a Rust panic is no `Exception`
                raised.append(error)

        worker = Thread(target=attempt, name="cluster-worker", daemon=True)
        worker.start()
        deadline = time.monotonic() + self._patience
        while worker.is_alive() and not self._failure:
            worker.join(_POLL_SECONDS)
            if not self.leads and not self._is_connected and time.monotonic() > deadline:
                earlier = ", ".join(self.addresses[: self.process_id])
                self._fail(PeerError(f"process {self.process_id} cannot connect to all of {earlier}"))
        worker.join(_GRACE_SECONDS)
        if worker.is_alive():  # nothing can interrupt it, and nothing may be closed under it
            _log.error("%s", self._failure)
            os._exit(1)
        if raised:
            if own := cause():
                raise own
            self._wait(lambda: False, _GRACE_SECONDS)
            raise raised[0]

    def finish(self, summary: Summary) -> Summary:
        """Wait until every process has saved its last epoch, and return the sum of their summaries."""
        if not self.leads:
            self.tell(Report(summary))
        self._wait(lambda: len(self._reports) == len(self.links), float("inf"))
        if not self.leads:
            return self._reports[self.links[0]]
        total = add_up([summary, *self._reports.values()])
        self.tell(Report(total))
        return total

    def _wait(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            if self._failure:
                raise self._failure
            time.sleep(_POLL_SECONDS)

    def _listen(self, link: Link) -> None:
        try:
            while not isinstance(message := link.receive(), Report):
                self._hear(message, link)
            self._reports[link] = message.summary
        except OpenworldError as error:
            self._fail(error)

    def _hear(self, message: Message, link: Link) -> None:
        self.tell(message, but=link)
        if handle := self._handlers.get(type(message)):
            handle(message)

    def _fail(self, error: OpenworldError) -> None:
        if not self._failure and not self._over.is_set():
            self.tell(Failed(str(error), isinstance(error, UsageError)))
            self._failure = error

    def _beat(self) -> None:
        while not self._over.wait(self._patience / _HEARTBEATS):
            self.tell(Heartbeat())
