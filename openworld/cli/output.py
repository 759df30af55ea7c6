"""All that the commands print goes through here, so that users' text reaches a terminal as text."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal, TypeAlias

import msgspec
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

Cell: TypeAlias = str | int | Text

_SHORT_ID = 8  # hex digits: 2,000 gaps share a prefix once in 2,000 stores, and the error then names both
_MAX_CHARACTERS = 400  # of one text in a table. JSON has it whole
_MAX_WIDTH = 120  # columns: wider rows are hard to follow

# Controls, line separators, marks that reorder a line, and halves of characters.
_HIDDEN = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_NOT_TEXT = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_NOT_TEXT_IN_JSON = re.compile(f"[{_HIDDEN}]")  # JSON escapes the others by itself

_STYLES = {
    "high": "bold red",
    "medium": "yellow",
    "confirmed": "red",
    "regressed": "red",
    "resolved": "green",
}


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey."""
    return _NOT_TEXT.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def print_json(value: object) -> None:
    text = json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False)
    print_utf8(_NOT_TEXT_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def print_utf8(text: str) -> None:
    """Print a document whose format fixes its encoding, whatever the terminal's is."""
    sys.stdout.buffer.write(f"{text}\n".encode())


def say(line: str = "", style: str = "") -> None:
    """Print one line of the result, unbroken, so that a command in it can be copied."""
    show(Text(printable(line), style), wrap=False)


def note(line: str) -> None:
    """Print one line beside the result, on stderr."""
    print(printable(line), file=sys.stderr, flush=True)


def show(renderable: RenderableType, *, wrap: bool = True) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        console.print(renderable, soft_wrap=not wrap, width=min(console.width, _MAX_WIDTH))
    text = "".join(line.rstrip(" ") + "\n" for line in capture.get().removesuffix("\n").split("\n"))
    sys.stdout.buffer.write(text.encode(console.encoding, "replace"))
    sys.stdout.buffer.flush()


def heading(title: str) -> None:
    say()
    say(title, "bold")


def column(header: str, kind: Literal["word", "number", "prose"] = "word") -> Column:
    """Only prose wraps, so ids and figures stay whole."""
    if kind == "prose":
        return Column(header, overflow="fold")
    return Column(header, justify="right" if kind == "number" else "left", no_wrap=True)


def show_table(columns: Sequence[Column], rows: Iterable[Sequence[Cell]]) -> None:
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(_cell, row))
    show(table)


def show_fields(fields: Iterable[tuple[str, Cell]]) -> None:
    """Print labels beside their values."""
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, value in fields:
        grid.add_row(_cell(label), _cell(value))
    show(grid)


def show_bullets(texts: Iterable[str]) -> None:
    show_fields(("-", text) for text in texts)


def show_excerpt(text: str) -> None:
    """Print as much of a text as fits on one indented line."""
    show(Group(Text(f"    {printable(clip(text))}", "dim", no_wrap=True, overflow="ellipsis")))


def text(words: str, style: str = "") -> Text:
    """Make someone else's words fit for a table or a paragraph."""
    return Text(printable(clip(words)), style)


def marked(word: str) -> Text:
    """Colour a severity or a status."""
    return Text(word, _STYLES.get(word, ""))


def short(id_: str) -> str:
    return id_[:_SHORT_ID]


def moment(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def context_label(context: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in sorted(context.items())) or "(default)"


def clip(text: str, length: int = _MAX_CHARACTERS) -> str:
    """Put a text on one line of at most `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 3]}..."


def _cell(cell: Cell) -> Text:
    if isinstance(cell, Text):
        return cell
    return Text(f"{cell:,}") if isinstance(cell, int) else text(cell)
