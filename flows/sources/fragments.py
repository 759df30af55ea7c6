"""Reading a Markdown file in a dated folder as one fragment."""

import re
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

from openworld.flows.formats import Reading, reject
from openworld.flows.formats.encodings import read_text
from openworld.flows.formats.frames import too_long
from openworld.flows.sources.listing import Entry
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


def read_note(entry: Entry, day: date, config: Config) -> list[Record]:
    """It gets no bookmark, since the same words on another day are new evidence. Its id tells a repeat."""
    from openworld.flows.formats.fragments import read_fragment  # its patterns would slow every start

    origin, limit, now = Origin(entry.source, 1), config.limits.record_bytes, time.time()
    with Path(entry.path).open("rb") as file:
        content = file.read(limit + 1)
    try:
        if len(content) > limit:
            raise BadRecordError(too_long("fragment", limit, "record_bytes"))
        text = read_text(content, entry.source, config.input.encoding, "give --encoding")
        reading = Reading(origin, now, now, config)
        return [read_fragment(text, day, Path(entry.source).name, reading)] if text.strip() else []
    except UnicodeError as error:
        return [reject(origin, f"the fragment cannot be read as text ({error}): give --encoding", content)]
    except BadRecordError as error:
        return [reject(origin, str(error), content)]
