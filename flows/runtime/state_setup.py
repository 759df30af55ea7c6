"""A state folder around a run: making it, converting it, checking it against its store, and tidying up."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from socket import gethostname
from typing import Literal
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from openworld.flows.privacy.stored_text import StoredText, salts_of
from openworld.flows.runtime.recovery import Partitions
from openworld.flows.sinks.events import EventFileSink
from openworld.flows.state import folder
from openworld.flows.state.folder import Manifest, damaged, make_private, read_manifest, write_manifest
from openworld.flows.store import NoStoreError, Store, open_store
from openworld.flows.system.disk import attempt, sync
from openworld.operators.state import snapshots
from openworld.schemas.commands import ForgetUser
from openworld.schemas.config import Config, ContextConfig
from openworld.schemas.errors import UsageError
from openworld.schemas.knowledge import Salts
from openworld.schemas.update import Resync

_STEPS_WITH_TEXT = ("openworld.join", "openworld.admit", "openworld.distil", "openworld.detect")
_UNFINISHED = "unfinished"  # exists for as long as the store may be ahead of the snapshot
_ERASED = "erased"  # holds the number of the last `forget` whose bytes are gone from the files
_EFFECT = (
    "records can start new contexts beside the old ones, so that an id which is read again counts twice, "
    "and one topic has two gaps"
)


def create_state(state: Path, config: Config, recovery: Path | None = None) -> Manifest:
    """The manifest comes last, so that a folder which has one has everything."""
    manifest = Manifest(id=uuid4().hex, context_keys=_context_keys(config.context))
    if recovery and recovery.resolve() != (state / manifest.recovery).resolve():
        manifest = replace(manifest, recovery=str(recovery.resolve()))
    if (partitions := Partitions(state, manifest)).has_snapshots():
        raise damaged(state, f"{partitions.folder} holds snapshots, but there is no manifest")
    with closing(open_store(config.store, state, create=True)) as store:
        if store.owner():  # refused now, while the folder is still empty
            store.claim(manifest.id, place_of(state))
        if store.context_hashes():  # new state would rewind them to nothing
            raise UsageError(
                f"the store holds outcomes, but {state} has no snapshot of them: "
                "use the state folder that made the store, or another --state and store.url"
            )
    make_private(state)
    partitions.create()
    write_manifest(state, manifest)
    return manifest


def place_of(state: Path) -> str:
    return f"{gethostname()}:{state.absolute()}"


def upgrade_folder(state: Path, config: Config) -> None:
    """Redact old snapshots again. They are migrated later, as the flow reads them.

    The caller holds the folder. The manifest is written last, so a crash repeats the work.
    """
    manifest = read_manifest(state)
    if manifest is None or manifest.version == folder.VERSION:
        return
    partitions, stored = Partitions(state, manifest), StoredText(config.privacy)

    def redacted(snapshot: bytes) -> bytes:
        with suppress(snapshots.DamagedSnapshotError):  # the flow reports it, and names its kind
            return snapshots.rewrite(snapshot, stored.rewrite)
        return snapshot

    make_private(state)
    for _ in range(2):  # the second pass hides the words that the first has found to be secrets
        partitions.rewrite(_STEPS_WITH_TEXT, redacted)
    write_manifest(state, manifest)


def check_state(state: Path, manifest: Manifest, config: Config) -> Manifest:
    """Return the manifest to record. A lost store that is accepted is made anew, for the flow to fill."""
    accepted = config.store.lost_history == "accept"
    try:
        store = open_store(config.store, state, create=accepted)
    except NoStoreError as error:
        raise folder.lost_store(state, error) from None
    checked = replace(manifest, context_keys=_context_keys(config.context))
    with closing(store):
        if store.owner() not in (None, manifest.id):  # the job refuses it as it starts
            return manifest
        # The folder's salt made the contexts in the snapshots, so a store that was made anew gets that one.
        kept = folder.read_json(state, folder.SALTS, Salts)
        if (salts := salts_of(store, config.privacy, kept)) != kept:
            if kept and kept.own != salts.own:
                store.record_salts(kept)
            else:
                folder.write_json(state, folder.SALTS, salts)
        if accepted and manifest.pipeline:
            store.record_pipeline(manifest.pipeline)
        if checked != manifest:
            _check_keys(manifest, checked, store, config.context, may_be_lost=accepted)
    return checked


@contextmanager
def ahead_of_snapshot(
    store: Store, events: EventFileSink, state: Path, manifest: Manifest, config: Config
) -> Iterator[list[Resync]]:
    """Mark the run as unfinished until the block ends. Yield the commands that undo an unfinished run."""
    events.prepare()
    if config.store.url:
        store.hold()
        store.claim(manifest.id, place_of(state))
    # A store outside the folder is ahead of a restored backup too, and nothing marks that.
    is_ahead = (state / _UNFINISHED).exists() or config.store.url
    with attempt("write to the state folder", state):
        (state / _UNFINISHED).touch()
        sync(state)
    yield [Resync(context) for context in store.context_hashes()] if is_ahead else []
    with attempt("write to the state folder", state):
        (state / _UNFINISHED).unlink()
    store.drop_applied_imports()
    events.finish()


def erase_if_due(state: Path, config: Config) -> None:
    """After a user is forgotten, rewrite the state folder's files so that no deleted byte is left in them.

    A deleted row lives on in free pages, write-ahead logs and older snapshots. Those can be rewritten only
    while no job has them open, so this is tried whenever a run or a triage command ends.
    """
    with folder.held_for_triage(state) as held:
        manifest = read_manifest(state)
        if not (held and manifest) or (state / _UNFINISHED).exists():  # a rewind may need the older snapshots
            return
        with closing(open_store(config.store, state, create=False)) as store:
            if (last := store.last_forgetting()) and last != folder.read_json(state, _ERASED, int):
                # After a rewind, a reject may have been read again ahead of the command.
                forgets = [each for each in store.commands_after(0) if isinstance(each, ForgetUser)]
                store.forget_rejects({digest for each in forgets for digest in each.digests})
                Partitions(state, manifest).compact()
                if store.compact():
                    folder.write_json(state, _ERASED, last)


def _context_keys(config: ContextConfig) -> tuple[str, ...] | Literal["all"]:
    return "all" if config.keys is None else tuple(sorted(set(config.keys)))


def _check_keys(old: Manifest, new: Manifest, store: Store, config: ContextConfig, may_be_lost: bool) -> None:
    with store.reading() as reader:
        contexts = reader.contexts()
    used, asked = {key for each in contexts for key in each.context}, config.keys
    if not (contexts or may_be_lost) or (old.context_keys == "all" and used == set(asked or ())):
        return
    change = f"was made with {_setting(old)}, and the settings have {_setting(new)}"
    if config.changed_keys == "fail":
        raise UsageError(
            f"this state {change}. With that, {_EFFECT}. Restore the setting, use another --state, "
            'or run once with context.changed_keys = "accept"'
        )
    logging.getLogger("openworld").warning("This state %s. From now on, %s.", change, _EFFECT)


def _setting(manifest: Manifest) -> str:
    if manifest.context_keys == "all":
        return "no context.keys"
    return f"context.keys = {msgspec.json.encode(manifest.context_keys).decode()}"
