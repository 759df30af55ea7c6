"""Cutting JSON into documents: the items of an array, or values one after another, laid out in any way.

ijson stops for good at a broken item, a trailing comma or NaN. It also gives neither an item's line nor
its bytes, and default ids and bookmarks are made of those.
"""

import re
import sys
from collections.abc import Generator, Iterable, Iterator
from itertools import chain

from openworld.flows.formats import sizes
from openworld.flows.formats.frames import Frame, Frames, too_long
from openworld.flows.formats.jsonl import MAX_NESTING, is_json, object_in
from openworld.flows.formats.rejects import KEPT_BYTES

_GAP = re.compile(rb"(?:[\s,\x1e]|\xef\xbb\xbf)*+")
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\.)*+")*+')
_TO_QUOTE = re.compile(rb'(?:[^"\\\n]++|\\[\s\S])*+')
_STRAY_ITEM = re.compile(rb'(?:"(?:[^"\\\n]++|\\.?)*+"?|[^,\]\n"]++)++')
_STRAY_LINE = re.compile(rb"[^\n]++")
_COMMENTS = (b"//", b"```")
_KEY = re.compile(rb'("[^"\\]*")\s*:\s*\Z')
_LINE_BYTES = 4 << 20
_LOOK_BACK = 256  # bytes: more than any indentation or key
_QUOTE, _BACKSLASH, _OBJECT, _ARRAY, _ARRAY_END = b'"\\{[]'


class DocumentFramer:
    """Follows brackets and strings only, so a broken document spoils no other."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = bytearray()  # starts with the open document
        self._line = 1  # of the buffer's start
        self._position = 0
        self._indent = b"\n"  # the white space before the open document, from its line's start
        self._in_array = False
        self._first_item = False
        self._wrapper: bytes | None = None  # the key of an array that is read out of a huge object
        self._in_wrapper: bool
        self._start_document()

    def frames(self, chunks: Iterable[bytes]) -> Frames:
        for chunk in chain(chunks, [b"\n"]):
            yield from self.feed(chunk)
            yield None
        if self._depth:
            self._at = len(self._buffer)
            yield self._cut(self._fault)
        elif self._in_array:
            yield self._cut("invalid JSON: the array is not closed, so the file may be cut short")

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        self._buffer += chunk
        while self._depth or (yield from self._seek_document()):
            if not (self._depth or self._in_array or self._in_wrapper) and self._buffer.startswith(b'{"'):
                # Most documents are one line, and the library finds that out much sooner than a scan.
                end = self._buffer.find(b"\n", 0, min(self._limit, _LINE_BYTES))
                if end < 0 and len(self._buffer) < min(self._limit, _LINE_BYTES):
                    return
                if end > 0 and is_json(self._buffer[:end]):
                    self._at = end
                    yield self._cut(None)
                    continue
            if not self._scan():
                return
            if frame := self._finish_document():
                yield frame

    def _start_document(self) -> None:
        self._at = self._depth = 0
        self._room = sizes.memory_budget(self._limit)
        self._in_string = self._in_wrapper = False
        self._kinds = bytearray(MAX_NESTING + 1)  # the opening bracket at each depth
        self._inner_array = 0  # where the latest array directly inside the document opened
        self._too_long: tuple[int, bytes] | None = None  # its line and its start

    @property
    def _fault(self) -> str | None:
        return too_long("document", self._limit) if self._too_long else None

    def _seek_document(self) -> Generator[Frame, None, bool]:
        """Pass over what lies between documents, and tell whether one starts."""
        while True:
            gap = self._drop(_end(_GAP, self._buffer, 0))
            self._indent = gap[gap.rfind(b"\n") :] if b"\n" in gap else (self._indent + gap)[:_LOOK_BACK]
            if not self._buffer:
                return False
            first = self._buffer[0]
            if first == (_ARRAY_END if self._in_array else _ARRAY):
                self._drop(1)
                self._in_array = self._first_item = not self._in_array
                if self._wrapper:
                    self._wrapper, self._in_wrapper = None, True
                    self._buffer[:0] = b"{"
            elif first in b"{[":
                return True
            else:
                stray = _STRAY_ITEM if self._in_array else _STRAY_LINE
                end = _end(stray, self._buffer, 0, KEPT_BYTES)
                if end == len(self._buffer):
                    return False
                self._at = end
                if not (frame := self._cut(None)).content.startswith(_COMMENTS):
                    yield frame

    def _scan(self) -> bool:
        """Go on through the open document, and tell whether its end has come."""
        buffer = self._buffer
        while True:
            self._at = _end(_TO_QUOTE if self._in_string else _TO_BRACKET, buffer, self._at)
            if self._at >= self._limit and self._overflow():
                return True
            if self._at == len(buffer) or buffer[self._at] == _BACKSLASH:
                return False
            mark = buffer[self._at]
            if self._in_string or mark == _QUOTE:  # a line's end closes a string that a writer left open
                self._in_string = not self._in_string
            elif mark not in b"{[":
                self._depth -= 1
            elif mark == _OBJECT and self._depth and self._starts_another():
                return True
            else:
                self._depth += 1
                self._room -= 0 if self._too_long else sizes.CONTAINER_BYTES
                if self._room < 0:  # even to find its end would take minutes
                    raise sizes.too_many_values(self._limit)
                self._kinds[min(self._depth, MAX_NESTING)] = mark
                if self._depth == 2:
                    self._inner_array = self._at
            self._at += 1
            if not self._depth:
                return True

    def _starts_another(self) -> bool:
        """A brace right under the document's own, unless it is an array's item, shows that it broke off."""
        if not self._buffer.endswith(self._indent, 0, self._at):
            return False
        before = self._buffer[max(0, self._at - _LOOK_BACK) : self._at].rstrip()[-1:]
        return self._kinds[min(self._depth, MAX_NESTING)] == _OBJECT or before not in b"[,"

    def _overflow(self) -> bool:
        """Turn to the items of a wrapper such as {"data": [...]}, or else stop holding the document."""
        start = self._inner_array
        if not (self._in_array or self._too_long) and self._depth > 1 and self._kinds[1:3] == b"{[":
            key = _KEY.search(self._buffer[max(0, start - _LOOK_BACK) : start])
            if key and self._buffer[start + 1 : start + _LOOK_BACK].lstrip().startswith(b"{"):
                self._wrapper, self._in_array, self._first_item = bytes(key[1]), True, False
                self._at, self._in_wrapper = start + 1, True
                return True
        self._too_long = self._too_long or (self._line, bytes(self._buffer[: min(self._limit, KEPT_BYTES)]))
        self._at -= len(self._drop(max(0, self._at - _LOOK_BACK)))
        return False

    def _finish_document(self) -> Frame | None:
        first, self._first_item = self._first_item, False
        if self._in_wrapper:  # what a wrapper holds beside its array
            self._drop(self._at)
            self._start_document()
            return None
        if first and _is_chat_message(self._buffer[: self._at]):  # then the array is one transcript
            self._buffer[:0] = b"["
            self._in_array = False
            self._start_document()
            self._at = self._depth = 1
            self._kinds[1] = _ARRAY
            return None
        return self._cut(self._fault)

    def _cut(self, fault: str | None) -> Frame:
        line = self._line
        content = self._drop(self._at).rstrip()
        if self._too_long:
            line, content = self._too_long
        elif self._wrapper and content.startswith(b"{"):
            content = b"{%s:[%s]}" % (self._wrapper, content)
        self._position = max(line, self._position + 1)
        self._start_document()
        return Frame(self._position, content, fault)

    def _drop(self, length: int) -> bytes:
        dropped = bytes(self._buffer[:length])
        del self._buffer[:length]
        self._line += dropped.count(b"\n")
        return dropped


def _end(pattern: re.Pattern[bytes], buffer: bytearray, start: int, stop: int = sys.maxsize) -> int:
    match = pattern.match(buffer, start, stop)
    assert match
    return match.end()


def _is_chat_message(content: bytearray) -> bool:
    item = object_in(content) if b'"role"' in content else {}
    return "role" in item and ("content" in item or "parts" in item)
