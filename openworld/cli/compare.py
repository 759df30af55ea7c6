"""`openworld compare`: did a change make anything worse?"""

import os

import click

from openworld.cli import options
from openworld.cli.tables import show_fields
from openworld.cli.workspace import Command, Workspace
from openworld.console import discard_stdout, heading, note, print_json, say, write
from openworld.flows.formats.layouts import check_options
from openworld.flows.queries.comparison import compare_releases
from openworld.flows.queries.formatting import clip, data
from openworld.flows.queries.report import markdown, sections
from openworld.schemas.comparison import Comparison

_REGRESSED = 3  # the exit status
_SHOWN = 10  # of each list. JSON has them whole


@click.command(cls=Command)
@click.argument("before")
@click.argument("after")
@click.option("--releases", is_flag=True, help="BEFORE and AFTER are release names in the store.")
@click.option("--check", is_flag=True, help="Exit with 3 if anything got clearly worse, or it cannot tell.")
@click.option("--allow-missing", is_flag=True, help="Test cases that AFTER lacks were removed on purpose.")
@options.markdown("Markdown suits a pull request's comment.")
@options.json
@options.reading("--input-format")
def compare(
    workspace: Workspace,
    before: str,
    after: str,
    releases: bool,
    check: bool,
    allow_missing: bool,
    as_markdown: bool,
    as_json: bool,
    format_: str | None,
) -> None:
    """Say which topics, errors, tools and attributes got worse or better.

    BEFORE and AFTER are files or folders, and no state is read or written. Outcomes are paired by id or
    text where they can be, and the others are compared with similar requests.
    """
    check_options(workspace.config, format_)
    if releases:
        found = compare_releases(workspace.reader, before, after, allow_missing=allow_missing)
    else:
        from openworld.flows.runtime.in_memory import compare_sources

        if not any(map(os.path.lexists, (before, after))):
            note("Neither is a file or a folder. If they are release names, add --releases.")
        found = compare_sources(before, after, workspace.config, format_, allow_missing=allow_missing)
    try:
        if as_json:
            print_json(found)
        elif as_markdown:
            sides = f"{data(found.before.name)} → {data(found.after.name)}"
            write(f"### {found.summary}\n\n{sides}\n\n{markdown(found, _SHOWN)}", "utf-8")
        else:
            show_comparison(found)
    except BrokenPipeError:  # a reader such as `head` must not turn a failed check into a pass
        discard_stdout()
    if check and found.vanished and not allow_missing and not found.after.rejected_count:
        note("If the cases that vanished were removed on purpose, add --allow-missing.")
    if check and found.regressed:
        raise click.exceptions.Exit(_REGRESSED)


def show_comparison(found: Comparison) -> None:
    say(f"{found.before.name} -> {found.after.name}", "dim")
    say(found.summary, "bold red" if found.regressed else "bold")
    for section in sections(found):
        rows = section.rows[:_SHOWN]
        if "What" not in rows[0]:
            heading(section.heading(_SHOWN))
            show_fields((clip(row["Id"], 30), clip(row["Request"], 160)) for row in rows)
            continue
        for row in rows:
            what = clip(row.pop("What"))
            heading(what if section.title == "Overall" else f"{section.title}: {what}")
            show_fields(
                ("" if place else label, clip(line, 240))
                for label, cell in row.items()
                for place, line in enumerate(cell.splitlines())
            )
        if len(section.rows) > _SHOWN:
            heading(f"{section.title}: {len(section.rows) - _SHOWN:,} more, which --json lists.")
    say()
    for line in found.notes:
        say(line, "dim")
