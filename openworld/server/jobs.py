"""The job that the server runs. It is a child process, so that detection never holds up an answer."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Lock
from typing import Self

import msgspec

from openworld.flows.monitoring.health import RecoveryFiles
from openworld.flows.state.folder import is_running, read_manifest
from openworld.flows.store import Store
from openworld.schemas.base import Value
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError

_POLL_SECONDS = 0.2
# A job that was started for the intake stops after this long with nothing to read. A longer wait loads
# the model less often, and a shorter one frees the state folder sooner for `openworld run`.
_IDLE_SECONDS = 15
_STALL_SECONDS = 30
_RETRY_SECONDS = 30  # after such a job has failed

_log = logging.getLogger("openworld")


class JobSpec(Value, frozen=True):
    """What a child is to do. Paths are bytes, since they need not be text."""

    state: bytes
    config: Config
    sources: tuple[bytes, ...] = ()
    format: str | None = None
    triage: bool = False  # apply the queued commands, and read nothing


class _Child:
    """It gets its spec through a pipe, and stops when that closes. Through another it says why it failed."""

    def __init__(self, program: str, spec: JobSpec) -> None:
        (their_input, specs), (reports, their_output) = os.pipe(), os.pipe()
        self._specs, self._reports = os.fdopen(specs, "wb"), os.fdopen(reports, "rb")
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", program, str(their_input), str(their_output)],
                stdin=None if b"-" in spec.sources else subprocess.DEVNULL,
                pass_fds=(their_input, their_output),
                start_new_session=True,  # Ctrl-C reaches the server alone, which first stops taking requests
            )
        finally:
            os.close(their_input)
            os.close(their_output)
        with suppress(BrokenPipeError):
            self._specs.write(msgspec.json.encode(spec) + b"\n")
            self._specs.flush()

    def runs(self) -> bool:
        return self._process.poll() is None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stop it, wait for its end, and raise its error."""
        with suppress(BrokenPipeError):
            self._specs.close()
        with self._reports:
            cause = self._reports.read().decode(errors="replace")
        status = self._process.wait()
        if status not in (0, -signal.SIGTERM):  # the signal comes before or after the run's handler
            raise (UsageError if status == 2 else OpenworldError)(
                cause or f"the job ended with status {status}"
            )


class Jobs:
    """A child runs the module `program`. With `on_demand`, a job runs while the intake has records."""

    def __init__(self, state: Path, config: Config, store: Store, program: str, *, on_demand: bool) -> None:
        self._state, self._config, self._store = state, config, store
        self._program, self._on_demand = program, on_demand
        self._closing = Event()
        self._triage = Lock()
        self.error: str | None = None
        self.sources_stopped = False

    def running(self) -> bool:
        return is_running(self._state) or self._store.is_held()

    def stalled_since(self, last_stored: float) -> float | None:
        """An idle job still saves snapshots. One with a backlog may not, but it stores outcomes."""
        manifest = read_manifest(self._state) if is_running(self._state) else None
        saved = RecoveryFiles(self._state / manifest.recovery).last_write() if manifest else 0
        patience = max(_STALL_SECONDS, 3 * self._config.recovery.snapshot_seconds)
        moved = max(saved, last_stored)
        return moved if saved and time.time() - moved > patience else None

    def starts_on_demand(self) -> bool:
        """Not where the store belongs to state that lies elsewhere."""
        return self._on_demand and (self._has_whole_state() or not self._store.owner())

    def apply_commands(self) -> None:
        """Apply the queue here, unless a job will or the state is elsewhere."""
        with self._triage:
            if self._has_whole_state() and not self.running():
                with _Child(self._program, JobSpec(os.fsencode(self._state), self._config, triage=True)):
                    pass  # such a child runs to its end

    @contextmanager
    def supervising(self, first: JobSpec | None, on_failure: Callable[[], None]) -> Iterator[None]:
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

    def _supervise(self, first: JobSpec | None) -> None:
        if first:
            with _Child(self._program, first) as child:
                while child.runs() and not self._closing.wait(_POLL_SECONDS):
                    pass
            # Only a pipe ends by itself.
            self.sources_stopped = bool(set(first.sources) - {b"-"})
        while self._on_demand and not self._closing.wait(_POLL_SECONDS):
            try:
                if self._store.inbox.backlog().records and not self.running() and self.starts_on_demand():
                    self._read_intake()
            except (OpenworldError, OSError) as error:
                self.error = str(error)
                _log.warning("The intake has no reader: %s. Trying again in %d s.", error, _RETRY_SECONDS)
                self._closing.wait(_RETRY_SECONDS)
                self.error = None

    def _read_intake(self) -> None:
        _log.info("Starting a job to read the intake.")
        with _Child(self._program, JobSpec(os.fsencode(self._state), self._config)) as child:
            busy_at = time.monotonic()
            while child.runs() and not self._closing.wait(_POLL_SECONDS):
                if self._store.inbox.backlog().records or self._has_waiting_traces():
                    busy_at = time.monotonic()
                elif time.monotonic() - busy_at > _IDLE_SECONDS:
                    break

    def _has_waiting_traces(self) -> bool:
        """Only a running job can tell that a trace has gone quiet."""
        with self._store.reading() as reader:
            return reader.waiting_counts()[0] > 0

    def _has_whole_state(self) -> bool:
        manifest = read_manifest(self._state)
        return bool(manifest and manifest.leads and manifest.keepers == 1)
