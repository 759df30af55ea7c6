"""OpenTelemetry as JSON: OTLP's spans and log events, the SDK's console output, and Jaeger's own form."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, starmap
from typing import Any, TypeAlias

from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.sizes import check_count
from openworld.flows.formats.traces.spans import RawSpan, read_span
from openworld.flows.formats.traces.values import Fields, fields_of, first, list_of, name_of, objects_of
from openworld.schemas.base import derive_id
from openworld.schemas.records import Record

_REMOTE_PARENT = 0x200  # in a span's flags
_RESOURCE_SPANS, _RESOURCE_LOGS = ("resourceSpans", "resource_spans"), ("resourceLogs", "resource_logs")
_SIGNALS = (*_RESOURCE_SPANS, *_RESOURCE_LOGS, "resourceMetrics", "resource_metrics")  # metrics are skipped
_SCOPE_SPANS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_SCOPE_LOGS = ("scopeLogs", "scope_logs")
_LOG_TIMES = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano")
_TRACE_ID, _SPAN_ID = ("traceId", "trace_id"), ("spanId", "span_id")
_OK_CODES = (1, "1", "STATUS_CODE_OK", "OK", "Ok")
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR", "Error")
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count")
_SCALARS = {kind + ending for kind in ("string", "int", "double", "bool") for ending in ("Value", "_value")}
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)")
_BASE64_LENGTHS = (12, 24)  # of 8 and 16 bytes
_TRACE_ID_DIGITS = 32  # Jaeger drops leading zeros, which a score for the trace will have
_DEPTH = 12  # of an attribute's value: structured messages need about six

_Item: TypeAlias = tuple[Fields, Fields]  # a span or a log record, and its resource


def matches(document: Fields) -> bool:
    inner = _opened(document)
    listed = any(isinstance(inner.get(key), list) for key in _SIGNALS)
    return listed or any(map(_has_scopes, (inner, *objects_of(inner.get("batches"))))) or _is_console(inner)


def read(document: Fields, reading: Reading) -> Iterator[Record]:
    inner = _opened(document)
    batches = [inner] if _has_scopes(inner) else first(inner, *_RESOURCE_SPANS, "batches")
    spans = _items(batches, _SCOPE_SPANS, "spans")
    logs = _items(first(inner, *_RESOURCE_LOGS), _SCOPE_LOGS, "logRecords", "log_records")
    check_count(len(spans) + len(logs), reading.most_records)
    for raw in [_console_span(inner)] if _is_console(inner) else chain(starmap(_span, spans), _events(logs)):
        yield from read_span(raw, reading)


def is_jaeger(document: Fields) -> bool:
    return "traceID" in document and (isinstance(document.get("spans"), list) or "spanID" in document)


def read_jaeger(document: Fields, reading: Reading) -> Iterator[Record]:
    for span in objects_of(document.get("spans", [document])):
        listed = fields_of(document, "processes", name_of(span, "processID") or "")
        process, tags = fields_of(span, "process") or listed, _attributes(span.get("tags"))
        trace_id = _id(span, "traceID") or _id(document, "traceID")
        own = [ref for ref in objects_of(span.get("references")) if _id(ref, "traceID") in (None, trace_id)]
        parent = _id(own[0], "spanID") if own else _id(span, "parentSpanID")
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        logs = [_attributes(log.get("fields")) for log in objects_of(span.get("logs"))]
        raw = RawSpan(
            trace_id=trace_id and trace_id.zfill(_TRACE_ID_DIGITS),
            span_id=_id(span, "spanID"),
            start=span.get("startTime"),
            attributes=tags,
            resource={**_attributes(process.get("tags")), "service.name": process.get("serviceName")},
            name=name_of(span, "operationName"),
            parent_id=parent,
            root=not (own or parent),
            ok=tags.get("otel.status_code") == "OK",
            error=name_of(tags, "otel.status_description") or "" if failed else None,
            events=[(name_of(log, "event") or "", log) for log in logs],
        )
        yield from read_span(raw, reading)


def _id(fields: Fields, *keys: str) -> str | None:
    return (name := name_of(fields, *keys)) and _in_hex(name)


@lru_cache(maxsize=256)  # a trace's spans repeat its id and one another's
def _in_hex(text: str) -> str | None:
    """Return an id in lower-case hex, as OTLP specifies. Protobuf's own JSON has base64. Zeros are no id."""
    if match := _HEX.fullmatch(text.lower()):
        text = match[1]
    elif len(text) in _BASE64_LENGTHS and text.endswith("="):
        with suppress(ValueError):
            text = base64.b64decode(text, altchars=b"-_", validate=True).hex()
    return text if text.strip("0") else None


def _opened(document: Fields) -> Fields:
    """Open the answer of Tempo's second API, or of Jaeger's third."""
    inner = first(document, "trace", "result")
    return inner if isinstance(inner, dict) else document


def _has_scopes(resource: Fields) -> bool:
    return isinstance(first(resource, *_SCOPE_SPANS), list)


def _is_console(span: Fields) -> bool:
    return "attributes" in span and fields_of(span, "context").keys() >= {"trace_id", "span_id"}


def _items(batches: object, scopes: tuple[str, ...], *keys: str) -> list[_Item]:
    found = []
    for batch in objects_of(batches):
        resource = _resource(batch)
        for scope in objects_of(first(batch, *scopes)):
            found += [(item, resource) for item in objects_of(first(scope, *keys))]
    return found


def _span(span: Fields, resource: Fields, *, nanoseconds: bool = True) -> RawSpan:
    flags, status, links = span.get("flags"), fields_of(span.get("status")), objects_of(span.get("links"))
    parent, events = _id(span, "parentSpanId", "parent_span_id", "parent_id"), objects_of(span.get("events"))
    code = first(status, "code", "status_code")
    message = name_of(status, "message", "description", "status_message") or ""
    return RawSpan(
        trace_id=_id(span, "traceId", "trace_id"),
        span_id=_id(span, "spanId", "span_id"),
        start=first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time"),
        attributes=_attributes(span.get("attributes")),
        resource=resource,
        name=name_of(span, "name"),
        end=first(span, "endTimeUnixNano", "end_time_unix_nano", "end_time"),
        parent_id=parent,
        root=parent is None,
        linked_trace=_id(links[0], *_TRACE_ID) if links else None,
        ok=code in _OK_CODES,
        remote_parent=isinstance(flags, int) and bool(flags & _REMOTE_PARENT),
        error=message if code in _ERROR_CODES else None,
        events=[(name_of(event, "name") or "", _attributes(event.get("attributes"))) for event in events],
        nanoseconds=nanoseconds,
        dropped_attributes=first(span, *_DROPPED) not in (None, 0, "0"),
    )


def _console_span(span: Fields) -> RawSpan:
    """Phoenix exports this form too, with the kind and the status at the top."""
    attributes = {"openinference.span.kind": span.get("span_kind"), **_attributes(span["attributes"])}
    own = {"attributes": attributes, "status": fields_of(span, "status") or span}
    return _span({**span, **fields_of(span, "context"), **own}, _resource(span), nanoseconds=False)


def _resource(holder: Fields) -> Fields:
    return _attributes(fields_of(holder, "resource").get("attributes"))


def _events(logs: list[_Item]) -> Iterator[RawSpan]:
    """Make a span of the messages of each call of a model, and of each other GenAI event. Skip the rest."""
    groups: dict[object, tuple[_Item, list[tuple[str, Fields]]]] = {}
    for number, (log, resource) in enumerate(logs):
        attributes = _attributes(log.get("attributes"))
        name = name_of(log, "eventName", "event_name") or name_of(attributes, "event.name") or ""
        if name.startswith("gen_ai.") or "gen_ai.evaluation.name" in attributes:
            key = (name_of(log, *_TRACE_ID), name_of(log, *_SPAN_ID)) if name.endswith(".message") else number
            body = value_of(log.get("body"))
            body = fields_of(body) or ({"content": body} if body else {})
            groups.setdefault(key, ((log, resource), []))[1].append((name, {**attributes, **body}))
    for (log, resource), events in groups.values():
        time = next((time for time in map(log.get, _LOG_TIMES) if time not in (None, 0, "0")), None)
        trace, call = _id(log, *_TRACE_ID), _id(log, *_SPAN_ID)
        id_, name = derive_id(call, as_bytes([time, events])), events[0][0]  # the call's own span comes too
        yield RawSpan(trace, id_, time, {}, resource, name, events=events, nanoseconds=True, logged_by=call)


def _attributes(given: object, depth: int = _DEPTH) -> Fields:
    if isinstance(given, dict):
        return given
    attributes = {}
    for pair in list_of(given):
        try:
            attributes[str(pair["key"])] = pair["value"]["stringValue"]  # as most are
        except (KeyError, TypeError):
            if isinstance(pair, dict):
                attributes[str(pair.get("key"))] = value_of(pair.get("value"), depth)
    return attributes


def value_of(given: object, depth: int = _DEPTH) -> Any:
    if not isinstance(given, dict):
        return given
    for key, value in given.items():
        if key in _SCALARS:
            return value
        if depth and key in ("arrayValue", "array_value"):
            return [value_of(item, depth - 1) for item in list_of(fields_of(value).get("values"))]
        if depth and key in ("kvlistValue", "kvlist_value"):
            return _attributes(fields_of(value).get("values"), depth - 1)
    return None
