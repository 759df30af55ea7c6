"""Before records are taken: the state must still have its store, and the keys that made its contexts."""

import logging
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from openworld.flows.state.folder import Manifest, lost_store
from openworld.flows.store import NoStoreError, Store, open_store
from openworld.schemas.config import Config, ContextConfig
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
    keys = config.context.keys
    checked = replace(manifest, context_keys="all" if keys is None else tuple(sorted(set(keys))))
    with closing(store):
        if store.owner() not in (None, manifest.id):  # the job refuses it as it starts
            return manifest
        if accepted and manifest.pipeline:
            store.record_pipeline(manifest.pipeline)
        if checked != manifest:
            _check_keys(manifest, checked, store, config.context, may_be_lost=accepted)
    return checked


def _check_keys(old: Manifest, new: Manifest, store: Store, config: ContextConfig, may_be_lost: bool) -> None:
    with store.reading() as reader:
        contexts = reader.contexts()
    used, asked = {key for each in contexts for key in each.context}, config.keys
    if old.context_keys is None:  # an earlier release made the state, so only a key that was dropped shows
        if asked is not None and (dropped := used.difference(asked)):
            _warn(
                f"The stored contexts have keys that context.keys leaves out ({', '.join(sorted(dropped))})"
            )
        return
    if not (contexts or may_be_lost) or (old.context_keys == "all" and used == set(asked or ())):
        return
    change = f"was made with {_setting(old)}, and the settings have {_setting(new)}"
    if config.changed_keys == "fail":
        raise UsageError(
            f"this state {change}. With that, {_EFFECT}. Restore the setting, use another --state, "
            'or run once with context.changed_keys = "accept"'
        )
    _warn(f"This state {change}")


def _warn(finding: str) -> None:
    logging.getLogger("openworld").warning("%s. From now on, %s.", finding, _EFFECT)


def _setting(manifest: Manifest) -> str:
    if manifest.context_keys == "all":
        return "no context.keys"
    return f"context.keys = {msgspec.json.encode(manifest.context_keys).decode()}"
