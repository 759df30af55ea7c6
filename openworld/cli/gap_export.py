"""`openworld gaps export`: a gap as cases for an evaluation suite."""

from collections import Counter

import click
import msgspec

from openworld.cli.export import destination
from openworld.cli.output import counted, note
from openworld.cli.workspace import Workspace, pass_workspace

_VERDICTS = {"failure": "failed", "success": "succeeded", "unscored": "unscored"}


@click.command("export", short_help="Write a gap's requests as cases for an evaluation suite.")
@click.argument("gap_id", metavar="ID")
@click.option(
    "--limit", metavar="N", type=click.IntRange(1, 500), default=50, help="At most N failures.  [default: 50]"
)
@click.option("--json", "as_json", is_flag=True, help="Write one array.")
@click.option("--output", "-o", metavar="FILE", default="-", help="[default: stdout]")
@pass_workspace
def export_gap(workspace: Workspace, gap_id: str, limit: int, as_json: bool, output: str) -> None:
    """Write varied failing requests, and up to half as many nearby successes, as labelled JSON Lines."""
    from openworld.flows.queries.evaluation import NONE_STORED, evaluation_cases, json_lines

    with workspace.store() as store, store.reading_vectors() as reader:
        cases = evaluation_cases(reader, reader.gap(gap_id), limit)
    with destination(output) as file:
        file.write(msgspec.json.encode(cases) + b"\n" if as_json else json_lines(cases))
    labels = Counter(case.label for case in cases)
    if not labels:
        note(f"There is nothing to export, because {NONE_STORED}.")
    else:
        counts = ", ".join(f"{count:,} {_VERDICTS[label]}" for label, count in labels.items())
        note(f"Wrote {counted(len(cases), 'case')}{'' if output == '-' else f' to {output}'}: {counts}.")
