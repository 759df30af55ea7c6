"""The state folder and the settings that a command works with, and the options that choose them."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from openworld.cli import logs
from openworld.cli.output import note
from openworld.cli.state_options import DEFAULT_STATE, FLAGS
from openworld.cli.state_options import workspace_options as workspace_options
from openworld.configuration import load_config
from openworld.flows.store import NoStoreError, Reader, Store, expand_id, open_store
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Workspace:
    state: Path
    config: Config
    flags: tuple[str, ...]  # --state and --config as the user gave them

    @contextmanager
    def store(self) -> Iterator[Store]:
        try:
            store = open_store(self.config.store, self.state, create=False)
        except NoStoreError as error:
            from openworld.flows.state.folder import lost_store, read_manifest

            if read_manifest(self.state):
                raise lost_store(self.state, error) from None
            other = "check store.url" if self.config.store.url else "name another folder with --state"
            raise OpenworldError(f"{error}: start with `{self.command('run', 'FILE')}`, or {other}") from None
        with closing(store):
            if store.salts() is None:  # an earlier release wrote its text, which is redacted again first
                from openworld.flows.privacy.stored_text import salts_of

                salts_of(store, self.config.privacy)
            yield store

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self.store() as store, store.reading() as reader:
            yield reader

    def context_hash(self, prefix: str | None) -> str | None:
        """Expand the value of `context_option`."""
        if prefix is None:
            return None
        with self.reading() as reader:
            return expand_id("context", prefix, (each.context_hash for each in reader.contexts()))

    def command(self, *words: str) -> str:
        """Spell a command that works on this same workspace, ready to paste into a shell."""
        return shlex.join(["openworld", *words, *self.flags])

    def suggest(self, purpose: str, *words: str) -> None:
        note(f"{purpose}: {self.command(*words)}")


def pass_workspace(function: Callable[..., None]) -> Callable[..., None]:
    """Accept --state and --config, and pass the `Workspace` as the first argument."""

    @workspace_options
    @wraps(function)
    def with_workspace(**options: object) -> None:
        flags: dict[str, str] = click.get_current_context().meta.get(FLAGS, {})
        state = flags.get("--state") or os.environ.get("OPENWORLD_STATE") or DEFAULT_STATE
        path = flags.get("--config") or os.environ.get("OPENWORLD_CONFIG")
        if _path(state).is_file():
            raise UsageError(f"--state must name a folder, and {state} is a file")
        config = load_config(_path(path) if path else None)
        logs.configure(config.log)
        function(Workspace(_path(state), config, sum(flags.items(), ())), **options)

    return with_workspace


json_option = click.option("--json", "as_json", is_flag=True, is_eager=True, help="Print JSON.")
context_option = click.option("--context", metavar="HASH", help="Only this context: its hash, or a prefix.")
search_option = click.option(
    "--search",
    "words",
    metavar="WORDS",
    default="",
    callback=lambda _, __, words: words.encode(errors="replace").decode().strip(),
    help="Only those with these words, in a title, a context or any stored request.",
)


def limit_option(rows: int) -> Callable[[_Function], _Function]:
    """A table stops at `rows` by default. JSON is for programs, so it is whole by default."""

    def default(ctx: click.Context, _: click.Parameter, limit: int | None) -> int | None:
        return limit or (None if ctx.params["as_json"] is True else rows)

    return click.option(
        "--limit",
        metavar="N",
        type=click.IntRange(1, 10**9),
        callback=default,
        help=f"Print at most N.  [default: {rows}, or all with --json]",
    )


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path.expanduser raises on an unknown user
