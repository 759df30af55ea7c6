"""The sentences that sum up a state or a file, which several commands print."""

import shlex
from collections.abc import Iterator, Sequence

from openworld.cli.workspace import Workspace
from openworld.console import say
from openworld.flows.queries.explained import explained
from openworld.flows.queries.formatting import clip, counted
from openworld.flows.store.read.reader import Totals
from openworld.operators.text.shares import percent
from openworld.schemas.advice import FailureRate
from openworld.schemas.gap import Status

_TROUBLES_SHOWN = 3
_LIKELY_SHOWN = 5

NO_VERDICT = (
    "No outcome has a verdict, so no failure can be found. Name one with --map success=NAME, send "
    'scores by id, or define failure in the configuration: [failure] score = "NAME", threshold = 0.5.'
)


def gap_counts_line(counts: dict[Status, int]) -> str:
    others = [f"{count:,} {name}" for name, count in counts.items() if count and name != Status.CONFIRMED]
    return ", ".join([f"{counts[Status.CONFIRMED]:,} confirmed", *others])


def failure_rate_line(totals: Totals) -> str | None:
    """Where a log marks only its failures, the rate rests on an assumption, which the line states."""
    if not (rated := totals.rated_count):
        return None
    assumed = rated - totals.failure_count - totals.success_count
    outcomes = counted(rated, "outcome" if assumed else "scored outcome")
    across = f" in {totals.context_count:,} contexts" if totals.context_count > 1 else ""
    caveat = f", counting {assumed:,} with no verdict as not failed" if assumed else ""
    return f"{percent(totals.failure_count / rated)} of {outcomes}{across}{caveat}"


def inferred_line(totals: Totals) -> str | None:
    failures, runs = totals.inferred_failure_count, totals.inferred_outcome_count
    if not runs:
        return None
    return f"{failures:,} of {counted(runs, 'run')} with no verdict ({percent(failures / runs)})"


def estimate_line(estimate: FailureRate) -> str:
    interval = f"{percent(estimate.low)} to {percent(estimate.high)}"
    return f"{percent(estimate.rate)} of all recent runs (95% interval: {interval})"


def explained_lines(workspace: Workspace) -> Iterator[str]:
    found = explained(workspace.reader)
    if found.shares:
        is_whole = all(each.explained_count >= each.failure_count for each in found.shares)
        rest = "" if is_whole else f" The rest: {workspace.command('outcomes', 'list', '--unexplained')}"
        yield " ".join(map(str, found.shares)) + rest
    if found.commonest:
        yield "Commonest tool errors and hand-offs:"
        yield from (f"  {clip(str(each))}" for each in found.commonest[:_TROUBLES_SHOWN])


def say_what_is_unknown(workspace: Workspace, totals: Totals) -> None:
    """A wrong answer that reads well shows no signal, so few verdicts must never pass for good news."""
    judged = totals.success_count + totals.failure_count
    if 2 * judged >= totals.outcome_count:
        return
    have = "has" if judged == 1 else "have"
    lead = f"Only {judged:,} of {totals.outcome_count:,} runs {have}" if judged else "No run has"
    where = " in the others" * bool(judged)
    say(f"{lead} a verdict, so wrong answers and wrong actions cannot be seen{where}.")
    say(f"Judge a few, to find gaps and a failure rate: {workspace.command('review')}")


def say_likely_verdicts(paths: Sequence[str]) -> None:
    if paths:
        flag, names = shlex.quote(f"success={paths[0]}"), clip(", ".join(paths[:_LIKELY_SHOWN]))
        say(f"These fields are true or false, and may be the verdict: {names}.")
        say(f"To use one, give --map {flag}, or failed= in place of success= if true means failure.")
