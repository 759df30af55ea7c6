"""A comparison as titled tables, which a terminal, Markdown and Jupyter each draw in their own way."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from openworld.flows.queries.quoted_data import data
from openworld.flows.wording import comparison_text as words
from openworld.schemas.comparison import Change, ChangeKind, Comparison


class Section(NamedTuple):
    title: str
    rows: list[dict[str, str]]  # each has the same keys. A cell may have several lines

    def heading(self, most: int) -> str:
        count = len(self.rows)
        return f"{self.title}: {count:,}" + (f", of which the first {most}" if count > most else "")


def sections(found: Comparison, *, for_markdown: bool = False) -> Iterator[Section]:
    """One row for each fault or case. For Markdown, text from the logs is marked as data, on one line."""

    def quote(text: str) -> str:
        return data(text, 300).replace("|", "\\u007c") if for_markdown else " ".join(text.split())

    def name(change: Change) -> str:
        if change.kind is ChangeKind.OVERALL:
            verdict = "no clear change" if change.verdict == "same" else change.verdict
            return f"{words.kind(change).capitalize()}: {verdict}"
        return f"{words.kind(change)} {quote(change.title if for_markdown else words.title(change))}"

    def alias(change: Change) -> str:
        return f"{name(change)}, from {words.rate(change.before)} to {words.rate(change.after)}"

    def row(change: Change, changes: Sequence[Change]) -> dict[str, str]:
        examples = change.examples[:1] if for_markdown else change.examples
        same = (c for c in changes if (c.same_as, c.verdict_source) == (change.title, change.verdict_source))
        return {
            "What": name(change),
            **{label: figure(change) for label, figure in words.FIGURES.items()},
            "Failed": words.contrast(change),
            "Also seen as": ("; " if for_markdown else "\n").join(map(alias, same)),
            "Examples": "\n".join(quote(each.text) for each in examples),
        }

    tables = {"Overall": [row(each, ()) | {"Examples": ""} for each in found.overall]}
    for title, changes in words.change_lists(found).items():
        tables[title] = [row(each, changes) for each in changes if not each.same_as]
    flipped = {title: [each.after for each in flips] for title, flips in words.flip_lists(found).items()}
    for title, cases in (flipped | words.lost_lists(found)).items():
        tables[title] = [
            {"Id": quote(case.id), "Request": quote(case.text), "Ended with": ending and quote(ending)}
            for case in cases
            for ending in [case.error or case.response or ""]
        ]
    for title, rows in tables.items():
        if rows:
            used = [column for column in rows[0] if any(each[column] for each in rows)]
            yield Section(title, [{column: each[column] for column in used} for each in rows])


def markdown(found: Comparison, most: int) -> str:
    """Others' words are all in code spans, where GitHub makes no link, picture or mention of them."""
    blocks = []
    for section in sections(found, for_markdown=True):
        head = list(section.rows[0])
        lines = (head, ["---"] * len(head), *(each.values() for each in section.rows[:most]))
        blocks += [] if section.title == "Overall" else [f"**{section.heading(most)}**"]
        blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    return "\n\n".join([*blocks, " ".join(found.notes)])
