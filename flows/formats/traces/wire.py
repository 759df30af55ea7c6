"""Measuring a protobuf message before it is decoded. The library limits its depth, and not its breadth."""

from functools import cache
from typing import TYPE_CHECKING

from openworld.flows.formats import sizes

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_RECORDS = ("Span", "LogRecord")


def check_size(message: bytes, kind: "Descriptor", most_records: int) -> None:
    """Raise `TooLargeError` past a limit, and `ValueError` for bytes that are no such message."""
    room, records, at = sizes.memory_budget(len(message)), 0, 0
    opened = [(len(message), _parts(kind))]  # each open message's end, and its fields that are messages
    while opened:
        end, parts = opened[-1]
        if at > end:
            raise ValueError("a field runs past its message")
        if at == end:
            opened.pop()
            continue
        tag, at = _varint(message, at)
        room -= sizes.SCALAR_BYTES
        if tag & 7 == _VARINT:
            _, at = _varint(message, at)
        elif tag & 7 == _DELIMITED:
            length, at = _varint(message, at)
            if part := parts.get(tag >> 3):
                room -= sizes.CONTAINER_BYTES - sizes.SCALAR_BYTES
                opened.append((at + length, _parts(part)))
                if part.name in _RECORDS:
                    sizes.check_count(records := records + 1, most_records)
            else:
                at += length
        elif tag & 7 in _FIXED_BYTES:
            at += _FIXED_BYTES[tag & 7]
        else:
            raise ValueError("OTLP has no field of this wire type")
        if room < 0:
            raise sizes.too_many_values(len(message))


@cache
def _parts(kind: "Descriptor") -> "dict[int, Descriptor]":
    return {field.number: field.message_type for field in kind.fields if field.message_type}


def _varint(message: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    for byte in message[at : at + 10]:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number, at + shift // 7
    raise ValueError("a number does not end")
