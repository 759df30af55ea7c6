"""`openworld review`: judge the runs that would teach the most, one key each."""

import sys

import click

from openworld.cli import output
from openworld.cli.outcomes import show_transcript
from openworld.cli.status import estimate_line, gap_counts_line
from openworld.cli.triage import signed, submit
from openworld.cli.workspace import Workspace, pass_workspace
from openworld.flows.queries.formatting import clip, counted
from openworld.flows.queries.outcomes import scoring, whole_run
from openworld.flows.queries.review import BATCH, estimated_failure_rate, to_review
from openworld.flows.store.read.outcomes import Key
from openworld.schemas.gap import Status

_VERDICTS = {"y": True, "n": False, "s": None}
_PROMPT = "Did the agent do what was asked? [y]es, [n]o, [s]kip, [b]ack, [q]uit"


@click.command()
@click.option("--limit", metavar="N", type=click.IntRange(1), default=10**9, help="Stop after N runs.")
@signed
@pass_workspace
def review(workspace: Workspace, limit: int) -> None:
    """Judge a few runs, to confirm gaps and get a failure rate."""
    seen: set[Key] = set()
    while len(seen) < limit:
        with workspace.store() as store:
            keys = to_review(store, workspace.config, min(BATCH, limit - len(seen)), besides=seen)
        if not keys:
            output.say("No other recent run is waiting for a verdict.")
            break
        answers: list[bool | None] = []
        try:
            _ask(workspace, keys, answers, len(seen))
        finally:  # Ctrl-C loses no answer
            _save(workspace, dict(zip(keys, answers, strict=False)))
        seen.update(keys)
        if len(answers) < len(keys):
            break
    with workspace.reading() as reader:
        if reader.gap_counts()[Status.CONFIRMED]:
            workspace.suggest("See the gaps", "gaps", "list")


def _ask(workspace: Workspace, keys: list[Key], answers: list[bool | None], earlier: int) -> None:
    """Add to `answers` until there is one for each run, or the person quits."""
    while len(answers) < len(keys):
        with workspace.reading() as reader:
            run = whole_run(reader, str(keys[len(answers)]))
        output.heading(f"Run {earlier + len(answers) + 1}: {clip(run.id, 60)}")
        show_transcript(run)
        output.say(_PROMPT, "bold")
        while (key := _pressed()) not in (*_VERDICTS, "b", "q"):
            continue
        if key == "q":
            return
        if key != "b":
            answers.append(_VERDICTS[key])
        elif answers:
            answers.pop()
        elif earlier:
            workspace.suggest("Earlier answers are saved. To change one", "outcomes", "score", "ID", "--undo")


def _pressed() -> str:
    key = click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
    return key.lower() or "q"


def _save(workspace: Workspace, answers: dict[Key, bool | None]) -> None:
    judged = [key for key, success in answers.items() if success is not None]
    if not judged:
        return
    with workspace.reading() as reader:
        commands = [scoring(reader, run, answers[run.key]) for run in reader.finder.at(judged)]
    output.say()
    submit(workspace, commands, f"Saved {counted(len(commands), 'verdict')}.")
    with workspace.reading() as reader:
        if estimate := estimated_failure_rate(reader, workspace.config):
            output.say(f"Estimated failure rate: {estimate_line(estimate)}.", "bold")
        output.say(f"Gaps: {gap_counts_line(reader.gap_counts())}.", "bold")
