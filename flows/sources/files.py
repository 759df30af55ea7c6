"""Files, folders and stdin as one source partition."""

import logging
import os
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from select import select
from threading import Event
from typing import TypeAlias

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.flows.counters import Counters
from openworld.flows.sources.bookmarks import Bookmarks
from openworld.flows.sources.folders import Folders, open_events
from openworld.flows.sources.fragments import FragmentReader, fragment_day
from openworld.flows.sources.listing import STDIN, Entry, Listing, status_of
from openworld.flows.sources.merge import merging
from openworld.flows.sources.readers import CHUNK_BYTES, FileReader, PipeReader
from openworld.flows.sources.spread import Spread
from openworld.flows.system.disk import attempt
from openworld.schemas.config import Config
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import FilesEnd, FromFiles, Preview, Span

_log = logging.getLogger("openworld")

# A larger batch embeds and stores faster. A smaller one shows progress and stops sooner.
_BATCH_RECORDS = 256
# Once a run has read this many, a request of at most so many characters counts as a part of a record.
_BACKLOG_RECORDS, _SHORT_TEXT, _SHORT_WEIGHT = 2_048, 200, 0.25
_SPAN_WEIGHT = 0.05  # likewise, since it takes many to make an outcome
_BATCH_CHUNKS = 256
# Between workers nothing pushes back until an epoch ends, so an epoch's reading is capped. The cap
# grows with a long epoch, so that it never holds a job below this rate.
_EPOCH_RECORDS = 50_000
_EPOCH_BYTES = 256 << 20
_EPOCH_SECONDS = 5
_IDLE = timedelta(milliseconds=20)  # how long a record may wait to be noticed
_SCAN_SECONDS = 0.25  # between looks at followed files
_FILES_PER_SCAN = 250  # a listing of more waits out as many scans, which look at the open files only
_OPEN_FILES = 64  # followed files kept open. Another is found again by hashing what was read of it
_LINGER_SECONDS = 5  # a writer may go on with a rotated file for this long
# A state's first pipe is checked on this many records, or on those that come within this time.
_CHECKED_RECORDS, _CHECKED_SECONDS = 2_000, 0.5

_Chunks: TypeAlias = Iterator[Sequence[FromFiles] | None]  # None says that there is nothing for now
_Inode: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class FileSource(FixedPartitionedSource[FromFiles, bytes]):
    """The partition has one name whatever the files, so any run resumes from any other."""

    listing: Listing
    config: Config
    follow: bool = False
    counters: Counters = field(default_factory=Counters)
    stop: Event = field(default_factory=Event)  # set it to end the input early
    ended: Event = field(default_factory=Event)
    format: str | None = None  # None goes by each source's content
    pipes: dict[str, PipeReader] = field(default_factory=dict)  # those that are open, by path

    def sleep(self, seconds: float) -> None:
        """Return early if a pipe has something to read."""
        select([pipe.descriptor for pipe in self.pipes.values() if not pipe.ended], [], [], seconds)

    def list_parts(self) -> list[str]:
        return ["files"]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_FilePartition":
        return _FilePartition(self, Bookmarks(resume_state))


def read_once(
    listing: Listing, config: Config, format: str | None, spread: Spread | None = None
) -> Generator[Sequence[FromFiles] | None, None, None]:
    """Read from the start, with no state. None says that a pipe has nothing for now."""
    return _Reading(FileSource(listing, config, format=format), Bookmarks(), spread).chunks()


class _FilePartition(StatefulSourcePartition[FromFiles, bytes]):
    def __init__(self, source: FileSource, bookmarks: Bookmarks) -> None:
        self._source = source
        self._bookmarks = bookmarks
        self._chunks = _Reading(
            source, bookmarks, None if bookmarks.has_given() else Spread(source.config)
        ).chunks()
        self._idle = False
        self._read = 0
        self._owes_end = any(source.listing.entries())  # a run that was stopped may have left a sample open
        self._start_epoch()

    def next_batch(self) -> Sequence[FromFiles]:
        if self._source.stop.is_set():
            _log.info("Stopping. The next run goes on from here.")
            self._chunks.close()
        batch: list[FromFiles] = []
        self._idle, caught_up, weight = False, False, 0.0
        for _ in range(_BATCH_CHUNKS):
            spent = min(self._records_left, self._bytes_left) <= 0 and not self._source.stop.is_set()
            try:
                records = None if spent else next(self._chunks)
            except StopIteration:
                caught_up = not self._source.stop.is_set()
                if batch or (caught_up and self._owes_end):
                    break
                self._source.ended.set()
                raise
            if records is None:
                self._idle, caught_up = True, not spent and self._source.follow
                break
            batch += records
            self._records_left -= len(records)
            self._bytes_left -= CHUNK_BYTES if records else 0
            weight += sum(map(_weight, records)) if self._read >= _BACKLOG_RECORDS else len(records)
            if weight >= _BATCH_RECORDS:
                break
        self._read += len(batch)
        self._source.counters.count_read(sum(not isinstance(item, Preview) for item in batch))
        self._owes_end |= any(isinstance(record, Outcome | Span) and not record.timed for record in batch)
        if caught_up and self._owes_end:
            self._owes_end = False
            return [*batch, FilesEnd()]
        return batch

    def next_awake(self) -> datetime:
        return datetime.now(UTC) + (_IDLE if self._idle else timedelta())

    def snapshot(self) -> bytes:
        self._start_epoch()
        return self._bookmarks.snapshot()

    def close(self) -> None:
        with suppress(OSError):  # an exception here would abort the process
            self._chunks.close()

    def _start_epoch(self) -> None:
        scale = max(1.0, self._source.config.recovery.snapshot_seconds / _EPOCH_SECONDS)
        self._records_left = _EPOCH_RECORDS * scale
        self._bytes_left = _EPOCH_BYTES * scale


def _weight(record: FromFiles) -> float:
    if isinstance(record, Span):
        return _SPAN_WEIGHT
    return _SHORT_WEIGHT if isinstance(record, Outcome) and len(record.text) <= _SHORT_TEXT else 1


class _Reading:
    """One run's way through its files. At every yield, the bookmarks match the records yielded."""

    def __init__(self, source: FileSource, bookmarks: Bookmarks, spread: Spread | None) -> None:
        self._source = source
        self._bookmarks = bookmarks
        self._spread = spread
        self._folders = Folders(source.config, source.format)
        self._pipes = source.pipes
        self._open: dict[_Inode, FileReader | FragmentReader] = {}  # least recently changed first
        self._seen: dict[_Inode, tuple[int, int]] = {}  # size and change time at the last look
        self._gone_since: dict[_Inode, float] = {}

    def chunks(self) -> Generator[Sequence[FromFiles] | None, None, None]:
        try:
            yield from self._follow() if self._source.follow else self._once()
        finally:
            for descriptor in [reader.descriptor for reader in self._open.values()]:
                os.close(descriptor)
            for pipe in self._pipes.values():
                os.close(pipe.descriptor)
            self._pipes.clear()

    def _once(self) -> _Chunks:
        entries = yield from self._folders.arrange(self._source.listing.entries())
        if all(entry.status for entry in entries):
            self._source.counters.bytes_total = sum(entry.status.st_size for entry in entries if entry.status)
        files = [entry for entry in entries if entry.status]
        for entry in entries:
            if entry.status is None:
                pipe = self._pipe(entry)
                if self._spread and self._bookmarks.is_new:
                    yield from self._check_start(pipe)
                while not pipe.ended:
                    yield from self._drain(pipe)
                    yield None
            elif entry is files[0]:
                yield from self._merge(files)

    def _check_start(self, pipe: PipeReader) -> _Chunks:
        """Check the spread of a pipe's first records. None is held over a yield, where a run may stop."""
        held: list[FromFiles] = []
        while not (held or pipe.ended):
            if records := next(self._drain(pipe), None):
                held += records
            else:
                yield records
        until = time.monotonic() + _CHECKED_SECONDS
        while not pipe.ended and len(held) < _CHECKED_RECORDS and time.monotonic() < until:
            if (records := next(self._drain(pipe), None)) is None and not pipe.ended:
                time.sleep(_IDLE.total_seconds())
            held += records or ()
        spread = Spread(self._source.config)
        spread.count(held)
        spread.check()
        yield held

    def _merge(self, entries: list[Entry]) -> _Chunks:
        spread, self._spread = self._spread, None
        with merging(self._source.counters, spread) as merge:
            for entry in entries:
                if inode := self._open_file(entry):
                    with attempt("read", entry.source):
                        yield from merge.add(self._open[inode])
                    self._seen[inode] = _version(entry)
                    if Path(entry.path).is_dir():  # its copy does not grow
                        self._close(inode)
                while len(self._open) > (_OPEN_FILES if self._source.follow else 0):
                    self._close(next(iter(self._open)))
            yield from merge.records(whole_traces=not self._source.follow)

    def _follow(self) -> _Chunks:
        looks: list[object] = []
        files: dict[_Inode, Entry] = {}
        while True:
            entries = list(self._source.listing.entries())
            before, looks = looks, [_look(entry) for entry in entries]
            if looks != before:
                files = {_inode(entry.status): entry for entry in entries if entry.status}
                yield from self._drain_rotated(files)
                known = set(before)
                yield from self._read_changed([e for e in entries if e.status and _look(e) not in known])
                self._seen = {inode: look for inode, look in self._seen.items() if inode in files}
                self._folders.keep_only(entries)
            pipes = [self._pipe(entry) for entry in entries if entry.status is None]
            for _ in range(1 + len(files) // _FILES_PER_SCAN):
                next_scan = time.monotonic() + _SCAN_SECONDS
                while time.monotonic() < next_scan:
                    for pipe in pipes:
                        yield from self._drain(pipe)
                    if pipes and len(pipes) == len(entries) and all(pipe.ended for pipe in pipes):
                        return
                    yield None
                yield from self._drain_rotated(files)
                if not (yield from self._read_open(files)):
                    break

    def _read_changed(self, entries: list[Entry]) -> _Chunks:
        arranged = yield from self._folders.arrange(entries)
        files = {_inode(entry.status): entry for entry in arranged if entry.status}
        # Open files first: one that was rotated within a folder is older than its successor.
        for inode, entry in files.items():
            if inode in self._open:
                yield from self._catch_up(inode, entry)
        if others := [entry for inode, entry in files.items() if self._seen.get(inode) != _version(entry)]:
            yield from self._merge(others)

    def _read_open(self, listed: dict[_Inode, Entry]) -> Generator[Sequence[FromFiles] | None, None, bool]:
        """Keep up with the files that changed last. Return False if one has been rotated."""
        for inode in [inode for inode in self._open if inode in listed]:
            status = status_of(listed[inode].path)
            if status is None or _inode(status) != inode:
                return False
            yield from self._catch_up(inode, Entry(listed[inode].path, status))
        return True

    def _drain_rotated(self, listed: dict[_Inode, Entry]) -> _Chunks:
        """Read the rest of open files that have lost their name, ahead of those that took it."""
        now = time.monotonic()
        self._gone_since = {i: self._gone_since.get(i, now) for i in self._open if i not in listed}
        for inode, since in self._gone_since.items():
            yield from self._drain(self._open[inode])
            if now - since > _LINGER_SECONDS:
                self._open[inode].end()
                yield from self._drain(self._open[inode])
                self._close(inode)

    def _catch_up(self, inode: _Inode, entry: Entry) -> _Chunks:
        """Read what was added to an open file, as it comes."""
        if self._seen.get(inode) == _version(entry):
            return
        if self._open[inode].was_rewritten():
            _log.info("%s was truncated or rewritten, and is read anew.", entry.source)
            self._close(inode)
            yield from self._merge([entry])
        else:
            self._open[inode] = self._open.pop(inode)
            yield from self._drain(self._open[inode])
            self._seen[inode] = _version(entry)

    def _drain(self, reader: FileReader | FragmentReader | PipeReader) -> _Chunks:
        while True:
            before = reader.position
            with attempt("read", reader.source):
                if not isinstance(reader, PipeReader) and reader.was_rewritten():
                    return
                records = reader.read()
            if records is None:
                return
            self._source.counters.bytes_read += reader.position - before
            yield records

    def _open_file(self, entry: Entry) -> _Inode | None:
        with attempt("read", entry.source):
            try:
                descriptor = (
                    open_events(entry.path) if Path(entry.path).is_dir() else os.open(entry.path, os.O_RDONLY)
                )
            except FileNotFoundError:
                if self._source.follow:  # rotated away since it was listed
                    return None
                raise
            inode = _inode(os.fstat(descriptor))
            if inode in self._open:
                self._close(inode)
            reader = self._reader(descriptor, entry)
        self._open[inode] = reader
        if inode not in self._seen:
            self._source.counters.skipped += reader.skipped
            self._source.counters.skipped_rejects += reader.skipped_rejects
        return inode

    def _reader(self, descriptor: int, entry: Entry) -> FileReader | FragmentReader:
        config, format, follow = self._source.config, self._source.format, self._source.follow
        if day := fragment_day(entry.path):
            return FragmentReader(descriptor, entry.source, config, day)
        return FileReader(descriptor, entry.source, config, format, self._bookmarks, follow=follow)

    def _close(self, inode: _Inode) -> None:
        os.close(self._open.pop(inode).descriptor)

    def _pipe(self, entry: Entry) -> PipeReader:
        if entry.path not in self._pipes:
            with attempt("read", entry.source):
                flags = os.O_RDONLY | os.O_NONBLOCK
                descriptor = os.dup(0) if entry.path == STDIN else os.open(entry.path, flags)
            self._pipes[entry.path] = PipeReader(
                descriptor, entry.source, self._source.config, self._source.format
            )
        return self._pipes[entry.path]


def _inode(status: os.stat_result) -> _Inode:
    return status.st_dev, status.st_ino


def _version(entry: Entry) -> tuple[int, int]:
    assert entry.status
    return entry.status.st_size, entry.status.st_ctime_ns


def _look(entry: Entry) -> object:
    status = entry.status
    return status and (entry.path, status.st_ino, status.st_size, status.st_ctime_ns)
