"""Private files, writes that survive a crash, secrets kept in files, and errors that name their cause."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from openworld.schemas.errors import OpenworldError, UsageError

_MAX_SECRET_BYTES = 65_536  # far above any secret, so a log named by mistake is refused unread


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


def stats(folder: Path, pattern: str) -> Iterator[os.stat_result]:
    """Describe the files that match, of which some may vanish meanwhile."""
    for file in folder.glob(pattern):
        with suppress(FileNotFoundError):
            yield file.stat()


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, draft_name: str = "") -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path` in one step."""
    draft = path.with_name(draft_name or f".{path.name}.draft")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def read_secret(path: Path, setting: str) -> str:
    """Return the text without its line ending. No error quotes the path: it may be the secret, misplaced."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_SECRET_BYTES + 1)
        secret = data.decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise UsageError(f"cannot read the file that {setting} names: {error.strerror}") from None
    except ValueError:
        raise UsageError(f"the file that {setting} names is not UTF-8 text") from None
    if not secret or len(data) > _MAX_SECRET_BYTES:
        raise UsageError(f"the file that {setting} names is {'too large' if secret else 'empty'}")
    return secret
