"""The routes that an agent calls: advice, outcomes as JSON, and traces and logs by OTLP/HTTP."""

from functools import partial
from typing import Any
from uuid import uuid4

import anyio
import litestar
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from litestar import Response
from litestar.params import JSONBody
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from openworld.flows.formats.rejects import reject
from openworld.schemas.advice import Advice, Question, StepAdvice, StepQuestion
from openworld.schemas.base import Value
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin
from openworld.server.access import Right
from openworld.server.errors import HttpRequest, RefusalError, as_refusal
from openworld.server.routing import Served, get, post
from openworld.server.service import Service

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_REJECTS_NAMED = 100
_NOT_RETRIED = (400, 413, 415)

_RECORD = {"$ref": "#/components/schemas/OutcomeRecord"}
_OUTCOMES = {
    _JSON: {"schema": {"oneOf": [_RECORD, {"type": "array", "items": _RECORD}]}},
    "application/x-ndjson": {"schema": {"type": "string"}},
}
_OTLP = {_JSON: {"schema": {"type": "object"}}, _PROTOBUF: {"schema": {"type": "string", "format": "binary"}}}
_OTLP_ANSWERS = {
    "200": {"description": "An export response, encoded as the request was.", "content": _OTLP},
    "4XX": {"description": "A google.rpc.Status.", "content": _OTLP},
    "503": {"description": "A google.rpc.Status. See Retry-After.", "content": _OTLP},
}

_intake_route = partial(litestar.post, rights=(Right.INTAKE,), request_max_body_size=None)  # see `Ingester`


class Refused(Value, frozen=True):
    position: int  # its line or, in an array on one line, its place. From 1
    cause: str


class Taken(Value, frozen=True, kw_only=True, omit_defaults=True):
    accepted: int
    rejected: int
    rejects: list[Refused]  # the first of them
    error: str | None = None  # where nothing was accepted


class IntakeProgress(Value, frozen=True):
    received_count: int  # records, over the store's life
    analysed_count: int  # the first of them, whose results are in the store and saved in a snapshot
    running: bool
    job_error: str | None


@post("/api/advice", rights=(Right.INTAKE, Right.READ))
def advise(service: Served, data: JSONBody[Question]) -> Advice:
    """Say whether a request is known, which gap it falls in, and what the agent should do about it.

    Nothing is stored. In a context that has no outcome yet, every request is novel.
    """
    return service.adviser.advise(data)


@post("/api/advice/step", rights=(Right.INTAKE, Right.READ))
def advise_on_step(service: Served, data: JSONBody[StepQuestion]) -> StepAdvice:
    """Name the confirmed behaviour gaps that the agent's next step would enter, each with its fix.

    Nothing is stored.
    """
    return service.adviser.advise_on_step(data)


@get("/api/intake", rights=(Right.INTAKE, Right.READ))
def intake_progress(service: Served) -> IntakeProgress:
    """Tell how far the job has come. To wait for what you posted, note `received_count` and poll."""
    backlog = service.store.inbox.backlog()
    return IntakeProgress(backlog.end, backlog.covered, service.job_is_running(), service.job_error)


@_intake_route(
    "/api/outcomes", status_code=202, openapi={"requestBody": {"required": True, "content": _OUTCOMES}}
)
async def post_outcomes(service: Served, request: HttpRequest) -> Response[Taken]:
    """Take one record, an array or JSON Lines. The answer comes once they are on disk.

    A record is an outcome, a score or a trace. With none usable, the status is 422.
    """
    accepted, rejects = await service.ingester.take(request, service.ingester.parse_json)
    named = [Refused(each.position, each.cause) for each in rejects[:_REJECTS_NAMED]]
    error = f"no usable record: {named[0].cause}" if named and not accepted else None
    taken = Taken(accepted=accepted, rejected=len(rejects), rejects=named, error=error)
    return Response(taken, status_code=422 if error else 202)


def _answer_otlp_error(request: HttpRequest, error: Exception) -> Response[Any]:
    refusal = as_refusal(request, error)
    return _otlp(request, Status(message=str(refusal)), refusal.status, refusal.headers)


_otlp_route = partial(
    _intake_route,
    status_code=200,
    exception_handlers={Exception: _answer_otlp_error},
    openapi={"requestBody": {"required": True, "content": _OTLP}, "responses": _OTLP_ANSWERS},
)


@_otlp_route("/v1/traces")
async def post_traces(service: Served, request: HttpRequest) -> Response[Any]:
    """Take spans by OTLP/HTTP, as protobuf or JSON. The answer comes once they are on disk."""
    return await _take_otlp(service, request, ExportTraceServiceResponse, "rejected_spans")


@_otlp_route("/v1/logs")
async def post_logs(service: Served, request: HttpRequest) -> Response[Any]:
    """Take a model's messages and evaluation results as OTLP/HTTP logs. Other logs are passed over."""
    return await _take_otlp(service, request, ExportLogsServiceResponse, "rejected_log_records")


async def _take_otlp(service: Service, request: HttpRequest, answer: Any, counter: str) -> Response[Any]:
    """`answer` is the type of the export response, and `counter` its field for the number of rejects."""
    parsers = {_PROTOBUF: service.ingester.parse_otlp_protobuf, _JSON: service.ingester.parse_otlp_json}
    try:
        if (parse := parsers.get(request.content_type[0])) is None:
            raise RefusalError(415, f"Content-Type must be {_PROTOBUF} or {_JSON}")
        _, rejects = await service.ingester.take(request, parse)
    except (RefusalError, BadRecordError) as error:
        # An exporter drops such a batch for good, and tells only its own log.
        if as_refusal(request, error).status in _NOT_RETRIED:
            origin = Origin(f"intake/{uuid4().hex[:16]}", 1)
            lost = reject(origin, f"a whole request to {request.scope['path']} was refused: {error}", b"")
            await anyio.to_thread.run_sync(service.store.write_rejects, [lost])
        raise
    partly = {counter: len(rejects), "error_message": rejects[0].cause} if rejects else None
    return _otlp(request, answer(partial_success=partly), 200, {})


def _otlp(request: HttpRequest, message: Message, status: int, headers: dict[str, str]) -> Response[Any]:
    media_type = _PROTOBUF if request.content_type[0] == _PROTOBUF else _JSON
    content = message.SerializeToString() if media_type == _PROTOBUF else MessageToDict(message)
    return Response(content, status_code=status, headers=headers, media_type=media_type)
