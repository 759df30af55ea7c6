"""How a comparison looks in a terminal and in Markdown."""

from collections.abc import Iterator, Sequence

from openworld.cli import output
from openworld.flows.sinks.dossiers.quoting import code
from openworld.flows.wording import comparison_text as words
from openworld.schemas.comparison import Change, Comparison, Flip

_SHOWN = 10  # of each list. JSON has them whole
_SENTENCE = 300  # characters of a behaviour's title, which ends with its figures


def show_comparison(found: Comparison) -> None:
    output.say(f"{found.before.name} -> {found.after.name}", "dim")
    output.say(found.summary, "bold red" if found.regressed else "bold")
    for change in found.overall:
        output.heading(f"{words.kind(change).capitalize()}: {_standing(change)}")
        output.show_fields((name, figure(change)) for name, figure in words.FIGURES.items())
    for name, changes in words.change_lists(found).items():
        for change in changes[:_SHOWN]:
            title = (
                output.clip(change.title, _SENTENCE) if change.behavior else output.clip(words.title(change))
            )
            output.heading(f"{name}: {words.kind(change)} {title}")
            figures = [(name, figure(change)) for name, figure in words.FIGURES.items()]
            figures += [("Failed", words.contrast(change))] if change.behavior else []
            examples = [
                ("" if n else "Examples", output.clip(e.text, 160)) for n, e in enumerate(change.examples)
            ]
            output.show_fields([*figures, *examples])
        if len(changes) > _SHOWN:
            output.heading(f"{name}: {_more(changes)}")
    for name, flips in words.flip_lists(found).items():
        output.heading(f"{name}: {len(flips):,}")
        output.show_bullets(output.clip(flip.text, 160) for flip in flips[:_SHOWN])
        if len(flips) > _SHOWN:
            output.say(_more(flips), "dim")
    for name, cases in words.lost_lists(found).items():
        output.heading(f"{name}: {len(cases):,}")
        output.show_bullets(output.clip(f"{case.id}: {case.text}", 160) for case in cases[:_SHOWN])
        if len(cases) > _SHOWN:
            output.say(_more(cases), "dim")
    output.say()
    for note in found.notes:
        output.say(note, "dim")


def markdown(found: Comparison) -> str:
    """Others' words are all in code spans, where GitHub makes no link, picture or mention of them."""
    blocks = [f"### {found.summary}", f"{_code(found.before.name)} → {_code(found.after.name)}"]
    if found.overall:
        rows = [[f"{words.kind(c).capitalize()}: {_standing(c)}", *_figures(c)] for c in found.overall]
        blocks.append(_table(["", *words.FIGURES], rows))
    for name, changes in words.change_lists(found).items():
        rows = [
            [
                f"{words.kind(c)} {_code(c.title)}" + (f": fails {words.contrast(c)}" if c.behavior else ""),
                *_figures(c),
                " ".join(_code(e.text) for e in c.examples[:1]),
            ]
            for c in changes[:_SHOWN]
        ]
        blocks += [_table([name, *words.FIGURES, "Example"], rows), _more(changes)]
    for name, flips in words.flip_lists(found).items():
        blocks += [f"**{name}: {len(flips):,}**", "\n".join(_flip_lines(flips)), _more(flips)]
    for name, cases in words.lost_lists(found).items():
        lines = (f"- {_code(case.id)} {_code(case.text)}" for case in cases[:_SHOWN])
        blocks += [f"**{name}: {len(cases):,}**", "\n".join(lines), _more(cases)]
    return "\n\n".join(filter(None, [*blocks, " ".join(found.notes)]))


def _standing(change: Change) -> str:
    return "no clear change" if change.verdict == "same" else change.verdict


def _figures(change: Change) -> list[str]:
    return [figure(change) for figure in words.FIGURES.values()]


def _flip_lines(flips: Sequence[Flip]) -> Iterator[str]:
    for flip in flips[:_SHOWN]:
        now = flip.after.error or flip.after.response
        yield f"- {_code(flip.text)}{f' now gets {_code(now)}' if now else ''}"


def _more(rows: Sequence[object]) -> str:
    return f"{len(rows) - _SHOWN:,} more, which --json lists." if len(rows) > _SHOWN else ""


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows))


def _code(text: str) -> str:
    return code(text.replace("|", "¦"))  # a bar ends a table's cell, even in a code span
