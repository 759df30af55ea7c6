"""Routes that send triage commands through the stream, and that read the log of them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

from litestar import Response
from litestar.handlers import HTTPRouteHandler
from litestar.params import JSONBody
from msgspec import Meta, defstruct
from msgspec.structs import asdict, fields

from openworld.flows.privacy.forget import start_forgetting
from openworld.flows.queries.outcomes import scoring
from openworld.flows.queries.triage import gap_command
from openworld.flows.store import UnknownIdError
from openworld.schemas import commands
from openworld.schemas.base import Value
from openworld.schemas.commands import MAX_INSTRUCTIONS, Command, LoggedCommand
from openworld.schemas.errors import UsageError
from openworld.schemas.gap import Gap
from openworld.server.access import Caller
from openworld.server.routing import Feed, Id, OutcomeName, Part, Read, Served, Who, get, post
from openworld.server.service import Service

Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"\S")]
CommandNumber: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]

# The fields of commands about a gap that a caller may set, with their limits.
_GAP_FIELDS: dict[str, Any] = {
    "last_command": CommandNumber,
    "other_last_command": CommandNumber,
    "until": datetime,
    "seconds": Annotated[float, Meta(gt=0, le=1e9)],
    "failures": Annotated[int, Meta(ge=1, le=10**9)],
    "release": Name,
    "title": Name,
    "other_id": Name,
    "outcome_ids": Annotated[tuple[str, ...], Meta(max_length=1_000)],
    "solution_id": Name,
    "instructions": Annotated[str, Meta(max_length=MAX_INSTRUCTIONS, pattern=r"\S")],
}


class Decision(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    actor: Name | None = None  # a token's own name outranks it
    reason: Annotated[str, Meta(max_length=2_000)] | None = None


class Scoring(Decision, frozen=True, kw_only=True):
    success: bool | None  # null takes back the verdict that was given here


class Resetting(Decision, frozen=True, kw_only=True):
    context: Name | None = None


class Forgetting(Decision, frozen=True, kw_only=True):
    user_id: Annotated[str, Meta(min_length=1, max_length=2_000, pattern=r"\S")]


class Triaged(Value, frozen=True):
    status: Literal["applied", "queued"]
    numbers: list[int]  # of the commands, as the triage log has them
    gap: Gap | None = None  # as it is now
    outcome_count: int | None = None  # that a forgotten user had


Answer: TypeAlias = Response[Triaged]

_command = partial(post, also=[202])


def _gap_route(action: str, kind: Any, description: str) -> HTTPRouteHandler:
    """The body has the fields of the command `kind`."""
    own = [(each.name, each.required) for each in fields(kind) if each.name in _GAP_FIELDS]
    types = [(n, _GAP_FIELDS[n]) if required else (n, _GAP_FIELDS[n] | None, None) for n, required in own]
    body: Any = defstruct(f"{kind.__name__}Request", types, bases=(Decision,), frozen=True, kw_only=True)

    def decide(service: Served, caller: Who, gap_id: Id, data: JSONBody[body]) -> Answer:
        given = {name: value for name, value in asdict(data).items() if value is not None}
        if kind is commands.SnoozeGap:
            _check_snooze(data)
        with service.store.reading() as reader:
            command = gap_command(reader, kind, gap_id, **given)
        return _submit(service, caller, data, [command])

    decide.__name__, decide.__doc__ = kind.__struct_config__.tag, description
    return _command(f"/api/gaps/{{gap_id:str}}/{action}")(decide)


def _check_snooze(ends: Any) -> None:
    if not (ends.until or ends.seconds or ends.failures):
        raise UsageError("give until, seconds or failures")
    if ends.until and not 1970 < ends.until.year < 9999:
        raise UsageError("until must lie between the years 1971 and 9998")


dismiss = _gap_route("dismiss", commands.DismissGap, "Silence a gap. It keeps counting.")
snooze = _gap_route("snooze", commands.SnoozeGap, "Silence a gap until the first of these comes.")
resolve = _gap_route("resolve", commands.ResolveGap, "Mark a gap as fixed, from `release` on.")
reopen = _gap_route("reopen", commands.ReopenGap, "Undo a dismissal, a snooze or a resolution.")
rename = _gap_route("rename", commands.RenameGap, "Give a gap a title of your own.")
restore = _gap_route("restore-title", commands.RestoreTitle, "Go back to the detected title.")
merge = _gap_route("merge", commands.MergeGaps, "Make one gap of two in the same context.")
split = _gap_route("split", commands.SplitGap, "Move outcomes, and their like, to a new gap.")
apply = _gap_route("apply", commands.ApplySolution, "Apply a solution, and send it to the agent.")
withdraw = _gap_route("withdraw", commands.WithdrawSolution, "Take an applied solution back.")


@_command("/api/clusters/{cluster_id:str}/mark-known")
def mark_known(service: Served, caller: Who, cluster_id: Id, data: JSONBody[Decision]) -> Answer:
    """Make a cluster's requests known."""
    return _submit(service, caller, data, [service.marking_known(cluster_id, undo=False)])


@_command("/api/clusters/{cluster_id:str}/unmark-known")
def unmark_known(service: Served, caller: Who, cluster_id: Id, data: JSONBody[Decision]) -> Answer:
    """Undo marking a cluster known: it is listed again, and its requests are novel."""
    return _submit(service, caller, data, [service.marking_known(cluster_id, undo=True)])


@_command("/api/novelty/reset")
def reset_novelty(service: Served, caller: Who, data: JSONBody[Resetting]) -> Answer:
    """Clear the clusters of one context or of all, and keep the fingerprints."""
    return _submit(service, caller, data, service.resetting_novelty(data.context))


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
    service.finish_forgetting(plan.digests)
    return answer


@get("/api/triage")
def triage_log(reader: Read, part: Part) -> Feed[LoggedCommand]:
    """List people's commands with who, when and why, newest first. One with no receipt is still queued."""
    return Feed.of(reader, part.of(reader.triage_log()[::-1]))


@get("/api/gaps/{gap_id:str}/triage")
def gap_triage_log(reader: Read, gap_id: Id, part: Part) -> Feed[LoggedCommand]:
    """List the commands on a gap and on those that it absorbed, newest first."""
    return Feed.of(reader, part.of(reader.triage_log(reader.gap(gap_id))[::-1]))


def _actor(caller: Caller, decision: Decision) -> str:
    """A named token identifies the actor. Any other name is only what the caller claims."""
    if caller.tokens_required:
        return caller.name or (f"{decision.actor} (shared token)" if decision.actor else "shared token")
    return decision.actor or caller.name or "api"


def _submit(
    service: Service, caller: Caller, data: Decision, sent: Sequence[Command], forgotten: int | None = None
) -> Answer:
    """Answer 200 once all are applied, 202 if they wait for a job, and 409 if the flow refuses one."""
    numbers, applied = service.send(sent, _actor(caller, data), data.reason or None)
    gap = None
    if sent and isinstance(sent[0], commands.GapCommand):
        with service.store.reading() as reader, suppress(UnknownIdError):  # it may have been evicted since
            gap = reader.gap(sent[0].gap_id)
    result = Triaged("applied" if applied else "queued", numbers, gap, outcome_count=forgotten)
    return Response(result, status_code=200 if applied else 202)
