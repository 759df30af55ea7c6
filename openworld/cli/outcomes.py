"""`openworld outcomes`: find a run, read it, and judge it. `openworld review` judges many, one key each."""

import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from openworld.cli import options
from openworld.cli.summary import estimate_line, gap_counts_line
from openworld.cli.tables import Cell, show_fields, show_table, stacked, text, whole
from openworld.cli.workspace import Command, Query, Result, Triage, Workspace, group
from openworld.console import heading, note, note_if_cut, print_json, say
from openworld.flows.queries.fields import run_facts, run_transcript, verdict_name
from openworld.flows.queries.formatting import clip, counted, moment, short
from openworld.flows.queries.outcomes import FILTERS, WholeRun, find_outcomes, scoring, whole_run
from openworld.flows.store import Key, Slice, StoredOutcome
from openworld.schemas.errors import UsageError
from openworld.schemas.gap import Status

_LISTED = 20  # of the review's queue with no --limit, also as JSON: a run that is listed joins the queue
_VERDICTS = {"y": True, "n": False, "s": None}

outcomes = group("outcomes", "Find a run, read it, and give it a verdict.")


def _time(words: str) -> datetime:
    try:
        return datetime.fromisoformat(words)
    except ValueError:
        raise click.BadParameter("give a date or a time such as 2026-03-02 or 2026-03-02T14:30Z") from None


def _filter_options(function: Callable[..., None]) -> Callable[..., None]:
    for name, (kind, help) in reversed(FILTERS.items()):
        forms: dict[type, dict[str, Any]] = {
            bool: {"is_flag": True},
            str: {"metavar": name.rpartition("_")[2].upper()},
            datetime: {"metavar": "TIME", "type": _time},
        }
        form = forms.get(kind) or {"type": click.Choice(kind, case_sensitive=False)}
        function = click.option(f"--{name.replace('_', '-')}", help=help, **form)(function)
    return function


@outcomes.command("list", Command)
@_filter_options
@options.context
@click.option("--id", "ids", metavar="ID", multiple=True, help="With this id. May be repeated.")
@click.option("--search", "words", metavar="WORDS", help="With these words in a request or error.")
@click.option("--to-review", is_flag=True, help="The next runs to judge, in order. Takes no filter.")
@options.limit(20)
@options.json
def list_(workspace: Workspace, to_review: bool, limit: int, as_json: bool, **filters: Any) -> None:
    """List outcomes, latest first. Every filter that you give must hold."""
    if to_review:
        if any(filters.values()):
            raise UsageError("--to-review takes no filter, since it must draw from all runs")
        _list_queue(workspace, _LISTED if limit == options.ALL else limit, as_json)
        return
    filters["context_hash"] = workspace.context_hash(filters.pop("context") or None)
    if filters["release"]:
        workspace.reader.releases.check(filters["release"])
    part = Slice(limit)
    page = find_outcomes(workspace.store, workspace.config, part, with_probability=as_json, **filters)
    if as_json:
        print_json(page.items)
    elif page.items:
        show_table(map(outcome_row, page.items))
        if page.next_offset:
            note_if_cut("latest", len(page.items), page.total)
        workspace.suggest("Read one", "outcomes", "show", str(page.items[0].key))
    else:
        say("No stored outcome matches.")


def _list_queue(workspace: Workspace, limit: int, as_json: bool) -> None:
    from openworld.flows.queries.review import runs_to_review

    runs = runs_to_review(workspace.store, workspace.config, limit)
    if as_json:
        print_json(list(workspace.reader.probabilities.added_to(runs)))
    elif runs:
        show_table(map(outcome_row, runs))
        workspace.suggest("Judge them", "review")
    else:
        say("No recent run is waiting for a verdict.")


def outcome_row(run: StoredOutcome) -> dict[str, Cell]:
    details = run.error or "", f"gap {short(run.gap_id)}" if run.gap_id else ""
    request = stacked(text(clip(run.text, 100)), *(text(clip(each, 100), "dim") for each in details))
    time = moment(run.time) if run.timed else "-"
    return {"Id": run.id[:20], "Time": time, "Verdict": verdict_name(run), "Request": request}


@outcomes.command(cls=Query)
@click.argument("name", metavar="ID")
def show(workspace: Workspace, name: str) -> Result:
    """Show a run as it happened, and why it has its verdict."""
    run = whole_run(workspace.reader, name)
    yield run
    show_fields(run_facts(run, str))
    _show_transcript("What happened", run)
    if run.session_id:
        note()
        workspace.suggest("Its session", "outcomes", "list", f"--session={run.session_id}")


def _show_transcript(title: str, run: WholeRun) -> None:
    heading(title)
    show_fields((label, whole(words)) for label, words in run_transcript(run, str))


@outcomes.command(cls=Triage)
@click.argument("name", metavar="ID")
@click.option("--success", "--succeeded", "success", is_flag=True, help="It went well.")
@click.option("--failure", "--failed", "failure", is_flag=True, help="It failed.")
@click.option("--undo", is_flag=True, help="Take back the verdict that this command gave.")
def score(workspace: Workspace, name: str, success: bool, failure: bool, undo: bool) -> None:
    """Give a run a verdict. It outranks the log's, and any score that comes later."""
    if success + failure + undo != 1:
        raise UsageError("give one of --success, --failure and --undo")
    run = workspace.reader.finder.one(name)

    def done() -> str:
        return f"Outcome {run.id} now counts as {verdict_name(workspace.reader.finder.one(str(run.key)))}."

    say(workspace.submit([scoring(workspace.reader, run, None if undo else success)], done))


@click.command(cls=Triage)
@click.option("--limit", metavar="N", type=click.IntRange(1), default=options.ALL, help="Stop after N runs.")
def review(workspace: Workspace, limit: int) -> None:
    """Judge a few runs, to confirm gaps and get a failure rate."""
    from openworld.flows.queries.review import BATCH, to_review

    seen: set[Key] = set()
    while len(seen) < limit:
        keys = to_review(workspace.store, workspace.config, min(BATCH, limit - len(seen)), besides=seen)
        if not keys:
            say("No other recent run is waiting for a verdict.")
            break
        answers: list[bool | None] = []
        try:
            _ask(workspace, keys, answers, len(seen))
        finally:  # Ctrl-C loses no answer
            _save(workspace, dict(zip(keys, answers, strict=False)))
        seen.update(keys)
        if len(answers) < len(keys):
            break
    if workspace.reader.gap_counts()[Status.CONFIRMED]:
        workspace.suggest("See the gaps", "gaps", "list")


def _ask(workspace: Workspace, keys: list[Key], answers: list[bool | None], earlier: int) -> None:
    """Add to `answers` until there is one for each run, or the person quits."""
    while len(answers) < len(keys):
        run = whole_run(workspace.reader, str(keys[len(answers)]))
        workspace.stop_reading()  # the person may take long
        _show_transcript(f"Run {earlier + len(answers) + 1}: {clip(run.id, 60)}", run)
        say("Did the agent do what was asked? [y]es, [n]o, [s]kip, [b]ack, [q]uit", "bold")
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
    from openworld.flows.queries.review import estimated_failure_rate

    judged = [key for key, success in answers.items() if success is not None]
    if not judged:
        return
    reader = workspace.reader
    commands = [scoring(reader, run, answers[run.key]) for run in reader.finder.at(judged)]
    say()
    say(workspace.submit(commands, f"Saved {counted(len(commands), 'verdict')}."))
    if estimate := estimated_failure_rate(workspace.reader, workspace.config):
        say(f"Estimated failure rate: {estimate_line(estimate)}.", "bold")
    say(f"Gaps: {gap_counts_line(workspace.reader.gap_counts())}.", "bold")
