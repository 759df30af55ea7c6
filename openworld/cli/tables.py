"""Tables and wrapped text for a terminal. They are apart from `output`, since rich is slow to import."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from openworld.console import printable, write
from openworld.flows.queries.formatting import clip

Cell: TypeAlias = str | int | Text

_MAX_WIDTH = 120  # columns: wider rows are hard to follow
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


def show(renderable: RenderableType) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        console.print(renderable, width=min(console.width, _MAX_WIDTH))
    write("\n".join(line.rstrip(" ") for line in capture.get().removesuffix("\n").split("\n")))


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


def show_excerpt(words: str) -> None:
    """Print as much of a text as fits on one indented line."""
    show(Group(Text(f"    {printable(clip(words))}", "dim", no_wrap=True, overflow="ellipsis")))


def text(words: str, style: str = "") -> Text:
    """Make someone else's words fit for a table or a paragraph."""
    return Text(printable(clip(words)), style)


def stacked(*lines: Text) -> Text:
    """One cell of several lines, without those that are empty."""
    return Text("\n").join(filter(None, lines))


def whole(words: str) -> Text:
    """Like `text`, but uncut, and with its line breaks."""
    return Text("\n".join(map(printable, words.expandtabs(4).splitlines())))


def _cell(cell: Cell) -> Text:
    if isinstance(cell, Text):
        return cell
    return Text(f"{cell:,}") if isinstance(cell, int) else text(cell, _STYLES.get(cell, ""))
