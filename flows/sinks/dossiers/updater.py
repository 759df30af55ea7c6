"""Keeping folders of dossiers current while a job runs, and finding them again after a user is forgotten."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from hashlib import blake2b
from os import fsdecode, fsencode
from pathlib import Path
from threading import Event, Thread

from openworld.flows.sinks.dossiers.folder import Findings, Report, write_folder
from openworld.flows.store import Store
from openworld.flows.system.disk import attempt, replacing
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError

_log = logging.getLogger("openworld")

# In the state folder. For each folder written: the number of the last `forget` applied, and its path.
_WRITTEN = "dossiers"


def write_dossiers(root: Path, store: Store, state: Path, config: Config) -> Report:
    forgetting = store.last_forgetting()
    report = write_folder(root, partial(_findings, store), config.patterns)
    if state.is_dir():  # a shared store can be read without it
        path = fsencode(root.resolve())
        note = state / _WRITTEN / blake2b(path, digest_size=8).hexdigest()
        content = b"%d %s" % (forgetting, path)
        with attempt("write to the state folder", state):
            if not note.exists() or note.read_bytes() != content:
                note.parent.mkdir(exist_ok=True)
                with replacing(note) as draft:
                    draft.write_bytes(content)
    return report


def erase_forgotten(store: Store, state: Path, config: Config) -> None:
    """Rewrite each folder that was last written before a user was forgotten, if it is still there."""
    with attempt("read the state folder", state):
        notes = [note.read_bytes().partition(b" ") for note in sorted((state / _WRITTEN).glob("[!.]*"))]
    latest = b"%d" % store.last_forgetting() if notes else b""
    for forgetting, _, path in notes:
        if forgetting != latest and path and (root := Path(fsdecode(path))).is_dir():
            write_dossiers(root, store, state, config)
            _log.info("Rewrote the dossiers in %s without the forgotten user.", root)


def dossier_folders(config: Config) -> list[Path]:
    if odd := [name for name in config.sinks.dossiers if not name.strip() or "://" in name]:
        raise UsageError(f"sinks.dossiers: '{odd[0]}' must be the path of a folder")
    return [Path(name).expanduser() for name in config.sinks.dossiers]


@contextmanager
def updating_dossiers(store: Store, state: Path, config: Config) -> Iterator[None]:
    """Write as often as snapshots are taken, and once more when the block ends well.

    This reads the store, so it sees every process's contexts, and any rewind.
    """
    folders, stop, written = dossier_folders(config), Event(), object()
    warn_once = cache(_log.warning)

    def write() -> None:
        nonlocal written
        if folders:
            findings = _findings(store)
            # The inbox also waits for contradictions to age, which is checked once a day of event time.
            version = findings.learned, [context.clock.date() for context in findings.contexts]
            if version != written and (findings.contexts or stop.is_set()):
                for root in folders:
                    _log.info("%s", write_dossiers(root, store, state, config).closing_line())
                written = version
        try:
            erase_forgotten(store, state, config)
        except OpenworldError as error:  # an old folder must not fail every later run
            warn_once("A forgotten user may remain in dossiers: %s", str(error))

    def keep_writing() -> None:
        while not stop.wait(config.recovery.snapshot_seconds):
            try:
                write()
            except OpenworldError as error:  # the job goes on, and its last write reports what remains
                warn_once("The dossiers are out of date: %s", str(error))

    for root in folders:
        with attempt("write dossiers to", root):
            root.mkdir(parents=True, exist_ok=True)
    thread = Thread(target=keep_writing, name="dossiers", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    write()


def _findings(store: Store) -> Findings:
    with store.reading() as reader:
        return Findings(reader.contexts(), reader.patterns.learned())
