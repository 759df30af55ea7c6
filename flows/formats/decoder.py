"""A source's bytes to frames: compression, then the encoding, then the layout."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import chain
from tempfile import SpooledTemporaryFile

from openworld.flows.formats.compression import MARK_BYTES, compression_of, unpacked
from openworld.flows.formats.documents import DocumentFramer
from openworld.flows.formats.encodings import Transcoder
from openworld.flows.formats.eval_archives import read_samples
from openworld.flows.formats.frames import Frame, Frames, cut_lines, cut_messages
from openworld.flows.formats.layouts import PARQUET_MARK, Layout, binary_layout, text_layout
from openworld.flows.formats.sessions import SessionFramer
from openworld.flows.formats.sizes import MOST_REJECTS, TooLargeError
from openworld.flows.formats.tables import RowFramer
from openworld.flows.formats.traces.documents import SESSIONS
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError

_HEAD_BYTES = 128 << 10  # the layout is judged on this much. More would see past longer broken lines
_HELD_BYTES = 16 << 20  # Parquet and zip are read from the end, so they are held: past this size, on disk
_BATCH_FRAMES = 128  # a compressed chunk may hold any number
_ZIP_END, _END_BYTES = b"PK\x05\x06", 22  # the last record of a zip archive


class Decoder:
    """Reads one source, and keeps what it has found out about it."""

    def __init__(self, config: Config, format: str | None = None) -> None:
        self._config = config
        self._format = format
        self._as_text: Callable[[bytes], bytes] = bytes
        self._session: SessionFramer | None = None
        self._given_up = False
        self._paused = False
        self.size = 0  # bytes that it has taken
        self.compression: str | None = None
        self.encoding: str | None = None  # None for binary formats
        self.head = b""  # the text that the layout was judged on
        self.layout = Layout("unreadable")  # until one is found
        self.at_end = False  # a longer source might have had other frames from here on
        self.fault: str | None = None  # nothing can be read after it

    def read_all(self, chunks: Iterable[bytes]) -> Iterator[Frame]:
        return filter(None, self._with_fault(chunks))

    def batches(self, chunks: Iterable[bytes]) -> Iterator[list[Frame] | None]:
        """An empty chunk says that no more has come for now, and is answered with None."""
        batch: list[Frame] = []
        for frame in self._with_fault(chunks):
            batch += [frame] if frame else ()
            if frame is None or self.at_end or len(batch) == _BATCH_FRAMES:
                yield batch
                batch = []
            if frame is None and self._paused:
                self._paused = False
                yield None

    def _with_fault(self, chunks: Iterable[bytes]) -> Frames:
        position = 0
        try:
            for frame in self._frames(self._unpacked(self._counted(chunks))):
                position = frame.position if frame else position
                yield frame
                if self._given_up:
                    break
        except BadRecordError as error:
            self.fault = f"{error}. The rest is not read" if isinstance(error, TooLargeError) else str(error)
        except UnicodeError as error:  # only a given UTF-16 or UTF-32 raises it
            self.fault = f"the text is not in the encoding that --encoding gives: {error}"
        if self.fault:
            self._paused = False
            yield None  # what came before it is a batch of its own
            self.at_end = True
            yield Frame(position + 1, b"", self.fault)

    def sample(self) -> Iterator[Frame]:
        """Return the first frames again."""
        return filter(None, copy(self)._cut([self.head]))

    def provisional(self) -> list[Frame]:
        """While no more comes, return what looks finished but may come again, with more in it."""
        return self._session.answered() if self._session else []

    def note_rejects(self, in_a_row: int) -> None:
        """Give up compressed data that has more bad records than bytes: 3 KB can hold a million."""
        if self.compression and in_a_row > max(MOST_REJECTS, self.size):
            self._given_up = True
            self.fault = (
                f"the {self.compression} data has over {MOST_REJECTS:,} bad records in a row. "
                "The rest is not read: to read it all the same, unpack it first"
            )

    def _counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.size, self._paused = self.size + len(chunk), not chunk
            yield chunk

    def _unpacked(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Damage only ends the data, so that what came before it is still read."""
        start = b""
        for chunk in chunks:
            if len(start := start + chunk) >= MARK_BYTES:
                break
            yield b""
        chunks, self.compression = chain([start], chunks), compression_of(start)
        try:
            yield from unpacked(chunks, self.compression, self._config.limits) if self.compression else chunks
        except TooLargeError:
            raise
        except BadRecordError as error:
            self.fault = str(error)

    def _frames(self, pieces: Iterator[bytes]) -> Frames:
        start = b""
        for piece in pieces:
            start += piece
            if len(start) >= _HEAD_BYTES or (not piece and self._choose_layout(start, whole=False)):
                break
            yield None
        if self.layout.kind == "unreadable":
            self._choose_layout(start[:_HEAD_BYTES], whole=True)
        if self.layout.kind in ("parquet", "eval"):
            yield from self._archive(chain([start], pieces))
        else:
            yield from self._cut(self._text(chain([start[_HEAD_BYTES:]], pieces)))

    def _choose_layout(self, head: bytes, *, whole: bool) -> bool:
        """Return False if only more of the source can tell, which is never so when the head is `whole`."""
        if layout := binary_layout(head, self._format):
            self.layout, self.head = layout, head
            return True
        text = Transcoder(head, self._config.input.encoding, is_cut=not whole or len(head) == _HEAD_BYTES)
        if layout := text_layout(text.head, self._format, self._config, whole=whole):
            self.layout, self.head, self.encoding, self._as_text = layout, text.head, text.encoding, text.feed
        return layout is not None

    def _text(self, after_head: Iterable[bytes]) -> Iterator[bytes]:
        yield self.head
        yield from map(self._as_text, after_head)
        self.at_end = True

    def _cut(self, text: Iterable[bytes]) -> Frames:
        kind, limit = self.layout.kind, self._config.limits.document_bytes
        if self.layout.header:
            return RowFramer(self.layout.header, self._config.limits.record_bytes).frames(text)
        if kind == "protobuf":
            return cut_messages(text, limit)
        by_line = self.head.lstrip().startswith(b'{"') if kind in SESSIONS else kind != "json"
        frames = cut_lines(text, limit) if by_line else DocumentFramer(limit).frames(text)
        self._session = SessionFramer(kind, limit) if kind in SESSIONS else None
        return self._session.frames(frames) if self._session else frames

    def _archive(self, pieces: Iterator[bytes]) -> Frames:
        with SpooledTemporaryFile(_HELD_BYTES) as file:
            for piece in pieces:
                file.write(piece)
                file.seek(max(0, file.tell() - _END_BYTES))
                end = file.read()
                looks_whole = len(end) == _END_BYTES and (
                    end.endswith(PARQUET_MARK) or end.startswith(_ZIP_END)
                )
                if looks_whole and self._paused:  # a followed file has no other end
                    break
                yield None
            if self.layout.kind == "eval":
                yield from read_samples(file, self._config.limits)
            else:
                from openworld.flows.formats.parquet import read_rows  # Arrow is slow to import

                yield from read_rows(file, self._config.limits)
        yield None
