"""Makes a state folder, converts an earlier release's, or checks one against its store and settings."""

import logging
from contextlib import closing, suppress
from pathlib import Path
from socket import gethostname
from typing import Literal
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from openworld.flows.privacy.stored_text import StoredText, salts_of
from openworld.flows.runtime import recovery
from openworld.flows.state import folder
from openworld.flows.state.folder import Manifest, damaged, make_private, read_manifest, write_manifest
from openworld.flows.store import NoStoreError, Store, open_store
from openworld.operators.state import snapshots
from openworld.schemas.config import Config, ContextConfig, PrivacyConfig
from openworld.schemas.errors import UsageError

_STEPS_WITH_TEXT = ("openworld.join", "openworld.admit", "openworld.distil", "openworld.detect")
_EFFECT = (
    "records can start new contexts beside the old ones, so that an id which is read again counts twice, "
    "and one topic has two gaps"
)


def create_anew(state: Path, config: Config, partitions: Path | None) -> Manifest:
    """The manifest comes last, so that a folder which has one has everything."""
    manifest = Manifest()
    if partitions and partitions.resolve() != (state / manifest.recovery).resolve():
        manifest = Manifest(recovery=str(partitions.resolve()))
    if recovery.saved_keys(state, state / manifest.recovery):
        raise damaged(state, f"{state / manifest.recovery} holds snapshots, but there is no manifest")
    with closing(open_store(config.store, state, create=True)) as store:
        manifest = replace(manifest, id=uuid4().hex, context_keys=_context_keys(config.context))
        if store.owner():  # refused now, while the folder is still empty
            store.claim(manifest.id, place_of(state))
        if store.context_hashes():  # new state would rewind them to nothing
            raise UsageError(
                f"the store holds outcomes, but {state} has no snapshot of them: "
                "use the state folder that made the store, or another --state and store.url"
            )
    make_private(state)
    recovery.create_partitions(state, state / manifest.recovery)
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
    if manifest.is_whole:
        _check_patterns(state, state / manifest.recovery)
    stored = StoredText(config.privacy)

    def redacted(snapshot: bytes) -> bytes:
        with suppress(snapshots.DamagedSnapshotError):  # the flow reports it, and names its kind
            return snapshots.rewrite(snapshot, stored.rewrite)
        return snapshot

    make_private(state)
    for _ in range(2):
        recovery.rewrite_snapshots(state, state / manifest.recovery, _STEPS_WITH_TEXT, redacted)
    write_manifest(state, manifest)


def _check_patterns(state: Path, partitions: Path) -> None:
    """The releases kept patterns in a step of their own. After the upgrade, their loss would not show."""
    recovery.drop_unfinished_epoch(state, partitions)
    saved = recovery.saved_keys(state, partitions)
    if any(step == "openworld.detect" and ("openworld.distil", key) not in saved for step, key in saved):
        raise damaged(state, "a snapshot of a context's patterns is missing")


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
        _share_salts(state, store, config.privacy)
        if accepted and manifest.pipeline:
            store.record_pipeline(manifest.pipeline)
        if checked != manifest:
            _check_keys(manifest, checked, store, config.context, may_be_lost=accepted)
    return checked


def _context_keys(config: ContextConfig) -> tuple[str, ...] | Literal["all"]:
    return "all" if config.keys is None else tuple(sorted(set(config.keys)))


def _share_salts(state: Path, store: Store, privacy: PrivacyConfig) -> None:
    """The folder's salt made the contexts in the snapshots, so a store that was made anew gets that one."""
    kept = folder.read_salts(state)
    salts = salts_of(store, privacy, kept)
    if kept and kept.own != salts.own:
        store.record_salts(kept)
    elif kept != salts:
        folder.write_salts(state, salts)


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
