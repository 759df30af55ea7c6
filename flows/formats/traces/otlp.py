"""OTLP as JSON: the Collector's and Tempo's documents, log events, and the SDK's console output."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.sizes import check_count
from openworld.flows.formats.traces.conventions import RawSpan, read_span
from openworld.flows.formats.traces.logs import Log, log_spans
from openworld.flows.formats.traces.values import (
    Fields,
    fields_of,
    first,
    list_of,
    name_of,
    objects_of,
    short_name,
)
from openworld.schemas.records import Record

REMOTE_PARENT = 0x200  # in a span's flags

_RESOURCE_SPANS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_SPANS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_RESOURCE_LOGS = ("resourceLogs", "resource_logs")
_SCOPE_LOGS = ("scopeLogs", "scope_logs")
_LOG_RECORDS = ("logRecords", "log_records")
_RESOURCE_METRICS = ("resourceMetrics", "resource_metrics")  # may share a file with traces, and say nothing
_LISTS = (*_RESOURCE_SPANS[:2], *_RESOURCE_LOGS, *_RESOURCE_METRICS)
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count")
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR", "Error")
_OK_CODES = (1, "1", "STATUS_CODE_OK", "OK", "Ok")
_SCALARS = ("stringValue", "intValue", "doubleValue", "boolValue")
_SNAKE_SCALARS = ("string_value", "int_value", "double_value", "bool_value")
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)")
_BASE64_LENGTHS = (12, 24)  # of 8 and 16 bytes
_DEPTH = 12  # of an attribute's value: structured messages need about six


def matches(document: Fields) -> bool:
    inner = _opened(document)
    listed = any(isinstance(inner.get(key), list) for key in _LISTS)
    return (
        listed
        or _has_scopes(inner)
        or any(map(_has_scopes, objects_of(inner.get("batches"))))
        or _is_flat(inner)
    )


def read(document: Fields, reading: Reading) -> Iterator[Record]:
    inner = _opened(document)
    check_count(_count(inner), reading.most_records)
    for raw in [_flat_span(inner)] if _is_flat(inner) else chain(_spans(inner), log_spans(_logs(inner))):
        yield from read_span(raw, reading)


def hex_id(given: object) -> str | None:
    """Return an id in lower-case hex, as OTLP specifies. Protobuf's own JSON has base64. Zeros are no id."""
    if not (text := short_name(given)):
        return None
    if match := _HEX.fullmatch(text.lower()):
        text = match[1]
    elif len(text) in _BASE64_LENGTHS and text.endswith("="):
        with suppress(ValueError):
            text = base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True).hex()
    return text if text.strip("0") else None


def _opened(document: Fields) -> Fields:
    """Open the answer of Tempo's second API, or of Jaeger's third."""
    inner = first(document, "trace", "result")
    return inner if isinstance(inner, dict) else document


def _has_scopes(resource: Fields) -> bool:
    return isinstance(first(resource, *_SCOPE_SPANS), list)


def _is_flat(span: Fields) -> bool:
    context = span.get("context")
    return (
        isinstance(context, dict) and "trace_id" in context and "span_id" in context and "attributes" in span
    )


def _count(document: Fields) -> int:
    batches = [document, *objects_of(first(document, *_RESOURCE_SPANS, *_RESOURCE_LOGS))]
    scopes = (scope for batch in batches for scope in objects_of(first(batch, *_SCOPE_SPANS, *_SCOPE_LOGS)))
    return sum(len(list_of(first(scope, "spans", *_LOG_RECORDS))) for scope in scopes)


def _spans(document: Fields) -> Iterator[RawSpan]:
    for batch in [document] if _has_scopes(document) else objects_of(first(document, *_RESOURCE_SPANS)):
        resource = _attributes(fields_of(batch.get("resource")).get("attributes"))
        for scope in objects_of(first(batch, *_SCOPE_SPANS)):
            for span in objects_of(scope.get("spans")):
                flags, status = span.get("flags"), fields_of(span.get("status"))
                parent = hex_id(first(span, "parentSpanId", "parent_span_id"))
                link = next(iter(objects_of(span.get("links"))), {})
                yield RawSpan(
                    trace_id=hex_id(first(span, "traceId", "trace_id")),
                    span_id=hex_id(first(span, "spanId", "span_id")),
                    start=first(span, "startTimeUnixNano", "start_time_unix_nano"),
                    attributes=_attributes(span.get("attributes")),
                    resource=resource,
                    name=name_of(span, "name"),
                    end=first(span, "endTimeUnixNano", "end_time_unix_nano"),
                    parent_id=parent,
                    root=parent is None,
                    linked_trace=hex_id(first(link, "traceId", "trace_id")),
                    ok=status.get("code") in _OK_CODES,
                    remote_parent=isinstance(flags, int) and bool(flags & REMOTE_PARENT),
                    error=_error(status),
                    events=_events(span),
                    nanoseconds=True,
                    dropped_attributes=first(span, *_DROPPED) not in (None, 0, "0"),
                )


def _flat_span(span: Fields) -> RawSpan:
    return RawSpan(
        trace_id=hex_id(span["context"]["trace_id"]),
        span_id=hex_id(span["context"]["span_id"]),
        start=span.get("start_time"),
        attributes={"openinference.span.kind": span.get("span_kind"), **_attributes(span["attributes"])},
        resource=_attributes(fields_of(span.get("resource")).get("attributes")),
        name=name_of(span, "name"),
        end=span.get("end_time"),
        parent_id=hex_id(span.get("parent_id")),
        root=hex_id(span.get("parent_id")) is None,
        ok=(fields_of(span.get("status")) or span).get("status_code") in _OK_CODES,
        error=_error(fields_of(span.get("status")) or span),
        events=_events(span),
    )


def _logs(document: Fields) -> Iterator[Log]:
    for batch in objects_of(first(document, *_RESOURCE_LOGS)):
        resource = _attributes(fields_of(batch.get("resource")).get("attributes"))
        for scope in objects_of(first(batch, *_SCOPE_LOGS)):
            for log in objects_of(first(scope, *_LOG_RECORDS)):
                times = (log.get(key) for key in ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano"))
                yield Log(
                    name_of(log, "eventName", "event_name"),
                    hex_id(first(log, "traceId", "trace_id")),
                    hex_id(first(log, "spanId", "span_id")),
                    next((time for time in times if time not in (None, 0, "0")), None),
                    _attributes(log.get("attributes")),
                    _value(log.get("body"), _DEPTH),
                    resource,
                )


def _error(status: Fields) -> str | None:
    if first(status, "code", "status_code") in _ERROR_CODES:
        return name_of(status, "message", "description", "status_message") or ""
    return None


def _events(span: Fields) -> list[tuple[str, Fields]]:
    events = objects_of(span.get("events"))
    return [(name_of(event, "name") or "", _attributes(event.get("attributes"))) for event in events]


def _attributes(given: object, depth: int = _DEPTH) -> Fields:
    if isinstance(given, dict):
        return given
    return {
        str(pair.get("key")): value["stringValue"]
        if type(value := pair.get("value")) is dict and "stringValue" in value  # as nearly all are
        else _value(value, depth)
        for pair in objects_of(given)
    }


def _value(given: object, depth: int) -> Any:
    if not isinstance(given, dict):
        return given
    for key, value in given.items():
        if key in _SCALARS or key in _SNAKE_SCALARS:
            return value
        if depth and key in ("arrayValue", "array_value"):
            return [_value(item, depth - 1) for item in list_of(fields_of(value).get("values"))]
        if depth and key in ("kvlistValue", "kvlist_value"):
            return _attributes(fields_of(value).get("values"), depth - 1)
    return None
