"""Bytewax's recovery partitions: creating them, moving them, and making them safe to resume from."""

import pickle
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from bytewax.recovery import init_db_dir

from openworld.flows.runtime.engine import engine_errors
from openworld.flows.state.folder import Manifest, damaged
from openworld.flows.system.disk import attempt, replacing, sync
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError

# Fixed for the state's life, and the most workers that can share the writing of snapshots.
# Each is a SQLite file that every start opens and every epoch commits to.
PARTITION_COUNT = 16
_FIRST_EPOCH = 1
_CHUNK_BYTES = 1 << 20


class Survey(Value, frozen=True):
    """One partition's share of the record of progress. Only all of them tell where a job resumes."""

    index: int
    count: int
    executions: list[tuple[int, ...]]  # its number, how many workers it had, and its first epoch
    fronts: list[tuple[int, ...]]  # an execution, a worker, and the first epoch that it did not finish


def is_whole(surveys: Sequence[Survey]) -> bool:
    found = sorted((each.index, each.count) for each in surveys)
    return bool(found) and found == [(index, found[0][1]) for index in range(found[0][1])]


def resume_point(surveys: Sequence[Survey]) -> tuple[int, int]:
    """Return the last execution, and the first epoch that one of its workers did not finish."""
    executions = [row for each in surveys for row in each.executions]
    execution, worker_count, began = max(executions, default=(-1, 1, _FIRST_EPOCH))
    reached = [began] * worker_count
    for number, worker, epoch in (row for each in surveys for row in each.fronts):
        if number == execution:
            reached[worker] = max(reached[worker], epoch)
    return execution, min(reached)


class Partitions:
    """The recovery partitions of one state folder. No flow may be running on them."""

    def __init__(self, state: Path, manifest: Manifest) -> None:
        self.state = state
        self.folder = state / manifest.recovery

    def create(self) -> None:
        """Create all partitions or none, unless there are some already."""
        if any(self.folder.glob("*.sqlite3")):
            return
        draft = self.folder.with_name(f".{self.folder.name}.draft")
        with attempt("create", self.folder):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            with engine_errors(self.state):
                init_db_dir(draft, PARTITION_COUNT)  # type: ignore[no-untyped-call]
            sync(draft)
            draft.replace(self.folder)
            sync(self.folder.parent)

    def has_snapshots(self) -> bool:
        with self._opened() as partitions:
            return any(each.execute("SELECT 1 FROM snaps").fetchone() for each in partitions)

    def survey(self) -> list[Survey]:
        with self._opened() as partitions:
            return [
                Survey(
                    index,
                    count,
                    each.execute("SELECT ex_num, worker_count, resume_epoch FROM exs").fetchall(),
                    each.execute("SELECT ex_num, worker_index, worker_frontier FROM fronts").fetchall(),
                )
                for each in partitions
                for index, count in each.execute("SELECT part_index, part_count FROM parts").fetchall()
            ]

    def rewind(self, surveys: Sequence[Survey]) -> None:
        """Delete what a crash wrote of an epoch that it never finished. `surveys` are of all partitions.

        Bytewax skips such rows on the next start but keeps them. Once a later run passes that epoch
        without touching their keys, they look like finished snapshots, and outcomes count twice.
        """
        if not is_whole(surveys):
            raise damaged(self.state, f"recovery partitions are missing from {self.folder}")
        execution, epoch = resume_point(surveys)
        self._change(
            f"BEGIN; DELETE FROM snaps WHERE snap_epoch >= {epoch:d};"
            f" DELETE FROM fronts WHERE ex_num > {execution:d}; COMMIT"
        )

    def compact(self) -> None:
        """Keep only each key's last snapshot, and no byte of the others. Call it only after a clean end."""
        self._change(
            "DELETE FROM snaps WHERE snap_epoch < (SELECT max(snap_epoch) FROM snaps AS same"
            " WHERE same.step_id = snaps.step_id AND same.state_key = snaps.state_key); VACUUM"
        )

    def rewrite(self, steps: Sequence[str], change: Callable[[bytes], bytes]) -> None:
        """Change each snapshot of these steps, and leave no byte of what it was."""
        query = "SELECT rowid FROM snaps WHERE step_id = ? AND ser_change IS NOT NULL"
        with self._opened() as partitions:
            for each in partitions:
                for row in [row for step in steps for (row,) in each.execute(query, [step])]:
                    [(stored,)] = each.execute("SELECT ser_change FROM snaps WHERE rowid = ?", [row])
                    try:
                        old = pickle.loads(stored)  # Bytewax pickles even bytes
                    except Exception as error:  # damaged bytes can raise any
                        raise damaged(self.state, f"a snapshot cannot be read: {error}") from error
                    each.execute(
                        "UPDATE snaps SET ser_change = ? WHERE rowid = ?", (pickle.dumps(change(old)), row)
                    )
                each.commit()
        self._change("VACUUM")

    def read_file(self, index: int) -> Iterator[bytes]:
        """Read a partition's file. Call it after `rewind`."""
        with attempt("read", self._file(index)), self._file(index).open("rb") as file:
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")

    def write_file(self, index: int, chunks: Iterable[bytes]) -> None:
        self.drop(index)
        with (
            attempt("write to", self.folder),
            replacing(self._file(index)) as draft,
            draft.open("wb") as file,
        ):
            file.writelines(chunks)

    def drop(self, index: int) -> None:
        with attempt("write to", self.folder):
            for ending in ("", "-wal", "-shm"):
                Path(f"{self._file(index)}{ending}").unlink(missing_ok=True)
            sync(self.folder)

    def _file(self, index: int) -> Path:
        return self.folder / f"part-{index}.sqlite3"

    def _change(self, script: str) -> None:
        """The write-ahead log is emptied, so that it holds no old byte and the file can move by itself."""
        with self._opened() as partitions:
            for each in partitions:
                each.executescript(f"{script}; PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _opened(self) -> Iterator[list[sqlite3.Connection]]:
        files = sorted(self.folder.glob("*.sqlite3"))
        try:
            with ExitStack() as stack:
                yield [stack.enter_context(closing(sqlite3.connect(file))) for file in files]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise damaged(self.state, f"a recovery partition in {self.folder}: {error}") from error
            cause = f"{error}. Is the disk full, or read-only?"
            raise OpenworldError(f"cannot write to {self.folder}: {cause}") from error
