"""A frame is one record's bytes, cut from a stream and not yet understood."""

from collections.abc import Iterable
from typing import Protocol

from openworld.schemas.base import Value
from openworld.schemas.errors import BadRecordError

_TOO_LONG = "is too long: over"


class Frame(Value, frozen=True):
    position: int  # its line, or its number where lines mean nothing. It rises with every frame
    content: bytes
    fault: str | None = None  # why it is unusable, if that shows already

    @property
    def is_whole(self) -> bool:
        return _TOO_LONG not in (self.fault or "")


class Framer(Protocol):
    """Takes a stream in chunks, in bounded memory. The frames do not depend on the chunks' sizes."""

    def feed(self, chunk: bytes) -> Iterable[Frame]: ...

    def leftover(self) -> Iterable[Frame]:
        """End the stream, and return what was still open. More bytes might have changed it."""


class UnreadableError(BadRecordError):
    """The rest of the source needs an option that the user has not given."""


def too_long(what: str, limit: int, setting: str) -> str:
    return f"the {what} {_TOO_LONG} {limit:,} bytes (limits.{setting})"


class LineFramer:
    """Gives lines without their endings. One over `limit` is cut short, and has `fault`."""

    def __init__(self, limit: int, fault: str, *, keep_blank: bool = False) -> None:
        self._limit = limit
        self._fault = fault
        self._keep_blank = keep_blank
        self._held = bytearray()
        self._number = 0

    def feed(self, chunk: bytes) -> list[Frame]:
        if not (self._keep_blank or self._held or chunk.strip(b"\n")):  # gzip can hold millions of these
            self._number += len(chunk)
            return []
        *ended, rest = chunk.split(b"\n")
        if ended:
            self._hold(ended[0])
            ended[0] = bytes(self._held)
            self._held.clear()
        self._hold(rest)
        first, self._number = self._number + 1, self._number + len(ended)
        return [
            self._frame(number, line)
            for number, line in enumerate(ended, first)
            if self._keep_blank or line.strip() or len(line) > self._limit + 1
        ]

    def leftover(self) -> list[Frame]:
        return self.feed(b"\n") if self._held else []

    def _frame(self, number: int, line: bytes) -> Frame:
        line = line.removesuffix(b"\r")
        if len(line) > self._limit:
            return Frame(number, line[: self._limit], self._fault)
        return Frame(number, line)

    def _hold(self, piece: bytes) -> None:
        # Two more than the limit: a carriage return does not count, and one byte shows the excess.
        self._held += piece[: self._limit + 2 - len(self._held)]
