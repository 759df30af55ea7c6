"""CSV and its kin. The csv module splits cells and follows quotes.

`csv.Sniffer` knows nothing of titles above a header, and it and Arrow let a quote that is never closed
take in the rows below. So the header is found by its names, and lines are joined into rows here.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from openworld.flows.formats.frames import Frame, Frames, cut_lines, too_long
from openworld.schemas.base import Value
from openworld.schemas.errors import BadRecordError

SEPARATORS = ",;\t|"
_HEADER_LINES = 50  # a header is looked for this far down, below titles and export details
_NOT_CLOSED = "invalid CSV: a quote is not closed"

csv.field_size_limit(2**31 - 1)  # limits.record_bytes is the limit


class Header(Value, frozen=True):
    line: int
    separator: str
    names: tuple[str, ...]


def find_header(lines: Sequence[str], separators: str, known: Callable[[list[str]], int]) -> Header | None:
    """Return the first row with the most `known` names, if any row has some."""
    ranked = [(known(list(row.names)), -row.line, len(row.names), row) for row in _rows(lines, separators)]
    best = max(ranked, key=lambda entry: entry[:3], default=None)
    return best[3] if best and best[0] else None


def guess_header(lines: Sequence[str], separators: str) -> Header | None:
    """With no name to go by, return the first row of the commonest shape."""
    rows = [row for row in _rows(lines, separators) if len(row.names) > 1]
    shapes = Counter((row.separator, len(row.names)) for row in rows)
    best = max(rows, key=lambda row: shapes[row.separator, len(row.names)], default=None)
    return best if best and shapes[best.separator, len(best.names)] > 1 else None


def _rows(lines: Sequence[str], separators: str) -> Iterator[Header]:
    for number, line in enumerate(lines[:_HEADER_LINES], 1):
        for separator in separators:
            try:
                names = _cells(line.removesuffix("\r"), separator)
            except BadRecordError:
                continue
            while names and not names[-1]:
                names.pop()
            yield Header(number, separator, tuple(names))


def read_row(text: str, header: Header) -> dict[str, str] | None:
    """Return a row's cells by name, or None for an empty row or the header again."""
    width = len(header.names)
    cells = _cells(text.removeprefix("\ufeff"), header.separator)
    if not any(cells) or tuple(cells[:width]) == header.names or cells == ["```"]:
        return None
    if width == 1 and any(cells[1:]):  # a plain list, whose commas separate nothing
        cells = [text.strip()]
    if len(cells) < width:
        raise BadRecordError(f"the row has only {len(cells)} of the header's {width} cells")
    if any(cells[width:]):
        raise BadRecordError(
            f"the row has {len(cells)} cells, and the header {width}: "
            f"quote a cell that holds {header.separator!r}"
        )
    row: dict[str, str] = {}
    for name, cell in zip(header.names, cells, strict=False):
        while name in row:  # kept apart, so that a doubled text column is seen to be ambiguous
            name += "_"
        row[name] = cell
    return row


def _cells(text: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        raise BadRecordError("invalid CSV: a carriage return outside quotes") from None
    return [cell.strip() for cell in cells]


class RowFramer:
    """Gives the rows below the header. A quote that is never closed spoils only its own line."""

    def __init__(self, header: Header, limit: int) -> None:
        self._header, self._limit = header, limit
        self._too_long = too_long("row", limit, "record_bytes")
        self._held: list[Frame] = []  # the lines of a row whose quote is open
        self._held_bytes = 0
        self._retried = 0  # lines up to here have had their second reading, and get no third

    def frames(self, chunks: Iterable[bytes]) -> Frames:
        for line in cut_lines(chunks, self._limit, self._too_long, keep_blank=True):
            yield from self._take(line) if line else [None]
        while self._held:
            yield from self._reject_first_line(_NOT_CLOSED)

    def _take(self, line: Frame) -> list[Frame]:
        if self._held:
            return self._continue(line)
        if line.position <= self._header.line or not line.content:
            return []
        if not line.fault and b'"' in line.content and self._ends_in_quotes(line.content):
            self._held, self._held_bytes = [line], len(line.content)
        return [] if self._held else [line]

    def _continue(self, line: Frame) -> list[Frame]:
        self._held.append(line)
        self._held_bytes += len(line.content) + 1
        if self._held_bytes > self._limit:
            return self._reject_first_line(f"{self._too_long}, or a quote is not closed")
        try:  # text right after the closing quote shows that it opens a cell of another row
            is_open = self._ends_in_quotes(b'"' + line.content.replace(b" ", b""), strict=True)
        except csv.Error:
            return self._reject_first_line(_NOT_CLOSED)
        return [] if is_open else [self._join(None)]

    def _ends_in_quotes(self, line: bytes, *, strict: bool = False) -> bool:
        lines = [line.decode("latin-1").replace("\r", " "), '"']
        reader = csv.reader(lines, delimiter=self._header.separator, skipinitialspace=True, strict=strict)
        next(reader)
        return reader.line_num > 1

    def _reject_first_line(self, fault: str) -> list[Frame]:
        first, *rest = self._held
        if rest and rest[0].position < self._retried:
            return [self._join(fault)]
        self._retried, self._held = self._held[-1].position, []
        return [
            Frame(first.position, first.content, fault),
            *(row for line in rest for row in self._take(line)),
        ]

    def _join(self, fault: str | None) -> Frame:
        held, self._held = self._held, []
        return Frame(held[0].position, b"\n".join(line.content for line in held), fault)
