"""Routes that send triage commands through the stream, and that read the log of them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeAlias

from litestar import Response, Router, get, post
from litestar.di import NamedDependency
from litestar.params import JSONBody, SkipValidation
from msgspec.structs import replace

from openworld.flows.privacy.forget import start_forgetting
from openworld.flows.queries.outcomes import scoring
from openworld.flows.store import expand_id
from openworld.flows.store.ids import UnknownIdError
from openworld.flows.store.read.pages import Slice
from openworld.schemas import commands
from openworld.schemas.commands import Command, LoggedCommand
from openworld.schemas.errors import UsageError
from openworld.schemas.gap import Gap
from openworld.server.access import Caller
from openworld.server.decisions import (
    Applying,
    Decision,
    Forgetting,
    GapDecision,
    Merging,
    Renaming,
    Resetting,
    Resolving,
    Scoring,
    Snoozing,
    Splitting,
    Triaged,
    Withdrawing,
)
from openworld.server.errors import RefusalError
from openworld.server.paging import LIMIT, Feed, Id, Limit, Offset, OutcomeName, context_hash, feed
from openworld.server.service import Served, Service

Who: TypeAlias = NamedDependency[SkipValidation[Caller]]
Answer: TypeAlias = Response[Triaged]


def _command(path: str) -> post:
    return post(path, status_code=200, also=[202], sync_to_thread=True)


@_command("/gaps/{gap_id:str}/dismiss")
def dismiss_gap(service: Served, caller: Who, gap_id: Id, data: JSONBody[GapDecision]) -> Answer:
    """Silence a gap. It keeps counting."""
    return _submit(service, [commands.DismissGap(**_about(_gap(service, gap_id), caller, data))])


@_command("/gaps/{gap_id:str}/snooze")
def snooze_gap(service: Served, caller: Who, gap_id: Id, data: JSONBody[Snoozing]) -> Answer:
    """Silence a gap `until` a time, for `seconds`, or for more `failures`: whichever comes first."""
    if not (data.until or data.seconds or data.failures):
        raise RefusalError(400, "give until, seconds or failures")
    if data.until and not 1970 < data.until.year < 9999:
        raise RefusalError(400, "until must lie between the years 1971 and 9998")
    until = data.until and data.until.replace(tzinfo=data.until.tzinfo or UTC).astimezone(UTC)
    about = _about(_gap(service, gap_id), caller, data)
    return _submit(
        service, [commands.SnoozeGap(**about, until=until, seconds=data.seconds, failures=data.failures)]
    )


@_command("/gaps/{gap_id:str}/resolve")
def resolve_gap(service: Served, caller: Who, gap_id: Id, data: JSONBody[Resolving]) -> Answer:
    """Mark a gap as fixed. Failures from before `release` do not reopen it."""
    about = _about(_gap(service, gap_id), caller, data)
    return _submit(service, [commands.ResolveGap(**about, release=data.release and data.release.strip())])


@_command("/gaps/{gap_id:str}/reopen")
def reopen_gap(service: Served, caller: Who, gap_id: Id, data: JSONBody[GapDecision]) -> Answer:
    """Undo a dismissal, a snooze or a resolution."""
    return _submit(service, [commands.ReopenGap(**_about(_gap(service, gap_id), caller, data))])


@_command("/gaps/{gap_id:str}/rename")
def rename_gap(service: Served, caller: Who, gap_id: Id, data: JSONBody[Renaming]) -> Answer:
    """Give a gap a title of your own."""
    about = _about(_gap(service, gap_id), caller, data)
    return _submit(service, [commands.RenameGap(**about, title=" ".join(data.title.split()))])


@_command("/gaps/{gap_id:str}/restore-title")
def restore_title(service: Served, caller: Who, gap_id: Id, data: JSONBody[GapDecision]) -> Answer:
    """Undo a renaming: the gap takes the title that detection gave it."""
    return _submit(service, [commands.RestoreTitle(**_about(_gap(service, gap_id), caller, data))])


@_command("/gaps/{gap_id:str}/merge")
def merge_gaps(service: Served, caller: Who, gap_id: Id, data: JSONBody[Merging]) -> Answer:
    """Make one gap of two in the same context. If either is confirmed, so is the whole."""
    gap, other = _gap(service, gap_id), _gap(service, data.other_id)
    if gap.context_hash != other.context_hash:
        raise RefusalError(
            409, f"gaps {gap.id} and {other.id} are in different contexts, which share nothing"
        )
    about, seen = _about(gap, caller, data), data.other_last_command
    return _submit(service, [commands.MergeGaps(**about, other_id=other.id, other_last_command=seen)])


@_command("/gaps/{gap_id:str}/split")
def split_gap(service: Served, caller: Who, gap_id: Id, data: JSONBody[Splitting]) -> Answer:
    """Move these outcomes, and the failures that are like them, to a new gap. With none, halve the gap."""
    about = _about(_gap(service, gap_id), caller, data)
    return _submit(service, [commands.SplitGap(**about, outcome_ids=tuple(data.outcome_ids or ()))])


@_command("/gaps/{gap_id:str}/apply")
def apply_solution(service: Served, caller: Who, gap_id: Id, data: JSONBody[Applying]) -> Answer:
    """Apply one of a gap's solutions, and send it to the agent. A manual learning takes `instructions`."""
    about, instructions = _about_solution(service, gap_id, caller, data), data.instructions
    return _submit(
        service, [commands.ApplySolution(**about, instructions=instructions and instructions.strip())]
    )


@_command("/gaps/{gap_id:str}/withdraw")
def withdraw_solution(service: Served, caller: Who, gap_id: Id, data: JSONBody[Withdrawing]) -> Answer:
    """Take an applied solution out of the advice. It keeps its measured effect."""
    return _submit(service, [commands.WithdrawSolution(**_about_solution(service, gap_id, caller, data))])


@_command("/clusters/{cluster_id:str}/mark-known")
def mark_known(service: Served, caller: Who, cluster_id: Id, data: JSONBody[Decision]) -> Answer:
    """Make a cluster's requests known."""
    with service.store.reading() as reader:
        cluster = reader.cluster(cluster_id)
    signed = _signed(caller, data)
    return _submit(
        service, [commands.MarkKnown(context_hash=cluster.context_hash, cluster_id=cluster.id, **signed)]
    )


@_command("/clusters/{cluster_id:str}/unmark-known")
def unmark_known(service: Served, caller: Who, cluster_id: Id, data: JSONBody[Decision]) -> Answer:
    """Undo marking a cluster known: it is listed again, and its requests are novel."""
    with service.store.reading() as reader:
        mark = reader.marking(cluster_id)
    signed = _signed(caller, data)
    return _submit(
        service, [commands.UnmarkKnown(context_hash=mark.context_hash, cluster_id=mark.cluster_id, **signed)]
    )


@_command("/novelty/reset")
def reset_novelty(service: Served, caller: Who, data: JSONBody[Resetting]) -> Answer:
    """Clear the clusters of one context or of all, and keep the fingerprints."""
    with service.store.reading() as reader:
        chosen = context_hash(reader, data.context or "")
        hashes = [chosen] if chosen else [each.context_hash for each in reader.contexts()]
    return _submit(
        service, [commands.ResetNovelty(context_hash=each, **_signed(caller, data)) for each in hashes]
    )


@_command("/outcomes/{outcome_id:str}/score")
def score_outcome(service: Served, caller: Who, outcome_id: OutcomeName, data: JSONBody[Scoring]) -> Answer:
    """Give an outcome a verdict that outranks every other. With `success` null, take that back."""
    with service.store.reading_pages() as reader:
        command = scoring(reader, reader.finder.one(outcome_id), data.success)
    return _submit(service, [replace(command, **_signed(caller, data))])


@_command("/forget")
def forget_user(service: Served, caller: Who, data: JSONBody[Forgetting]) -> Answer:
    """Remove a user's text and vectors from the store and the state. This cannot be undone."""
    plan = start_forgetting(service.store, data.user_id, service.config.privacy)
    signed = _signed(caller, data)
    answer = _submit(service, [replace(each, **signed) for each in plan.commands], plan.outcomes)
    service.store.forget_rejects(plan.digests)  # those that a job stored meanwhile
    return answer


@get("/triage", sync_to_thread=True)
def triage_log(service: Served, limit: Limit = LIMIT, offset: Offset = 0) -> Feed[LoggedCommand]:
    """List people's commands with who, when and why, newest first. One with no receipt is still queued."""
    with service.store.reading() as reader:
        return feed(reader, Slice(limit, offset).of(reader.triage_log()[::-1]))


@get("/gaps/{gap_id:str}/triage", sync_to_thread=True)
def gap_triage_log(
    service: Served, gap_id: Id, limit: Limit = LIMIT, offset: Offset = 0
) -> Feed[LoggedCommand]:
    """List the commands on a gap and on those that it absorbed, newest first."""
    with service.store.reading() as reader:
        return feed(reader, Slice(limit, offset).of(reader.triage_log(reader.gap(gap_id))[::-1]))


def _gap(service: Service, prefix: str) -> Gap:
    with service.store.reading() as reader:
        return reader.gap(prefix)


def _signed(caller: Caller, decision: Decision) -> dict[str, Any]:
    """A named token identifies the actor. Any other name is only what the caller claims."""
    if caller.tokens_required:
        actor = caller.name or (f"{decision.actor} (shared token)" if decision.actor else "shared token")
    else:
        actor = decision.actor or caller.name or "api"
    return {
        "actor": actor,
        "reason": decision.reason or None,
        "requested_at": datetime.now(UTC),
    }


def _about(gap: Gap, caller: Caller, decision: GapDecision) -> dict[str, Any]:
    about = {"context_hash": gap.context_hash, "gap_id": gap.id, "last_command": decision.last_command}
    return about | _signed(caller, decision)


def _about_solution(
    service: Service, gap_id: str, caller: Caller, decision: Applying | Withdrawing
) -> dict[str, Any]:
    gap = _gap(service, gap_id)
    id_ = expand_id("solution", decision.solution_id, (each.id for each in gap.solutions))
    return _about(gap, caller, decision) | {"solution_id": id_}


def _submit(service: Service, sent: Sequence[Command], outcome_count: int | None = None) -> Answer:
    """Answer 200 once all are applied, 202 if they wait for a job, and 409 if the flow refuses one."""
    numbers = [service.store.queue(command) for command in sent]
    try:
        receipts = service.store.wait_for_receipts(numbers, service.jobs.running, service.jobs.apply_commands)
    except UsageError as error:  # the server's settings are at fault, and not the request
        raise RefusalError(503, str(error)) from None
    applied = receipts is not None
    if refusals := [receipt.error for receipt in receipts or () if receipt.error]:
        raise RefusalError(409, refusals[0])
    gap = None
    if sent and isinstance(sent[0], commands.GapCommand):
        with suppress(UnknownIdError):  # it may have been evicted since
            gap = _gap(service, sent[0].gap_id)
    result = Triaged(
        status="applied" if applied else "queued", numbers=numbers, gap=gap, outcome_count=outcome_count
    )
    return Response(result, status_code=200 if applied else 202)


ROUTER = Router(
    "/api",
    route_handlers=[
        *(
            dismiss_gap,
            snooze_gap,
            resolve_gap,
            reopen_gap,
            rename_gap,
            restore_title,
            merge_gaps,
            split_gap,
            apply_solution,
            withdraw_solution,
        ),
        *(mark_known, unmark_known, reset_novelty, score_outcome, forget_user, triage_log, gap_triage_log),
    ],
    tags=["triage"],
)
