"""What has been read, remembered by content, so that a file is known under any name."""

import os
from collections import Counter
from collections.abc import Container, Iterator
from hashlib import sha256
from typing import Any

import msgspec

from openworld.flows.state import positions
from openworld.schemas.base import Value
from openworld.schemas.time import Seconds

HEAD_BYTES = 1024  # files are looked up by this much of their start, then compared in full
_BLOCK_BYTES = 1 << 20
_TAIL_BYTES = 1024  # how much of what was last read must still be in place, or the file was rewritten
# About 150 bytes of snapshot each. Past this the least recently met files are read again, and
# only their ids tell that they are repeats.
MAX_BOOKMARKS = 100_000


class OpenFrame(Value, frozen=True, array_like=True):
    """A frame that the file's end cut off, which more bytes may change."""

    digest: bytes
    rejects: int
    outcome_id: str | None = None  # of the outcome that it gave, which its next one replaces


class Place(msgspec.Struct, kw_only=True, array_like=True, forbid_unknown_fields=True):
    """How far a file's frames have been read."""

    through: int = 0  # the position of the last whole frame
    open_frames: dict[int, OpenFrame] = msgspec.field(default_factory=dict)  # by position
    records: int = 0
    last_time: Seconds | None = None
    layout: str | None = None
    usable: bool = False  # some record was more than a reject
    ended: bool = False  # the bytes hold nothing more
    rejects: int = 0  # among the records of whole frames

    def copy(self) -> "Place":
        return msgspec.structs.replace(self, open_frames=dict(self.open_frames))


class Unread(msgspec.Struct, kw_only=True, array_like=True, eq=False, forbid_unknown_fields=True):
    """The records from `start` to a bookmark, while a merge gives them in another order than the file's."""

    start: Place = msgspec.field(default_factory=Place)
    followed: bool = False  # so the bookmark's end was not taken for the file's
    count: int = 0
    given: bytearray = msgspec.field(default_factory=bytearray)  # a bit for each record

    @property
    def left(self) -> int:
        return self.count - int.from_bytes(self.given).bit_count()

    def resize(self, count: int) -> None:
        self.count = count
        self.given = self.given.ljust(count // 8 + 1, b"\0")

    def take(self, number: int) -> bool:
        """Note that a record is given, and return False if it had been."""
        index, bit = number // 8, 1 << number % 8
        is_new = not self.given[index] & bit
        self.given[index] |= bit
        return is_new


class Bookmark(Value, frozen=True, kw_only=True, array_like=True):
    """Says that any file whose first `size` bytes have this digest has been read up to `place`."""

    head: bytes
    size: int
    digest: bytes
    source: str
    place: Place
    at_end: bool  # the file ended here, so copies of this very length may turn up
    unread: list[Unread] = msgspec.field(default_factory=list)  # the exceptions, until their merge ends


def head_key(start: bytes) -> bytes:
    """Return the lookup key of content that begins with `start`. All short contents share one."""
    return sha256(start[:HEAD_BYTES]).digest()[:8] if len(start) >= HEAD_BYTES else b""


def _to_v3(bookmarks: list[Any]) -> list[Any]:
    """Version 2 counted the records that a sort had given, which their ids now tell as repeats.

    It also kept the open frames' rejects apart from their digests.
    """
    for bookmark in bookmarks:
        place = bookmark[4]
        rejects = place.pop(9) if len(place) > 9 else {}
        place[1] = {position: (digest, rejects.get(position, 0)) for position, digest in place[1].items()}
        del place[3]
    return bookmarks


class Bookmarks:
    def __init__(self, snapshot: bytes | None = None) -> None:
        self.is_new = snapshot is None
        self._by_digest: dict[bytes, Bookmark] = {}  # least recently met first
        self._sizes: dict[bytes, Counter[int]] = {}  # per head, how many bookmarks have each size
        for bookmark in positions.decode(snapshot, list[Bookmark], _to_v3) if snapshot else ():
            self.add(bookmark)

    def snapshot(self) -> bytes:
        return positions.encode(list(self._by_digest.values()))

    def has_given(self) -> bool:
        """Tell whether any record of any file has been given."""
        return any(
            not each.unread or any(part.left < part.count for part in each.unread)
            for each in self._by_digest.values()
        )

    def add(self, bookmark: Bookmark) -> None:
        self.remove(bookmark)
        self._by_digest[bookmark.digest] = bookmark
        self._sizes.setdefault(bookmark.head, Counter())[bookmark.size] += 1
        if len(self._by_digest) > MAX_BOOKMARKS:
            self.remove(next(iter(self._by_digest.values())))

    def remove(self, bookmark: Bookmark) -> None:
        if self._by_digest.pop(bookmark.digest, None) is None:
            return
        sizes = self._sizes[bookmark.head]
        sizes[bookmark.size] -= 1
        if not sizes[bookmark.size]:
            del sizes[bookmark.size]
        if not sizes:
            del self._sizes[bookmark.head]

    def finish(self, parts: Container[Unread]) -> None:
        """Note that all the records of these parts have been given."""
        for bookmark in self._by_digest.values():
            if bookmark.unread:
                bookmark.unread[:] = [part for part in bookmark.unread if part not in parts]

    def get(self, digest: bytes) -> Bookmark | None:
        return self._by_digest.get(digest)

    def sizes(self, start: bytes) -> list[int]:
        """Return the sizes at which a file that begins with `start` may have a bookmark."""
        return sorted({*self._sizes.get(b"", ()), *self._sizes.get(head_key(start), ())})


class Prefix:
    """The bytes of one open file that have been read, the place that they lead to, and their bookmark."""

    def __init__(self, descriptor: int, source: str, bookmarks: Bookmarks) -> None:
        self.descriptor = descriptor
        self.source = source
        self._bookmarks = bookmarks
        self._hash = sha256()
        found = list(self._matching())
        if start := found[-1] if found else None:
            bookmarks.add(start)  # as the most recently met
        self.unread = [(each.size, part) for each in found for part in each.unread]  # of interrupted runs
        self.size = start.size if start else 0
        self._marked = start.place if start else Place()
        self.place = self._marked.copy()  # its reader moves it on
        self._head = os.pread(descriptor, min(self.size, HEAD_BYTES), 0)
        tail_size = min(self.size, _TAIL_BYTES)
        self._tail = os.pread(descriptor, tail_size, self.size - tail_size)
        # The bookmark to take back on moving on. One where a file ended stays, for copies of that file.
        self._bookmark = start if start and not start.at_end and start.source == source else None

    def _matching(self) -> Iterator[Bookmark]:
        """Yield the file's bookmarks in order, and hash its bytes up to the last."""
        running, position = sha256(), 0
        for size in self._bookmarks.sizes(os.pread(self.descriptor, HEAD_BYTES, 0)):
            while block := os.pread(self.descriptor, min(size - position, _BLOCK_BYTES), position):
                running.update(block)
                position += len(block)
            if position < size:
                return
            if bookmark := self._bookmarks.get(running.digest()):
                self._hash = running.copy()
                yield bookmark

    @property
    def rejects(self) -> int:
        """Those of the open frames count unless the file has grown, which may have mended them."""
        open_frames = self.place.open_frames.values() if self.at_end else ()
        return self.place.rejects + sum(frame.rejects for frame in open_frames)

    @property
    def at_end(self) -> bool:
        return self.size >= os.fstat(self.descriptor).st_size

    def was_rewritten(self) -> bool:
        """Tell whether the file was cut or overwritten since the last read."""
        head = os.pread(self.descriptor, len(self._head), 0)
        tail = os.pread(self.descriptor, len(self._tail), self.size - len(self._tail))
        return (head, tail) != (self._head, self._tail)

    def take(self, chunk: bytes, offset: int) -> None:
        piece = chunk[self.size - offset :]
        self._hash.update(piece)
        self.size += len(piece)
        self._head += piece[: HEAD_BYTES - len(self._head)]
        self._tail = (self._tail + piece[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def mark(self, *unread: Unread) -> None:
        """A file that gave only rejects has no bookmark, so that a run with other options reads it again."""
        if self.place == self._marked or not self.place.usable:
            return
        digest, self._marked = self._hash.digest(), self.place.copy()
        if self._bookmark and not self._bookmark.unread:
            self._bookmarks.remove(self._bookmark)
        self._bookmark = Bookmark(
            head=head_key(self._head),
            size=self.size,
            digest=digest,
            source=self.source,
            place=self._marked,
            at_end=self.at_end,
            unread=[*(same.unread if (same := self._bookmarks.get(digest)) else ()), *unread],
        )
        self._bookmarks.add(self._bookmark)
