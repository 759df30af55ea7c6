"""Tables for Jupyter. Every cell is escaped, and kept from MathJax, so users' text stays text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import ClassVar, TypeVar

from openworld.operators.text.words import shorten

_ROWS = 20  # shown of a list. The object has them all
_CELL_CHARACTERS = 200
_PLAIN = 'class="tex2jax_ignore mathjax_ignore"'
_Row = TypeVar("_Row")


def paragraph(text: str) -> str:
    return f"<p {_PLAIN}>{escape(text)}</p>"


def table(caption: str, columns: Mapping[str, Callable[[_Row], object]], rows: Sequence[_Row]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        texts = (escape(shorten(str(cell), _CELL_CHARACTERS)) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"

    count = f"the first {_ROWS} of {len(rows):,}" if len(rows) > _ROWS else len(rows) or "none"
    body = "".join(line("td", (cell(row) for cell in columns.values())) for row in rows[:_ROWS])
    grid = f"<table {_PLAIN}><thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>"
    return paragraph(f"{caption}: {count}") + (grid if rows else "")


class Rows(list[_Row]):
    """A list that shows as a table."""

    caption: ClassVar[str]
    columns: ClassVar[Mapping[str, Callable[..., object]]]

    def _repr_html_(self) -> str:
        return table(self.caption, self.columns, self)
