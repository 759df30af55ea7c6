"""A gap as a short Markdown brief, for a ticket or a coding agent."""

from collections.abc import Iterable, Iterator

from openworld.flows.queries.example_runs import ExampleRun, GapWithRuns
from openworld.flows.queries.fields import Fields, gap_evidence, gap_standing, run_in_brief, status_name
from openworld.flows.queries.formatting import NOTICE, data, short
from openworld.operators.text.shares import percent
from openworld.schemas.gap import Gap
from openworld.schemas.solution import Solution

_RUNS, _SOLUTIONS = 2, 3  # the most that are shown
_SENTENCES = 600  # characters of a description, which is the product's own but quotes the logs


def gap_line(gap: Gap) -> str:
    context = f", in {data(gap.context, 60)}" if gap.context else ""
    return (
        f"{short(gap.id)} {gap.kind} {data(gap.title, 120)}: {status_name(gap)}, {gap.severity} severity, "
        f"{gap.failure_count:,} of {gap.outcome_count:,} failed{context}"
    )


def gap_brief(gap: GapWithRuns) -> str:
    causes = (
        f"{each.kind} {data(each.value)}: "
        f"in {percent(each.share)} of its failures, and {percent(each.baseline_share)} of other outcomes"
        for each in gap.causes
    )
    evidence = [*labelled(gap_standing(gap, data)), *labelled(gap_evidence(gap, data))]
    runs = [run for run in gap.example_runs if run.tells_more]
    parts = [
        f"# Gap {short(gap.id)}: {data(gap.title)}",
        NOTICE,
        *_section("Evidence", [f"Summary: {data(gap.description, _SENTENCES)}", *evidence]),
        *_section("What stands out", causes),
        *_section("Example requests", map(data, gap.examples)),
        *(part for run in runs[:_RUNS] for part in _section("A failed run", _run(run))),
        *_section("Suggested fixes", map(_solution, gap.solutions[:_SOLUTIONS])),
        f"To test a fix, get its failing requests and similar successes: openworld gaps export {gap.id[:8]}",
    ]
    return "\n\n".join(parts)


def labelled(fields: Fields) -> Iterator[str]:
    return (f"{label}: {value}".replace("\n", " ") for label, value in fields if value)


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = "\n".join(f"- {item}" for item in items)
    return [f"## {title}", lines] if lines else []


def _run(run: ExampleRun) -> Iterator[str]:
    yield from labelled(run_in_brief(run.failure, run.failed_step, data))
    if worked := run.success:
        calls = f", calling {data(worked.tools, 60)}" if worked.tools else ""
        yield f"A similar request that worked: {data(worked.text)}{calls}"
    if worked and run.parting is not None:
        row = run.alignment[run.parting]
        one, other = (
            "makes no call" if place is None else f"calls {data(of.calls[place].tool)}"
            for of, place in ((run.failure, row.failure), (worked, row.success))
        )
        contrast = f"the other {other}" if one != other else "the other does so differently"
        yield f"Where they part, the failed run {one}, and {contrast}"


def _solution(solution: Solution) -> str:
    applied = f", applied {solution.applied_at:%Y-%m-%d}" if solution.applied_at else ""
    description = data(solution.description, _SENTENCES)
    return f"{short(solution.id)} (confidence {solution.confidence:.2f}{applied}): {description}"
