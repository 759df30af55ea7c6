"""The job that the server runs. It is a child process, so that detection never holds up an answer."""

import logging
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from threading import Event, Lock

from openworld.deployment import Deployment
from openworld.flows.state.folder import is_running, last_saved, read_manifest
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError

_PROGRAM = "openworld.cli.served_job"
_POLL_SECONDS = 0.2
# A job that was started for the intake stops after this long with nothing to read. A longer wait loads
# the model less often, and a shorter one frees the state folder sooner for `openworld run`.
_IDLE_SECONDS = 15
_STALL_SECONDS = 30
_RETRY_SECONDS = 30  # after such a job has failed

_log = logging.getLogger("openworld")


class Job(Value, frozen=True):
    state: Path
    config: Config
    sources: tuple[str, ...] = ()
    format: str | None = None
    triage: bool = False  # apply the queued commands, and read nothing


@contextmanager
def _child(job: Job) -> Iterator[subprocess.Popen[bytes]]:
    """Run the job for the length of the block, then stop it and raise the error that it sent, if any."""
    ours, theirs = Pipe()
    with ours:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", _PROGRAM, str(theirs.fileno())],
                stdin=None if "-" in job.sources else subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C reaches the server alone, which first stops taking requests
            )
        try:
            with suppress(ConnectionError):
                ours.send(job)
            yield process
        finally:
            process.terminate()
            with suppress(EOFError, ConnectionError):  # the pipe closes as the child ends
                error = ours.recv()
                process.wait()
                raise error
            status = process.wait()
    if status not in (0, -signal.SIGTERM):  # the signal may come before the run handles it, or after
        raise OpenworldError(f"the job ended with status {status}")


class Jobs:
    """With `on_demand`, a job runs while the intake has records."""

    def __init__(self, deployment: Deployment, *, on_demand: bool) -> None:
        self._state, self._config, self._store = deployment.state, deployment.config, deployment.store
        self._is_running, self._on_demand = deployment.job_is_running, on_demand
        self._closing = Event()
        self._triage = Lock()
        self.error: str | None = None
        self.sources_stopped = False

    def stalled_since(self, last_stored: float) -> float | None:
        """An idle job still saves snapshots. One with a backlog may not, but it stores outcomes."""
        manifest = read_manifest(self._state) if is_running(self._state) else None
        saved = last_saved(self._state / manifest.recovery) if manifest else 0
        patience = max(_STALL_SECONDS, 3 * self._config.recovery.snapshot_seconds)
        moved = max(saved, last_stored)
        return moved if saved and time.time() - moved > patience else None

    def starts_on_demand(self) -> bool:
        """False where the store belongs to state that lies elsewhere."""
        return self._on_demand and (self._has_whole_state() or not self._store.owner())

    def apply_commands(self) -> None:
        """Apply the queue here, unless a job will or the state is elsewhere."""
        with self._triage:
            if self._has_whole_state() and not self._is_running():
                with _child(Job(self._state, self._config, triage=True)) as child:
                    child.wait()

    @contextmanager
    def supervising(self, first: Job | None, on_failure: Callable[[], None]) -> Iterator[None]:
        """Run `first`, and after it whatever the intake needs, for as long as the block lasts.

        If `first` fails, `on_failure` is called, and its error is raised when the block ends.
        """
        with ThreadPoolExecutor(1, "jobs") as pool:
            supervised = pool.submit(self._supervise, first)
            supervised.add_done_callback(lambda done: on_failure() if done.exception() else None)
            try:
                yield
            finally:
                self._closing.set()
            supervised.result()

    def _supervise(self, first: Job | None) -> None:
        if first:
            self._run(first, idle_seconds=None)
            self.sources_stopped = bool(set(first.sources) - {"-"})  # only a pipe ends by itself
        while self._on_demand and not self._closing.wait(_POLL_SECONDS):
            try:
                if self._store.inbox.backlog().records and not self._is_running() and self.starts_on_demand():
                    _log.info("Starting a job to read the intake.")
                    self._run(Job(self._state, self._config), _IDLE_SECONDS)
            except (OpenworldError, OSError) as error:
                self.error = str(error)
                _log.warning("The intake has no reader: %s. Trying again in %d s.", error, _RETRY_SECONDS)
                self._closing.wait(_RETRY_SECONDS)
                self.error = None

    def _run(self, job: Job, idle_seconds: float | None) -> None:
        with _child(job) as child:
            busy_at = time.monotonic()
            while child.poll() is None and not self._closing.wait(_POLL_SECONDS):
                if idle_seconds is None or self._has_work():
                    busy_at = time.monotonic()
                elif time.monotonic() - busy_at > idle_seconds:
                    break

    def _has_work(self) -> bool:
        """A waiting trace is work, since only a running job can tell that it has gone quiet."""
        with self._store.reading() as reader:
            traces, _ = reader.waiting_counts()
        return bool(traces or self._store.inbox.backlog().records)

    def _has_whole_state(self) -> bool:
        manifest = read_manifest(self._state)
        return bool(manifest and manifest.is_whole)
