"""`openworld patterns`: the rules that repetition has shown, and their dossiers."""

import click
from msgspec.structs import asdict

from openworld import console
from openworld.cli import options
from openworld.cli.tables import Cell, show_table
from openworld.cli.workspace import Query, Result, Workspace, group
from openworld.configuration import expand_home
from openworld.console import note, note_if_cut, say
from openworld.flows.queries.formatting import clip, moment, short
from openworld.flows.sinks.dossiers.pages import read_dossier
from openworld.flows.sinks.dossiers.updater import write_dossiers
from openworld.schemas.pattern import Pattern, PatternType

_REQUEST_CHARACTERS = 80

patterns = group("patterns", "Read the workflows, corrections and habits that recur, or write them as files.")


@patterns.command("list", Query)
@click.option("--type", "type_", type=click.Choice(list(map(str, PatternType))), help="Only this type.")
@options.limit(50)
def list_(workspace: Workspace, type_: str | None, limit: int) -> Result:
    """List the patterns, best established first."""
    found = [each for each in workspace.reader.patterns.listed() if type_ in (None, each.type)]
    yield found[:limit]
    if found:
        show_table(map(_row, found[:limit]))
        note_if_cut("first", len(found[:limit]), len(found))
        workspace.suggest("Read one", "patterns", "show", short(found[0].id))
    else:
        say("No patterns yet. They come from successes with tools, and from a correction or a user_id.")


def _row(pattern: Pattern) -> dict[str, Cell]:
    head = {"Id": short(pattern.id), "Type": pattern.type, "Status": pattern.status.split()[0]}
    return {**head, "Seen": pattern.occurrences, "Title": pattern.title}


@patterns.command(cls=Query)
@click.argument("name", metavar="ID")
def show(workspace: Workspace, name: str) -> Result:
    """Print a pattern's dossier. ID may also be its slug."""
    found = read_dossier(workspace.reader, name)
    outcomes = workspace.reader.pattern_members(found.pattern)
    fields = {"path": found.path, "dossier": found.dossier, "suggestion": found.suggestion}
    yield asdict(found.pattern) | fields | {"targets": found.targets, "outcomes": outcomes}
    console.write(found.dossier.removesuffix("\n"), "utf-8")
    # Beside the result, so that stdout stays the dossier as its file has it.
    note()
    note("Links:")
    for link, target in found.targets.items():
        note(f"  [[{link}]] is the {target.kind} {clip(target.name)}")
    if outcomes:
        note(f"Outcomes, {len(outcomes)} of {found.pattern.occurrences:,}:")
    for each in outcomes:
        time = f"{moment(each.time)} " if each.timed else ""
        note(f"  {time}{each.id}: {clip(each.text, _REQUEST_CHARACTERS)}")


@patterns.command(cls=Query)
@click.argument("folder", metavar="DIR")
def write(workspace: Workspace, folder: str) -> Result:
    """Write the dossiers under DIR, keeping what people have written there."""
    if not folder or expand_home(folder).is_file():
        raise click.BadParameter("it must name a folder", param_hint="DIR")
    report = write_dossiers(expand_home(folder), workspace.store, workspace.state, workspace.config)
    yield report
    for verb, paths in (("Dropped", report.dropped), ("Queued", report.queued)):
        for path in paths:
            note(f"{verb} {path}")
    say(report.closing_line())
