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
