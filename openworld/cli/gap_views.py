"""How gaps look in a terminal."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from rich.text import Text

from openworld.cli import history, output
from openworld.cli.output import Cell, column, counted, marked, moment, short
from openworld.cli.run_views import show_runs
from openworld.flows.queries.attempts import Attempt
from openworld.flows.queries.example_runs import GapWithRuns
from openworld.flows.store.gap_order import GapOrder
from openworld.flows.store.read.names import Names
from openworld.flows.wording.gaps import gap_name
from openworld.operators.solutions.applied import is_out_of_scope
from openworld.operators.text.shares import percent
from openworld.schemas.commands import LoggedCommand
from openworld.schemas.config import Config
from openworld.schemas.events import Event
from openworld.schemas.gap import BaselineSource, Gap, Status, is_quiet
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import CreateManualLearning, Solution

# A list shows the figure that it is sorted by. A gap that an older release stored has only its rate.
_FIGURES: dict[GapOrder, tuple[str, Callable[[Gap], Cell]]] = {
    GapOrder.WORST: (
        "Expected",
        lambda gap: "-" if gap.expected_rate is None else percent(gap.expected_rate),
    ),
    GapOrder.AVOIDABLE: (
        "Avoidable",
        lambda gap: "-" if gap.avoidable_failures is None else gap.avoidable_failures,
    ),
    GapOrder.RATE: ("Rate", lambda gap: percent(gap.failure_rate)),
}
_BASELINES = {
    BaselineSource.MEASURED: "{} in the rest of the context",
    BaselineSource.CAP: "capped at {} by gaps.max_baseline: the rest of the context fails more often",
    BaselineSource.STAND_IN: "none: next to nothing else succeeds, so this gap is ranked by count",
    None: "{}, which may be a cap. It is measured again at this context's next outcome",
}


def show_gaps(gaps: Sequence[Gap], order: GapOrder, *, with_status: bool, with_context: bool) -> None:
    """The status takes the category's place, because 80 columns would leave a title no room beside both."""
    figure_name, figure_of = _FIGURES.get(order, _FIGURES[GapOrder.WORST])

    def row(gap: Gap) -> list[Cell]:
        title = output.text(gap_name(gap))
        if _status(gap) != gap.status and not with_status:
            title.append(f" ({_status(gap)})", "red")
        if gap.baseline_source is BaselineSource.STAND_IN and gap.failure_count:
            title.append(" (ranked by count)", "dim")
        if gap.verdict_source is VerdictSource.INFERRED:
            title.append(" (inferred)", "dim")
        if with_context:
            title.append("\n").append(output.text(output.context_label(gap.context), "dim"))
        standing = marked(_status(gap)) if with_status else gap.category
        figure = "-" if not gap.failure_count else "quiet" if is_quiet(gap) else figure_of(gap)
        return [short(gap.id), marked(gap.severity), gap.failure_count, figure, standing, title]

    counts = [column("Fails", "number"), column(figure_name, "number")]
    standing = column("Status" if with_status else "Category")
    output.show_table(
        [column("Id"), column("Severity"), *counts, standing, column("Gap", "prose")], map(row, gaps)
    )


def show_gap(
    gap: GapWithRuns, events: Sequence[Event], log: Sequence[LoggedCommand], names: Names, config: Config
) -> None:
    output.show(output.text(gap_name(gap), "bold"))
    output.show(Text(output.printable(gap.description)))
    output.say()
    output.show_fields(_evidence(gap, config))
    if gap.causes:
        output.heading("What stands out")
        shares = [column("In its failures", "number"), column("Elsewhere", "number")]
        output.show_table(
            [column("Kind"), column("Cause", "prose"), *shares],
            [
                (each.kind, each.value, percent(each.share), percent(each.baseline_share))
                for each in gap.causes
            ],
        )
    if gap.examples:
        output.heading("Examples")
        output.show_bullets(gap.examples)
    show_runs(gap.example_runs)
    if gap.solutions:
        output.heading("Solutions")
        output.show_table(
            [column("Id"), column("Confidence", "number"), column("Solution", "prose")],
            [(short(each.id), f"{each.confidence:.2f}", _solution(each)) for each in gap.solutions],
        )
    if gap.attempts:
        output.heading("What was tried")
        output.show_fields((short(each.solution.id), _attempt(each)) for each in gap.attempts)
    if events:
        output.heading("History")
        output.show_fields((moment(event.time), history.describe(event, names)) for event in events)
    if log:
        output.heading("Triage")
        history.show_log(log, names)


def _evidence(gap: Gap, config: Config) -> Iterator[tuple[str, Cell]]:
    failures = f"{gap.failure_count:,} of {counted(gap.outcome_count, 'outcome')}"
    yield "Id", gap.id
    yield "Status", marked(_status(gap))
    yield from _by_people(gap)
    if gap.snooze:
        ends = [
            gap.snooze.until and moment(gap.snooze.until),
            gap.snooze.failure_count and f"{gap.snooze.failure_count:,} failures",
        ]
        yield "Until", " or ".join(end for end in ends if end)
    if is_out_of_scope(gap):
        yield "Scope", "out of scope: the agent is advised not to handle this until the gap is reopened"
    if gap.resolved_in:
        yield "Fixed in", gap.resolved_in
    if gap.status is Status.MONITORING:
        needs = counted(config.response.surface_threshold, "failure")
        yield "Needs", f"{needs} from several sessions, at a rate clearly above the baseline"
    yield "Severity", marked(gap.severity)
    yield "Kind", gap.kind
    if gap.verdict_source is VerdictSource.INFERRED:
        yield "Verdicts", "inferred from the runs, so its counts and rates cover only runs with no verdict"
    yield "Category", gap.category
    yield "Context", output.context_label(gap.context)
    yield "Failures", f"{failures}, from {counted(gap.session_count, 'session')}"
    if gap.failure_count:
        yield from _rates(gap)
    if gap.negative_attribution_sum:
        yield "Attribution", f"{gap.negative_attribution_sum:.2f} in all, from learnings that did harm"
    if gap.low_confidence_count:
        yield "Extractions", f"{gap.low_confidence_count:,} of low confidence"
    if gap.onset:  # a log with no times has no dates to show
        yield from _dates(gap, gap.onset)


def _dates(gap: Gap, onset: datetime) -> Iterator[tuple[str, Cell]]:
    yield "Onset", moment(onset)
    if gap.confirmed_at:
        yield "Confirmed", moment(gap.confirmed_at)
    yield "Seen", f"{moment(gap.first_seen)} to {moment(gap.last_seen)}"


def _by_people(gap: Gap) -> Iterator[tuple[str, Cell]]:
    if gap.reopened:
        yield "Reopened", "by a person"
    if gap.split_from:
        yield "Split from", f"gap {short(gap.split_from)}"
    if gap.detected_title:
        yield "Detected as", gap.detected_title


def _rates(gap: Gap) -> Iterator[tuple[str, Cell]]:
    if is_quiet(gap):
        yield "Rate", "none: it has no outcome in the window"
        return
    low, high = map(percent, gap.failure_rate_interval)
    yield "Rate", f"{percent(gap.failure_rate)} (95% interval {low} to {high}) in the window"
    if gap.expected_rate is not None:
        yield "Expected", f"{percent(gap.expected_rate)} of its next outcomes fail"
    yield "Baseline", _BASELINES[gap.baseline_source].format(percent(gap.baseline_rate))
    if gap.avoidable_failures:
        yield (
            "Avoidable",
            f"a fix would have saved about {counted(gap.avoidable_failures, 'failure')} in the window",
        )


def _status(gap: Gap) -> str:
    if gap.snooze:
        return "snoozed"
    if gap.status is Status.CONFIRMED and not gap.reopened and (gap.regressed or gap.escalated):
        return "regressed" if gap.regressed else "escalated"
    return gap.status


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
