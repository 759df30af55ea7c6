"""How gaps look in a terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from openworld.cli import history, output
from openworld.cli.output import Cell, column, counted, marked, moment, percent, short
from openworld.cli.run_views import show_runs
from openworld.flows.queries.example_runs import GapWithRuns
from openworld.operators.solutions.scope import is_out_of_scope
from openworld.schemas.commands import LoggedCommand
from openworld.schemas.config import Config
from openworld.schemas.events import Event
from openworld.schemas.gap import BaselineSource, Gap, Status
from openworld.schemas.solution import Solution


def show_gaps(gaps: Sequence[Gap], *, with_status: bool, with_context: bool) -> None:
    """The status takes the category's place, because 80 columns would leave a title no room beside both."""

    def row(gap: Gap) -> list[Cell]:
        title = output.text(gap.title)
        if _status(gap) != gap.status and not with_status:
            title.append(f" ({_status(gap)})", "red")
        if with_context:
            title.append("\n").append(output.text(output.context_label(gap.context), "dim"))
        kind = marked(_status(gap)) if with_status else gap.category
        return [
            short(gap.id),
            marked(gap.severity),
            gap.failure_count,
            percent(gap.failure_rate),
            kind,
            title,
        ]

    counts = [column("Fails", "number"), column("Rate", "number")]
    kind = column("Status" if with_status else "Category")
    output.show_table(
        [column("Id"), column("Severity"), *counts, kind, column("Title", "prose")], map(row, gaps)
    )


def show_gap(gap: GapWithRuns, events: Sequence[Event], log: Sequence[LoggedCommand], config: Config) -> None:
    output.show(output.text(gap.title, "bold"))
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
    if events:
        output.heading("History")
        output.show_fields((moment(event.time), history.describe(event)) for event in events)
    if log:
        output.heading("Triage")
        history.show_log(log)


def _evidence(gap: Gap, config: Config) -> Iterator[tuple[str, Cell]]:
    low, high = gap.failure_rate_interval
    failures = f"{gap.failure_count:,} of {counted(gap.outcome_count, 'outcome')}"
    capped = gap.baseline_source not in (None, BaselineSource.MEASURED)
    yield "Id", gap.id
    yield "Status", marked(_status(gap))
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
    yield "Category", gap.category
    yield "Context", output.context_label(gap.context)
    yield "Failures", f"{failures}, from {counted(gap.session_count, 'session')}"
    yield (
        "Rate",
        f"{percent(gap.failure_rate)} (95% interval {percent(low)} to {percent(high)}) in the window",
    )
    baseline = ", the cap that gaps.max_baseline sets" if capped else " in the rest of the context"
    yield "Baseline", percent(gap.baseline_rate) + baseline
    if gap.negative_attribution_sum:
        yield "Attribution", f"{gap.negative_attribution_sum:.2f} in all, from learnings that did harm"
    if gap.low_confidence_count:
        yield "Extractions", f"{gap.low_confidence_count:,} of low confidence"
    yield "Onset", moment(gap.onset)
    if gap.confirmed_at:
        yield "Confirmed", moment(gap.confirmed_at)
    yield "Seen", f"{moment(gap.first_seen)} to {moment(gap.last_seen)}"


def _status(gap: Gap) -> str:
    if gap.snooze:
        return "snoozed"
    if gap.status is Status.CONFIRMED and (gap.regressed or gap.escalated):
        return "regressed" if gap.regressed else "escalated"
    return gap.status


def _solution(solution: Solution) -> Text:
    text = output.text(solution.description)
    text.append(f"\n{solution.action.__struct_config__.tag}, from {solution.source}", "dim")
    if solution.applied_at:
        text.append(f"\napplied {moment(solution.applied_at)}", "green")
    if (effect := solution.effect) and effect.rate_after is not None:
        after = f"{percent(effect.rate_after)} of {counted(effect.outcomes_after, 'outcome')} since"
        text.append(f"\nfailures: {percent(effect.rate_before)} before, {after}", "green")
    return text
