"""Reading one file from its bookmark, or one pipe from where it stands."""

import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from hashlib import blake2b
from itertools import chain
from select import select
from typing import TypeAlias

from msgspec.structs import replace

from openworld.flows.formats.frames import Frame
from openworld.flows.formats.objects import Observer
from openworld.flows.formats.outcomes import NO_TIME
from openworld.flows.formats.parser import Parser, UnreadableError
from openworld.flows.formats.rejects import reject
from openworld.flows.formats.traces.documents import SESSIONS
from openworld.flows.sources.bookmarks import Bookmarks, OpenFrame, Prefix, Unread
from openworld.flows.sources.listing import Entry
from openworld.flows.system.disk import attempt
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin, Outcome, Reject
from openworld.schemas.records import Record, Span
from openworld.schemas.time import Seconds

CHUNK_BYTES = 64 << 10
_COUNTED_FRAMES = 200_000  # different ones, which bounds the memory. No context remembers more ids

Batches: TypeAlias = Iterator[list[Record] | None]  # None says that there is no more for now


class PipeReader:
    """A pipe cannot be read twice, so it has no bookmark: only ids tell its repeats."""

    def __init__(self, entry: Entry, parser: Parser) -> None:
        self.source, self.parser = entry.source, parser
        with attempt("read", entry.source):
            self.descriptor = entry.open()
        self.ended = False
        self.batches = self._read()

    def wait(self, seconds: float | None) -> bool:
        """Tell whether there is something to read, as soon as there is."""
        return bool(select([self.descriptor], [], [], seconds)[0])

    def _read(self) -> Batches:
        with attempt("read", self.source):
            for frames in self.parser.decoder.batches(self._chunks()):
                now = time.time()
                parse = partial(self.parser.parse, source_time=now, now=now)
                parsed = (parse(frame, Origin(self.source, frame.position)) for frame in frames or ())
                yield None if frames is None else list(chain.from_iterable(parsed))
        self.ended = True

    def _chunks(self) -> Iterator[bytes]:
        while True:
            while not self.wait(0):
                yield b""
            if not (chunk := os.read(self.descriptor, CHUNK_BYTES)):
                return
            yield chunk


class _Occurrences:
    """Numbers the frames that have the same content. Unlike a line's number, this survives a re-export."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._frames = 0
        self._base = 0  # past every number that was given before the counts were last dropped

    def count(self, frame: Frame, whole: bool) -> int:
        """A frame that is not `whole` comes again."""
        if len(self._counts) == _COUNTED_FRAMES:
            self._counts, self._base = {}, self._frames
        number = self._counts.get(key := hash(frame.content), 0)
        if whole:
            self._counts[key] = number + 1
            self._frames += 1
        return self._base + number


class FileReader:
    """Keeps its place at the last record that it gave.

    To resume, it frames the file again from the start and passes over the frames that were read.
    So no format needs to save a state of its own.
    """

    def __init__(
        self,
        prefix: Prefix,
        config: Config,
        format: str | None,
        observe: Observer | None = None,
        *,
        follows: bool = False,
        size: int = sys.maxsize,
    ) -> None:
        """`size` stands for the file's end."""
        self.prefix = prefix
        self.follows = follows  # so a last record waits until something ends it
        self._place, self._size = prefix.place, size
        self._config, self._format = config, format
        self._occurrences = _Occurrences()
        # Detection might choose another layout for a longer file, and number its frames differently.
        layout = self._place.layout if self._place.layout in ("jsonl", "json", *SESSIONS) else None
        self.parser = Parser(config, format, layout=layout, reread=self._reread, observe=observe)
        self.parser.last_time, self.parser.usable = self._place.last_time, self._place.usable
        self.batches = self._read()

    def read_again(self, part: Unread, size: int) -> "FileReader":
        """Return a reader of a part's records as they were first read, though the file may have grown."""
        prefix = Prefix(self.prefix.descriptor, self.prefix.source, Bookmarks())
        prefix.place = part.start.copy()
        return FileReader(prefix, self._config, self._format, follows=part.followed, size=size)

    def _read(self) -> Batches:
        place, decoder = self._place, self.parser.decoder
        while place.ended and self.prefix.at_end:
            yield None
        place.ended = False
        with attempt("read", self.prefix.source):
            for frames in decoder.batches(self._chunks()):
                whole, records, now = not (frames is None or decoder.at_end), list[Record](), time.time()
                try:
                    for frame in decoder.provisional() if frames is None else frames:
                        records += self._take(frame, whole, now)
                except UnreadableError as error:
                    cause = f"{error}. The file is not read from here on"
                    origin = Origin(self.prefix.source, frame.position)
                    yield [*self._given(records), reject(origin, cause, frame.content)]
                    return
                if records or frames is not None:
                    yield self._given(records)
                if frames is None:
                    yield None
        place.ended = not decoder.fault
        yield []

    def _chunks(self) -> Iterator[bytes]:
        offset = 0
        while True:
            chunk = os.pread(self.prefix.descriptor, min(CHUNK_BYTES, self._size - offset), offset)
            if not (chunk or self.follows):
                return
            self.prefix.take(chunk, offset)
            offset += len(chunk)
            yield chunk

    def _take(self, frame: Frame, whole: bool, now: Seconds) -> list[Record]:
        """A frame that is not `whole` is remembered, and is read again only if it changes."""
        place, position = self._place, frame.position
        occurrence = self._occurrences.count(frame, whole)
        if position <= place.through:
            return []
        if self.follows and self.parser.usable and self.parser.last_time is None:
            occurrence = -position  # equal lines after a rotation must get new ids
        earlier, records = place.open_frames.get(position), []
        if earlier and earlier.digest == _digest(frame):
            rejects, outcome_id = earlier.rejects, earlier.outcome_id
        else:
            origin = Origin(self.prefix.source, position)
            records = self.parser.parse(frame, origin, source_time=NO_TIME, now=now, occurrence=occurrence)
            place.records += len(records) - bool(earlier)
            rejects = list(map(type, records)).count(Reject)
            outcome_id = earlier.outcome_id if earlier else None
            if (earlier or not whole) and len(records) == 1 and isinstance(outcome := records[0], Outcome):
                records = [replace(outcome, replaces=outcome_id)]
                if "@" not in outcome.id:  # an address must not reach the snapshot unredacted
                    outcome_id = outcome.id
        if whole:
            place.through, place.rejects = position, place.rejects + rejects
            place.open_frames.pop(position, None)
        else:
            place.open_frames[position] = OpenFrame(_digest(frame), rejects, outcome_id)
        return records

    def _given(self, records: list[Record]) -> list[Record]:
        """Bring the place up to date, and let the file's time stand in where there is no other."""
        self._place.last_time, self._place.usable = self.parser.last_time, self.parser.usable
        self._place.layout = self.parser.decoder.layout.kind
        file_time = min(os.fstat(self.prefix.descriptor).st_mtime, time.time())
        return [
            replace(each, time=file_time, timed=False)
            if isinstance(each, (Outcome, Span)) and each.time == NO_TIME
            else each
            for each in records
        ]

    def _reread(self) -> Iterator[bytes]:
        offsets = range(0, os.fstat(self.prefix.descriptor).st_size, CHUNK_BYTES)
        return (os.pread(self.prefix.descriptor, CHUNK_BYTES, offset) for offset in offsets)


def until_idle(reader: FileReader | PipeReader) -> Iterator[list[Record]]:
    return iter(lambda: next(reader.batches, None), None)


def _digest(frame: Frame) -> bytes:
    return blake2b(frame.content.strip() + (frame.fault or "").encode(), digest_size=8).digest()
