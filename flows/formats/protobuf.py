"""Cutting OTLP protobuf into messages, which the protobuf library reads only when they are whole."""

import re
from collections.abc import Iterable

from openworld.flows.formats.frames import Frame, Frames, too_long
from openworld.schemas.errors import BadRecordError

_RESOURCE_SPANS = b"\n"  # the tag of a message's only field. Each entry of it is a message in its own right
_PREFIX_BYTES = 4  # the Collector's file exporter writes each message's length first
_VARINT_BYTES = 10
# Perhaps a length, then that tag, the entry's length as a varint, and the tag of the entry's first field.
_START = re.compile(rb"(?:[\0-\x09]...)?\n[\x80-\xff]{0,4}[\0-\x7f][\n\x12]", re.DOTALL)
CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a]")


def looks_like_otlp_protobuf(head: bytes) -> bool:
    """The first tag is also a line feed, so the bytes must not be text."""
    return bool(_START.match(head) and CONTROL_BYTE.search(head[:512]))


def cut_messages(chunks: Iterable[bytes], limit: int) -> Frames:
    buffer, number = bytearray(), 0
    for chunk in chunks:
        buffer += chunk
        while extent := _extent(buffer):
            start, end = extent
            if end - start > limit:  # after a bad length, nothing tells where a message starts
                raise BadRecordError(f"{too_long('message', limit)}, or is damaged. The rest is not read")
            if end > len(buffer):
                break
            number += 1
            if content := bytes(buffer[start:end]):
                yield Frame(number, content)
            del buffer[:end]
        yield None
    if buffer:
        yield Frame(number + 1, bytes(buffer), "the protobuf message is cut short")


def _extent(buffer: bytearray) -> tuple[int, int] | None:
    """Return where the first message starts and ends, once its length has come."""
    if buffer[:1] != _RESOURCE_SPANS:
        length = int.from_bytes(buffer[:_PREFIX_BYTES])
        return (_PREFIX_BYTES, _PREFIX_BYTES + length) if len(buffer) >= _PREFIX_BYTES else None
    length = 0
    for index, byte in enumerate(buffer[1 : 1 + _VARINT_BYTES]):
        length |= (byte & 0x7F) << (7 * index)
        if byte < 0x80 or index + 1 == _VARINT_BYTES:
            return 0, index + 2 + length
    return None
