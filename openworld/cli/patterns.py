"""`openworld patterns`: the rules that repetition has shown, and their dossiers."""

import os
from pathlib import Path

import click
from msgspec.structs import asdict

from openworld.cli import output
from openworld.cli.workspace import Workspace, json_option, limit_option, pass_workspace, workspace_options
from openworld.flows.queries.formatting import clip, counted, moment, short
from openworld.schemas.pattern import PatternType

_REQUEST_CHARACTERS = 80


@click.group(short_help="Read what works, and how people correct the agent.")
@workspace_options
def patterns() -> None:
    """Read the workflows, corrections and habits that recur, or write them as Markdown for an agent."""


@patterns.command("list")
@click.option(
    "--type", "type_", type=click.Choice([each.value for each in PatternType]), help="Only this type."
)
@limit_option(50)
@json_option
@pass_workspace
def list_(workspace: Workspace, type_: str | None, limit: int | None, as_json: bool) -> None:
    """List the patterns, best established first."""
    with workspace.reading() as reader:
        found = [each for each in reader.patterns.listed() if type_ in (None, each.type)]
    shown = found[:limit]
    if as_json:
        output.print_json(shown)
    elif not shown:
        output.say(
            "No patterns yet. They come from successes with tools, and from a correction or a user_id."
        )
    else:
        output.show_table(
            {
                "Id": short(p.id),
                "Type": p.type,
                "Status": p.status.split()[0],
                "Seen": p.occurrences,
                "Title": p.title,
            }
            for p in shown
        )
        if len(shown) < len(found):
            output.note(
                f"These are {len(shown):,} of {counted(len(found), 'pattern')}. For more, raise --limit."
            )
        workspace.suggest("Read one", "patterns", "show", short(shown[0].id))


@patterns.command()
@click.argument("name", metavar="ID")
@json_option
@pass_workspace
def show(workspace: Workspace, name: str, as_json: bool) -> None:
    """Print a pattern's dossier. ID may also be its slug."""
    from openworld.flows.sinks.dossiers import read_dossier

    with workspace.reading() as reader:
        found = read_dossier(reader, name)
        outcomes = reader.pattern_members(found.pattern)
    if as_json:
        fields = {"path": found.path, "dossier": found.dossier, "suggestion": found.suggestion}
        output.print_json(asdict(found.pattern) | fields | {"targets": found.targets, "outcomes": outcomes})
        return
    output.print_utf8(found.dossier.removesuffix("\n"))
    # Beside the result, so that stdout stays the dossier as its file has it.
    output.note("")
    output.note("Links:")
    for link, target in found.targets.items():
        output.note(f"  [[{link}]] is the {target.kind} {clip(target.name)}")
    if outcomes:
        output.note(f"Outcomes, {len(outcomes)} of {found.pattern.occurrences:,}:")
    for each in outcomes:
        time = f"{moment(each.time)} " if each.timed else ""
        output.note(f"  {time}{each.id}: {clip(each.text, _REQUEST_CHARACTERS)}")


@patterns.command()
@click.argument("folder", metavar="DIR")
@json_option
@pass_workspace
def write(workspace: Workspace, folder: str, as_json: bool) -> None:
    """Write the dossiers under DIR, keeping what people have written there."""
    from openworld.flows.sinks.dossiers import write_dossiers

    root = Path(os.path.expanduser(folder))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    if not folder or root.is_file():
        raise click.BadParameter("it must name a folder", param_hint="DIR")
    with workspace.store() as store:
        report = write_dossiers(root, store, workspace.state, workspace.config)
    if as_json:
        output.print_json(report)
        return
    for verb, paths in (("Dropped", report.dropped), ("Queued", report.queued)):
        for path in paths:
            output.note(f"{verb} {path}")
    output.say(report.closing_line())
