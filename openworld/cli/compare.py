"""`openworld compare`: did a change make anything worse?"""

import os
import sys
from functools import partial

import click

from openworld.cli import output
from openworld.cli.errors import discard_stdout
from openworld.cli.input_options import input_options
from openworld.cli.workspace import Workspace, json_option, pass_workspace
from openworld.flows.queries.formatting import clip
from openworld.flows.queries.quoted_data import data
from openworld.flows.queries.report import markdown, sections
from openworld.schemas.comparison import Comparison

_REGRESSED = 3  # the exit status
_SHOWN = 10  # of each list. JSON has them whole


@click.command(short_help="Say what got worse or better between two runs.")
@click.argument("before")
@click.argument("after")
@click.option("--releases", is_flag=True, help="BEFORE and AFTER are release names in the store.")
@click.option(
    "--check", is_flag=True, help="Exit with 3 if anything got clearly worse, or if it cannot tell."
)
@click.option("--allow-missing", is_flag=True, help="Test cases that AFTER lacks were removed on purpose.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown"]),
    default="text",
    help="Markdown suits a pull request's comment.  [default: text]",
)
@json_option
@pass_workspace
@partial(input_options, format_flag="--input-format")
def compare(
    workspace: Workspace,
    before: str,
    after: str,
    releases: bool,
    check: bool,
    allow_missing: bool,
    style: str,
    as_json: bool,
    format_: str | None,
) -> None:
    """Say which topics, errors, tools and attributes got worse or better.

    BEFORE and AFTER are files or folders, and no state is read or written. Outcomes are paired by id or
    text where they can be, and the others are compared with similar requests.
    """
    if as_json and style == "markdown":
        raise click.UsageError("choose one of --json and --format markdown")
    if releases:
        from openworld.flows.queries.comparison import compare_releases

        with workspace.reading() as reader:
            found = compare_releases(reader, before, after, allow_missing=allow_missing)
    else:
        from openworld.flows.runtime.comparison import compare_sources

        if not any(map(os.path.lexists, (before, after))):
            output.note("Neither is a file or a folder. If they are release names, add --releases.")
        found = compare_sources(before, after, workspace.config, format_, allow_missing=allow_missing)
    try:
        if as_json:
            output.print_json(found)
        elif style == "markdown":
            sides = f"{data(found.before.name)} → {data(found.after.name)}"
            output.print_utf8(f"### {found.summary}\n\n{sides}\n\n{markdown(found, _SHOWN)}")
        else:
            show_comparison(found)
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` must not turn a failed check into a pass
        discard_stdout()
    if check and found.vanished and not allow_missing and not found.after.rejected_count:
        output.note("If the cases that vanished were removed on purpose, add --allow-missing.")
    if check and found.regressed:
        raise click.exceptions.Exit(_REGRESSED)


def show_comparison(found: Comparison) -> None:
    output.say(f"{found.before.name} -> {found.after.name}", "dim")
    output.say(found.summary, "bold red" if found.regressed else "bold")
    for section in sections(found):
        rows = section.rows[:_SHOWN]
        if "What" not in rows[0]:
            output.heading(section.heading(_SHOWN))
            output.show_fields((clip(row["Id"], 30), clip(row["Request"], 160)) for row in rows)
            continue
        for row in rows:
            what = clip(row.pop("What"))
            output.heading(what if section.title == "Overall" else f"{section.title}: {what}")
            output.show_fields(
                ("" if place else label, clip(line, 240))
                for label, cell in row.items()
                for place, line in enumerate(cell.splitlines())
            )
        if len(section.rows) > _SHOWN:
            output.heading(f"{section.title}: {len(section.rows) - _SHOWN:,} more, which --json lists.")
    output.say()
    for note in found.notes:
        output.say(note, "dim")
