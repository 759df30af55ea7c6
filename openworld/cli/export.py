"""`openworld export`: the store's rows, for other tools."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from openworld.cli.output import note, printable
from openworld.cli.workspace import Workspace, pass_workspace
from openworld.flows.queries.formatting import counted
from openworld.flows.store.read.export import DATASETS, WRITERS
from openworld.schemas.errors import OpenworldError, UsageError

_STDOUT = ("-", "/dev/stdout")  # that path may lead to a file that the shell appends to: never replace it


@click.command(short_help="Write outcomes, gaps or events as JSON Lines, CSV or Parquet.")
@click.argument("name", type=click.Choice(list(DATASETS)))
@click.option(
    "--format",
    "format_",
    type=click.Choice(list(WRITERS), case_sensitive=False),
    help="[default: by the file's ending, else jsonl]",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json: one array.")
@click.option("--output", "-o", metavar="FILE", default="-", help="[default: stdout]")
@pass_workspace
def export(workspace: Workspace, name: str, format_: str | None, as_json: bool, output: str) -> None:
    """Write every stored outcome, gap or event. A file appears only when it is whole."""
    output = "-" if output in _STDOUT else output
    ending = Path(output).suffix.lower().removeprefix(".")
    format_ = format_ or ("json" if as_json else ending if ending in WRITERS else "jsonl")
    if format_ == "parquet" and output == "-" and sys.stdout.isatty():
        raise UsageError("Parquet is binary: give --output FILE, or redirect stdout")
    dataset = DATASETS[name]
    with workspace.reading() as reader, destination(output) as file:
        count = WRITERS[format_](dataset, dataset.read(reader), file)
    if output != "-":
        note(f"Wrote {counted(count, name.removesuffix('s'))} to {output}")


def destination(output: str) -> AbstractContextManager[BinaryIO]:
    return _stdout() if output in _STDOUT else _whole_file(Path(output))


class _Terminal(io.BytesIO):
    """Passes whole rows on to stdout as harmless text. CSV has no escapes of its own."""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        lines = data.decode().replace("\r\n", "\n").split("\n")
        sys.stdout.buffer.write("\n".join(map(printable, lines)).encode())
        return len(data)


@contextmanager
def _stdout() -> Iterator[BinaryIO]:
    yield _Terminal() if sys.stdout.isatty() else sys.stdout.buffer


@contextmanager
def _whole_file(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".openworld-{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OpenworldError(f"cannot write {path}: {error.strerror or error}") from None
