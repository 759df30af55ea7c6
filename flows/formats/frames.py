"""A frame is one record's bytes, cut from a stream and not yet understood.

A framer takes a stream in chunks, in bounded memory, and its frames do not depend on the chunks' sizes.
After the last chunk it gives what was still open, which more bytes might have changed.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from openworld.schemas.base import Value

_TOO_LONG = "is too long: over"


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
