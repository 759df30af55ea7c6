"""The options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import click

KEPT = "openworld.options"  # in click's `meta`, which a command shares with its groups
ALL = 10**9  # the highest limit. PostgreSQL takes 32 bits

Decorator: TypeAlias = Callable[[Any], Any]
_Command = TypeVar("_Command", bound=click.Command)


def kept(flag: str, setting: str = "", **details: Any) -> Decorator:
    """An option whose value goes to the workspace, and not to the command. It may override a `setting`."""

    def keep(ctx: click.Context, _: click.Parameter, value: object) -> None:
        if value not in (None, "", ()):
            ctx.meta.setdefault(KEPT, {})[setting or flag] = value

    return click.option(flag, expose_value=False, callback=keep, **details)


def not_blank(value: object) -> str:
    """A blank is most likely an unset shell variable, which must not fall back to a default."""
    if not (text := str(value)).strip():
        raise click.BadParameter("it is empty")
    return text


def as_utf8(text: str) -> str:
    """A terminal may send bytes that are no text."""
    return text.encode(errors="replace").decode().strip()


_WORDS = "Only those with these words, in a title, a context or any stored request."

json = click.option("--json", "as_json", is_flag=True, is_eager=True, help="Print JSON.")
context = click.option("--context", metavar="HASH", help="Only this context: its hash, or a prefix.")
output = click.option("--output", "-o", "path", metavar="FILE", default="-", help="[default: stdout]")
search = click.option("--search", "words", metavar="WORDS", default="", type=as_utf8, help=_WORDS)


def state(command: _Command) -> _Command:
    """Accept --state and --config here. The last one on the command line holds."""
    kept("--state", metavar="DIR", type=not_blank, help="The state folder.  [default: .openworld]")(command)
    kept("--config", metavar="FILE", type=not_blank, help="Settings, as TOML.")(command)
    return command


def reading(format_flag: str = "--format") -> Decorator:
    """How to read a source. The function gets `format_`, and the settings get the rest."""
    from openworld.flows.formats.layouts import FORMATS

    formats, orders = click.Choice(FORMATS, case_sensitive=False), click.Choice(["day-first", "month-first"])
    about_format = "The format of every source.  [default: by its content]"
    about_map = "Take a field from a column or a dotted path, such as text=question. May be repeated."
    about_order = "How to read a date such as 01/02/2024.  [default: by the file's other dates]"
    about_encoding = "Such as cp1251.  [default: UTF-8, or a guess]"

    def add(function: Any) -> Any:
        kept("--encoding", "input.encoding", metavar="NAME", help=about_encoding)(function)
        kept("--date-order", "input.date_order", type=orders, help=about_order)(function)
        kept("--map", "input.map", metavar="FIELD=PATH", multiple=True, help=about_map)(function)
        return click.option(format_flag, "format_", type=formats, help=about_format)(function)

    return add


def count(default: int, help: str, most: int = ALL) -> Decorator:
    """A --limit with the same default for text and for JSON."""
    kind, help = click.IntRange(1, most), f"{help}  [default: {default}]"
    return click.option("--limit", metavar="N", type=kind, default=default, help=help)


def limit(rows: int) -> Decorator:
    """A table stops at `rows` by default. JSON is for programs, so it is whole by default."""

    def default(ctx: click.Context, _: click.Parameter, limit: int | None) -> int:
        return limit or (ALL if ctx.params["as_json"] is True else rows)

    help = f"Print at most N.  [default: {rows}, or all with --json]"
    return click.option("--limit", metavar="N", type=click.IntRange(1, ALL), callback=default, help=help)


def markdown(help: str) -> Decorator:
    def is_markdown(ctx: click.Context, _: click.Parameter, style: str) -> bool:
        if style == "markdown" and ctx.params["as_json"] is True:
            raise click.UsageError("choose --json or --format markdown, not both")
        return style == "markdown"

    styles, help = click.Choice(["text", "markdown"], case_sensitive=False), f"{help}  [default: text]"
    return click.option("--format", "as_markdown", type=styles, callback=is_markdown, help=help)
