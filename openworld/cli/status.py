"""`openworld status` and `openworld rejects`: what has been read, and what could not be."""

from collections.abc import Iterator

import click
import msgspec

from openworld.cli import output
from openworld.cli.workspace import Workspace, json_option, limit_option, pass_workspace
from openworld.flows.queries.formatting import clip, context_label, counted, moment, short
from openworld.flows.store.read.totals import Totals
from openworld.operators.text.shares import percent
from openworld.schemas.gap import Status
from openworld.schemas.review import FailureRate
from openworld.schemas.update import Context

_CONTEXTS_SHOWN = 20
_TROUBLES = 3


def gap_counts_line(counts: dict[Status, int]) -> str:
    others = [f"{count:,} {name}" for name, count in counts.items() if count and name != Status.CONFIRMED]
    return ", ".join([f"{counts[Status.CONFIRMED]:,} confirmed", *others])


def failure_rate_line(totals: Totals) -> str | None:
    if totals.failure_rate is None:
        return None
    rated = totals.rated_count
    noun = "scored outcome" if rated == totals.failure_count + totals.success_count else "outcome"
    across = f" in {totals.context_count:,} contexts" if totals.context_count > 1 else ""
    return f"{percent(totals.failure_count / rated)} of {counted(rated, noun)}{across}"


def estimate_line(estimate: FailureRate) -> str:
    interval = f"{percent(estimate.low)} to {percent(estimate.high)}"
    return f"{percent(estimate.rate)} of all recent runs (95% interval: {interval})"


def say_what_is_unknown(workspace: Workspace, totals: Totals) -> None:
    """A wrong answer that reads well shows no signal, so few verdicts must never pass for good news."""
    judged = totals.success_count + totals.failure_count
    if 2 * judged >= totals.outcome_count:
        return
    lead = f"Only {judged:,} of {totals.outcome_count:,} runs have" if judged else "No run has"
    where = " in the others" * bool(judged)
    output.say(f"{lead} a verdict, so wrong answers and wrong actions cannot be seen{where}.")
    output.say(f"Judge a few, to find gaps and a failure rate: {workspace.command('review')}")


def explained_lines(workspace: Workspace) -> Iterator[str]:
    from openworld.flows.queries.explained import explained

    with workspace.reading() as reader:
        found = explained(reader)
    if found.shares:
        is_whole = all(each.explained_count >= each.failure_count for each in found.shares)
        rest = "" if is_whole else f" The rest: {workspace.command('outcomes', 'list', '--unexplained')}"
        yield " ".join(map(str, found.shares)) + rest
    if found.commonest:
        yield "Commonest tool errors and hand-offs:"
        yield from (f"  {clip(str(each))}" for each in found.commonest[:_TROUBLES])


def _waiting(totals: Totals, posted: int) -> str:
    parts = (
        posted and f"{counted(posted, 'posted record')} for a job",
        totals.waiting_trace_count and f"{counted(totals.waiting_trace_count, 'trace')} for more spans",
        totals.waiting_score_count
        and f"{counted(totals.waiting_score_count, 'score')} for a matching outcome",
    )
    return ", ".join(part for part in parts if part)


def inferred_line(totals: Totals) -> str | None:
    failures, runs = totals.inferred_failure_count, totals.inferred_outcome_count
    if not runs:
        return None
    return f"{failures:,} of {counted(runs, 'run')} with no verdict ({percent(failures / runs)})"


def _stopped(reasons: dict[str, str]) -> str:
    stops = "; ".join(f"{name} is stopped ({reason})" for name, reason in reasons.items())
    return stops and f"{stops}. Mend the endpoint or its URL, and run the job again"


@click.command()
@json_option
@pass_workspace
def status(workspace: Workspace, as_json: bool) -> None:
    """Sum up what has been read and found."""
    from openworld.flows.queries.review import estimated_failure_rate
    from openworld.flows.state.folder import is_running, stored_pipeline

    with workspace.store() as store:
        with store.reading() as reader:
            totals, contexts, queued = Totals.read(reader), reader.contexts(), reader.queued_count()
            estimate = estimated_failure_rate(reader, workspace.config)
            _, timed = reader.finder.latest_arrival()
        running = is_running(workspace.state) or store.is_held()
        posted, stopped = store.inbox.backlog().records, store.outbox.stopped()
    pipeline = stored_pipeline(workspace.state)
    if as_json:
        job = {
            "state": str(workspace.state),
            "running": running,
            "embedding": pipeline,
            "stopped_webhooks": stopped,
        }
        rest = {"queued_command_count": queued, "intake_waiting_count": posted, "contexts": contexts}
        output.print_json(job | msgspec.structs.asdict(totals) | {"estimated_failure_rate": estimate} | rest)
        return
    unscored = totals.outcome_count - totals.success_count - totals.failure_count
    verdicts = f"{totals.success_count:,} succeeded, {totals.failure_count:,} failed, {unscored:,} unscored"
    topics = (
        counted(totals.fingerprint_count, "fingerprint"),
        counted(totals.cluster_count, "cluster"),
        counted(totals.outlier_count, "outlier"),
    )
    fields = {
        "State": str(workspace.state),
        "Job": "running" if running else "not running",
        "Embedding": ", ".join(sorted({each.model for each in contexts if each.model}))
        or (pipeline and str(pipeline)),
        "Outcomes": f"{totals.outcome_count:,}: {verdicts}",
        "Failure rate": failure_rate_line(totals),
        "Estimated rate": estimate and estimate_line(estimate),
        "Inferred failures": inferred_line(totals),
        "Latest": timed and totals.clock and moment(totals.clock),
        "Late": totals.late_count and f"{totals.late_count:,}, which count in no rate",
        "Rejects": f"{totals.reject_count:,}",
        "Waiting": _waiting(totals, posted),
        "Novelty": ", ".join(topics),
        "Gaps": gap_counts_line(totals.gaps),
        "Queued": queued and counted(queued, "triage command"),
        "Webhooks": _stopped(stopped),
    }
    output.show_fields((label, value) for label, value in fields.items() if value)
    if not contexts:
        workspace.suggest("No outcomes yet. Read some", "run", "FILE")
        return
    if not estimate:
        say_what_is_unknown(workspace, totals)
    busiest = sorted(contexts, key=lambda each: -each.outcome_count)[:_CONTEXTS_SHOWN]
    output.say()
    output.show_table(map(_context_row, busiest), prose=["Context"])
    if len(contexts) > len(busiest):
        workspace.suggest(f"These are the busiest of {len(contexts):,} contexts. All", "status", "--json")


def _context_row(context: Context) -> dict[str, output.Cell]:
    rate = percent(context.failure_count / context.rated_count) if context.rated_count else "-"
    if not context.rated_count and context.inferred_outcome_count:
        rate = f"{percent(context.inferred_failure_count / context.inferred_outcome_count)} inferred"
    hash_, label = short(context.context_hash), context_label(context.context)
    return {"Hash": hash_, "Context": label, "Outcomes": context.outcome_count, "Failure rate": rate}


@click.command()
@limit_option(50)
@json_option
@pass_workspace
def rejects(workspace: Workspace, limit: int | None, as_json: bool) -> None:
    """List the records that could not be used, and why."""
    with workspace.store() as store:
        with store.reading() as reader:
            found, totals = list(reader.rejects(limit)), Totals.read(reader)
            times = {} if as_json else reader.reject_times(found)
        total, waiting = totals.reject_count, _waiting(totals, store.inbox.backlog().records)
    if as_json:
        output.print_json(found)
        return
    if not found:
        output.say("No reject is stored yet." if waiting else "No record was rejected.")
    for reject in found:
        time = f" (rejected {moment(times[reject.id])})" if reject.id in times else ""
        output.say(f"{reject.source}:{reject.position}: {clip(reject.cause)}{time}")
        output.show_excerpt(reject.record)
    if total > len(found):
        workspace.suggest(f"These are {len(found):,} of {total:,}. All", "rejects", "--limit", str(total))
    if waiting:
        lead = "More may follow. Waiting" if found else "Waiting, and may yet be rejected"
        output.say(f"{lead}: {waiting}.")
