"""Reading a Markdown file in a dated folder as one fragment."""

import os
import re
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

from openworld.flows.formats import Reading, reject
from openworld.flows.formats.encodings import read_text
from openworld.flows.formats.frames import too_long
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin
from openworld.schemas.records import Record

_SUFFIXES = (".md", ".markdown")
_DATED = re.compile(r"/(\d{4})([-_./]?)(\d\d)\2(\d\d)(?:[-_ ][^/]*)?(?:/[^/]+)?$")  # or one folder above


def fragment_day(path: str) -> date | None:
    """Return the date of a Markdown file's folder, or None if the file is no fragment."""
    file = Path(path)
    if file.suffix.lower() in _SUFFIXES and (dated := _DATED.search(file.resolve().parent.as_posix())):
        with suppress(ValueError):
            return date(int(dated[1]), int(dated[3]), int(dated[4]))
    return None


class FragmentReader:
    """It keeps no bookmark, since the same words on another day are new evidence. Its id tells a repeat."""

    skipped = skipped_rejects = 0

    def __init__(self, descriptor: int, source: str, config: Config, day: date) -> None:
        self.descriptor = descriptor
        self.source = source
        self.position = 0
        self._config = config
        self._day = day
        self._version: tuple[int, int] | None = None  # size and change time, once it has been read

    def was_rewritten(self) -> bool:
        return self._version not in (None, self._current_version())

    def end(self) -> None:
        """A fragment is read whole, so nothing waits for its end."""

    def read(self) -> list[Record] | None:
        from openworld.flows.formats.fragments import read_fragment  # its patterns would slow every start

        if self._version is not None:
            return None
        self._version, limit = self._current_version(), self._config.limits.record_bytes
        content, origin = os.pread(self.descriptor, limit + 1, 0), Origin(self.source, 1)
        self.position = self._version[0]
        try:
            if len(content) > limit:
                raise BadRecordError(too_long("fragment", limit, "record_bytes"))
            text = read_text(content, self.source, self._config.input.encoding, "give --encoding")
            if not text.strip():
                return []
            name, now = Path(self.source).name, time.time()
            return [read_fragment(text, self._day, name, Reading(origin, now, now, self._config))]
        except UnicodeError as error:
            return [
                reject(origin, f"the fragment cannot be read as text ({error}): give --encoding", content)
            ]
        except BadRecordError as error:
            return [reject(origin, str(error), content)]

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self.descriptor)
        return status.st_size, status.st_ctime_ns
