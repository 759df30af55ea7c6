"""All that the commands print goes through here, so that users' text reaches a terminal as text."""

import json
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

import msgspec
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from openworld.flows.queries.formatting import clip

Cell: TypeAlias = str | int | Text

_MAX_WIDTH = 120  # columns: wider rows are hard to follow

# Controls, line separators, marks that reorder a line, and halves of characters.
_HIDDEN = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_NOT_TEXT = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_NOT_TEXT_IN_JSON = re.compile(f"[{_HIDDEN}]")  # JSON escapes the others by itself

_FIGURE = re.compile(r"[<>]?\d{1,3}(,\d{3})*(\.\d+)?%?( inferred)?|quiet")  # aligns its column right

_STYLES = {  # of a cell that is one of these words
    "failed": "red",
    "succeeded": "green",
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


def show_table(rows: Iterable[Mapping[str, Cell]], prose: Collection[str] = ()) -> None:
    """Each row has its cells by their headers. Only `prose` wraps, which by default is the last column."""
    lines = [{header: _cell(cell) for header, cell in row.items()} for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in lines[0]:
        if header in (prose or list(lines[0])[-1:]):
            table.add_column(header, overflow="fold")
        else:
            is_figure = any(_FIGURE.fullmatch(line[header].plain) for line in lines)
            table.add_column(header, justify="right" if is_figure else "left", no_wrap=True)
    for line in lines:
        table.add_row(*line.values())
    show(table)


def show_fields(fields: Iterable[tuple[str, Cell | None]]) -> None:
    """Print labels beside their values, and leave out a field whose value is None."""
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, value in fields:
        if value is not None:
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


def lines(words: str) -> Text:
    """Like `text`, but whole, and with its line breaks."""
    return Text("\n".join(map(printable, words.expandtabs(4).splitlines())))


def _cell(cell: Cell) -> Text:
    if isinstance(cell, Text):
        return cell
    return Text(f"{cell:,}") if isinstance(cell, int) else text(cell, _STYLES.get(cell, ""))
