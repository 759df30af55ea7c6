"""Reads files as one log: all that they hold goes to a spool, and comes back in order of time."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from openworld.flows.counters import Counters
from openworld.flows.sources.bookmarks import Bookmark, Unread
from openworld.flows.sources.fragments import FragmentReader
from openworld.flows.sources.readers import CHUNK_BYTES, FileReader
from openworld.flows.sources.spool import Spool
from openworld.flows.sources.spread import Spread
from openworld.schemas.errors import OpenworldError
from openworld.schemas.records import FromFiles, Preview, Record, Span


class Merge:
    """`add` each file, and then take the `records`. Both yield often, so that a run can stop."""

    def __init__(self, spool: Spool, counters: Counters, spread: Spread | None) -> None:
        self._spool = spool
        self._counters = counters
        self._spread = spread
        self._parts: list[Unread] = []
        self._bookmarks: dict[bytes, Bookmark] = {}  # that hold the parts, by digest
        self._bytes = 0

    def add(self, reader: FileReader | FragmentReader) -> Iterator[list[Record]]:
        """Take what an interrupted run left of the file, and then what is new in it."""
        start = reader.position
        if isinstance(reader, FragmentReader):
            yield from self._add_part(Unread(), [reader.read() or []])
        else:
            for bookmark in reader.interrupted:
                if self._bookmarks.setdefault(bookmark.digest, bookmark) is bookmark:
                    yield from self._resume(reader, bookmark)
                    start = 0
            part = Unread(start=reader.place, followed=reader.follows)
            yield from self._add_part(part, iter(reader.read_ahead, None))
            if bookmark_now := reader.mark(part):
                self._bookmarks[bookmark_now.digest] = bookmark_now
        self._counters.bytes_read += start
        self._bytes += reader.position - start

    def records(self, *, whole_traces: bool) -> Iterator[Sequence[FromFiles]]:
        """`whole_traces` says that the files will not grow."""
        if self._spread:
            self._spread.check()
        order = self._spool.order()
        if all(part.left == part.count for part in self._parts):  # to give one again changes nothing
            yield from ([Preview(outcome)] for outcome in self._spool.previews())
        batch: list[FromFiles] = []
        done, full, before = 0, CHUNK_BYTES, self._counters.bytes_read
        for row, size, kind, part, number, last in order:
            done += size
            if self._parts[part].take(number):
                record = self._spool.load(row, size, kind, part)
                ends_trace = last and whole_traces and isinstance(record, Span)
                batch.append(replace(record, last=True) if ends_trace else record)
            if batch and done >= full:
                self._counters.bytes_read = before + self._bytes * done // self._spool.size
                yield batch
                batch, full = [], done + CHUNK_BYTES
        # Only now, because the order of what is left depends on the records that have been given.
        for bookmark in self._bookmarks.values():
            bookmark.unread.clear()
        self._counters.bytes_read = before + self._bytes
        yield batch

    def _resume(self, reader: FileReader, bookmark: Bookmark) -> Iterator[list[Record]]:
        for part in bookmark.unread:
            if not any(part is other for other in self._parts):
                self._counters.skipped -= part.left
                yield from self._add_part(part, reader.read_again(part, bookmark.size))

    def _add_part(self, part: Unread, batches: Iterable[list[Record]]) -> Iterator[list[Record]]:
        self._parts.append(part)
        self._spool.start_part()
        count = 0
        for records in batches:
            if records:
                self._spool.add(records)
            count += len(records)
            if self._spread:
                self._spread.count(records)
            yield []
        part.resize(count)


@contextmanager
def merging(counters: Counters, spread: Spread | None = None) -> Iterator[Merge]:
    spool = Spool()
    try:
        yield Merge(spool, counters, spread)
    except sqlite3.Error as error:
        raise OpenworldError(
            f"cannot sort the input in the temporary folder: {error}. Set TMPDIR to a folder with more room"
        ) from None
    finally:
        spool.close()
