"""The processes of one run, as one of them sees them. A lone process is a group of one."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, as_completed, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import TypeVarTuple

from openworld.flows.counters import add_up
from openworld.flows.kafka.address import Address
from openworld.flows.runtime.cluster.link import Call, Done, Failed, Link, Message
from openworld.flows.system.waiting import in_background
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.summary import Summary

_HEARTBEATS = 4  # in the time after which silence is a failure
# Bytewax sleeps for a second if a process with a lower id is not listening yet. This mostly spares it that.
_STAGGER_SECONDS = 0.05
_NOTHING = Summary()
_Arguments = TypeVarTuple("_Arguments")


@dataclass(frozen=True)
class Job:
    """What every process of a run is to do."""

    state: Path
    config: Config
    topics: Sequence[Address] = ()
    format: str | None = None
    follow: bool = False
    recovery: Path | None = None  # where new state is to keep its recovery partitions, if not in its folder
    rescale_to: int | None = None  # it only moves the partitions to this many processes


class StopSignal(Event):
    """Ends the input of every process. `set` ends the job, and `for_restart` only this run of it."""

    def __init__(self, group: "ProcessGroup") -> None:
        super().__init__()
        self.final = False
        self._stop_others = group.broadcaster("stop", super().set)

    def set(self) -> None:
        self.final = True
        self.for_restart()

    def for_restart(self) -> None:
        if not self.is_set():
            self._stop_others()  # first, or a peer could take this stop for the input's end
        super().set()


class ProcessGroup:
    """Process 0 leads: it has a link to each other process, and passes on what one tells the rest."""

    def __init__(self, process_id: int = 0, addresses: Sequence[str] = (), wait_seconds: float = 0) -> None:
        self.process_id = process_id
        self.leads = process_id == 0
        self.addresses = list(addresses)
        self.wait_seconds = wait_seconds
        self.links: list[Link] = []
        self.is_connected = False  # by Bytewax, which starts its workers only then
        self._functions: dict[str, Callable[..., object]] = {}
        self._listeners: list[Future[Summary]] = []
        self._over = Event()
        self.stop = StopSignal(self)

    def broadcaster(
        self, name: str, function: Callable[[*_Arguments], object]
    ) -> Callable[[*_Arguments], None]:
        """Return a function that has every other process call `function`, on a thread of its own.

        Each process must ask for it before `start`. The arguments must be plain data.
        """
        self._functions[name] = function
        return lambda *arguments: self.tell(Call(name, arguments))

    def tell(self, message: Message, *, but: Link | None = None) -> None:
        for link in self.links:
            if link is not but:
                link.send(message)

    @contextmanager
    def reporting_failure(self) -> Iterator[None]:
        """Tell the others why this process fails, if it does, and hang up at the end."""
        try:
            yield
        except BaseException as error:
            self.report(error)
            raise
        finally:
            self._over.set()
            for link in self.links:
                link.close()

    def report(self, error: BaseException) -> None:
        cause = str(error) if isinstance(error, OpenworldError) else f"ended by {type(error).__name__}"
        whose = "" if cause.startswith("process ") else f"process {self.process_id}: "
        self.tell(Failed(whose + cause, isinstance(error, UsageError)))

    def barrier(self, summary: Summary = _NOTHING) -> Summary:
        """Wait until every process has come this far, and return the sum of their summaries."""
        if not self.leads:
            self.tell(Done(summary))
        heard = [each.result() for each in as_completed(self._listeners)] or [*map(self._listen, self.links)]
        if not self.leads:
            return heard[0]
        self.tell(Done(total := add_up([summary, *heard])))
        return total

    def start(self) -> None:
        """Wait until every process is ready to run. Then listen to them until the last `barrier`."""
        self.barrier()
        for link in self.links:
            link.set_timeout(self.wait_seconds)
            self._listeners.append(in_background(partial(self._listen, link)))
        if self.links:
            in_background(self._beat)
            time.sleep(_STAGGER_SECONDS * self.process_id)

    def failure(self, seconds: float = 0) -> BaseException | None:
        """Return what has gone wrong in another process since `start`, waiting this long to hear of it."""
        ended, _ = wait(self._listeners, seconds, FIRST_EXCEPTION)
        return next(filter(None, map(Future.exception, ended)), None)

    def _listen(self, link: Link) -> Summary:
        while not isinstance(message := link.receive(), Done):
            match message:
                case Call("log", (level, text)):  # from a child to its parent
                    logging.getLogger("openworld").log(level, "%s", text)
                case Call(name, arguments) if name in self._functions:
                    self.tell(message, but=link)
                    self._functions[name](*arguments)
        return message.summary

    def _beat(self) -> None:
        while not self._over.wait(self.wait_seconds / _HEARTBEATS):
            self.tell(Call("heartbeat"))
