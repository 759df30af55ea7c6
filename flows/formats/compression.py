"""Gzip, zstd and deflate, undone piece by piece and within a limit."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from backports import zstd

from openworld.flows.formats.sizes import check_expansion
from openworld.schemas.config import LimitsConfig
from openworld.schemas.errors import BadRecordError

MARK_BYTES = 8  # of a stream's start, which tell whether it is compressed
_GZIP_MARK = b"\x1f\x8b"
# The Collector's file exporter writes each frame's length first. No text starts as one under 144 MiB does.
_ZSTD_MARK = re.compile(rb"(?P<length>[\0-\x08]...)?\x28\xb5\x2f\xfd", re.DOTALL)
_SLICE_BYTES = {"gzip": 8192, "deflate": 8192, "zstd": 512}  # unpacked at once, to 16 MiB at most
_PIECE_BYTES = 1 << 16
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, 16 + zlib.MAX_WBITS),
    "zstd": zstd.ZstdDecompressor,
    "deflate": zlib.decompressobj,
}


def compression_of(start: bytes) -> str | None:
    return "gzip" if start.startswith(_GZIP_MARK) else "zstd" if _ZSTD_MARK.match(start) else None


def unpacked(chunks: Iterable[bytes], name: str, limits: LimitsConfig) -> Iterator[bytes]:
    """Read any number of members in a row, as appending to a compressed file makes, or raise the cause."""
    members, taken, given = _Members(name), 0, 0
    for chunk in chunks:
        taken += len(chunk)
        for plain in chain.from_iterable(map(members.feed, _slices(chunk, _SLICE_BYTES[name]))):
            for piece in _slices(plain, _PIECE_BYTES):
                check_expansion(given := given + len(piece), taken, limits)
                yield piece
        yield from () if chunk else [chunk]
    if members.open or members.rest:
        raise BadRecordError(f"the {name} data is cut short")


def _slices(data: bytes, size: int) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(0, len(data), size))


class _Members:
    def __init__(self, name: str) -> None:
        self._name = name
        self.open: Any = None  # the decompressor of the member in hand
        self.rest = self._length = self._opener = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        self.rest += data
        while self.rest and (self.open or self._start()):
            try:
                plain, self.rest = self.open.decompress(self.rest), b""
            except (zlib.error, zstd.ZstdError) as error:
                raise BadRecordError(
                    f"the {self._name} data is damaged ({error}). The rest is not read"
                ) from None
            self._opener = self._opener or plain[:1]
            if self.open.eof:
                self.open, self.rest = None, self.open.unused_data
                # Each of the Collector's frames is one message, with no line feed after it.
                plain += b"\n" if self._length and self._opener == b"{" else b""
            yield plain

    def _start(self) -> bool:
        rest = self.rest = self.rest.lstrip(b"\0") if self._name == "gzip" else self.rest  # padding
        if len(rest) >= MARK_BYTES:
            self._length = ((mark := _ZSTD_MARK.match(rest)) and mark["length"]) or b""
            self.open, self.rest, self._opener = _DECOMPRESSORS[self._name](), rest[len(self._length) :], b""
        return self.open is not None
