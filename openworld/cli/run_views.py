"""How a gap's example runs look in a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from openworld.cli import output
from openworld.cli.output import Cell, column
from openworld.flows.queries.example_runs import ExampleRun
from openworld.flows.store.read.outcomes import StoredOutcome

_LENGTH = 240  # of a request, an answer or arguments. JSON has them whole
_ALIGNED_LENGTH = 60
_AROUND = 4  # steps that are shown on each side of the point where two runs part


def show_runs(runs: Sequence[ExampleRun]) -> None:
    """Print nothing for runs that would only repeat the gap's examples and causes."""
    if not any(run.success or run.failure.steps or run.failure.response is not None for run in runs):
        return
    for run in runs:
        output.heading(f"Failed run {output.clip(run.failure.id, 40)}")
        output.show_fields(_fields(run))
        if run.success and run.parting is not None:
            output.say()
            columns = [column(""), column("The failed run", "prose"), column("The run that worked", "prose")]
            output.show_table(columns, _aligned(run, run.success, run.parting))


def _aligned(run: ExampleRun, success: StoredOutcome, parting: int) -> Iterator[list[Cell]]:
    def call(of: StoredOutcome, place: int | None) -> Cell:
        if place is None:
            return Text("-", "dim")
        step = of.calls[place]
        text = output.text(f"{place + 1}. {step.tool or '(no tool)'} ")
        text.append(output.text(output.clip(step.arguments or "", _ALIGNED_LENGTH), "dim"))
        return (
            text.append("\n").append(output.text(output.clip(step.error, _ALIGNED_LENGTH), "red"))
            if step.error
            else text
        )

    for place, row in enumerate(run.alignment):
        if abs(place - parting) <= _AROUND:
            mark = Text("they part >", "yellow") if place == parting else ""
            yield [mark, call(run.failure, row.failure), call(success, row.success)]


def _fields(run: ExampleRun) -> Iterator[tuple[str, Cell]]:
    yield from _story(run.failure, run.failed_step)
    if run.success:
        yield "", ""
        yield "Worked", output.text(f"similar run {output.clip(run.success.id, 40)}", "green")
        yield from _story(run.success, None)


def _story(run: StoredOutcome, failed_step: int | None) -> Iterator[tuple[str, Cell]]:
    step = run.steps[failed_step] if run.steps and failed_step is not None else None
    yield "Request", output.clip(run.text, _LENGTH)
    if run.signals:
        yield "Signals", ", ".join(run.signals)
    if run.attributes:
        yield "Attributes", output.context_label(run.attributes)
    if run.tools:
        repeats = ((tool, len(list(calls))) for tool, calls in groupby(run.tools))
        yield "Tools", ", ".join(tool if count == 1 else f"{tool} ({count} times)" for tool, count in repeats)
    if step:
        call = output.text(step.tool or "(no tool)")
        call.append(" ").append(output.text(output.clip(step.arguments or "", _LENGTH), "dim"))
        yield "Failed step", call
        yield "Its error", output.text(step.error or "", "red")
    if run.error and not (step and step.error == run.error):
        yield "Error", output.text(run.error, "red")
    if run.response is not None:
        yield "Answer", output.clip(run.response, _LENGTH) or Text("(empty)", "dim")
