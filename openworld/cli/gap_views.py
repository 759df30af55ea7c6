"""How one gap looks in a terminal."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from openworld.cli import output
from openworld.cli.output import Cell
from openworld.flows.queries.attempts import Attempt
from openworld.flows.queries.example_runs import ExampleRun, GapWithRuns
from openworld.flows.queries.fields import gap_evidence, gap_standing, run_in_brief
from openworld.flows.queries.formatting import clip, counted, moment, short
from openworld.flows.store import gap_name
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.operators.text.shares import percent
from openworld.schemas.gap import Status
from openworld.schemas.solution import CreateManualLearning, Solution

_AROUND = 4  # steps that are shown on each side of the point where two runs part
_brief = partial(clip, length=240)  # a request, an answer or arguments. JSON has them whole


def show_gap(gap: GapWithRuns, needed_failures: int) -> None:
    output.show(output.text(gap_name(gap), "bold"))
    output.show(Text(output.printable(gap.description)))
    output.say()
    needs = (
        f"{counted(needed_failures, 'failure')} from several sessions, at a rate clearly above the baseline"
    )
    unconfirmed = "Needs", needs if gap.status is Status.MONITORING else None
    output.show_fields([*gap_standing(gap, str), unconfirmed, *gap_evidence(gap, str)])
    if gap.causes:
        output.heading("What stands out")
        rows = (
            {"Kind": each.kind, "Cause": each.value}
            | {"In its failures": percent(each.share), "Elsewhere": percent(each.baseline_share)}
            for each in gap.causes
        )
        output.show_table(rows, prose=["Cause"])
    if gap.examples:
        output.heading("Examples")
        output.show_bullets(gap.examples)
    for run in gap.example_runs if any(each.tells_more for each in gap.example_runs) else ():
        _show_run(run)
    if gap.solutions:
        output.heading("Solutions")
        output.show_table(
            {"Id": short(each.id), "Confidence": f"{each.confidence:.2f}", "Solution": _solution(each)}
            for each in gap.solutions
        )
    if gap.attempts:
        output.heading("What was tried")
        output.show_fields((short(each.solution.id), _attempt(each)) for each in gap.attempts)


def _show_run(run: ExampleRun) -> None:
    fields: list[tuple[str, Cell | None]] = [*run_in_brief(run.failure, run.failed_step, _brief)]
    if run.success:
        fields += [("", ""), ("Worked", output.text(f"similar run {clip(run.success.id, 40)}", "green"))]
        fields += run_in_brief(run.success, None, _brief)
    output.heading(f"Failed run {clip(run.failure.id, 40)}")
    output.show_fields(fields)
    if run.success and run.parting is not None:
        output.say()
        output.show_table(_aligned(run, run.success, run.parting), ["The failed run", "The run that worked"])


def _aligned(run: ExampleRun, success: StoredOutcome, parting: int) -> Iterator[dict[str, Cell]]:
    for place, row in enumerate(run.alignment):
        if abs(place - parting) <= _AROUND:
            yield {
                "": Text("they part >", "yellow") if place == parting else "",
                "The failed run": _call(run.failure, row.failure),
                "The run that worked": _call(success, row.success),
            }


def _call(run: StoredOutcome, place: int | None) -> Text:
    if place is None:
        return Text("-", "dim")
    step = run.calls[place]
    text = output.text(f"{place + 1}. {step.tool or '(no tool)'}").append(" ")
    text.append(output.text(clip(step.arguments or "", 60), "dim"))
    return text.append("\n").append(output.text(clip(step.error, 60), "red")) if step.error else text


def _solution(solution: Solution) -> Text:
    text = output.text(solution.description)
    text.append(f"\n{solution.action.__struct_config__.tag}, from {solution.source}", "dim")
    if isinstance(solution.action, CreateManualLearning):
        text.append("\n").append(output.text(solution.action.draft))
    if solution.withdrawn_at:
        text.append(f"\nwithdrawn {moment(solution.withdrawn_at)}", "yellow")
    if solution.applied_at:
        text.append(f"\napplied {moment(solution.applied_at)}", "green")
    if (effect := solution.effect) and effect.rate_after is not None:
        period = "while applied" if solution.withdrawn_at else "since"
        after = f"{percent(effect.rate_after)} of {counted(effect.outcomes_after, 'outcome')} {period}"
        text.append(f"\nfailures: {percent(effect.rate_before)} before, {after}", "green")
    return text


def _attempt(attempt: Attempt) -> Text:
    solution = attempt.solution
    written = solution.action.instructions if isinstance(solution.action, CreateManualLearning) else None
    ended = f" Withdrawn {moment(solution.withdrawn_at)}." if solution.withdrawn_at else ""
    return output.text(written or solution.description).append(f"\n{attempt.result}{ended}")
