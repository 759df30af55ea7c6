"""A gap as a short Markdown brief, for a ticket or a coding agent."""

from collections.abc import Iterable, Iterator

from openworld.flows.queries.example_runs import ExampleRun, GapWithRuns
from openworld.flows.queries.quoted_data import NOTICE, data
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.operators.text.shares import percent
from openworld.schemas.gap import BaselineSource, Gap, is_quiet
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Solution

_RUNS, _SOLUTIONS = 2, 3  # the most that are shown
_SENTENCES = 600  # characters of a description, which is the product's own but quotes the logs


def gap_line(gap: Gap) -> str:
    context = f", in {data(gap.context, 60)}" if gap.context else ""
    return (
        f"{gap.id[:8]} {gap.kind} {data(gap.title, 120)}: {_status(gap)}, {gap.severity} severity, "
        f"{gap.failure_count:,} of {gap.outcome_count:,} failed{context}"
    )


def gap_brief(gap: GapWithRuns) -> str:
    causes = (
        f"{each.kind} {data(each.value)}: "
        f"in {percent(each.share)} of its failures, and {percent(each.baseline_share)} of other outcomes"
        for each in gap.causes
    )
    # A run with no steps, no answer and no counterpart would only repeat the examples and the causes.
    runs = [run for run in gap.example_runs if run.success or run.failure.steps or run.failure.response]
    parts = [
        f"# Gap {gap.id[:8]}: {data(gap.title)}",
        NOTICE,
        *_section("Evidence", _evidence(gap)),
        *_section("What stands out", causes),
        *_section("Example requests", map(data, gap.examples)),
        *(part for run in runs[:_RUNS] for part in _section("A failed run", _run(run))),
        *_section("Suggested fixes", map(_solution, gap.solutions[:_SOLUTIONS])),
        f"To test a fix, get its failing requests and similar successes: openworld gaps export {gap.id[:8]}",
    ]
    return "\n\n".join(parts)


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = "\n".join(f"- {item}" for item in items)
    return [f"## {title}", lines] if lines else []


def _status(gap: Gap) -> str:
    return "snoozed" if gap.snooze else gap.status


def _evidence(gap: Gap) -> Iterator[str]:
    yield f"Summary: {data(gap.description, _SENTENCES)}"
    yield f"Status: {_status(gap)}, {gap.severity} severity, {gap.category.replace('_', ' ')}"
    yield f"Kind: {gap.kind}" + (f" {data(gap.subject)}" if gap.subject else "")
    if gap.context:
        yield f"Context: {data(gap.context, 60)}"
    inferred = ", inferred from the runs" if gap.verdict_source is VerdictSource.INFERRED else ""
    yield f"Failures{inferred}: {gap.failure_count:,} of {gap.outcome_count:,} outcomes"
    yield f"Sessions: {gap.session_count:,}"
    if is_quiet(gap):
        yield "Rate: none, as it has no outcome in the window"
    elif gap.failure_count:
        low, high = gap.failure_rate_interval
        measured = gap.baseline_source is BaselineSource.MEASURED
        rest = f", against {percent(gap.baseline_rate)} in the rest of the context" if measured else ""
        interval = f"95% interval {percent(low)} to {percent(high)}"
        yield f"Rate in the window: {percent(gap.failure_rate)} ({interval}){rest}"
    if gap.onset:
        yield f"Began: {gap.onset:%Y-%m-%dT%H:%MZ}. Last seen: {gap.last_seen:%Y-%m-%dT%H:%MZ}"
    if gap.resolved_in:
        yield f"Marked as fixed in: {data(gap.resolved_in)}"


def _run(run: ExampleRun) -> Iterator[str]:
    failure = run.failure
    step = failure.steps[run.failed_step] if failure.steps and run.failed_step is not None else None
    yield f"Request: {_request(failure)}"
    if step:
        arguments = f" with {data(step.arguments)}" if step.arguments else ""
        yield f"Failed step: {data(step.tool)}{arguments}"
    errors = dict.fromkeys([step and step.error, failure.error])
    fields = [
        *(("Error", error) for error in errors),
        ("Answer", failure.response),
        ("Release", failure.release),
        ("Attributes", failure.attributes),
        ("Trace", failure.url),
    ]
    yield from (f"{name}: {data(value)}" for name, value in fields if value is not None)
    if run.success:
        yield f"A similar request that worked: {_request(run.success)}"
    if run.success and run.parting is not None:
        row = run.alignment[run.parting]
        one, other = (
            "makes no call" if place is None else f"calls {data(of.calls[place].tool)}"
            for of, place in ((failure, row.failure), (run.success, row.success))
        )
        yield f"Where they part, the failed run {one}, and the other {other}"


def _request(member: StoredOutcome) -> str:
    return data(member.text) + (f", calling {data(member.tools, 60)}" if member.tools else "")


def _solution(solution: Solution) -> str:
    applied = f", applied {solution.applied_at:%Y-%m-%d}" if solution.applied_at else ""
    description = data(solution.description, _SENTENCES)
    return f"{solution.id[:8]} (confidence {solution.confidence:.2f}{applied}): {description}"
