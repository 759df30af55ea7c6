"""Between snapshots the store runs ahead of the state. The next start brings it back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from openworld.flows.runtime.creation import place_of
from openworld.flows.sinks.events import EventFileSink
from openworld.flows.sources.intake import IntakeSource
from openworld.flows.state.folder import Manifest
from openworld.flows.store import Store
from openworld.flows.system.disk import attempt, sync
from openworld.schemas.commands import Command
from openworld.schemas.config import Config
from openworld.schemas.update import Resync

_UNFINISHED = "unfinished"  # exists for as long as the store may be ahead of the snapshot


def is_unfinished(state: Path) -> bool:
    return (state / _UNFINISHED).exists()


@contextmanager
def ahead_of_snapshot(
    store: Store, events: EventFileSink, state: Path, manifest: Manifest, config: Config
) -> Iterator[list[Resync]]:
    """Let the store and the event files run ahead. Yields what rewinds the store from the last such time."""
    unfinished = state / _UNFINISHED
    events.prepare()
    if config.store.url:
        store.hold()
        store.claim(manifest.id, place_of(state))
    # A store outside the folder is ahead of a restored backup too, and nothing marks that.
    ahead = unfinished.exists() or config.store.url
    with attempt("write to the state folder", state):
        unfinished.touch()
        sync(state)
    yield [Resync(context) for context in store.context_hashes()] if ahead else []
    with attempt("write to the state folder", state):
        unfinished.unlink()
    store.drop_applied_imports()
    events.finish()


def command_reader(store: Store) -> Callable[[int], list[Command]]:
    """Only the first read tells how far the snapshot has got, so that one checks the store against it."""
    checked = False

    def commands_after(number: int) -> list[Command]:
        nonlocal checked
        if not checked:
            store.resume_commands(number)
            checked = True
        return store.commands_after(number)

    return commands_after


class IntakeFromStart(IntakeSource):
    """Reads the whole inbox, since a store restored from a backup may have reused its row numbers."""

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> Any:
        return super().build_part(step_id, for_part, None)
