"""Reads files as one log: all that they hold goes to a spool, and comes back in order of time."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from openworld.flows.counters import Counters
from openworld.flows.sources.bookmarks import Bookmark, Unread
from openworld.flows.sources.readers import FileReader, until_idle
from openworld.flows.sources.spool import Spool
from openworld.flows.sources.spread import Spread
from openworld.schemas.errors import OpenworldError
from openworld.schemas.records import FromFiles, Preview, Record, Span

BATCH_BYTES = 16 << 10


class Merge:
    """`add` each file, and then take the `records`. Both yield often, so that a run can stop."""

    def __init__(self, spool: Spool, counters: Counters, spread: Spread | None) -> None:
        self._spool = spool
        self._counters = counters
        self._spread = spread
        self._parts: list[Unread] = []
        self._bookmarks: dict[bytes, Bookmark] = {}  # that hold the parts, by digest

    def add(self, reader: FileReader) -> Iterator[list[Record]]:
        """Take what an interrupted run left of the file, and then what is new in it."""
        prefix = reader.prefix
        for bookmark in prefix.interrupted:
            if self._bookmarks.setdefault(bookmark.digest, bookmark) is bookmark:
                for part in [part for part in bookmark.unread if part not in self._parts]:
                    self._counters.skipped -= part.left
                    yield from self.add_part(until_idle(reader.read_again(part, bookmark.size)), part)
        part = Unread(start=prefix.place.copy(), followed=reader.follows)
        yield from self.add_part(until_idle(reader), part)
        if marked := prefix.mark(part):
            self._bookmarks[marked.digest] = marked

    def add_part(self, batches: Iterable[list[Record]], part: Unread) -> Iterator[list[Record]]:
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

    def records(self, *, whole_traces: bool) -> Iterator[Sequence[FromFiles]]:
        """`whole_traces` says that the files will not grow."""
        if self._spread:
            self._spread.check()
        order, counters = self._spool.order(), self._counters
        if all(part.left == part.count for part in self._parts):  # to give one again changes nothing
            yield from ([Preview(outcome)] for outcome in self._spool.previews())
        batch: list[FromFiles] = []
        done, full = 0, BATCH_BYTES
        for row, size, kind, part, number, last in order:
            done += size
            if self._parts[part].take(number):
                record = self._spool.load(row, size, kind, part)
                ends_trace = last and whole_traces and isinstance(record, Span)
                batch.append(replace(record, last=True) if ends_trace else record)
            if batch and done >= full:
                counters.bytes_read = (counters.bytes_total or 0) * done // self._spool.size
                yield batch
                batch, full = [], done + BATCH_BYTES
        # Only now, because the order of what is left depends on the records that have been given.
        for bookmark in self._bookmarks.values():
            bookmark.unread.clear()
        counters.bytes_read = counters.bytes_total or 0
        yield batch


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
