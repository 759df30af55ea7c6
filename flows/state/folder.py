"""The state folder: its manifest and its locks. Reading commands import this, so it stays light."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from openworld.flows.system.disk import attempt, replacing
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.salts import Salts

# Covers the folder's layout, the step ids and the snapshots.
VERSION = 3

_MANIFEST = "manifest.json"
_SALTS = "salts.json"
_CONTENTS = (
    *(_MANIFEST, _SALTS, "job.lock", "engine.lock", "recovery", "store.sqlite*", "unfinished", "sinks.json"),
    *("erased", "dossiers", "spool-*.jsonl"),
)
_JOB_LOCK = "job.lock"  # held by a run, from start to end
_ENGINE_LOCK = "engine.lock"  # held by whoever runs the flow: a run or a triage command
_PROBE_SECONDS = 1.0  # how long a run waits out `is_running`, which holds the job lock for an instant
_RETRY_SECONDS = 0.02


class _Versioned(Value, frozen=True):
    version: int


class Manifest(_Versioned, frozen=True):
    version: int = VERSION
    id: str = ""  # random, and kept by a backup. A store outside the folder serves one id
    recovery: str = "recovery"  # the folder of recovery partitions, relative to the state folder
    pipeline: Pipeline | None = None  # None until the first text is embedded
    first_pipeline: Pipeline | None = None  # once that has changed. A context that records none has this one
    topics: dict[str, int] = {}  # noqa: RUF012 - the most partitions that each Kafka topic has had
    context_keys: tuple[str, ...] | Literal["all"] = "all"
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


def read_manifest(state: Path) -> Manifest | None:
    """Return None for a folder that holds no state yet."""
    with attempt("read the state folder", state):
        try:
            content = (state / _MANIFEST).read_bytes()
        except FileNotFoundError:
            return None
    try:
        version = msgspec.json.decode(content, type=_Versioned).version
        if version > VERSION:
            raise OpenworldError(
                f"the state folder {state} has version {version}, and this openworld reads up to "
                f"{VERSION}: upgrade, or use another --state"
            )
        given = {name: value for name, value in msgspec.json.decode(content).items() if value is not None}
        return msgspec.convert(given, Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(state, f"{_MANIFEST}: {error}") from error


def write_manifest(state: Path, manifest: Manifest) -> None:
    with attempt("write to the state folder", state), replacing(state / _MANIFEST) as draft:
        content = msgspec.json.encode(msgspec.structs.replace(manifest, version=VERSION))
        draft.write_bytes(msgspec.json.format(content) + b"\n")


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


def read_salts(state: Path) -> Salts | None:
    """The store has them too, for other machines. This copy outlasts a lost store."""
    with attempt("read the state folder", state), suppress(FileNotFoundError):
        try:
            return msgspec.json.decode((state / _SALTS).read_bytes(), type=Salts)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise damaged(state, f"{_SALTS}: {error}") from error
    return None


def write_salts(state: Path, salts: Salts) -> None:
    with attempt("write to the state folder", state), replacing(state / _SALTS) as draft:
        draft.write_bytes(msgspec.json.encode(salts))


def stored_pipeline(state: Path) -> Pipeline | None:
    manifest = read_manifest(state)
    return manifest.pipeline if manifest else None


def is_running(state: Path) -> bool:
    """Tell whether a run holds the state. The system frees its lock however it ends."""
    try:
        descriptor = os.open(state / _JOB_LOCK, os.O_RDONLY)
    except OSError:
        return False
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


@contextmanager
def held_for_run(state: Path) -> Iterator[int]:
    """Create the folder if need be, and hold it. Refuses beside a run, and waits for a triage command.

    A process that inherits the yielded descriptor keeps the next run waiting until it has ended too.
    """
    with attempt("create the state folder", state):
        state.mkdir(parents=True, exist_ok=True)
    with _lock_file(state, _JOB_LOCK) as job, _lock_file(state, _ENGINE_LOCK) as engine:
        deadline = time.monotonic() + _PROBE_SECONDS
        while not _try_lock(job, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise OpenworldError(
                    f"another run is using the state folder {state}: wait for it, or use another --state"
                )
            time.sleep(_RETRY_SECONDS)
        fcntl.flock(engine, fcntl.LOCK_EX)
        yield engine


@contextmanager
def held_for_triage(state: Path) -> Iterator[bool]:
    """Hold the folder after any other triage command. Yields False, holding nothing, beside a run."""
    with _lock_file(state, _ENGINE_LOCK) as engine:
        while not (held := _try_lock(engine, fcntl.LOCK_EX)) and not is_running(state):
            time.sleep(_RETRY_SECONDS)
        yield held


@contextmanager
def _lock_file(state: Path, name: str) -> Iterator[int]:
    with attempt("write to the state folder", state):
        descriptor = os.open(state / name, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
