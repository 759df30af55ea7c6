"""`openworld export`: the store's rows, for other tools."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from openworld.cli import options
from openworld.cli.workspace import Command, Workspace
from openworld.console import note, printable
from openworld.flows.queries.formatting import counted
from openworld.flows.store.read.export import DATASETS, WRITERS, write_export
from openworld.flows.system.disk import replacing
from openworld.schemas.errors import OpenworldError, UsageError

_STDOUT = ("-", "/dev/stdout")  # that path may lead to a file that the shell appends to: never replace it
_FORMATS = click.Choice(list(WRITERS), case_sensitive=False)


@click.command(cls=Command)
@click.argument("name", type=click.Choice(list(DATASETS)))
@click.option("--format", "format_", type=_FORMATS, help="[default: by the file's ending, else jsonl]")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json: one array.")
@options.output
def export(workspace: Workspace, name: str, format_: str | None, as_json: bool, path: str) -> None:
    """Write every stored outcome, gap or event. A file appears only when it is whole."""
    ending = Path(path).suffix.lower().removeprefix(".")
    format_ = format_ or ("json" if as_json else ending if ending in WRITERS else "jsonl")
    if format_ == "parquet" and path in _STDOUT and sys.stdout.isatty():
        raise UsageError("Parquet is binary: give --output FILE, or redirect stdout")
    reader = workspace.reader
    with destination(path) as file:
        count = write_export(reader, name, format_, file)
    if path not in _STDOUT:
        note(f"Wrote {counted(count, name.removesuffix('s'))} to {path}")


class _Terminal(io.BytesIO):
    """Passes whole rows on to stdout as harmless text. CSV has no escapes of its own."""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        lines = data.decode().replace("\r\n", "\n").split("\n")
        sys.stdout.buffer.write("\n".join(map(printable, lines)).encode())
        return len(data)


@contextmanager
def destination(name: str) -> Iterator[BinaryIO]:
    """Yield stdout, or a draft that replaces the named file once it is whole."""
    if name in _STDOUT:
        yield _Terminal() if sys.stdout.isatty() else sys.stdout.buffer
        return
    path, target = Path(name), Path(os.path.realpath(name))
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as file:
                yield file
            return
        with replacing(target, f".openworld-{os.getpid()}.partial") as draft, draft.open("wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OpenworldError(f"cannot write {path}: {error.strerror or error}") from None
