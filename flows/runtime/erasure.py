"""After a user is forgotten, rewrites the state folder's files so that no deleted byte is left in them.

A deleted row lives on in free pages, write-ahead logs and older snapshots. Those can be rewritten only
while no job has them open, so this is tried whenever a run or a triage command ends.
"""

from contextlib import closing
from pathlib import Path

from openworld.flows.runtime import recovery
from openworld.flows.runtime.rewinding import is_unfinished
from openworld.flows.state.folder import held_for_triage, read_manifest
from openworld.flows.store import open_store
from openworld.flows.system.disk import attempt, replacing
from openworld.schemas.commands import ForgetUser
from openworld.schemas.config import Config

_ERASED = "erased"  # holds the number of the last command to forget that the files are clean of


def erase_if_due(state: Path, config: Config) -> None:
    manifest, mark = read_manifest(state), state / _ERASED
    if manifest is None:
        return
    with held_for_triage(state) as held:
        if not held or is_unfinished(state):  # a rewind may need the older snapshots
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
