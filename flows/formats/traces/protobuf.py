"""One message of OTLP protobuf to records, by way of the document that its JSON would be."""

from contextlib import suppress
from functools import cache
from typing import Any

from openworld.flows.formats import sizes
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces import otlp
from openworld.schemas.errors import BadRecordError
from openworld.schemas.records import Record

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def read_otlp_protobuf(message: bytes, reading: Reading) -> list[Record]:
    """Read the traces or the log events of one message."""
    # These are slow to import, and most runs never get here. Each has the bytes of an export request.
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    # Nothing in a message says which signal it holds. Logs read as traces fail, or have no ids.
    data = _decoded(TracesData, message)
    scopes = (scope for batch in data.resource_spans for scope in batch.scope_spans) if data else ()
    if not any(span.trace_id for scope in scopes for span in scope.spans):
        logs = _decoded(LogsData, message)
        scopes = (scope for batch in logs.resource_logs for scope in batch.scope_logs) if logs else ()
        records = (log for scope in scopes for log in scope.log_records)
        marks = (log.time_unix_nano or log.observed_time_unix_nano or log.event_name for log in records)
        data = logs if any(marks) or not data else data
    if data is None:
        raise BadRecordError("not OTLP protobuf: it is damaged, cut short or of another kind")
    return sizes.bounded(otlp.read(_plain(data), reading), reading.most_records, reading.origin)


def _decoded(kind: Any, message: bytes) -> Any:
    from google.protobuf.message import DecodeError

    with suppress(DecodeError, ValueError):
        if len(message) * sizes.CONTAINER_BYTES // 2 > sizes.memory_budget(len(message)):
            _check_size(message, kind.DESCRIPTOR)
        return kind.FromString(message)
    return None


def _plain(message: Any) -> dict[str, object]:
    """The library's own conversion takes several times as long. Its parser has limited the nesting."""
    plain: dict[str, object] = {}
    for field, value in message.ListFields():
        if field.message_type is None:
            plain[field.name] = value.hex() if isinstance(value, bytes) else value
        elif field.name == "attributes":
            plain[field.name] = {p.key: p.value.string_value or otlp.value_of(_plain(p.value)) for p in value}
        else:
            plain[field.name] = _plain(value) if hasattr(value, "ListFields") else list(map(_plain, value))
    return plain


def _check_size(message: bytes, kind: Any) -> None:
    """The library limits a message's depth, and not its breadth. Raise `ValueError` if it is no message."""
    room, at = sizes.memory_budget(len(message)), 0
    opened = [(len(message), kind)]  # each open message's end and type
    while at < len(message):
        while at >= opened[-1][0]:
            opened.pop()
        tag, at = _varint(message, at)
        length, at = (_FIXED_BYTES[tag & 7], at) if tag & 7 in _FIXED_BYTES else _varint(message, at)
        inner = tag & 7 == _DELIMITED and _inner_messages(opened[-1][1]).get(tag >> 3)
        if inner:
            opened.append((at + length, inner))
        elif tag & 7 in (_DELIMITED, *_FIXED_BYTES):
            at += length
        elif tag & 7 != _VARINT:
            raise ValueError("OTLP has no field of this wire type")
        if (room := room - (sizes.CONTAINER_BYTES if inner else sizes.SCALAR_BYTES)) < 0:
            raise sizes.too_many_values(len(message))


@cache
def _inner_messages(kind: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in kind.fields if field.message_type}


def _varint(message: bytes, at: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(message[at : at + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise ValueError("a number does not end")
