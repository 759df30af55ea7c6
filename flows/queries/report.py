"""A comparison as titled tables, which a terminal, Markdown and Jupyter each draw in their own way."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from openworld.flows.queries.formatting import data
from openworld.schemas.comparison import Change, ChangeKind, Comparison, Rate
from openworld.schemas.signals import VerdictSource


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
            return f"{kind(change).capitalize()}: {verdict}"
        marks = '"' if change.kind is ChangeKind.TOPIC and not for_markdown else ""
        return f"{kind(change)} {marks}{quote(change.title)}{marks}"

    def row(change: Change, changes: Sequence[Change]) -> dict[str, str]:
        same = (c for c in changes if (c.same_as, c.verdict_source) == (change.title, change.verdict_source))
        aliases = (f"{name(each)}, from {rate(each.before)} to {rate(each.after)}" for each in same)
        shift, examples = change.behavior, change.examples[:1] if for_markdown else change.examples
        return {
            "What": name(change),
            "Failed before": rate(change.before),
            "Failed after": rate(change.after),
            "Like for like": _difference(change),
            "Failed": f"{rate(shift.with_it)} with it, {rate(shift.without_it)} without" if shift else "",
            "Also seen as": ("; " if for_markdown else "\n").join(aliases),
            "Examples": "\n".join(quote(each.text) for each in examples),
        }

    tables = {"Overall": [row(each, ()) | {"Examples": ""} for each in found.overall]}
    for title, changes in (("Worse", found.worse), ("Better", found.better), ("Changed", found.changed)):
        tables[title] = [row(each, changes) for each in changes if not each.same_as]
    for title, cases in (
        ("Newly failing", [flip.after for flip in found.newly_failing]),
        ("Newly passing", [flip.after for flip in found.newly_passing]),
        ("Vanished", found.vanished),
        ("Lost their verdict", found.lost_verdict),
    ):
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


def kind(change: Change) -> str:
    return f"{change.kind}{' (inferred)' if change.verdict_source is VerdictSource.INFERRED else ''}"


def rate(side: Rate) -> str:
    if not side.outcome_count:
        return "no outcomes"
    share = _tenths(100 * side.failure_count / side.outcome_count)  # `failure_rate` is already rounded
    return f"{share}% ({side.failure_count:,} of {side.outcome_count:,})"


def _difference(change: Change) -> str:
    if change.difference is None:
        return "unknown"
    middle, low, high = (f"{_tenths(100 * each):+}" for each in (change.difference, *change.interval))
    return f"{middle} points ({low} to {high})"


def _tenths(number: float) -> Decimal:
    """A half rounds away from zero, as on the dashboard."""
    return Decimal(number).quantize(Decimal("0.1"), ROUND_HALF_UP)
