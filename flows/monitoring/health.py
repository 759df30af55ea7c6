"""Whether the flow moves, told from the work that it finishes and the snapshots that it saves.

Bytewax ends an epoch even when no record came, and only once every process has finished it. It then
writes to each recovery partition. So those files' times keep changing while the cluster is idle,
and stop changing when it is stuck.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from os import stat_result
from pathlib import Path
from threading import Event

_MISSED_SNAPSHOTS = 3  # an idle flow moves once a snapshot, so a long interval stretches the time limit


class Phase(StrEnum):
    STARTING = "starting"  # opening the store, waiting for peers, restoring state or loading the model
    RUNNING = "running"
    STOPPING = "stopping"
    STUCK = "stuck"


@dataclass(frozen=True)
class RecoveryFiles:
    """Never opens them: closing a SQLite file drops the locks that Bytewax holds in this process."""

    folder: Path

    def exist(self) -> bool:
        return any(self._stats("*.sqlite3"))

    def size(self) -> int:
        return sum(stat.st_size for stat in self._stats("*.sqlite3*"))

    def last_write(self) -> float:
        # Opening a partition makes its log, and leaves it empty.
        return max((stat.st_mtime for stat in self._stats("*.sqlite3-wal") if stat.st_size), default=0.0)

    def _stats(self, pattern: str) -> Iterator[stat_result]:
        for file in self.folder.glob(pattern):
            with suppress(FileNotFoundError):
                yield file.stat()


@dataclass(frozen=True)
class _Flow:
    files: RecoveryFiles
    stop: Event
    began: float
    earlier_write: float  # by an earlier run
    # A process may hold no partition, as in a scale-down. Those that do notice a stall, and end it too.
    has_partitions: bool


class Health:
    """The flow's threads write to it, and the server's threads read."""

    def __init__(
        self, stall_seconds: float, snapshot_seconds: float, now: Callable[[], float] = time.time
    ) -> None:
        self._stall_seconds = max(stall_seconds, _MISSED_SNAPSHOTS * snapshot_seconds)
        self._snapshot_seconds = snapshot_seconds
        self._now = now
        self._flow: _Flow | None = None
        self._worked = now()
        self._loading = False
        self._ended = False

    @contextmanager
    def watching(self, files: RecoveryFiles, stop: Event) -> Iterator[None]:
        """Expect the flow to move inside this block. What comes before it has time limits of its own."""
        self.worked()
        self._flow = _Flow(files, stop, self._now(), files.last_write(), files.exist())
        try:
            yield
        finally:
            self._ended = True

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Allow any time for this block: a model's download may be slow and still be moving."""
        self._loading = True
        try:
            yield
        finally:
            self.worked()
            self._loading = False

    def worked(self) -> None:
        """Note a finished batch. On a backlog, one epoch may take many of them."""
        self._worked = self._now()

    def last_snapshot(self) -> float | None:
        """In seconds since 1970, or None before this run's first."""
        flow = self._flow
        if flow is None:
            return None
        written = flow.files.last_write()
        # Bytewax also writes as it starts, before any epoch can have ended.
        return written if written >= flow.began + self._snapshot_seconds else None

    def phase(self) -> Phase:
        if self._ended:
            return Phase.STOPPING
        flow = self._flow
        if flow is None or self._loading:
            return Phase.STARTING
        written = flow.files.last_write()
        if flow.has_partitions and self._now() - max(self._worked, written) > self._stall_seconds:
            return Phase.STUCK
        if flow.stop.is_set():
            return Phase.STOPPING
        return Phase.STARTING if flow.has_partitions and written <= flow.earlier_write else Phase.RUNNING
