"""The files and pipes that a run's sources name."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from openworld.flows.system.disk import attempt
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError

STDIN = "-"
Inode: TypeAlias = tuple[int, int]  # with its device


class Entry(Value, frozen=True):
    path: str
    status: os.stat_result | None  # None for stdin and other pipes
    folder: str | None = None  # the source that it was found in

    @property
    def source(self) -> str:
        """Its name in origins and messages, which must be valid text whatever the file is called."""
        return "stdin" if self.path == STDIN else os.fsencode(self.path).decode(errors="replace")

    @property
    def size(self) -> int:
        return self.status.st_size if self.status else 0

    def open(self) -> int:
        return os.dup(0) if self.path == STDIN else os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)


class Listing:
    def __init__(self, sources: Sequence[str], *, leave_out: Iterable[Path] = ()) -> None:
        """`leave_out` holds the product's own folders and files, which a folder's walk passes over."""
        self._sources = list(dict.fromkeys(sources))
        self._leave_out = {path.resolve() for path in leave_out}

    def check(self) -> None:
        """Refuse a source that cannot be read, before any work is done."""
        for source in self._sources:
            if source != STDIN:
                with attempt("read", source):
                    os.stat(source)  # noqa: PTH116 - Path("") would be the current folder
        for entry in self.entries():
            if entry.path != STDIN and not os.access(entry.path, os.R_OK):
                raise OpenworldError(f"cannot read {entry.source}: Permission denied")

    def entries(self) -> Iterator[Entry]:
        """Yield what is there now: sources in the order given, and a folder's files sorted by name."""
        for source in self._sources:
            if source == STDIN:
                yield Entry(STDIN, None)
            elif status := _status_of(str(Path(source))):
                if stat.S_ISDIR(status.st_mode):
                    yield from self._walk(Path(source), source, frozenset())
                else:
                    yield Entry(str(Path(source)), status if stat.S_ISREG(status.st_mode) else None)

    def _walk(self, folder: Path, source: str, above: frozenset[Path]) -> Iterator[Entry]:
        real = folder.resolve()
        if real in above:  # a link back up the tree
            return
        with attempt("read", folder):
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208 - a Path for each would triple the cost
            except FileNotFoundError:
                return
        own = {path.name for path in self._leave_out if path.parent == real}
        start = str(folder / "_")[:-1]
        for name in names:
            if name.startswith(".") or name in own:
                continue
            if status := _status_of(path := start + name):
                if stat.S_ISDIR(status.st_mode):
                    yield from self._walk(Path(path), source, above | {real})
                elif stat.S_ISREG(status.st_mode):
                    yield Entry(path, status, source)


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def _status_of(path: str) -> os.stat_result | None:
    """Return None for a name that has just gone, as in the middle of a rotation."""
    try:
        return os.stat(path)  # noqa: PTH116
    except FileNotFoundError:
        return None
    except OSError:
        with attempt("read", path):
            raise
