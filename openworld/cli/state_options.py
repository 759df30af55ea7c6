"""The options --state and --config. They are apart from `workspace`, which `--help` need not import."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

DEFAULT_STATE = ".openworld"
FLAGS = "openworld.flags"  # in click's `meta`, which a command shares with its groups

_Function = TypeVar("_Function", bound=Callable[..., Any])


def workspace_options(function: _Function) -> _Function:
    """Accept --state and --config here. The last one on the command line holds."""
    config = click.option(
        "--config", metavar="FILE", expose_value=False, callback=_remember, help="Settings, as TOML."
    )
    state = click.option(
        "--state",
        metavar="DIR",
        expose_value=False,
        callback=_remember,
        help=f"The state folder.  [default: {DEFAULT_STATE}]",
    )
    return state(config(function))


def _remember(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    if value == "":  # most likely an unset shell variable, which must not fall back to other state
        raise click.BadParameter("it is empty")
    if value is not None:
        ctx.meta.setdefault(FLAGS, {})[option.opts[0]] = value
