"""The options that say how to read a source, which `run`, `inspect` and `compare` share."""

import dataclasses
from collections.abc import Callable
from functools import wraps
from typing import Literal

import click
from msgspec.structs import replace

from openworld.cli.workspace import Workspace
from openworld.flows.formats import FORMATS, check_options


def input_options(function: Callable[..., None], format_flag: str = "--format") -> Callable[..., None]:
    """Pass `format_`, and put the other options into the settings. Goes below `pass_workspace`."""

    @click.option(
        format_flag,
        "format_",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="The format of every source.  [default: by its content]",
    )
    @click.option(
        "--map",
        "map_",
        metavar="FIELD=PATH",
        multiple=True,
        help="Take a field from a column or a dotted path, such as text=question. May be repeated.",
    )
    @click.option(
        "--date-order",
        type=click.Choice(["day-first", "month-first"]),
        help="How to read a date such as 01/02/2024.  [default: by the file's other dates]",
    )
    @click.option("--encoding", metavar="NAME", help="Such as cp1251.  [default: UTF-8, or a guess]")
    @wraps(function)
    def with_input(
        workspace: Workspace,
        *,
        format_: str | None,
        map_: tuple[str, ...],
        date_order: Literal["day-first", "month-first"] | None,
        encoding: str | None,
        **options: object,
    ) -> None:
        given = workspace.config.input
        chosen = replace(
            given,
            map=given.map + map_,
            date_order=date_order or given.date_order,
            encoding=encoding or given.encoding,
        )
        config = replace(workspace.config, input=chosen)
        check_options(config, format_)
        function(dataclasses.replace(workspace, config=config), format_=format_, **options)

    return with_input
