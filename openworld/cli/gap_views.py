"""How one gap looks in a terminal."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from openworld.cli import history
from openworld.cli.tables import Cell, show, show_fields, show_table, stacked, text
from openworld.cli.workspace import Workspace
from openworld.console import heading, note, printable, say
from openworld.flows.queries.example_runs import Attempt, ExampleRun, GapWithRuns
from openworld.flows.queries.fields import gap_evidence, gap_standing, run_in_brief
from openworld.flows.queries.formatting import clip, counted, moment, short
from openworld.flows.store import StoredOutcome, gap_name
from openworld.operators.text.shares import percent
from openworld.schemas.gap import Status
from openworld.schemas.solution import CreateManualLearning, Solution

_AROUND = 4  # steps that are shown on each side of the point where two runs part
_brief = partial(clip, length=240)  # a request, an answer or arguments. JSON has them whole


def show_gap(workspace: Workspace, gap: GapWithRuns) -> None:
    show(stacked(text(gap_name(gap), "bold"), Text(printable(gap.description))))
    say()
    failures = counted(workspace.config.response.surface_threshold, "failure")
    needs = f"{failures} from several sessions, at a rate clearly above the baseline"
    unconfirmed = "Needs", needs if gap.status is Status.MONITORING else None
    show_fields([*gap_standing(gap, str), unconfirmed, *gap_evidence(gap, str)])
    if gap.causes:
        heading("What stands out")
        rows = (
            {"Kind": each.kind, "Cause": each.value}
            | {"In its failures": percent(each.share), "Elsewhere": percent(each.baseline_share)}
            for each in gap.causes
        )
        show_table(rows, prose=["Cause"])
    if gap.examples:
        heading("Examples")
        show_fields(("-", each) for each in gap.examples)
    for run in gap.example_runs if any(each.tells_more for each in gap.example_runs) else ():
        _show_run(run)
    if gap.solutions:
        heading("Solutions")
        show_table(
            {"Id": short(each.id), "Confidence": f"{each.confidence:.2f}", "Solution": _solution(each)}
            for each in gap.solutions
        )
    if gap.attempts:
        heading("What was tried")
        show_fields((short(each.solution.id), _attempt(each)) for each in gap.attempts)
    history.show_latest(workspace.reader, gap)
    if waiting := [solution for solution in gap.solutions if solution.effect is None]:
        note()
        workspace.suggest("Apply one", "gaps", "apply", short(gap.id), short(waiting[0].id))


def _show_run(run: ExampleRun) -> None:
    fields: list[tuple[str, Cell | None]] = [*run_in_brief(run.failure, run.failed_step, _brief)]
    if run.success:
        fields += [("", ""), ("Worked", text(f"similar run {clip(run.success.id, 40)}", "green"))]
        fields += run_in_brief(run.success, None, _brief)
    heading(f"Failed run {clip(run.failure.id, 40)}")
    show_fields(fields)
    if run.success and run.parting is not None:
        say()
        show_table(_aligned(run, run.success, run.parting), ["The failed run", "The run that worked"])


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
    call = (
        text(f"{place + 1}. {step.tool or '(no tool)'}") + " " + text(clip(step.arguments or "", 60), "dim")
    )
    return stacked(call, text(clip(step.error or "", 60), "red"))


def _solution(solution: Solution) -> Text:
    action = solution.action
    lines = [
        text(solution.description),
        Text(f"{action.__struct_config__.tag}, from {solution.source}", "dim"),
    ]
    if isinstance(action, CreateManualLearning):
        lines.append(text(action.draft))
    if solution.withdrawn_at:
        lines.append(Text(f"withdrawn {moment(solution.withdrawn_at)}", "yellow"))
    if solution.applied_at:
        lines.append(Text(f"applied {moment(solution.applied_at)}", "green"))
    if (effect := solution.effect) and effect.rate_after is not None:
        period = "while applied" if solution.withdrawn_at else "since"
        after = f"{percent(effect.rate_after)} of {counted(effect.outcomes_after, 'outcome')} {period}"
        lines.append(Text(f"failures: {percent(effect.rate_before)} before, {after}", "green"))
    return stacked(*lines)


def _attempt(attempt: Attempt) -> Text:
    solution = attempt.solution
    written = solution.action.instructions if isinstance(solution.action, CreateManualLearning) else None
    ended = f" Withdrawn {moment(solution.withdrawn_at)}." if solution.withdrawn_at else ""
    return stacked(text(written or solution.description), Text(f"{attempt.result}{ended}"))
