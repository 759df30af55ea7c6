"""`openworld knowledge`: carry what one deployment knows to another."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import click

from openworld.cli.export import destination
from openworld.cli.workspace import Command, Triage, Workspace, group
from openworld.console import note, say
from openworld.flows.knowledge.bundle import KINDS, Item, gather, inventory, origin_of
from openworld.flows.knowledge.file import write_bundle
from openworld.flows.knowledge.importing import Importing, start_importing
from openworld.flows.queries.formatting import context_label, counted
from openworld.flows.store import expand_id
from openworld.schemas.errors import UsageError

knowledge = group("knowledge", "Share fingerprints, patterns, triage decisions and solution results.")


@knowledge.command("export", Command, short_help="Write what this deployment knows to a file.")
@click.argument("file")
@click.option("--context", "prefixes", metavar="HASH", multiple=True, help="Only this context. May repeat.")
def export_knowledge(workspace: Workspace, file: str, prefixes: tuple[str, ...]) -> None:
    """Write what this deployment has learned or imported to a Parquet FILE. It holds users' requests."""
    if file == "-" and sys.stdout.isatty():
        raise UsageError("Parquet is binary: name a file, or redirect stdout")
    store = workspace.store
    only = {expand_id("context", prefix, store.context_hashes()) for prefix in prefixes} or None
    bundle = gather(store, origin_of(store, workspace.state), only)
    with destination(file) as output:
        write_bundle(bundle, output)
    held, contexts = _in_words(inventory(bundle)) or "nothing", counted(len(bundle.contexts), "context")
    note(f"Wrote {held} from {contexts} to {'stdout' if file == '-' else file}")


@knowledge.command("import", Triage, short_help="Merge other deployments' files into this one.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
def import_knowledge(workspace: Workspace, files: tuple[Path, ...]) -> None:
    """Merge knowledge files into this deployment, and create its state if there is none.

    The order does not matter, and importing a file twice changes nothing. No model is loaded.
    """
    started = start_importing(files, workspace.state, workspace.config)
    if started.taken:
        note(f"This state now embeds with {started.taken}, as the knowledge does.")
    say(workspace.submit(started.commands, lambda: _report(workspace, started)))
    keys, contexts = workspace.config.context.keys, started.offered.contexts.values()
    if strays := [each.context for each in contexts if keys is not None and each.context.keys() - keys]:
        note(
            f"No outcome here can reach {counted(len(strays), 'imported context')}, such as "
            f"{context_label(strays[0])}: context.keys leaves out some of its keys."
        )


def _report(workspace: Workspace, started: Importing) -> str:
    after = gather(workspace.store, started.origin, started.offered.contexts)
    held, offered = inventory(after), inventory(started.offered)
    if added := _in_words((held & offered) - inventory(started.before)):
        report = f"Added {added} to {counted(len(after.contexts), 'context')}."
    else:
        report = "Nothing new." if after.contexts == started.before.contexts else "Only counts changed."
    if left_out := _in_words(offered - held, ["fingerprint", "pattern", "tombstone"]):
        report += f" Left out {left_out}: of forgotten users, dropped since, or over a limit."
    return report


def _in_words(items: Iterable[Item], kinds: Iterable[str] = KINDS) -> str:
    counts = Counter(kind for kind, _ in items)
    parts = [counted(counts[kind], kind) for kind in kinds if counts[kind]]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
