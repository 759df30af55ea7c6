"""Jaeger's own JSON, as its interface downloads a trace."""

from collections.abc import Iterator

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.conventions import RawSpan, read_span
from openworld.flows.formats.traces.otlp import hex_id
from openworld.flows.formats.traces.values import Fields, fields_of, name_of, objects_of
from openworld.schemas.records import Record

_TRACE_ID_DIGITS = 32  # Jaeger drops leading zeros, which a score for the trace will have


def matches(document: Fields) -> bool:
    return "traceID" in document and (isinstance(document.get("spans"), list) or "spanID" in document)


def read(document: Fields, reading: Reading) -> Iterator[Record]:
    processes = fields_of(document.get("processes"))
    for span in objects_of(document.get("spans")) if "spans" in document else [document]:
        process = fields_of(span.get("process") or processes.get(name_of(span, "processID") or ""))
        tags = _tags(span.get("tags"))
        trace_id = hex_id(span.get("traceID") or document.get("traceID"))
        parents = [
            r for r in objects_of(span.get("references")) if r.get("traceID") in (None, span.get("traceID"))
        ]
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        logs = [_tags(log.get("fields")) for log in objects_of(span.get("logs"))]
        raw = RawSpan(
            trace_id=trace_id and trace_id.zfill(_TRACE_ID_DIGITS),
            span_id=hex_id(span.get("spanID")),
            start=span.get("startTime"),
            attributes=tags,
            resource={**_tags(process.get("tags")), "service.name": process.get("serviceName")},
            name=name_of(span, "operationName"),
            parent_id=hex_id(parents[0].get("spanID") if parents else span.get("parentSpanID")),
            ok=tags.get("otel.status_code") == "OK",
            root=not parents and hex_id(span.get("parentSpanID")) is None,
            error=name_of(tags, "otel.status_description") or "" if failed else None,
            events=[(name_of(log, "event") or "", log) for log in logs],
        )
        yield from read_span(raw, reading)


def _tags(given: object) -> Fields:
    return {str(tag.get("key")): tag.get("value") for tag in objects_of(given)}
