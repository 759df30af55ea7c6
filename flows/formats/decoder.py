"""A source's bytes to frames: compression, then the encoding, then the layout."""

from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

from openworld.flows.formats.compression import Unpacker, may_be_compressed, unpacker_for
from openworld.flows.formats.documents import DocumentFramer
from openworld.flows.formats.encodings import Transcoder
from openworld.flows.formats.eval_archives import ARCHIVE_END, read_samples
from openworld.flows.formats.frames import Frame, Framer, LineFramer, too_long
from openworld.flows.formats.layouts import PARQUET_MARK, Layout, binary_layout, text_layout
from openworld.flows.formats.protobuf import ProtobufFramer
from openworld.flows.formats.sessions import SessionFramer
from openworld.flows.formats.sizes import MOST_REJECTS, TooLargeError
from openworld.flows.formats.tables import RowFramer
from openworld.flows.formats.traces import SESSIONS
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError

_HEAD_BYTES = 128 << 10  # the layout is judged on this much. More would see past longer broken lines
_END_BYTES = 22  # the last record of a zip archive
_SPOOL_BYTES = 16 << 20  # Parquet and zip are read from the end, so they are held: past this size, on disk


class Decoder:
    """Exhaust each iterator before the next call."""

    def __init__(self, config: Config, format: str | None = None) -> None:
        self._config = config
        self._format = format
        self._start: bytes | None = b""  # until there is enough to tell whether it is compressed
        self._unpacker: Unpacker | None = None
        self._head = b""
        self._transcoder: Transcoder | None = None
        self._framer: Framer | None = None
        self._spool: IO[bytes] | None = None
        self._position = 0
        self._fault: str | None = None  # nothing can be read after it
        self._too_large = False  # so the open document is not worth decoding
        self.layout: Layout | None = None

    @property
    def compression(self) -> str | None:
        return self._unpacker.name if self._unpacker else None

    @property
    def encoding(self) -> str | None:
        """The encoding, if a mark or a setting gave it."""
        return self._transcoder.declared if self._transcoder else None

    @property
    def head(self) -> bytes:
        """The text that the layout was judged on."""
        return self._transcoder.head if self._transcoder else b""

    @property
    def failed(self) -> bool:
        """No further bytes can be of use."""
        return self._fault is not None

    def read_all(self, chunks: Iterable[bytes]) -> Iterator[Frame]:
        for chunk in chunks:
            yield from self.feed(chunk)
            if self.failed:
                break
        yield from self.close()
        yield from self.leftover()

    def sample(self) -> Iterator[Frame]:
        """Return the first frames again."""
        return iter(self._new_framer().feed(self.head))

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        if self._start is not None:
            self._start = chunk = self._start + chunk
            if may_be_compressed(chunk):
                return
            self._start = None
            self._unpacker = unpacker_for(chunk, self._config.limits)
        try:
            for piece in () if self.failed else self._unpacker.feed(chunk) if self._unpacker else [chunk]:
                yield from self._track(self._take(piece))
                if self._too_large:
                    return
        except BadRecordError as error:
            self._too_large = isinstance(error, TooLargeError)
            self._fault = f"{error}. The rest is not read"

    def note_rejects(self, in_a_row: int) -> None:
        """Give up compressed data that has more bad records than bytes: 3 KB can hold a million."""
        if self._unpacker and in_a_row > max(MOST_REJECTS, self._unpacker.taken):
            self._too_large = True
            self._fault = (
                f"the {self._unpacker.name} data has over {MOST_REJECTS:,} bad records in a row. "
                "The rest is not read: to read it all the same, unpack it first"
            )

    def pause(self) -> Iterator[Frame]:
        """Say that no more has come for now, so that a short head is judged if it can be."""
        if self.layout is None:
            yield from self._track(self._choose_layout(whole=False))
        if self._spool and self._spool.tell() > _END_BYTES:
            self._spool.seek(-_END_BYTES, 2)
            if (end := self._spool.read()).endswith(PARQUET_MARK) or end.startswith(ARCHIVE_END):
                yield from self.close()

    def provisional(self) -> Iterator[Frame]:
        """After a pause, return what looks finished but may come again, with more in it."""
        return iter(self._framer.answered() if isinstance(self._framer, SessionFramer) else ())

    def close(self) -> Iterator[Frame]:
        """Say that the source has ended. `leftover` comes next."""
        self._head += self._start or b""
        self._start = None
        if self.layout is None:
            yield from self._track(self._choose_layout(whole=True))
        if spool := self._spool:
            self._spool = None
            with spool:
                yield from self._track(self._read_whole(spool))

    def leftover(self) -> Iterator[Frame]:
        """Return the last frames, which a longer source might have had otherwise."""
        if self._framer and not self._too_large:
            yield from self._track(self._framer.leftover())
        if self._unpacker and self._unpacker.cut_short and not self.failed:
            self._fault = f"the {self._unpacker.name} data is cut short"
        if self.failed:
            yield Frame(self._position + 1, b"", self._fault)

    def _read_whole(self, file: IO[bytes]) -> Iterator[Frame]:
        if self.layout and self.layout.kind == "eval":
            return read_samples(file, file.tell(), self._config.limits)
        from openworld.flows.formats.parquet import read_rows  # Arrow is slow to import

        return read_rows(file, file.tell(), self._config.limits)

    def _track(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if self._too_large:
                return
            self._position = frame.position
            yield frame

    def _take(self, piece: bytes) -> Iterator[Frame]:
        if self.layout is None:
            room = _HEAD_BYTES - len(self._head)
            self._head, piece = self._head + piece[:room], piece[room:]
            if len(self._head) == _HEAD_BYTES:
                yield from self._choose_layout(whole=True)
        if self._spool:
            self._spool.write(piece)
        elif self._framer:
            yield from self._framer.feed(self._transcoder.feed(piece) if self._transcoder else piece)

    def _choose_layout(self, *, whole: bool) -> Iterable[Frame]:
        head = self._head
        self.layout = binary_layout(head, self._format)
        if self.layout is None:
            transcoder = Transcoder(head, self._config.input.encoding)
            head = transcoder.head
            if not whole and b"\n" not in head.lstrip():
                return ()
            self.layout = text_layout(head, self._format, self._config, whole=whole)
            if self.layout is None:
                return ()
            self._transcoder = transcoder
        self._head = b""
        if self.layout.kind == "unreadable":
            self._fault = self.layout.fault
        elif self.layout.kind in ("parquet", "eval"):
            self._spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 - `close` closes it
            self._spool.write(head)
        else:
            self._framer = self._new_framer()
            return self._framer.feed(head)
        return ()

    def _new_framer(self) -> Framer:
        assert self.layout
        limit = self._config.limits.document_bytes
        if self.layout.header:
            return RowFramer(self.layout.header, self._config.limits.record_bytes)
        if self.layout.kind == "protobuf":
            return ProtobufFramer(limit)
        if self.layout.kind in SESSIONS:
            return SessionFramer(self.layout.kind, limit, lines=self.head.lstrip().startswith(b'{"'))
        if self.layout.kind == "json":
            return DocumentFramer(limit)
        return LineFramer(limit, too_long("line", limit, "document_bytes"))
