"""Tables for Jupyter. Every cell is escaped, and kept from MathJax, so users' text stays text."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from openworld.flows.queries.formatting import short
from openworld.flows.store import gap_name
from openworld.operators.text.shares import percent
from openworld.operators.text.words import shorten
from openworld.schemas.gap import Gap
from openworld.schemas.novelty import Cluster
from openworld.schemas.outcome import Reject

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
    """A list of gaps, clusters or rejects that shows as a table."""

    def __init__(self, caption: str, items: Iterable[Gap | Cluster | Reject]) -> None:
        super().__init__(items)
        self._caption = caption

    def _repr_html_(self) -> str:
        return table(self._caption, list(map(_cells, self)))


def _cells(item: Gap | Cluster | Reject) -> dict[str, object]:
    if isinstance(item, Reject):
        return {"Place": f"{item.source}:{item.position}", "Cause": item.cause, "Record": item.record}
    example = next(iter(item.examples), "")
    if isinstance(item, Cluster):
        return {"Id": short(item.id), "Requests": f"{item.member_count:,}", "Example": example}
    return {
        "Id": short(item.id),
        "Gap": gap_name(item),
        "Severity": item.severity,
        "Failed": f"{item.failure_count:,} of {item.outcome_count:,}",
        "Baseline": percent(item.baseline_rate),
        "Category": item.category,
        "Context": " ".join(f"{key}={value}" for key, value in item.context.items()),
        "Example": example,
    }
