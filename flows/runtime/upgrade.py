"""Converts an earlier release's state folder, once. Its snapshots are migrated as the flow reads them."""

from contextlib import suppress
from pathlib import Path

from openworld.flows.privacy.stored_text import StoredText
from openworld.flows.runtime import recovery
from openworld.flows.state.folder import VERSION, make_private, read_manifest, write_manifest
from openworld.operators.state import snapshots
from openworld.schemas.config import Config

_STEPS_WITH_TEXT = ("openworld.join", "openworld.admit", "openworld.distil", "openworld.detect")


def upgrade_folder(state: Path, config: Config) -> None:
    """The caller holds the folder. The manifest comes last, so a crash repeats the work."""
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
