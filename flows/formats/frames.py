"""A frame is one record's bytes, cut from a stream and not yet understood.

A framer takes a stream in chunks, in bounded memory, and its frames do not depend on the chunks' sizes.
After the last chunk it gives what was still open, which more bytes might have changed.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from openworld.schemas.base import Value
from openworld.schemas.errors import BadRecordError

_TOO_LONG = "is too long: over"
_RESOURCE_SPANS = b"\n"  # the tag of an OTLP message's only field. Each entry of it is a valid message
_PREFIX_BYTES = 4  # the Collector's file exporter writes each message's length first
_VARINT_BYTES = 10
# Perhaps a length, then that tag, the entry's length as a varint, and the tag of the entry's first field.
_START = re.compile(rb"(?:[\0-\x09]...)?\n[\x80-\xff]{0,4}[\0-\x7f][\n\x12]", re.DOTALL)
CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a]")


class Frame(Value, frozen=True):
    position: int  # its line, or its number where lines mean nothing. It rises with every frame
    content: bytes
    fault: str | None = None  # why it is unusable, if that shows already

    @property
    def is_whole(self) -> bool:
        return _TOO_LONG not in (self.fault or "")


Frames: TypeAlias = Iterator[Frame | None]  # None follows the frames of each chunk


def too_long(what: str, limit: int, setting: str = "document_bytes") -> str:
    return f"the {what} {_TOO_LONG} {limit:,} bytes (limits.{setting})"


def cut_lines(chunks: Iterable[bytes], limit: int, fault: str = "", *, keep_blank: bool = False) -> Frames:
    """Give lines without their endings. One over `limit` is cut short, and has `fault`."""
    held, count, fault = bytearray(), 0, fault or too_long("line", limit)
    for chunk in chain(chunks, [b"\n"]):
        if not (keep_blank or held or chunk.strip(b"\n")):  # gzip can hold millions of blank lines
            count, chunk = count + len(chunk), b""
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0], held = b"".join((held, lines[0])), bytearray()
        # Two more than the limit: a carriage return does not count, and one byte shows the excess.
        held += rest[: limit + 2 - len(held)]
        for number, line in enumerate(lines, count + 1):
            if len(content := line.removesuffix(b"\r")) > limit:
                yield Frame(number, content[:limit], fault)
            elif keep_blank or content.strip():
                yield Frame(number, content)
        count += len(lines)
        yield None


def looks_like_otlp_protobuf(head: bytes) -> bool:
    """The first tag is also a line feed, so the bytes must not be text."""
    return bool(_START.match(head) and CONTROL_BYTE.search(head[:512]))


def cut_messages(chunks: Iterable[bytes], limit: int) -> Frames:
    """Cut OTLP protobuf, since the protobuf library reads only whole messages."""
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
