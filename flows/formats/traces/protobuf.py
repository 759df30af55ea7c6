"""One message of OTLP protobuf to records."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.sizes import bounded
from openworld.flows.formats.traces.conventions import RawSpan, read_span
from openworld.flows.formats.traces.logs import Log, log_spans
from openworld.flows.formats.traces.otlp import REMOTE_PARENT
from openworld.flows.formats.traces.values import Fields, name_of
from openworld.flows.formats.traces.wire import check_size
from openworld.schemas.errors import BadRecordError
from openworld.schemas.records import Record

if TYPE_CHECKING:
    from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

_Signal = TypeVar("_Signal", "TracesData", "LogsData")

_OK, _ERROR = 1, 2
_TRACE_ID_BYTES = 16


def read_otlp_protobuf(message: bytes, reading: Reading) -> list[Record]:
    """Read the traces or the log events of one message."""
    # These are slow to import, and most runs never get here. Each has the bytes of an export request.
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    # Nothing in a message says which signal it holds. Logs read as traces fail, or have no ids.
    traces, logs = _decoded(TracesData, message, reading), None
    if traces is None or not any(span.trace_id for span in _spans(traces)):
        logs = _decoded(LogsData, message, reading)
    if logs is not None and (traces is None or any(log.time or log.name for log in _logs(logs))):
        spans = log_spans(_logs(logs))
    elif traces is not None:
        spans = _spans(traces)
    else:
        raise BadRecordError("not OTLP protobuf: it is damaged, cut short or of another kind")
    records = (record for span in spans for record in read_span(span, reading))
    return bounded(records, reading.most_records, reading.origin)


def _decoded(kind: type[_Signal], message: bytes, reading: Reading) -> _Signal | None:
    from google.protobuf.message import DecodeError

    with suppress(DecodeError, ValueError):
        check_size(message, kind.DESCRIPTOR, reading.most_records)
        return kind.FromString(message)
    return None


def _spans(traces: "TracesData") -> Iterator[RawSpan]:
    for batch in traces.resource_spans:
        resource = _attributes(batch.resource.attributes)
        for span in (span for scope in batch.scope_spans for span in scope.spans):
            texts = {"name": span.name, "error": span.status.message}
            yield RawSpan(
                trace_id=_trace_id(span.trace_id),
                span_id=span.span_id[:_TRACE_ID_BYTES].hex(),
                start=span.start_time_unix_nano,
                attributes=_attributes(span.attributes),
                resource=resource,
                name=name_of(texts, "name"),
                end=span.end_time_unix_nano,
                parent_id=span.parent_span_id[:_TRACE_ID_BYTES].hex() or None,
                linked_trace=_trace_id(span.links[0].trace_id) if span.links else None,
                ok=span.status.code == _OK,
                root=not any(span.parent_span_id),
                remote_parent=bool(span.flags & REMOTE_PARENT),
                error=name_of(texts, "error") or "" if span.status.code == _ERROR else None,
                events=[(event.name, _attributes(event.attributes)) for event in span.events],
                nanoseconds=True,
                dropped_attributes=span.dropped_attributes_count > 0,
            )


def _logs(logs: "LogsData") -> Iterator[Log]:
    for batch in logs.resource_logs:
        resource = _attributes(batch.resource.attributes)
        for log in (log for scope in batch.scope_logs for log in scope.log_records):
            time = log.time_unix_nano or log.observed_time_unix_nano
            attributes, body = _attributes(log.attributes), _value(log.body)
            yield Log(
                log.event_name, _trace_id(log.trace_id), log.span_id.hex(), time, attributes, body, resource
            )


def _trace_id(given: bytes) -> str | None:
    return given.hex() if any(given) and len(given) <= _TRACE_ID_BYTES else None


def _attributes(pairs: "Iterable[KeyValue]") -> Fields:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: "AnyValue") -> Any:
    """Protobuf's parser has already limited the nesting."""
    match value.WhichOneof("value"):
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "string_value" | "int_value" | "double_value" | "bool_value" as kind:
            return getattr(value, kind)
    return None
