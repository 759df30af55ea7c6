"""Gzip and zstd, undone piece by piece and within a limit."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator

from backports import zstd

from openworld.flows.formats.sizes import TooLargeError
from openworld.schemas.config import LimitsConfig
from openworld.schemas.errors import BadRecordError

_GZIP_MARK = b"\x1f\x8b"
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"
_PREFIX_BYTES = 4  # the Collector's file exporter writes each frame's length first
_PREFIX_STARTS = bytes(range(9))  # of a length under 144 MiB. No text starts so
_PIECE_BYTES = 1 << 16
_WITH_HEADER = 16 + zlib.MAX_WBITS


def allowed_size(compressed: int, limits: LimitsConfig) -> int:
    return max(limits.document_bytes, compressed * limits.expansion)


def expands_too_far(limits: LimitsConfig) -> str:
    return f"the data expands to over {limits.expansion:,} times its size (limits.expansion)"


class Unpacker(ABC):
    """Reads any number of members in a row, as appending to a compressed file makes."""

    name: str

    def __init__(self, limits: LimitsConfig) -> None:
        self._limits = limits
        self.taken = self._given = 0  # bytes
        self.cut_short = False  # if the stream ended here

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Yield what `chunk` holds, or raise `BadRecordError`."""
        self.taken += len(chunk)
        try:
            # In slices, since the libraries copy what follows a member each time that one ends.
            for start in range(0, len(chunk), _PIECE_BYTES):
                for piece in self._unpack(chunk[start : start + _PIECE_BYTES]):
                    self._given += len(piece)
                    if self._given > allowed_size(self.taken, self._limits):
                        raise TooLargeError(expands_too_far(self._limits))
                    yield piece
        except (zlib.error, zstd.ZstdError) as error:
            raise BadRecordError(f"the {self.name} data is damaged ({error})") from None

    @abstractmethod
    def _unpack(self, chunk: bytes) -> Iterator[bytes]: ...


class Gunzip(Unpacker):
    name = "gzip"

    def __init__(self, limits: LimitsConfig) -> None:
        super().__init__(limits)
        self._member = zlib.decompressobj(_WITH_HEADER)

    def _unpack(self, chunk: bytes) -> Iterator[bytes]:
        more = False
        while more or (chunk := chunk if self.cut_short else chunk.lstrip(b"\0")):  # zeros may pad a member
            piece = self._member.decompress(chunk, _PIECE_BYTES)
            self.cut_short = not self._member.eof
            more = self.cut_short and len(piece) == _PIECE_BYTES
            chunk = self._member.unconsumed_tail
            if self._member.eof:
                chunk, self._member = self._member.unused_data, zlib.decompressobj(_WITH_HEADER)
            yield piece


class Unzstd(Unpacker):
    """With `prefixed`, reads the Collector's file, in which each frame is one message of JSON or protobuf."""

    name = "zstd"

    def __init__(self, limits: LimitsConfig, *, prefixed: bool = False) -> None:
        super().__init__(limits)
        self._prefix = _PREFIX_BYTES if prefixed else 0
        self._start_frame()

    def _start_frame(self) -> None:
        self._frame, self._skip, self._opener = zstd.ZstdDecompressor(), self._prefix, b""

    def _unpack(self, chunk: bytes) -> Iterator[bytes]:
        while chunk or not self._frame.needs_input:
            chunk, self._skip = chunk[self._skip :], max(0, self._skip - len(chunk))
            piece, chunk = self._frame.decompress(chunk, _PIECE_BYTES), b""
            self._opener = self._opener or piece[:1]
            self.cut_short = not self._frame.eof
            if self._frame.eof:
                piece += b"\n" if self._prefix and self._opener == b"{" else b""
                chunk = self._frame.unused_data
                self._start_frame()
            yield piece


def may_be_compressed(start: bytes) -> bool:
    """Tell whether a stream's first bytes are too few for `unpacker_for` to judge."""
    if start[:1] in _PREFIX_STARTS:
        return len(start) < _PREFIX_BYTES + len(_ZSTD_MARK)
    return any(mark.startswith(start) and mark != start for mark in (_GZIP_MARK, _ZSTD_MARK))


def unpacker_for(start: bytes, limits: LimitsConfig) -> Unpacker | None:
    """Go by a stream's first bytes. Return None if it is not compressed."""
    if start.startswith(_GZIP_MARK):
        return Gunzip(limits)
    prefixed = start.startswith(_ZSTD_MARK, _PREFIX_BYTES) and start[:1] in _PREFIX_STARTS
    return Unzstd(limits, prefixed=prefixed) if prefixed or start.startswith(_ZSTD_MARK) else None
