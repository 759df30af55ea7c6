"""OpenHands keeps a conversation as a folder with a file for each event. Such a folder is read as one log."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

from msgspec.structs import replace

from openworld.flows.sources.listing import Entry

# As its SDK names them, and as its application does.
_EVENT = re.compile(r"(?:event-(\d{5,})-[\w-]+|(?:sessions|conversations)/[^/]+/events/(\d+))\.json$")


def gathered(entries: Iterable[Entry]) -> list[Entry]:
    """Put one entry for their folder in the place of event files."""
    by_path = {}
    for entry in entries:
        path = str(Path(entry.path).parent) if _number(Path(entry.path)) is not None else entry.path
        by_path[path] = replace(entry, path=path)
    return list(by_path.values())


def open_events(folder: str) -> int:
    """Return a descriptor of the events in order, a line each. A new event only adds to the end."""
    events = sorted(
        (number, path) for path in Path(folder).iterdir() if (number := _number(path)) is not None
    )
    with TemporaryFile() as log:
        log.writelines(path.read_bytes().strip() + b"\n" for _, path in events)
        log.flush()
        return os.dup(log.fileno())


def _number(path: Path) -> int | None:
    found = _EVENT.search(str(path.absolute()))
    return int(found[1] or found[2]) if found else None
