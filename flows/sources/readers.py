"""Reading one file from its bookmark."""

import logging
import os
import sqlite3
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from hashlib import blake2b
from itertools import chain, islice
from typing import TypeAlias

from msgspec.structs import replace

from openworld.flows.formats import reject
from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.frames import Frame, UnreadableError
from openworld.flows.formats.objects import Findings
from openworld.flows.formats.parser import Parser
from openworld.flows.sources.bookmarks import Bookmarks, Place, Prefix
from openworld.flows.sources.sorting import SAMPLE_RECORDS, Sorter, is_newest_first, needs_sorting
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Origin, Outcome, Reject
from openworld.schemas.records import Record, Span
from openworld.schemas.time import Seconds

_log = logging.getLogger("openworld")

CHUNK_BYTES = 16 * 1024
BATCH_FRAMES = 256  # a compressed chunk may hold any number
_NO_TIME = 0.5  # what the parser gives to a record until its file has had a time. No log holds this one
_SAMPLE_BYTES = 16 << 20  # of a file, that are held while its order is judged

# Records, and the place after them. None says that the file has no more for now.
_Step: TypeAlias = tuple[list[Record], Place] | None


class FileReader:
    """Keeps a bookmark at the last record that it gave.

    To resume, it frames the file again from the start and passes over the frames that were read.
    So no format needs to save a state of its own.
    """

    def __init__(
        self,
        descriptor: int,
        source: str,
        config: Config,
        format: str | None,
        bookmarks: Bookmarks,
        *,
        follow: bool = False,
        findings: Findings | None = None,
    ) -> None:
        self.descriptor = descriptor
        self.source = source
        self._config = config
        self._format = format
        self._findings = findings
        self._follow = follow
        self._prefix = Prefix(descriptor, source, bookmarks)
        self._place = self._prefix.place
        self.skipped = self._place.records + self._place.sorted_records
        grown = os.fstat(descriptor).st_size > self._prefix.size  # which may have mended a cut-off line
        self.skipped_rejects = self._place.rejects + (0 if grown else sum(self._place.open_rejects.values()))
        self._start_decoding()
        self._steps = self._passes()

    @property
    def position(self) -> int:
        return self._prefix.size

    def was_rewritten(self) -> bool:
        return self._prefix.was_rewritten()

    def end(self) -> None:
        """Stop following, so that a last record is read though nothing ends it."""
        self._follow = False

    def read(self) -> list[Record] | None:
        """Return the next records, perhaps none, or None at the file's present end."""
        step = next(self._steps, None)
        if step is None:
            return None
        records, place = step
        # A file that gave only rejects has no bookmark, so that a run with other options reads it again.
        if place != self._place and place.usable:
            self._prefix.mark(place)
        self._place = place
        return records

    def _start_decoding(self) -> None:
        # A longer file might be judged otherwise, and its frames would then be numbered otherwise.
        known = self._place.layout in ("jsonl", "json", "claude-code")
        self._layout = self._place.layout if known else self._format
        self.decoder = Decoder(self._config, self._layout)
        self.parser = Parser(
            self.decoder, self._config, self._format, reread=self._reread, findings=self._findings
        )
        self.parser.last_time, self.parser.usable = self._place.last_time, self._place.usable

    def _passes(self) -> Iterator[_Step]:
        if self._place.sorted_records:  # what was added since must not join a sort that is half given
            yield from self._sort(self._parse(self._prefix.size), self._place, forced=True)
            self._start_decoding()
        while self._place.ended and os.fstat(self.descriptor).st_size == self._prefix.size:
            yield None
        mode, start = self._config.input.sort, self._place
        if self._follow or mode == "never" or (start.usable and not start.ended):
            yield from self._parse(None)
        else:
            yield from self._sort(self._parse(None), start, forced=mode == "always")

    def _sort(self, steps: Iterator[_Step], start: Place, *, forced: bool) -> Iterator[_Step]:
        held: list[tuple[list[Record], Place]] = []
        sample: list[Record] = []
        enough = self._prefix.size + _SAMPLE_BYTES
        for step in filter(None, steps):
            held.append(step)
            sample += step[0]
            if len(sample) >= SAMPLE_RECORDS or (not forced and self._prefix.size >= enough):
                break
            yield [], start
        sample = sample[:SAMPLE_RECORDS]
        if not forced and not needs_sorting(sample):
            yield from chain(held, steps)
            return
        if not forced:
            _log.info("%s is not in order of time, so it is sorted first.", self.source)
        try:
            with closing(Sorter(newest_first=is_newest_first(sample))) as sorter:
                yield from self._through(sorter, chain(held, filter(None, steps)), start)
        except sqlite3.Error as error:
            raise OpenworldError(f"cannot sort {self.source} in the temporary folder: {error}") from None

    def _through(
        self, sorter: Sorter, steps: Iterable[tuple[list[Record], Place]], start: Place
    ) -> Iterator[_Step]:
        end = start
        for step in steps:
            sorter.add(step[0])
            end = step[1]
            yield [], start
        place = replace(start, usable=end.usable, layout=end.layout, ended=False)
        for batch in sorter.batches(skip=start.sorted_records):
            place = replace(place, sorted_records=place.sorted_records + len(batch))
            yield batch, place
        yield [], end

    def _parse(self, size: int | None) -> Iterator[_Step]:
        """Read on from the bookmark: to the file's end, or as if it had `size` bytes."""
        place, offset = replace(self._place, sorted_records=0, ended=False), 0
        try:
            while not self.decoder.failed:
                length = CHUNK_BYTES if size is None else min(CHUNK_BYTES, size - offset)
                if chunk := os.pread(self.descriptor, length, offset):
                    self._prefix.take(chunk, offset)
                    offset += len(chunk)
                    place = yield from self._take(self.decoder.feed(chunk), place)
                    yield [], place
                elif self._follow and size is None:
                    place = yield from self._take(self.decoder.pause(), place)
                    place = yield from self._take(self.decoder.provisional(), place, leftover=True)
                    yield None
                else:
                    break
            place = yield from self._take(self.decoder.close(), place)
            place = yield from self._take(self.decoder.leftover(), place, leftover=True)
        except UnreadableError:
            return
        yield [], replace(place, ended=not self.decoder.failed)

    def _take(
        self, frames: Iterator[Frame], place: Place, *, leftover: bool = False
    ) -> Generator[_Step, None, Place]:
        while batch := list(islice(frames, BATCH_FRAMES)):
            records: list[Record] = []
            through, open_frames, count = place.through, dict(place.open_frames), place.records
            rejects, open_rejects = place.rejects, dict(place.open_rejects)
            file_time, now = os.fstat(self.descriptor).st_mtime, time.time()
            refusal = None
            for frame in (frame for frame in batch if frame.position > place.through):
                given = open_frames.get(frame.position)
                origin = Origin(self.source, frame.position)
                if given is None or given != _digest(frame):
                    try:
                        parsed = self.parser.parse(frame, origin, source_time=_NO_TIME, now=now)
                    except UnreadableError as error:
                        refusal = reject(origin, str(error), frame.content)
                        break
                    records += (_with_stand_in(record, min(file_time, now)) for record in parsed)
                    open_rejects[frame.position] = sum(isinstance(record, Reject) for record in parsed)
                    count -= given is not None
                if leftover:
                    open_frames[frame.position] = _digest(frame)
                else:
                    through = frame.position
                    open_frames.pop(through, None)
                    rejects += open_rejects.pop(through, 0)
            place = Place(
                through=through,
                open_frames=open_frames,
                records=count + len(records),
                rejects=rejects,
                open_rejects=open_rejects,
                last_time=self.parser.last_time,
                usable=self.parser.usable,
                layout=self.decoder.layout.kind if self.decoder.layout else None,
            )
            yield [*records, refusal] if refusal else records, place
            if refusal:
                raise UnreadableError
        return place

    def _reread(self) -> Iterator[Frame]:
        offsets = range(0, os.fstat(self.descriptor).st_size, CHUNK_BYTES)
        chunks = (os.pread(self.descriptor, CHUNK_BYTES, offset) for offset in offsets)
        return Decoder(self._config, self._layout).read_all(chunks)


def _with_stand_in(record: Record, file_time: Seconds) -> Record:
    if isinstance(record, Outcome | Span) and record.time == _NO_TIME:
        return replace(record, time=file_time, timed=False)
    return record


def _digest(frame: Frame) -> bytes:
    return blake2b(frame.content.strip() + (frame.fault or "").encode(), digest_size=8).digest()
