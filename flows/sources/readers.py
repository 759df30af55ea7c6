"""Reading one file from its bookmark, or one pipe from where it stands."""

import os
import select
import time
from collections.abc import Generator, Iterator
from hashlib import blake2b
from itertools import chain, islice
from typing import TypeAlias

from msgspec.structs import replace

from openworld.flows.formats import reject
from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.frames import Frame, UnreadableError
from openworld.flows.formats.objects import Findings
from openworld.flows.formats.outcomes import NO_TIME
from openworld.flows.formats.parser import Parser
from openworld.flows.formats.traces import SESSIONS
from openworld.flows.sources.bookmarks import Bookmark, Bookmarks, Place, Prefix, Unread
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin, Outcome, Reject
from openworld.schemas.records import Record, Span
from openworld.schemas.time import Seconds

CHUNK_BYTES = 16 * 1024
BATCH_FRAMES = 256  # a compressed chunk may hold any number
_COUNTED_FRAMES = 200_000  # different ones, which bounds the memory. No context remembers more ids

# Records, and the place after them. None says that the file has no more for now.
_Step: TypeAlias = tuple[list[Record], Place] | None


class _Occurrences:
    """Numbers the frames that have the same content. Unlike a line's number, this survives a re-export."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._frames = 0
        self._base = 0  # past every number that was given before the counts were last dropped

    def count(self, frame: Frame, *, whole: bool) -> int:
        """A frame that is not `whole` comes again."""
        if len(self._counts) == _COUNTED_FRAMES:
            self._counts, self._base = {}, self._frames
        key = hash(frame.content)
        number = self._counts.get(key, 0)
        if whole:
            self._counts[key] = number + 1
            self._frames += 1
        return self._base + number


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
        again: tuple[Place, int] | None = None,
    ) -> None:
        """`again` gives a place to start from, and the size that the file had when that was read."""
        self.descriptor = descriptor
        self.source = source
        self.follows = follow
        self._occurrences = _Occurrences()
        self._config = config
        self._format = format
        self._prefix = Prefix(descriptor, source, bookmarks)
        self.interrupted = self._prefix.interrupted
        self.place = again[0] if again else self._prefix.place
        self._size = again[1] if again else None
        self.skipped = self.place.records
        grown = os.fstat(descriptor).st_size > self._prefix.size  # which may have mended a cut-off line
        self.skipped_rejects = self.place.rejects + (0 if grown else sum(self.place.open_rejects.values()))
        # A longer file might be judged otherwise, and its frames would then be numbered otherwise.
        self._layout = self.place.layout if self.place.layout in ("jsonl", "json", *SESSIONS) else format
        self.decoder = Decoder(config, self._layout)
        self.parser = Parser(self.decoder, config, format, reread=self._reread, findings=findings)
        self.parser.last_time, self.parser.usable = self.place.last_time, self.place.usable
        self._steps = self._parse()

    @property
    def position(self) -> int:
        return self._prefix.size

    def was_rewritten(self) -> bool:
        return self._prefix.was_rewritten()

    def end(self) -> None:
        """Stop following, so that a last record is read though nothing ends it."""
        self.follows = False

    def read(self) -> list[Record] | None:
        """Return the next records, perhaps none, or None at the file's present end."""
        before, records = self.place, self.read_ahead()
        if self.place != before and self.place.usable:
            self._prefix.mark(self.place)
        return records

    def read_ahead(self) -> list[Record] | None:
        """Like `read`, but the bookmark waits for `mark`."""
        if (step := next(self._steps, None)) is None:
            return None
        records, self.place = step
        return records

    def mark(self, part: Unread) -> Bookmark | None:
        """A file that gave only rejects has no bookmark, so that a run with other options reads it again."""
        return self._prefix.mark(self.place, part) if self.place != part.start and self.place.usable else None

    def read_again(self, part: Unread, size: int) -> Iterator[list[Record]]:
        """Yield a part's records as they were first read, though the file may have grown."""
        reader = FileReader(
            self.descriptor,
            self.source,
            self._config,
            self._format,
            Bookmarks(),
            follow=part.followed,
            again=(part.start, size),
        )
        return iter(reader.read_ahead, None)

    def _parse(self) -> Iterator[_Step]:
        while self.place.ended and os.fstat(self.descriptor).st_size == self._prefix.size:
            yield None
        place, offset = replace(self.place, ended=False), 0
        try:
            while not self.decoder.failed:
                length = CHUNK_BYTES if self._size is None else min(CHUNK_BYTES, self._size - offset)
                if chunk := os.pread(self.descriptor, length, offset):
                    self._prefix.take(chunk, offset)
                    offset += len(chunk)
                    place = yield from self._take(self.decoder.feed(chunk), place)
                    yield [], place
                elif self.follows:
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
            rejects, open_rejects, open_ids = place.rejects, dict(place.open_rejects), dict(place.open_ids)
            now, refusal = time.time(), None
            for frame in batch:
                occurrence = self._occurrences.count(frame, whole=not leftover)
                if frame.position <= place.through:
                    continue
                if self.follows and self.parser.usable and self.parser.last_time is None:
                    occurrence = -frame.position  # a live log is rotated, and then says the same things again
                given = open_frames.get(frame.position)
                origin = Origin(self.source, frame.position)
                if given is None or given != _digest(frame):
                    try:
                        parsed = self.parser.parse(
                            frame, origin, source_time=NO_TIME, now=now, occurrence=occurrence
                        )
                    except UnreadableError as error:
                        refusal = reject(origin, str(error), frame.content)
                        break
                    parsed = _as_replacement(parsed, frame, open_ids)
                    records += parsed
                    open_rejects[frame.position] = list(map(type, parsed)).count(Reject)
                    count -= given is not None
                if leftover:
                    open_frames[frame.position] = _digest(frame)
                else:
                    through = frame.position
                    open_frames.pop(through, None)
                    open_ids.pop(through, None)
                    rejects += open_rejects.pop(through, 0)
            file_time = min(os.fstat(self.descriptor).st_mtime, now)
            records = [_with_stand_in(record, file_time) for record in records]
            place = Place(
                through=through,
                open_frames=open_frames,
                records=count + len(records),
                rejects=rejects,
                open_rejects=open_rejects,
                open_ids=open_ids,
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


def _as_replacement(records: list[Record], frame: Frame, open_ids: dict[int, str]) -> list[Record]:
    """Note the outcome that a frame gives, and let it replace the one that it gave when it was shorter."""
    if len(records) != 1 or not isinstance(outcome := records[0], Outcome):
        return records
    earlier = open_ids.get(frame.position)
    if "@" not in outcome.id:  # an address must not reach the snapshot unredacted
        open_ids[frame.position] = outcome.id
    return [replace(outcome, replaces=earlier)] if earlier else records


def _with_stand_in(record: Record, file_time: Seconds) -> Record:
    if isinstance(record, (Outcome, Span)) and record.time == NO_TIME:
        return replace(record, time=file_time, timed=False)
    return record


def _digest(frame: Frame) -> bytes:
    return blake2b(frame.content.strip() + (frame.fault or "").encode(), digest_size=8).digest()


class PipeReader:
    """A pipe cannot be read twice, so it has no bookmark: only ids tell its repeats."""

    def __init__(
        self,
        descriptor: int,
        source: str,
        config: Config,
        format: str | None,
        *,
        findings: Findings | None = None,
    ) -> None:
        self.descriptor = descriptor
        self.source = source
        self.position = 0
        self.ended = False
        self.decoder = Decoder(config, format)
        self.parser = Parser(self.decoder, config, format, findings=findings)
        self._batches = self._read()

    def read(self) -> list[Record] | None:
        """Return the next records, perhaps none, or None if nothing has come."""
        return next(self._batches, None)

    def _read(self) -> Iterator[list[Record] | None]:
        while not self.decoder.failed:
            if select.select([self.descriptor], [], [], 0)[0]:
                if not (chunk := os.read(self.descriptor, CHUNK_BYTES)):
                    break
                self.position += len(chunk)
                yield from self._parse(self.decoder.feed(chunk))
                yield []
            else:
                yield from self._parse(self.decoder.pause())
                yield None
        yield from self._parse(chain(self.decoder.close(), self.decoder.leftover()))
        self.ended = True

    def _parse(self, frames: Iterator[Frame]) -> Iterator[list[Record]]:
        while batch := list(islice(frames, BATCH_FRAMES)):
            now = time.time()
            origins = ((frame, Origin(self.source, frame.position)) for frame in batch)
            yield [
                record for each in origins for record in self.parser.parse(*each, source_time=now, now=now)
            ]
