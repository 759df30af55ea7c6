"""Before records are taken: the state must still have its store, and the keys that made its contexts."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.state.folder import Manifest, lost_store, read_salts, write_salts
from openworld.flows.store import NoStoreError, Store, open_store
from openworld.schemas.config import Config, ContextConfig, PrivacyConfig
from openworld.schemas.errors import UsageError

_EFFECT = (
    "records can start new contexts beside the old ones, so that an id which is read again counts twice, "
    "and one topic has two gaps"
)


def check_state(state: Path, manifest: Manifest, config: Config) -> Manifest:
    """Return the manifest to record. A lost store that is accepted is made anew, for the flow to fill."""
    accepted = config.store.lost_history == "accept"
    try:
        store = open_store(config.store, state, create=accepted)
    except NoStoreError as error:
        raise lost_store(state, error) from None
    checked = replace(manifest, context_keys=context_keys(config.context))
    with closing(store):
        if store.owner() not in (None, manifest.id):  # the job refuses it as it starts
            return manifest
        _share_salts(state, store, config.privacy)
        if accepted and manifest.pipeline:
            store.record_pipeline(manifest.pipeline)
        if checked != manifest:
            _check_keys(manifest, checked, store, config.context, may_be_lost=accepted)
    return checked


def context_keys(config: ContextConfig) -> tuple[str, ...] | Literal["all"]:
    return "all" if config.keys is None else tuple(sorted(set(config.keys)))


def _share_salts(state: Path, store: Store, privacy: PrivacyConfig) -> None:
    """The folder's salt made the contexts in the snapshots, so a store that was made anew gets that one."""
    kept = read_salts(state)
    salts = salts_of(store, privacy, kept)
    if kept and kept.own != salts.own:
        store.record_salts(kept)
    elif kept != salts:
        write_salts(state, salts)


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
