"""Makes a new state folder, or converts an earlier release's."""

from contextlib import closing, suppress
from pathlib import Path
from socket import gethostname
from uuid import uuid4

from msgspec.structs import replace

from openworld.flows.privacy.stored_text import StoredText
from openworld.flows.runtime import recovery
from openworld.flows.runtime.state_checks import context_keys
from openworld.flows.state.folder import (
    VERSION,
    Manifest,
    damaged,
    make_private,
    read_manifest,
    write_manifest,
)
from openworld.flows.store import open_store
from openworld.operators.state import snapshots
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError

_STEPS_WITH_TEXT = ("openworld.join", "openworld.admit", "openworld.distil", "openworld.detect")


def create_anew(state: Path, config: Config, partitions: Path | None) -> Manifest:
    """The manifest comes last, so that a folder which has one has everything."""
    manifest = Manifest()
    if partitions and partitions.resolve() != (state / manifest.recovery).resolve():
        manifest = Manifest(recovery=str(partitions.resolve()))
    if recovery.has_snapshots(state, state / manifest.recovery):
        raise damaged(state, f"{state / manifest.recovery} holds snapshots, but there is no manifest")
    with closing(open_store(config.store, state, create=True)) as store:
        manifest = replace(manifest, id=uuid4().hex, context_keys=context_keys(config.context))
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
    if manifest is None or manifest.version == VERSION:
        return
    stored = StoredText(config.privacy)

    def redacted(snapshot: bytes) -> bytes:
        with suppress(snapshots.DamagedSnapshotError):  # the flow reports it, and names its kind
            return snapshots.rewrite(snapshot, stored.rewrite)
        return snapshot

    make_private(state)
    for _ in range(2):
        recovery.rewrite_snapshots(state, state / manifest.recovery, _STEPS_WITH_TEXT, redacted)
    write_manifest(state, manifest)
