"""Routes that send triage commands through the stream, and that read the log of them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

from litestar import Response
from litestar.handlers import HTTPRouteHandler
from litestar.params import JSONBody
from msgspec import Meta
from msgspec.structs import asdict, replace

from openworld.flows.privacy.forget import start_forgetting
from openworld.flows.queries.outcomes import scoring
from openworld.flows.queries.triage import gap_command
from openworld.flows.store.ids import UnknownIdError
from openworld.schemas import commands
from openworld.schemas.base import Value
from openworld.schemas.commands import MAX_INSTRUCTIONS, Command, LoggedCommand
from openworld.schemas.errors import RefusedError, UsageError
from openworld.schemas.gap import Gap
from openworld.server.access import Caller
from openworld.server.errors import RefusalError
from openworld.server.routing import (
    Feed,
    Id,
    OutcomeName,
    Part,
    Served,
    Who,
    feed,
    find_context,
    get,
    post,
)
from openworld.server.service import Service

Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"\S")]
CommandNumber: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Decision(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    actor: Name | None = None  # a token's own name outranks it
    reason: Annotated[str, Meta(max_length=2_000)] | None = None


class GapDecision(Decision, frozen=True, kw_only=True):
    last_command: CommandNumber | None = None  # the gap's, as you saw it. If that has changed: 409


class Snoozing(GapDecision, frozen=True, kw_only=True):
    until: datetime | None = None
    seconds: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    failures: Annotated[int, Meta(ge=1, le=10**9)] | None = None  # more than it has now

    def __post_init__(self) -> None:
        if not (self.until or self.seconds or self.failures):
            raise ValueError("give until, seconds or failures")
        if self.until and not 1970 < self.until.year < 9999:
            raise ValueError("until must lie between the years 1971 and 9998")


class Resolving(GapDecision, frozen=True, kw_only=True):
    release: Name | None = None


class Renaming(GapDecision, frozen=True, kw_only=True):
    title: Name


class Merging(GapDecision, frozen=True, kw_only=True):
    other_id: Name
    other_last_command: CommandNumber | None = None


class Splitting(GapDecision, frozen=True, kw_only=True):
    outcome_ids: Annotated[tuple[str, ...], Meta(max_length=1_000)] | None = None  # with none, it is halved


class Withdrawing(GapDecision, frozen=True, kw_only=True):
    solution_id: Name


class Applying(GapDecision, frozen=True, kw_only=True):
    solution_id: Name
    instructions: Annotated[str, Meta(max_length=MAX_INSTRUCTIONS, pattern=r"\S")] | None = None


class Scoring(Decision, frozen=True, kw_only=True):
    success: bool | None  # null takes back the verdict that was given here


class Resetting(Decision, frozen=True, kw_only=True):
    context: Name | None = None


class Forgetting(Decision, frozen=True, kw_only=True):
    user_id: Annotated[str, Meta(min_length=1, max_length=2_000, pattern=r"\S")]


class Triaged(Value, frozen=True, kw_only=True):
    status: Literal["applied", "queued"]
    numbers: list[int]  # of the commands, as the triage log has them
    gap: Gap | None = None  # as it is now
    outcome_count: int | None = None  # that a forgotten user had


Answer: TypeAlias = Response[Triaged]

_command = partial(post, also=[202])


def _gap_route(action: str, kind: Any, body: Any, description: str) -> HTTPRouteHandler:
    """The body's fields are those of the command `kind`."""

    def decide(service: Served, caller: Who, gap_id: Id, data: JSONBody[body]) -> Answer:
        with service.store.reading() as reader:
            given = {name: value for name, value in asdict(data).items() if value is not None}
            command = gap_command(reader, kind, gap_id, **given)
        return _submit(service, caller, data, [command])

    decide.__name__, decide.__doc__ = kind.__struct_config__.tag, description
    return _command(f"/api/gaps/{{gap_id:str}}/{action}")(decide)


dismiss = _gap_route("dismiss", commands.DismissGap, GapDecision, "Silence a gap. It keeps counting.")
snooze = _gap_route("snooze", commands.SnoozeGap, Snoozing, "Silence a gap until the first of these comes.")
resolve = _gap_route("resolve", commands.ResolveGap, Resolving, "Mark a gap as fixed, from `release` on.")
reopen = _gap_route("reopen", commands.ReopenGap, GapDecision, "Undo a dismissal, a snooze or a resolution.")
rename = _gap_route("rename", commands.RenameGap, Renaming, "Give a gap a title of your own.")
restore = _gap_route("restore-title", commands.RestoreTitle, GapDecision, "Go back to the detected title.")
merge = _gap_route("merge", commands.MergeGaps, Merging, "Make one gap of two in the same context.")
split = _gap_route("split", commands.SplitGap, Splitting, "Move outcomes, and their like, to a new gap.")
apply = _gap_route("apply", commands.ApplySolution, Applying, "Apply a solution, and send it to the agent.")
withdraw = _gap_route("withdraw", commands.WithdrawSolution, Withdrawing, "Take an applied solution back.")


@_command("/api/clusters/{cluster_id:str}/mark-known")
def mark_known(service: Served, caller: Who, cluster_id: Id, data: JSONBody[Decision]) -> Answer:
    """Make a cluster's requests known."""
    with service.store.reading() as reader:
        cluster = reader.cluster(cluster_id)
    command = commands.MarkKnown(context_hash=cluster.context_hash, cluster_id=cluster.id)
    return _submit(service, caller, data, [command])


@_command("/api/clusters/{cluster_id:str}/unmark-known")
def unmark_known(service: Served, caller: Who, cluster_id: Id, data: JSONBody[Decision]) -> Answer:
    """Undo marking a cluster known: it is listed again, and its requests are novel."""
    with service.store.reading() as reader:
        mark = reader.marking(cluster_id)
    command = commands.UnmarkKnown(context_hash=mark.context_hash, cluster_id=mark.cluster_id)
    return _submit(service, caller, data, [command])


@_command("/api/novelty/reset")
def reset_novelty(service: Served, caller: Who, data: JSONBody[Resetting]) -> Answer:
    """Clear the clusters of one context or of all, and keep the fingerprints."""
    chosen = find_context(service, data.context or "")
    with service.store.reading() as reader:
        hashes = [each.context_hash for each in reader.contexts() if chosen in (None, each.context_hash)]
    return _submit(service, caller, data, [commands.ResetNovelty(context_hash=each) for each in hashes])


@_command("/api/outcomes/{outcome_id:str}/score")
def score_outcome(service: Served, caller: Who, outcome_id: OutcomeName, data: JSONBody[Scoring]) -> Answer:
    """Give an outcome a verdict that outranks every other. With `success` null, take that back."""
    with service.store.reading() as reader:
        command = scoring(reader, reader.finder.one(outcome_id), data.success)
    return _submit(service, caller, data, [command])


@_command("/api/forget")
def forget_user(service: Served, caller: Who, data: JSONBody[Forgetting]) -> Answer:
    """Remove a user's text and vectors from the store and the state. This cannot be undone."""
    plan = start_forgetting(service.store, data.user_id, service.config.privacy)
    answer = _submit(service, caller, data, plan.commands, plan.outcomes)
    service.store.forget_rejects(plan.digests)  # those that a job stored meanwhile
    return answer


@get("/api/triage")
def triage_log(service: Served, part: Part) -> Feed[LoggedCommand]:
    """List people's commands with who, when and why, newest first. One with no receipt is still queued."""
    with service.store.reading() as reader:
        return feed(reader, part.of(reader.triage_log()[::-1]))


@get("/api/gaps/{gap_id:str}/triage")
def gap_triage_log(service: Served, gap_id: Id, part: Part) -> Feed[LoggedCommand]:
    """List the commands on a gap and on those that it absorbed, newest first."""
    with service.store.reading() as reader:
        return feed(reader, part.of(reader.triage_log(reader.gap(gap_id))[::-1]))


def _actor(caller: Caller, decision: Decision) -> str:
    """A named token identifies the actor. Any other name is only what the caller claims."""
    if caller.tokens_required:
        return caller.name or (f"{decision.actor} (shared token)" if decision.actor else "shared token")
    return decision.actor or caller.name or "api"


def _submit(
    service: Service,
    caller: Caller,
    decision: Decision,
    sent: Sequence[Command],
    forgotten: int | None = None,
) -> Answer:
    """Answer 200 once all are applied, 202 if they wait for a job, and 409 if the flow refuses one."""
    actor, reason, now = _actor(caller, decision), decision.reason or None, datetime.now(UTC)
    numbers = [
        service.store.queue(replace(each, actor=actor, reason=reason, requested_at=now)) for each in sent
    ]
    try:
        receipts = service.store.wait_for_receipts(numbers, service.jobs.running, service.jobs.apply_commands)
    except UsageError as error:  # the server's settings are at fault, and not the request
        raise RefusalError(503, str(error)) from None
    if refusals := [receipt.error for receipt in receipts or () if receipt.error]:
        raise RefusedError(refusals[0])
    gap = None
    if sent and isinstance(sent[0], commands.GapCommand):
        with service.store.reading() as reader, suppress(UnknownIdError):  # it may have been evicted since
            gap = reader.gap(sent[0].gap_id)
    status: Literal["applied", "queued"] = "queued" if receipts is None else "applied"
    result = Triaged(status=status, numbers=numbers, gap=gap, outcome_count=forgotten)
    return Response(result, status_code=202 if receipts is None else 200)
