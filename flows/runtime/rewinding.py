"""Between snapshots the store runs ahead of the state. A start brings it back, and an end tidies up."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from openworld.flows.runtime import recovery
from openworld.flows.runtime.state_setup import place_of
from openworld.flows.sinks.events import EventFileSink
from openworld.flows.sources.intake import IntakeSource
from openworld.flows.state.folder import Manifest, held_for_triage, read_manifest
from openworld.flows.store import Store, open_store
from openworld.flows.system.disk import attempt, replacing, sync
from openworld.schemas.commands import Command, ForgetUser
from openworld.schemas.config import Config
from openworld.schemas.update import Resync

_UNFINISHED = "unfinished"  # exists for as long as the store may be ahead of the snapshot
_ERASED = "erased"  # holds the number of the last command to forget that the files are clean of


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


def erase_if_due(state: Path, config: Config) -> None:
    """After a user is forgotten, rewrite the state folder's files so that no deleted byte is left in them.

    A deleted row lives on in free pages, write-ahead logs and older snapshots. Those can be rewritten only
    while no job has them open, so this is tried whenever a run or a triage command ends.
    """
    manifest, mark = read_manifest(state), state / _ERASED
    if manifest is None:
        return
    with held_for_triage(state) as held:
        if not held or (state / _UNFINISHED).exists():  # a rewind may need the older snapshots
            return
        with closing(open_store(config.store, state, create=False)) as store:
            last = store.last_forgetting()
            with attempt("write to the state folder", state):
                if not last or (mark.exists() and mark.read_bytes() == b"%d\n" % last):
                    return
                # After a rewind, a reject may have been read again ahead of the command.
                forgets = [each for each in store.commands_after(0) if isinstance(each, ForgetUser)]
                store.forget_rejects({digest for each in forgets for digest in each.digests})
                recovery.compact(state, state / manifest.recovery)
                if store.compact():
                    with replacing(mark) as draft:
                        draft.write_bytes(b"%d\n" % last)
