"""Bytewax's recovery partitions: creating them, and making them safe to resume from."""

import pickle
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from bytewax.recovery import init_db_dir

from openworld.flows.runtime.engine import engine_errors
from openworld.flows.state.folder import damaged
from openworld.flows.system.disk import attempt, sync
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError

# Fixed for the state's life, and the most workers that can share the writing of snapshots.
# Each is a SQLite file that every start opens and every epoch commits to.
PARTITION_COUNT = 16
_FIRST_EPOCH = 1


class Survey(Value, frozen=True):
    """One partition's share of the record of progress. Only all of them tell where a job resumes."""

    index: int
    count: int
    executions: list[tuple[int, ...]]  # its number, how many workers it had, and its first epoch
    fronts: list[tuple[int, ...]]  # an execution, a worker, and the first epoch that it did not finish


def create_partitions(state: Path, folder: Path) -> None:
    """Create all partitions or none, unless `folder` has some already."""
    if _partition_files(folder):
        return
    draft = folder.with_name(f".{folder.name}.draft")
    with attempt("create", folder):
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        with engine_errors(state):
            init_db_dir(draft, PARTITION_COUNT)  # type: ignore[no-untyped-call]
        sync(draft)
        draft.replace(folder)
        sync(folder.parent)


def saved_keys(state: Path, folder: Path) -> set[tuple[str, str]]:
    """Return the step and the key of every snapshot."""
    with _opened(state, folder) as partitions:
        return {row for each in partitions for row in each.execute("SELECT step_id, state_key FROM snaps")}


def drop_unfinished_epoch(state: Path, folder: Path) -> None:
    """Make a folder that holds all the partitions safe to resume from."""
    surveys = survey(state, folder)
    if not is_whole(surveys):
        raise damaged(state, f"recovery partitions are missing from {folder}")
    rewind(state, folder, *resume_point(surveys))


def survey(state: Path, folder: Path) -> list[Survey]:
    with _opened(state, folder) as partitions:
        return [
            Survey(
                index,
                count,
                partition.execute("SELECT ex_num, worker_count, resume_epoch FROM exs").fetchall(),
                partition.execute("SELECT ex_num, worker_index, worker_frontier FROM fronts").fetchall(),
            )
            for partition in partitions
            for index, count in partition.execute("SELECT part_index, part_count FROM parts").fetchall()
        ]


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


def rewind(state: Path, folder: Path, execution: int, epoch: int) -> None:
    """Delete what a crash wrote of an epoch that it never finished.

    Bytewax skips such rows on the next start but keeps them. Once a later run passes that epoch
    without touching their keys, they look like finished snapshots, and outcomes count twice.
    """
    with _opened(state, folder) as partitions:
        for partition in partitions:
            with partition:
                partition.execute("DELETE FROM snaps WHERE snap_epoch >= ?", (epoch,))
                partition.execute("DELETE FROM fronts WHERE ex_num > ?", (execution,))
            partition.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # so that the file can be moved by itself


def compact(state: Path, folder: Path) -> None:
    """Keep only each key's last snapshot, and no byte of the others. Call it only after a clean end."""
    with _opened(state, folder) as partitions:
        for partition in partitions:
            with partition:
                partition.execute(
                    "DELETE FROM snaps WHERE snap_epoch < (SELECT max(snap_epoch) FROM snaps AS same"
                    " WHERE same.step_id = snaps.step_id AND same.state_key = snaps.state_key)"
                )
            partition.execute("VACUUM")
            partition.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def rewrite_snapshots(
    state: Path, folder: Path, steps: Sequence[str], change: Callable[[bytes], bytes]
) -> None:
    """Change each snapshot of these steps, and leave no byte of what it was. Bytewax keeps it as a pickle."""
    query = "SELECT rowid FROM snaps WHERE step_id = ? AND ser_change IS NOT NULL"
    with _opened(state, folder) as partitions:
        for partition in partitions:
            with partition:
                for row in [row for step in steps for (row,) in partition.execute(query, [step])]:
                    [(old,)] = partition.execute("SELECT ser_change FROM snaps WHERE rowid = ?", [row])
                    new = pickle.dumps(change(_unpickled(state, old)))
                    partition.execute("UPDATE snaps SET ser_change = ? WHERE rowid = ?", (new, row))
            partition.execute("VACUUM")
            partition.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _unpickled(state: Path, stored: bytes) -> bytes:
    try:
        snapshot: bytes = pickle.loads(stored)
    except Exception as error:  # damaged bytes can raise any
        raise damaged(state, f"a snapshot cannot be read: {error}") from error
    return snapshot


def _partition_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.sqlite3"))


@contextmanager
def _opened(state: Path, folder: Path) -> Iterator[list[sqlite3.Connection]]:
    try:
        with ExitStack() as stack:
            yield [stack.enter_context(closing(sqlite3.connect(file))) for file in _partition_files(folder)]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise damaged(state, f"a recovery partition in {folder}: {error}") from error
        raise OpenworldError(f"cannot write to {folder}: {error}. Is the disk full, or read-only?") from error
