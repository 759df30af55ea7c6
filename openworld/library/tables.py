"""Tables for Jupyter. Every cell is escaped, and kept from MathJax, so users' text stays text."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, ClassVar

from openworld.operators.text.words import shorten

_ROWS = 20  # shown of a list. The object has them all
_CELL_CHARACTERS = 200
_PLAIN = 'class="tex2jax_ignore mathjax_ignore"'


def paragraph(text: str) -> str:
    return f"<p {_PLAIN}>{escape(text)}</p>"


def table(caption: str, rows: Sequence[Mapping[str, object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        texts = (escape(shorten(str(cell), _CELL_CHARACTERS)) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"

    if not rows:
        return paragraph(f"{caption}: none")
    count = f"the first {_ROWS} of {len(rows):,}" if len(rows) > _ROWS else len(rows)
    body = "".join(line("td", row.values()) for row in rows[:_ROWS])
    grid = f"<table {_PLAIN}><thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>"
    return paragraph(f"{caption}: {count}") + grid


class Rows(list[Any]):
    """A list that shows as a table."""

    caption: ClassVar[str]

    @staticmethod
    def cells(item: Any, /) -> Mapping[str, object]:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return table(self.caption, list(map(self.cells, self)))
