"""Cutting OTLP protobuf into messages, which the protobuf library reads only when they are whole."""

import re
from collections.abc import Iterator

from openworld.flows.formats.frames import Frame, too_long

_RESOURCE_SPANS = 0x0A  # the tag of a message's only field. Each entry of it is a message in its own right
_PREFIX_BYTES = 4  # the Collector's file exporter writes each message's length first
_VARINT_BYTES = 10
# Perhaps a length, then that tag, the entry's length as a varint, and the tag of the entry's first field.
_START = re.compile(rb"(?:[\0-\x09]...)?\n[\x80-\xff]{0,4}[\0-\x7f][\n\x12]", re.DOTALL)
CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a]")


def looks_like_otlp_protobuf(head: bytes) -> bool:
    """The first tag is also a line feed, so the bytes must not be text."""
    return bool(_START.match(head) and CONTROL_BYTE.search(head[:512]))


class ProtobufFramer:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._number = 0
        self._prefixed: bool | None = None
        self._lost = False  # after a bad length, nothing tells where a message starts

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        if self._lost:
            return
        self._buffer += chunk
        while self._buffer and (extent := self._extent()):
            start, end = extent
            if end - start > self._limit:
                self._lost = True
                cause = too_long("message", self._limit, "document_bytes")
                yield self._cut(0, 1, f"{cause}, or is damaged. The rest is not read")
                self._buffer.clear()
            elif end > len(self._buffer):
                return
            elif (frame := self._cut(start, end, None)).content:
                yield frame

    def leftover(self) -> Iterator[Frame]:
        if self._buffer:
            yield self._cut(0, len(self._buffer), "the protobuf message is cut short")

    def _extent(self) -> tuple[int, int] | None:
        if self._prefixed is None:
            self._prefixed = self._buffer[0] != _RESOURCE_SPANS
        if self._prefixed:
            length = int.from_bytes(self._buffer[:_PREFIX_BYTES])
            return (_PREFIX_BYTES, _PREFIX_BYTES + length) if len(self._buffer) >= _PREFIX_BYTES else None
        length = 0
        for index, byte in enumerate(self._buffer[1 : 1 + _VARINT_BYTES]):
            length |= (byte & 0x7F) << (7 * index)
            if byte < 0x80:
                return 0, index + 2 + length
        return (0, self._limit + 1) if len(self._buffer) > _VARINT_BYTES else None

    def _cut(self, start: int, end: int, fault: str | None) -> Frame:
        content = bytes(self._buffer[start:end])
        del self._buffer[:end]
        self._number += 1
        return Frame(self._number, content, fault)
