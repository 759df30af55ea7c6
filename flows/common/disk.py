"""Writing files: privately, so that a crash leaves the old content or the new, and saying why it failed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from openworld.schemas.errors import OpenworldError


@contextmanager
def attempt(action: str, place: object) -> Iterator[None]:
    """Turn a failure of the file system into one line: "cannot ACTION PLACE: cause"."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OpenworldError(f"cannot {action} {place}: {cause}") from error


@contextmanager
def private_files() -> Iterator[None]:
    """Whatever the process and its children create meanwhile is for its own user alone."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path` in one step."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)
