"""How outcomes look in a terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from openworld.cli import output
from openworld.cli.output import Cell, column, moment, printable, short
from openworld.flows.queries.outcomes import WholeRun, verdict_name
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.flows.wording.gaps import gap_name
from openworld.schemas.outcome import Role, Step, Turn

_ID_LENGTH = 20  # in a list. A prefix is enough to show one
_REQUEST_LENGTH = 100


def show_outcomes(runs: Sequence[StoredOutcome]) -> None:
    def row(run: StoredOutcome) -> list[Cell]:
        request = output.text(output.clip(run.text, _REQUEST_LENGTH))
        if run.error:
            request.append("\n").append(output.text(output.clip(run.error, _REQUEST_LENGTH), "dim"))
        if run.gap_id:
            request.append(f"\ngap {short(run.gap_id)}", "dim")
        time = moment(run.time) if run.timed else "-"
        return [run.id[:_ID_LENGTH], time, _verdict(run), request]

    columns = [column("Id"), column("Time"), column("Verdict"), column("Request", "prose")]
    output.show_table(columns, map(row, runs))


def show_whole_run(run: WholeRun) -> None:
    output.show_fields((name, value) for name, value in _facts(run) if value)
    output.heading("What happened")
    show_transcript(run)


def show_transcript(run: WholeRun) -> None:
    output.show_fields(_transcript(run))


def _verdict(run: StoredOutcome) -> Text:
    return Text(verdict_name(run), {True: "red", False: "green", None: ""}[run.failed])


def _facts(run: WholeRun) -> Iterator[tuple[str, Cell | None]]:
    yield "Id", run.id
    yield "Key", str(run.key)
    yield "Verdict", _verdict(run)
    yield "Why", " ".join(run.reasons)
    yield "Reviewer's note", run.reviews[-1].command.reason if run.reviewed else None
    yield "Gap", f"{short(run.gap.id)} {gap_name(run.gap)} ({run.gap.status})" if run.gap else None
    yield "Cluster", run.cluster_id and short(run.cluster_id)
    yield "Time", moment(run.time) if run.timed else None
    yield "Context", output.context_label(run.context)
    yield "Session", run.session_id
    yield "User", run.user_id
    yield "Release", run.release
    yield "Attributes", output.context_label(run.attributes) if run.attributes else None
    yield "Learning", run.learning.id if run.learning else None
    yield "Strategy", run.strategy
    yield "Tokens", run.tokens
    yield "Seconds", f"{run.seconds:,.1f}" if run.seconds else None
    yield "Trace", run.url
    yield "Read from", run.read_from


def _transcript(run: WholeRun) -> Iterator[tuple[str, Cell]]:
    for entry in run.transcript():
        if isinstance(entry, Turn):
            yield "Person" if entry.role is Role.USER else "Agent", _whole(entry.text or "(empty)")
        else:
            place, step = entry
            yield f"Step {place + 1}", _step(step, is_blamed=place == run.blamed_step)
    if run.error and all(step.error != run.error for step in run.steps or ()):
        yield "Error", _whole(run.error, "red")


def _step(step: Step, *, is_blamed: bool) -> Text:
    text = output.text(step.tool or "(no tool)", "bold").append(" ").append(output.text(step.arguments or ""))
    if step.result and step.result != step.error:
        text.append("\n").append(output.text(f"-> {step.result}", "not bold dim"))
    if step.error:
        text.append("\n").append(output.text(f"error: {step.error}", "red"))
    return text.append("\n^ the step that its gap points to", "yellow") if is_blamed else text


def _whole(text: str, style: str = "") -> Text:
    return Text("\n".join(map(printable, text.expandtabs(4).splitlines())), style)
