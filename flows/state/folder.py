"""The state folder: its manifest and its locks. Reading commands import this, so it stays light."""

import fcntl
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from openworld.flows.system.disk import attempt, replacing, stats
from openworld.flows.system.waiting import keep_trying
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError
from openworld.schemas.pipeline import Pipeline

# Covers the folder's layout, the step ids and the snapshots.
VERSION = 3

_MANIFEST = "manifest.json"
SALTS = "salts.json"  # the store has them too, for other machines. This copy outlasts a lost store
_CONTENTS = (
    *(_MANIFEST, SALTS, "job.lock", "engine.lock", "recovery", "store.sqlite*", "unfinished", "sinks.json"),
    *("erased", "dossiers", "spool-*.jsonl"),
)
_JOB_LOCK = "job.lock"  # held by a run, from start to end
_ENGINE_LOCK = "engine.lock"  # held by whoever runs the flow: a run or a triage command
_PROBE_SECONDS = 1.0  # how long a run waits out `is_running`, which holds the job lock for an instant
_PAUSE = 0.02  # seconds between attempts at a lock
_Value = TypeVar("_Value")


class Versioned(Value, frozen=True):
    """What any version of a stored format has, so that a newer one can be told from a damaged one."""

    version: int


class Manifest(Value, frozen=True):
    version: int = VERSION
    id: str = ""  # random, and kept by a backup. A store outside the folder serves one id
    recovery: str = "recovery"  # the folder of recovery partitions, relative to the state folder
    pipeline: Pipeline | None = None  # None until the first text is embedded
    first_pipeline: Pipeline | None = None  # once that has changed. A context that records none has this one
    topics: dict[str, int] = {}  # noqa: RUF012 - the most partitions that each Kafka topic has had
    context_keys: tuple[str, ...] | Literal["all"] | None = "all"  # an earlier release wrote null for all
    # In a cluster each process has a folder:
    leads: bool = True  # this one is process 0's
    keepers: int = 1  # how many of them share the recovery partitions
    generation: int = 0  # rises with each start, in all that take part

    @property
    def is_whole(self) -> bool:
        """This folder holds all the recovery partitions."""
        return self.leads and self.keepers == 1


def damaged(state: Path, cause: str) -> OpenworldError:
    return OpenworldError(
        f"the state folder {state} is damaged ({cause}): restore it from a backup, or use another --state"
    )


def lost_store(state: Path, error: OpenworldError) -> OpenworldError:
    return OpenworldError(
        f"{error}, though {state} holds state: check store.url, or restore the store from a backup. To get "
        'the gaps back without their history, run once with store.lost_history = "accept"'
    )


def read_json(state: Path, name: str, kind: type[_Value]) -> _Value | None:
    """Read a file of the state folder, if it is there."""
    with attempt("read the state folder", state), suppress(FileNotFoundError):
        try:
            return msgspec.json.decode((state / name).read_bytes(), type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise damaged(state, f"{name}: {error}") from error
    return None


def write_json(state: Path, name: str, value: object) -> None:
    with attempt("write to the state folder", state), replacing(state / name) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def read_manifest(state: Path) -> Manifest | None:
    """Return None for a folder that holds no state yet."""
    if (head := read_json(state, _MANIFEST, Versioned)) and head.version > VERSION:
        raise OpenworldError(
            f"the state folder {state} has version {head.version}, and this openworld reads up to "
            f"{VERSION}: upgrade, or use another --state"
        )
    found = read_json(state, _MANIFEST, Manifest)
    return replace(found, context_keys="all") if found and found.context_keys is None else found


def write_manifest(state: Path, manifest: Manifest) -> None:
    write_json(state, _MANIFEST, replace(manifest, version=VERSION))


def make_private(state: Path) -> None:
    """Keep what is ours from other users. If the folder holds nothing else, close it, also to Git."""
    with attempt("write to the state folder", state):
        entries = list(state.iterdir())
        ours = [each for each in entries if any(map(each.match, _CONTENTS))]
        paths = [*ours, *(path for each in ours for path in each.rglob("*"))]
        if ours == entries:
            paths.append(state)
            (state / ".gitignore").write_text("*\n")
    for path in paths:
        with suppress(OSError):  # it may be a volume that another user owns
            path.chmod(path.stat().st_mode & ~0o077)


def stored_pipeline(state: Path) -> Pipeline | None:
    manifest = read_manifest(state)
    return manifest.pipeline if manifest else None


def last_saved(partitions: Path) -> float:
    """Return when Bytewax last wrote to its partitions, which it does at each epoch's end even when idle.

    They are not opened, because closing a SQLite file drops the locks that Bytewax holds in this process.
    """
    return max((stat.st_mtime for stat in stats(partitions, "*.sqlite3-wal") if stat.st_size), default=0.0)


def is_running(state: Path) -> bool:
    """Tell whether a run holds the state. The system frees its lock however it ends."""
    try:
        with (state / _JOB_LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def held_for_run(state: Path) -> Iterator[int]:
    """Create the folder if need be, and hold it. Refuses beside a run, and waits for a triage command.

    A process that inherits the yielded descriptor keeps the next run waiting until it has ended too.
    """
    with attempt("create the state folder", state):
        state.mkdir(parents=True, exist_ok=True)
    with _lock_file(state, _JOB_LOCK) as job, _lock_file(state, _ENGINE_LOCK) as engine:
        if not _lock(job, seconds=_PROBE_SECONDS):
            raise OpenworldError(
                f"another run is using the state folder {state}: wait for it, or use another --state"
            )
        fcntl.flock(engine, fcntl.LOCK_EX)
        yield engine.fileno()


@contextmanager
def held_for_triage(state: Path) -> Iterator[bool]:
    """Hold the folder after any other triage command. Yields False, holding nothing, beside a run."""
    with _lock_file(state, _ENGINE_LOCK) as engine:
        yield _lock(engine, lambda _: not is_running(state))


def _lock_file(state: Path, name: str) -> BinaryIO:
    with attempt("write to the state folder", state):
        return (state / name).open("ab")


def _lock(file: BinaryIO, may_wait: Callable[[OSError], bool] = bool, seconds: float = math.inf) -> bool:
    lock = partial(fcntl.flock, file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    try:
        keep_trying(lock, BlockingIOError, may_wait, seconds=seconds, pause=_PAUSE)
    except BlockingIOError:
        return False
    return True
