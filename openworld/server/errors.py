"""Every failure of a request, as JSON that names its cause."""

import logging
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from litestar import Request, Response
from litestar.exceptions import HTTPException, SerializationException
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from openworld.flows.store import UnknownIdError
from openworld.schemas.base import Value
from openworld.schemas.errors import BadRecordError, OpenworldError, RefusedError, UsageError

HttpRequest: TypeAlias = Request[Any, Any, Any]

RETRY = {"Retry-After": "5"}  # seconds: one snapshot at the default setting, which is what frees room
_CAUSE_CHARACTERS = 1_000
_PLAIN_WORDS = {  # for the messages of the library that checks requests
    r"Expected `str` matching regex '\\+S'|Expected `str` of length >= 1\b": "it must not be blank",
    r"Expected `str` of length <= (\d+)": r"it must have at most \1 characters",
    r"Expected `(?:int|float)` (>=|<=|>|<) (\S+)": r"it must be \1 \2",
    r"Expected `(?:int|float)(?: \| null)?`, got `\w+`": "it must be a number",
    r"Invalid RFC3339 encoded datetime": "it must be a time such as 2026-03-02T14:30:00Z",
    r"Invalid enum value": "there is no such choice as",
}

_log = logging.getLogger("openworld")


class Problem(Value, frozen=True):
    error: str


class RefusalError(Exception):
    def __init__(self, status: int, cause: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(_in_plain_words(cause)[:_CAUSE_CHARACTERS].encode(errors="replace").decode())
        self.status = status
        self.headers = dict(headers or {})


def answer_error(request: HttpRequest, error: Exception) -> Response[Problem]:
    refusal = as_refusal(request, error)
    status, problem = refusal.status, Problem(str(refusal))
    return Response(problem, status_code=status, headers=refusal.headers, media_type="application/json")


def as_refusal(request: HttpRequest, error: Exception) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case UnknownIdError():
            return RefusalError(404, str(error))
        case RefusedError():
            return RefusalError(409, str(error))
        case UsageError() | BadRecordError() | SerializationException():
            return RefusalError(400, str(error))
        case OpenworldError():
            return RefusalError(503, str(error), RETRY)
        case PoolTimeoutError():
            return RefusalError(503, "every connection to the store is busy", RETRY)
        case HTTPException(status_code=404):
            return RefusalError(404, f"there is nothing at {request.scope['path']}: see /api/docs")
        case HTTPException(status_code=status) if status < 500:
            return RefusalError(status, _faults(error) or error.detail, error.headers)
    _log.error("%s %s failed", request.method, request.scope["path"], exc_info=error)
    return RefusalError(500, "openworld has a fault: the server's log has the details")


def _in_plain_words(cause: str) -> str:
    for pattern, words in _PLAIN_WORDS.items():
        cause = re.sub(pattern, words, cause)
    return cause


def _faults(error: HTTPException) -> str:
    """A fault of the body as a whole has the key "data", which is only the name of a route's argument."""
    faults = error.extra if isinstance(error.extra, list) else []
    named = (f"{each.get('key') or 'data'}: {each.get('message')}" for each in faults)
    return "; ".join(each.removeprefix("data: ") for each in named)
