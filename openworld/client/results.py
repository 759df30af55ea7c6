"""What the server answers: advice on a request or a step, gaps, and how far the analysis has come."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.parse import urlencode

from openworld.client.transport import Transport

_PAGE = 50  # gaps, which keeps an answer well within what the transport reads
_POLL_SECONDS = 0.2
_ERRORS = {400: ValueError, 401: PermissionError, 403: PermissionError}

_Result = TypeVar("_Result", "Advice", "StepWarning", "GapSummary")


@dataclass(frozen=True, kw_only=True)
class Advice:
    """With no arguments it is neutral: the agent should do what it would have done anyway."""

    answered: bool = False  # False if the server could not be asked, or did not answer in time
    known: bool | None = None
    novelty: float | None = None
    risk: float | None = None  # the chance that the request fails. None if there is too little to go on
    context_hash: str | None = None
    gap_id: str | None = None
    gap_title: str | None = None
    gap_status: str | None = None
    cluster_id: str | None = None
    exploration_probability: float = 0.0
    preferred_strategy: str | None = None
    disabled_learnings: frozenset[str] = frozenset()
    out_of_scope: bool = False
    applied: tuple[Mapping[str, Any], ...] = ()  # each applied action: its "kind", and its arguments


@dataclass(frozen=True, kw_only=True)
class StepWarning:
    """A confirmed behaviour gap that the planned step would enter."""

    gap_id: str
    title: str
    fix: str  # what to do instead, as a sentence for the agent


@dataclass(frozen=True, kw_only=True)
class StepAdvice:
    """With no arguments it is neutral: the agent should take the step."""

    answered: bool = False
    warnings: tuple[StepWarning, ...] = ()  # the worst gap first


@dataclass(frozen=True, kw_only=True)
class GapSummary:
    """The main fields of a gap. Counts cover its life, and rates cover the window."""

    id: str
    title: str
    description: str
    kind: str
    subject: str | None
    status: str
    severity: str
    category: str
    context: Mapping[str, str]
    failure_count: int
    outcome_count: int
    failure_rate: float
    baseline_rate: float
    examples: tuple[str, ...]


def _read(kind: type[_Result], body: Mapping[str, Any], **given: Any) -> _Result:
    """Make a dataclass from the keys that it has fields for, since a newer server may send more."""
    return kind(**{each.name: body[each.name] for each in fields(kind) if each.name not in given}, **given)


def read_advice(body: Mapping[str, Any]) -> Advice:
    gap = {f"gap_{name}": (body["gap"] or {}).get(name) for name in ("id", "title", "status")}
    disabled, applied = frozenset(body["disabled_learnings"]), tuple(body["applied"])
    return _read(Advice, body, answered=True, disabled_learnings=disabled, applied=applied, **gap)


def read_step_advice(body: Mapping[str, Any]) -> StepAdvice:
    return StepAdvice(answered=True, warnings=tuple(_read(StepWarning, each) for each in body["warnings"]))


def list_gaps(transport: Transport, filters: Mapping[str, str | None]) -> list[GapSummary]:
    query = {name: value for name, value in filters.items() if value is not None}
    found: dict[str, GapSummary] = {}  # by id, because a gap may move between pages meanwhile
    offset = 0
    while offset is not None:
        page = _get(transport, "/api/gaps", query | {"limit": _PAGE, "offset": offset})
        for gap in page["items"]:
            found[gap["id"]] = _read(GapSummary, gap, examples=tuple(gap["examples"]))
        offset = page["next_offset"]
    return list(found.values())


def wait_for_analysis(transport: Transport, deadline: float) -> None:
    """Wait for all that the server has received by now. What others send later does not prolong it."""
    progress = _get(transport, "/api/intake", {})
    wanted = progress["received_count"]
    while (left := wanted - progress["analysed_count"]) > 0:
        if time.monotonic() >= deadline:
            job = "the job is behind" if progress["running"] else "no job is running"
            cause = progress["job_error"] or job
            raise TimeoutError(f"the server has yet to analyse {left:,} of its records: {cause}")
        time.sleep(_POLL_SECONDS)
        progress = _get(transport, "/api/intake", {})


def _get(transport: Transport, path: str, query: Mapping[str, object]) -> Any:
    """Unlike a question for advice, this raises, so that a check cannot pass by mistake."""
    try:
        answer = transport.send(f"{path}?{urlencode(query)}")
    except (OSError, HTTPException) as error:
        raise ConnectionError(f"the openworld server cannot be reached: {error!r}") from error
    if answer.status != 200 or not isinstance(answer.body, dict):
        raise _ERRORS.get(answer.status, ConnectionError)(f"the server gave no result for {path}: {answer}")
    return answer.body
