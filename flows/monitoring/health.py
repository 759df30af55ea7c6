"""Whether the flow moves, told from the work that it finishes and the snapshots that it saves.

Bytewax ends an epoch even when no record came, and only once every process has finished it. It then
writes to each recovery partition. So those files' times keep changing while the cluster is idle,
and stop changing when it is stuck.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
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

    def stats(self, pattern: str) -> Iterator[stat_result]:
        for file in self.folder.glob(pattern):
            with suppress(FileNotFoundError):
                yield file.stat()

    def last_write(self) -> float:
        # Opening a partition makes its log, and leaves it empty.
        return max((stat.st_mtime for stat in self.stats("*.sqlite3-wal") if stat.st_size), default=0.0)


class Health:
    """Of a flow that is about to run. Its threads write to this, and the server's threads read."""

    def __init__(
        self,
        files: RecoveryFiles,
        stop: Event,
        stall_seconds: float,
        snapshot_seconds: float,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.files, self._stop, self._now = files, stop, now
        self._stall_seconds = max(stall_seconds, _MISSED_SNAPSHOTS * snapshot_seconds)
        self._first_snapshot = now() + snapshot_seconds  # Bytewax also writes as it starts
        self._earlier_write = files.last_write()  # by an earlier run
        # A process may hold no partition, as in a scale-down. Those that do notice a stall, and end it too.
        self._has_partitions = any(files.stats("*.sqlite3"))
        self.worked_at = now()  # the last batch. On a backlog, one epoch may take many
        self.is_loading = False  # a model, whose download may be slow and still be moving
        self.has_ended = False

    def last_snapshot(self) -> float | None:
        """In seconds since 1970, or None before this run's first."""
        written = self.files.last_write()
        return written if written >= self._first_snapshot else None

    def phase(self) -> Phase:
        if self.has_ended:
            return Phase.STOPPING
        if self.is_loading:
            return Phase.STARTING
        written = self.files.last_write()
        if self._has_partitions and self._now() - max(self.worked_at, written) > self._stall_seconds:
            return Phase.STUCK
        if self._stop.is_set():
            return Phase.STOPPING
        return Phase.STARTING if self._has_partitions and written <= self._earlier_write else Phase.RUNNING
