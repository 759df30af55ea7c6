"""Reading what the server has found. These calls raise, so that a check cannot pass by mistake."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode

from openworld.client.transport import Transport

_PAGE = 50  # gaps, which keeps an answer well within what the transport reads
_POLL_SECONDS = 0.2
_ERRORS = {400: ValueError, 401: PermissionError, 403: PermissionError}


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


def list_gaps(transport: Transport, filters: Mapping[str, str | None]) -> list[GapSummary]:
    query = {name: value for name, value in filters.items() if value is not None}
    found: dict[str, GapSummary] = {}  # by id, because a gap may move between pages meanwhile
    offset = 0
    while offset is not None:
        page = _get(transport, "/api/gaps", query | {"limit": _PAGE, "offset": offset})
        for gap in page["items"]:
            values: dict[str, Any] = {field.name: gap[field.name] for field in fields(GapSummary)}
            values["examples"] = tuple(gap["examples"])
            found[gap["id"]] = GapSummary(**values)
        offset = page["next_offset"]
    return list(found.values())


def wait_for_analysis(transport: Transport, deadline: float) -> None:
    """Wait for all that the server has received by now. What others send later does not prolong it."""
    progress = _get(transport, "/api/intake", {})
    wanted = progress["received_count"]
    while (left := wanted - progress["analysed_count"]) > 0:
        if time.monotonic() >= deadline:
            cause = progress["job_error"] or (
                "the job is behind" if progress["running"] else "no job is running"
            )
            raise TimeoutError(f"the server has yet to analyse {left:,} of its records: {cause}")
        time.sleep(_POLL_SECONDS)
        progress = _get(transport, "/api/intake", {})


def _get(transport: Transport, path: str, query: Mapping[str, object]) -> Any:
    try:
        answer = transport.send(f"{path}?{urlencode(query)}")
    except (OSError, HTTPException) as error:
        raise ConnectionError(f"the openworld server cannot be reached: {error!r}") from error
    if answer.status != 200 or not isinstance(answer.body, dict):
        raise _ERRORS.get(answer.status, ConnectionError)(f"the server gave no result for {path}: {answer}")
    return answer.body
