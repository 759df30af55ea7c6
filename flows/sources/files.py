"""Files, folders and stdin as one source partition."""

import logging
import os
import time
from collections.abc import Container, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from select import select
from threading import Event
from typing import Self, TypeAlias

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.flows.counters import Counters
from openworld.flows.formats.parser import Parser
from openworld.flows.sources.bookmarks import Bookmarks, Prefix, Unread
from openworld.flows.sources.folders import Folders, open_events
from openworld.flows.sources.listing import Entry, Listing, fragment_day
from openworld.flows.sources.pacing import Allowance
from openworld.flows.sources.readers import FileReader, PipeReader, until_idle
from openworld.flows.sources.spool import BATCH_BYTES, Spool
from openworld.flows.sources.spread import Spread
from openworld.flows.system.disk import attempt
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import FilesEnd, FromFiles, Preview, Record, Span

_log = logging.getLogger("openworld")

# A larger batch embeds and stores faster. A smaller one shows progress and stops sooner.
_BATCH_RECORDS = 256
# Once a run has read this many, a request of at most so many characters counts as a part of a record.
_BACKLOG_RECORDS, _SHORT_TEXT, _SHORT_WEIGHT = 2_048, 200, 0.25
_SPAN_WEIGHT = 0.05  # likewise, since it takes many to make an outcome
_BATCH_CHUNKS = 256
_IDLE = timedelta(milliseconds=20)  # how long a record may wait to be noticed
_SCAN_SECONDS = 0.25  # between looks at followed files
_FILES_PER_SCAN = 250  # for each so many listed files, one more scan looks only at the open ones
_OPEN_FILES = 64  # followed files kept open. Another is found again by hashing what was read of it
_LINGER_SECONDS = 5  # a writer may go on with a rotated file for this long
# A state's first pipe is checked on this many records, or on those that come within this time.
_CHECKED_RECORDS, _CHECKED_SECONDS = 2_000, 0.5

_Inode: TypeAlias = tuple[int, int]  # with its device
Chunks: TypeAlias = Generator[Sequence[FromFiles] | None, None, None]  # None while there is nothing


@dataclass
class FileSource(FixedPartitionedSource[FromFiles, bytes], StatefulSourcePartition[FromFiles, bytes]):
    """It is its own partition, which has one name whatever the files, so any run resumes from any other."""

    listing: Listing
    config: Config
    follow: bool = False
    counters: Counters = field(default_factory=Counters)
    stop: Event = field(default_factory=Event)  # set it to end the input early
    ended: Event = field(default_factory=Event)
    format: str | None = None  # None goes by each source's content
    pipes: dict[Entry, PipeReader] = field(default_factory=dict)  # those that are open

    def sleep(self, seconds: float) -> None:
        """Return early if a pipe has something to read."""
        select([pipe.descriptor for pipe in self.pipes.values() if not pipe.ended], [], [], seconds)

    def list_parts(self) -> list[str]:
        return ["files"]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> Self:
        self._bookmarks = Bookmarks(resume_state)
        spread = None if self._bookmarks.has_given() else Spread(self.config)
        self._chunks = Traversal(self, self._bookmarks, spread).chunks()
        self._idle, self._read, self._allowance = False, 0, Allowance(self.config)
        self._sample_open = any(self.listing.entries())  # a run that was stopped may have left a sample open
        return self

    def next_batch(self) -> Sequence[FromFiles]:
        if self.stop.is_set():
            _log.info("Stopping. The next run goes on from here.")
            self._chunks.close()
        batch: list[FromFiles] = []
        self._idle, caught_up, weight = False, False, 0.0
        for _ in range(_BATCH_CHUNKS):
            spent = self._allowance.is_spent and not self.stop.is_set()
            try:
                records = None if spent else next(self._chunks)
            except StopIteration:
                caught_up = not self.stop.is_set()
                if batch or (caught_up and self._sample_open):
                    break
                self.ended.set()
                raise
            if records is None:
                self._idle, caught_up = True, not spent and self.follow
                break
            batch += records
            self._allowance.spend(len(records), BATCH_BYTES if records else 0)
            weight += sum(map(_weight, records)) if self._read >= _BACKLOG_RECORDS else len(records)
            if weight >= _BATCH_RECORDS:
                break
        self._read += len(batch)
        self.counters.count_read(sum(not isinstance(item, Preview) for item in batch))
        self._sample_open |= any(isinstance(record, (Outcome, Span)) and not record.timed for record in batch)
        if caught_up and self._sample_open:
            self._sample_open = False
            return [*batch, FilesEnd()]
        return batch

    def next_awake(self) -> datetime:
        return datetime.now(UTC) + (_IDLE if self._idle else timedelta())

    def snapshot(self) -> bytes:
        self._allowance = Allowance(self.config)
        return self._bookmarks.snapshot()

    def close(self) -> None:
        with suppress(OSError):  # an exception here would abort the process
            self._chunks.close()


def _weight(record: FromFiles) -> float:
    if isinstance(record, Span):
        return _SPAN_WEIGHT
    return _SHORT_WEIGHT if isinstance(record, Outcome) and len(record.text) <= _SHORT_TEXT else 1


class Traversal:
    """Reads one run's files and pipes. At every yield, the bookmarks match the records yielded."""

    def __init__(self, source: FileSource, bookmarks: Bookmarks, spread: Spread | None) -> None:
        self._source = source
        self._bookmarks = bookmarks
        self._spread = spread
        self._folders = Folders(source.config, source.format)
        self._open: dict[_Inode, FileReader] = {}  # least recently grown first
        self._seen: dict[_Inode, tuple[int, int]] = {}  # size and change time at the last listing
        self._gone_since: dict[_Inode, float] = {}

    def chunks(self) -> Chunks:
        try:
            yield from self._follow() if self._source.follow else self._once()
        finally:
            self._close(*self._open)
            while self._source.pipes:
                os.close(self._source.pipes.popitem()[1].descriptor)

    def _once(self) -> Chunks:
        entries = yield from self._folders.arrange(self._source.listing.entries())
        files = [entry for entry in entries if entry.status]
        if len(files) == len(entries):
            self._source.counters.bytes_total = sum(entry.size for entry in files)
        for entry in entries:
            if entry.status is None:
                pipe = self._pipe(entry)
                if self._spread and self._bookmarks.is_new:
                    yield from self._check_start(pipe)
                yield from pipe.batches
            elif entry is files[0]:
                yield from self._merge(files)

    def _check_start(self, pipe: PipeReader) -> Chunks:
        """Check the spread of a pipe's first records. None is held over a yield, where a run may stop."""
        while not (first := next(pipe.batches, None)) and not pipe.ended:
            yield first
        held, until = first or [], time.monotonic() + _CHECKED_SECONDS
        while not pipe.ended and len(held) < _CHECKED_RECORDS and (left := until - time.monotonic()) > 0:
            if (records := next(pipe.batches, [])) is None:
                pipe.wait(left)
            held += records or ()
        spread = Spread(self._source.config)
        spread.count(held)
        spread.check()
        yield held

    def _follow(self) -> Chunks:
        while True:
            entries = list(self._source.listing.entries())
            files = {_inode(entry.status): entry for entry in entries if entry.status}
            yield from self._read_changed(files)
            pipes = [self._pipe(entry) for entry in entries if entry.status is None]
            for scan in range(1 + len(files) // _FILES_PER_SCAN):
                yield from self._catch_up(files, list(self._open)) if scan else ()
                next_scan = time.monotonic() + _SCAN_SECONDS
                while time.monotonic() < next_scan:
                    for pipe in pipes:
                        yield from until_idle(pipe)
                    if pipes and len(pipes) == len(entries) and all(pipe.ended for pipe in pipes):
                        return
                    yield None

    def _read_changed(self, files: dict[_Inode, Entry]) -> Chunks:
        seen = {inode: (each.size, each.status.st_ctime_ns) for inode, each in files.items() if each.status}
        changed = dict.fromkeys(inode for inode in files if seen[inode] != self._seen.get(inode))
        # Open files first: one that was rotated is older than the one that took its name.
        yield from self._catch_up(
            files, [each for each in self._open if each in changed or each not in files]
        )
        others = [files[inode] for inode in changed if inode not in self._open]
        if arranged := (yield from self._folders.arrange(others)):
            yield from self._merge(arranged)
        self._seen = seen

    def _catch_up(self, listed: Container[_Inode], inodes: list[_Inode]) -> Chunks:
        """Read what was added to open files, as it comes. One that has lost its name ends soon after."""
        now = time.monotonic()
        self._gone_since = {i: self._gone_since.get(i, now) for i in self._open if i not in listed}
        for inode in inodes:
            reader = self._open[inode]
            prefix, reader.follows = reader.prefix, now - self._gone_since.get(inode, now) <= _LINGER_SECONDS
            with attempt("read", prefix.source):
                if rewritten := prefix.was_rewritten():
                    _log.info("%s was truncated or rewritten, and is read anew.", prefix.source)
                elif not (prefix.at_end and reader.follows):
                    self._open[inode] = self._open.pop(inode)
                    for records in until_idle(reader):
                        prefix.mark()
                        yield records
                        if prefix.was_rewritten():
                            break
            if rewritten or not reader.follows:
                self._close(inode)

    def _merge(self, entries: list[Entry]) -> Chunks:
        follow, counters, parts = self._source.follow, self._source.counters, set[Unread]()
        spread, self._spread = self._spread, None
        rotated_away = [FileNotFoundError] if follow else []  # since it was listed
        with Spool() as spool:
            for entry in entries:
                with attempt("read", entry.source), suppress(*rotated_away):
                    for part, batches in self._parts(entry, parts):
                        parts.add(part)
                        yield from spool.add(map(spread.count, batches) if spread else batches, part)
                self._close(*list(self._open)[: -_OPEN_FILES if follow else None])
            if spread:
                spread.check()
            for batch, share in spool.batches(whole_traces=not follow):
                counters.bytes_read = int((counters.bytes_total or 0) * share)
                yield batch
        # Only now, because the order of what is left depends on the records that have been given.
        self._bookmarks.finish(parts)

    def _parts(self, entry: Entry, taken: set[Unread]) -> Iterator[tuple[Unread, Iterable[list[Record]]]]:
        """Yield what interrupted runs left of a file, and then what is new in it."""
        source, is_folder = self._source, entry.folder and Path(entry.path).is_dir()
        if day := fragment_day(entry.path):
            from openworld.flows.formats.fragments import read_note  # its patterns would slow every start

            yield Unread(), [read_note(entry.path, entry.source, day, source.config)]
            return
        descriptor = open_events(entry.path) if is_folder else entry.open()
        self._close(inode := _inode(os.fstat(descriptor)))
        prefix = Prefix(descriptor, entry.source, self._bookmarks)
        reader = self._open[inode] = FileReader(prefix, source.config, source.format, follows=source.follow)
        left = [(size, part) for size, part in prefix.unread if part not in taken]
        source.counters.skipped -= sum(part.left for _, part in left)
        if inode not in self._seen:
            source.counters.skipped += prefix.place.records
            source.counters.skipped_rejects += prefix.rejects
        yield from ((part, until_idle(reader.read_again(part, size))) for size, part in left)
        yield (new := Unread(start=prefix.place.copy(), followed=source.follow)), until_idle(reader)
        prefix.mark(new)
        if is_folder:  # its copy does not grow
            self._close(inode)

    def _close(self, *inodes: _Inode) -> None:
        for inode in self._open.keys() & inodes:
            os.close(self._open.pop(inode).prefix.descriptor)

    def _pipe(self, entry: Entry) -> PipeReader:
        if entry not in (pipes := self._source.pipes):
            pipes[entry] = PipeReader(entry, Parser(self._source.config, self._source.format))
        return pipes[entry]


def _inode(status: os.stat_result) -> _Inode:
    return status.st_dev, status.st_ino
