"""The files and pipes that a run's sources name."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from openworld.flows.system.disk import attempt
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError

_DATED = re.compile(r"/(\d{4})([-_./]?)(\d\d)\2(\d\d)(?:[-_ ][^/]*)?(?:/[^/]+)?$")  # or one folder above


class Entry(Value, frozen=True):
    path: str
    status: os.stat_result | None  # None for stdin and other pipes
    folder: str | None = None  # the source that it was found in
    descriptor: int | None = None  # if it is open already, so that `path` is only a name

    @property
    def source(self) -> str:
        """Its name in origins and messages, which must be valid text whatever the file is called."""
        return os.fsencode(self.path).decode(errors="replace")

    @property
    def size(self) -> int:
        return self.status.st_size if self.status else 0

    def open(self) -> int:
        if self.descriptor is None:
            return os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        return os.dup(self.descriptor)


class Listing:
    def __init__(self, sources: Sequence[str] | Sequence[Entry], *, leave_out: Iterable[Path] = ()) -> None:
        """`leave_out` holds the product's own folders and files, which a folder's walk passes over."""
        stdin, given = Entry("stdin", None, descriptor=0), list[str | Entry](sources)
        self._sources = [stdin if source == "-" else source for source in dict.fromkeys(given)]
        self._leave_out = {path.resolve() for path in leave_out}

    def check(self) -> None:
        """Refuse a source that cannot be read, before any work is done."""
        for source in self._sources:
            if isinstance(source, str):
                with attempt("read", source):
                    os.stat(source)  # noqa: PTH116 - Path("") would be the current folder
        for entry in self.entries():
            if entry.descriptor is None and not os.access(entry.path, os.R_OK):
                raise OpenworldError(f"cannot read {entry.source}: Permission denied")

    def entries(self) -> Iterator[Entry]:
        """Yield what is there now: sources in the order given, and a folder's files sorted by name."""
        for source in self._sources:
            yield from [source] if isinstance(source, Entry) else self._walk(str(Path(source)), source)

    def _walk(self, path: str, source: str, above: frozenset[Path] = frozenset()) -> Iterator[Entry]:
        """`above` holds the folders that led here, since a link may lead back to one."""
        try:
            status = os.stat(path)  # noqa: PTH116 - a Path for each file would triple the cost
            names = sorted(os.listdir(path)) if stat.S_ISDIR(status.st_mode) else None  # noqa: PTH208
        except FileNotFoundError:  # it has just gone, as in the middle of a rotation
            return
        except OSError:
            with attempt("read", path):
                raise
        if stat.S_ISREG(status.st_mode):
            yield Entry(path, status, source if above else None)
        elif names is None:
            yield from () if above else [Entry(path, None)]  # a pipe is read only if it is named
        elif (real := Path(path).resolve()) not in above:
            own = {each.name for each in self._leave_out if each.parent == real}
            start, above = str(Path(path) / "_")[:-1], above | {real}
            for name in names:
                if not (name.startswith(".") or name in own):
                    yield from self._walk(start + name, source, above)


def fragment_day(path: str) -> date | None:
    """Return the date of a Markdown file's folder, or None if the file is no fragment."""
    file = Path(path)
    is_markdown = file.suffix.lower() in (".md", ".markdown")
    if is_markdown and (dated := _DATED.search(file.resolve().parent.as_posix())):
        with suppress(ValueError):
            return date(int(dated[1]), int(dated[3]), int(dated[4]))
    return None
