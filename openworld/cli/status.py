"""`openworld status`, `rejects` and `config`: what has been read, what could not be, and the settings."""

import json

import click
from msgspec.structs import asdict

from openworld.cli import options, summary
from openworld.cli.tables import Cell, show_excerpt, show_fields, show_table
from openworld.cli.workspace import Query, Result, Workspace
from openworld.console import note_if_cut, say, write
from openworld.flows.queries.formatting import clip, context_label, counted, moment, short
from openworld.flows.state.folder import stored_pipeline
from openworld.flows.store.read.reader import Totals
from openworld.operators.text.shares import percent
from openworld.schemas.update import Context

_CONTEXTS_SHOWN = 20


@click.command(cls=Query)
def status(workspace: Workspace) -> Result:
    """Sum up what has been read and found."""
    from openworld.flows.queries.review import estimated_failure_rate

    store, reader = workspace.store, workspace.reader
    totals, contexts, queued = Totals.read(reader), reader.contexts(), reader.queued_count()
    estimate, running = estimated_failure_rate(reader, workspace.config), workspace.job_is_running()
    posted, stopped = store.inbox.backlog().records, store.outbox.stopped()
    pipeline = stored_pipeline(workspace.state)
    job = {"state": str(workspace.state), "running": running, "embedding": pipeline}
    waiting = {"queued_command_count": queued, "intake_waiting_count": posted, "stopped_webhooks": stopped}
    yield job | asdict(totals) | {"estimated_failure_rate": estimate} | waiting | {"contexts": contexts}

    unscored = totals.outcome_count - totals.success_count - totals.failure_count
    verdicts = f"{totals.success_count:,} succeeded, {totals.failure_count:,} failed, {unscored:,} unscored"
    new = f"{counted(totals.cluster_count, 'cluster')}, {counted(totals.outlier_count, 'outlier')}"
    models = ", ".join(sorted({each.model for each in contexts if each.model}))
    stops = "; ".join(f"{name} is stopped ({reason})" for name, reason in stopped.items())
    _, timed = reader.finder.latest_arrival()
    fields = {
        "State": str(workspace.state),
        "Job": "running" if running else "not running",
        "Embedding": models or (pipeline and str(pipeline)),
        "Outcomes": f"{totals.outcome_count:,}: {verdicts}",
        "Failure rate": summary.failure_rate_line(totals),
        "Estimated rate": estimate and summary.estimate_line(estimate),
        "Inferred failures": summary.inferred_line(totals),
        "Latest": timed and totals.clock and moment(totals.clock),
        "Late": totals.late_count and f"{totals.late_count:,}, which count in no rate",
        "Rejects": f"{totals.reject_count:,}",
        "Waiting": _waiting(totals, posted),
        "Novelty": f"{counted(totals.fingerprint_count, 'fingerprint')}, {new}",
        "Gaps": summary.gap_counts_line(totals.gaps),
        "Queued": queued and counted(queued, "triage command"),
        "Webhooks": stops and f"{stops}. Mend the endpoint or its URL, and run the job again",
    }
    show_fields((label, value) for label, value in fields.items() if value)
    if not contexts:
        workspace.suggest("No outcomes yet. Read some", "run", "FILE")
        return
    if not estimate:
        summary.say_what_is_unknown(workspace, totals)
    busiest = sorted(contexts, key=lambda each: -each.outcome_count)[:_CONTEXTS_SHOWN]
    say()
    show_table(map(_context_row, busiest), prose=["Context"])
    if len(contexts) > len(busiest):
        workspace.suggest(f"These are the busiest of {len(contexts):,} contexts. All", "status", "--json")


def _context_row(context: Context) -> dict[str, Cell]:
    rate = percent(context.failure_count / context.rated_count) if context.rated_count else "-"
    if not context.rated_count and context.inferred_outcome_count:
        rate = f"{percent(context.inferred_failure_count / context.inferred_outcome_count)} inferred"
    hash_, label = short(context.context_hash), context_label(context.context)
    return {"Hash": hash_, "Context": label, "Outcomes": context.outcome_count, "Failure rate": rate}


def _waiting(totals: Totals, posted: int) -> str:
    kinds = (
        (posted, "posted record", "a job"),
        (totals.waiting_trace_count, "trace", "more spans"),
        (totals.waiting_score_count, "score", "a matching outcome"),
    )
    return ", ".join(f"{counted(count, noun)} for {what}" for count, noun, what in kinds if count)


@click.command(cls=Query)
@options.limit(50)
def rejects(workspace: Workspace, limit: int) -> Result:
    """List the records that could not be used, and why."""
    found = list(workspace.reader.rejects(limit))
    yield found
    totals, times = Totals.read(workspace.reader), workspace.reader.reject_times(found)
    waiting = _waiting(totals, workspace.store.inbox.backlog().records)
    if not found:
        say("No reject is stored yet." if waiting else "No record was rejected.")
    for reject in found:
        time = f" (rejected {moment(times[reject.id])})" if reject.id in times else ""
        say(f"{reject.source}:{reject.position}: {clip(reject.cause)}{time}")
        show_excerpt(reject.record)
    note_if_cut("first", len(found), totals.reject_count)
    if waiting:
        say(f"{'More may follow. Waiting' if found else 'Waiting, and may yet be rejected'}: {waiting}.")


@click.command(cls=Query)
def config(workspace: Workspace) -> Result:
    """Print the settings in force, as TOML."""
    from openworld.flows.runtime.public_settings import public_settings

    settings = public_settings(workspace.config, workspace.state)
    yield settings
    lines = []
    for section, values in settings.items():
        lines += ["", f"[{section}]"]
        lines += [f"# {k} is not set" if v is None else f"{k} = {_toml(v)}" for k, v in values.items()]
    write("\n".join(lines[1:]), "utf-8")


def _toml(value: object) -> str:
    """JSON spells strings, numbers, booleans and lists as TOML does, but leaves some controls bare."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_toml(name)} = {_toml(each)}' for name, each in value.items())}}}"
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
