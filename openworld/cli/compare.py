"""`openworld compare`: did a change make anything worse?"""

import os
import sys
from functools import partial

import click

from openworld.cli import output
from openworld.cli.comparison_views import markdown, show_comparison
from openworld.cli.errors import discard_stdout
from openworld.cli.input_options import input_options
from openworld.cli.workspace import Workspace, json_option, pass_workspace

_REGRESSED = 3  # the exit status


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

        with workspace.store() as store, store.reading_pages() as reader:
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
            output.print_utf8(markdown(found))
        else:
            show_comparison(found)
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` must not turn a failed check into a pass
        discard_stdout()
    if check and found.vanished and not allow_missing and not found.after.rejected_count:
        output.note("If the cases that vanished were removed on purpose, add --allow-missing.")
    if check and found.regressed:
        raise click.exceptions.Exit(_REGRESSED)
