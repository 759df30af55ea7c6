"""OTLP as JSON: the Collector's and Tempo's documents, log events, and the SDK's console output."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, starmap
from typing import Any, TypeAlias

from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.sizes import check_count
from openworld.flows.formats.traces.conventions import RawSpan, read_span
from openworld.flows.formats.traces.values import (
    Fields,
    fields_of,
    first,
    list_of,
    name_of,
    objects_of,
    short_name,
)
from openworld.schemas.base import derive_id
from openworld.schemas.records import Record

_REMOTE_PARENT = 0x200  # in a span's flags
_RESOURCE_SPANS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_SPANS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_RESOURCE_LOGS = ("resourceLogs", "resource_logs")
_SCOPE_LOGS = ("scopeLogs", "scope_logs")
_LOG_RECORDS = ("logRecords", "log_records")
_LOG_TIMES = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano")
_RESOURCE_METRICS = ("resourceMetrics", "resource_metrics")  # may share a file with traces, and say nothing
_LISTS = (*_RESOURCE_SPANS[:2], *_RESOURCE_LOGS, *_RESOURCE_METRICS)
_TRACE_ID, _SPAN_ID = ("traceId", "trace_id"), ("spanId", "span_id")
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count")
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR", "Error")
_OK_CODES = (1, "1", "STATUS_CODE_OK", "OK", "Ok")
_SCALARS = ("stringValue", "intValue", "doubleValue", "boolValue")
_SNAKE_SCALARS = ("string_value", "int_value", "double_value", "bool_value")
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)")
_BASE64_LENGTHS = (12, 24)  # of 8 and 16 bytes
_DEPTH = 12  # of an attribute's value: structured messages need about six

_Item: TypeAlias = tuple[Fields, Fields]  # a span or a log record, and its resource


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
    batches = [inner] if _has_scopes(inner) else objects_of(first(inner, *_RESOURCE_SPANS))
    spans = _items(batches, _SCOPE_SPANS, ("spans",))
    logs = _items(objects_of(first(inner, *_RESOURCE_LOGS)), _SCOPE_LOGS, _LOG_RECORDS)
    check_count(len(spans) + len(logs), reading.most_records)
    for raw in [_flat_span(inner)] if _is_flat(inner) else chain(starmap(_span, spans), _log_spans(logs)):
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


def _items(batches: list[Fields], scopes: tuple[str, ...], items: tuple[str, ...]) -> list[_Item]:
    found = []
    for batch in batches:
        resource = _attributes(fields_of(batch.get("resource")).get("attributes"))
        for scope in objects_of(first(batch, *scopes)):
            found += [(item, resource) for item in objects_of(first(scope, *items))]
    return found


def _span(span: Fields, resource: Fields) -> RawSpan:
    flags, status = span.get("flags"), fields_of(span.get("status"))
    parent, links = hex_id(first(span, "parentSpanId", "parent_span_id")), objects_of(span.get("links"))
    return RawSpan(
        trace_id=hex_id(first(span, *_TRACE_ID)),
        span_id=hex_id(first(span, *_SPAN_ID)),
        start=first(span, "startTimeUnixNano", "start_time_unix_nano"),
        attributes=_attributes(span.get("attributes")),
        resource=resource,
        name=name_of(span, "name"),
        end=first(span, "endTimeUnixNano", "end_time_unix_nano"),
        parent_id=parent,
        root=parent is None,
        linked_trace=hex_id(first(links[0], *_TRACE_ID)) if links else None,
        ok=status.get("code") in _OK_CODES,
        remote_parent=isinstance(flags, int) and bool(flags & _REMOTE_PARENT),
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


def _log_spans(logs: list[_Item]) -> Iterator[RawSpan]:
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
        trace_id, parent = hex_id(first(log, *_TRACE_ID)), hex_id(first(log, *_SPAN_ID))
        span_id, name = derive_id(parent, as_bytes([time, events])), events[0][0]  # the real span comes too
        yield RawSpan(
            trace_id, span_id, time, {}, resource, name, events=events, nanoseconds=True, logged_by=parent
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
        else value_of(value, depth)
        for pair in objects_of(given)
    }


def value_of(given: object, depth: int = _DEPTH) -> Any:
    if not isinstance(given, dict):
        return given
    for key, value in given.items():
        if key in _SCALARS or key in _SNAKE_SCALARS:
            return value
        if depth and key in ("arrayValue", "array_value"):
            return [value_of(item, depth - 1) for item in list_of(fields_of(value).get("values"))]
        if depth and key in ("kvlistValue", "kvlist_value"):
            return _attributes(fields_of(value).get("values"), depth - 1)
    return None
