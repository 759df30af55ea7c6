"""Which of a folder's files hold records."""

import logging
import os
import re
import time
from collections.abc import Generator, Iterable
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryFile

from msgspec.structs import replace

from openworld.flows.formats.parser import Parser
from openworld.flows.sources.listing import Entry, fragment_day
from openworld.flows.sources.readers import CHUNK_BYTES
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin
from openworld.schemas.records import Record
from openworld.schemas.time import HOUR

_log = logging.getLogger("openworld")

# Such a file is read whatever it holds, so that its faults are told. Rotation adds to the name.
_DATA = re.compile(
    r"\.(?:jsonl?|ndjson|[ct]sv|parquet|pb|binpb|eval|traj)(?:[.-][\d_.-]+)?(?:\.gz|\.zstd?)?$", re.I
)
# Code and documents may quote a record, and agents keep indexes and tools' output beside their logs.
_NO_DATA = re.compile(
    r"\.(?:pyc?|ipynb|[cm]?[jt]sx?|sh|go|rs|java|rb|sql|md|markdown|rst|html?|css|ya?ml|toml|ini|lock)$"
    r"|/(?:sessions-index|agent-[^/]*\.meta|logs|listing|eval-set|package(?:-lock)?)\.json$|/tool-results/"
    r"|/(?:config|lock|run_metadata|preds|base_state|trajectory\.summarization[^/]*)\.json$|\.(?:pred|cast)$"
    r"|/(?:episode-\d+|event_cache)/|\.\d+-of-\d+\.[^/]*/agent-logs/",
    re.I,
).search
_NUMBER = re.compile(r"(\d+)", re.ASCII)
_SAMPLE_FRAMES = 20  # looked at for a record. More would see past a longer banner
_NAMED_FILES = 3
# OpenHands keeps a conversation as a file for each event, which its SDK and its application name differently.
_EVENT = re.compile(r"(?:event-(\d{5,})-[\w-]+|(?:sessions|conversations)/[^/]+/events/(\d+))\.json$")


class Folders:
    def __init__(self, config: Config, format: str | None) -> None:
        self._config = config
        self._format = format
        self._noted: set[str] = set()

    def arrange(self, entries: Iterable[Entry]) -> Generator[list[Record], None, list[Entry]]:
        """Return the entries to read, in order. Yield after each look into a file, so that a run can stop."""
        arranged: list[Entry] = []
        for folder, group in groupby(entries, lambda entry: entry.folder):
            if folder is None:
                arranged += group
                continue
            files, others = list[Entry](), list[Entry]()
            for entry in group:
                if entry.size:
                    (files if self._has_data(entry, folder) else others).append(entry)
                    yield []
            if others and folder not in self._noted:
                self._noted.add(folder)
                _note(others)
            arranged += _in_order(_gathered(files))
        return arranged

    def _has_data(self, entry: Entry, folder: str) -> bool:
        if fragment_day(entry.path):
            return True
        if _NO_DATA(f"/{Path(entry.path).relative_to(folder)}"):
            return False
        if self._format or _DATA.search(entry.path):
            return True
        parser, origin = Parser(self._config), Origin(entry.source, 0)
        try:
            with Path(entry.path).open("rb") as file:
                frames = parser.decoder.read_all(iter(partial(file.read, CHUNK_BYTES), b""))
                for frame in islice(frames, _SAMPLE_FRAMES):
                    parser.parse(frame, origin, source_time=0, now=time.time())
                    if parser.usable:
                        return True
        except OSError:  # the reader says why
            return True
        return parser.decoder.head.lstrip().startswith(b'{"')


def _note(others: list[Entry]) -> None:
    _log.warning(
        "Passed over %s not seem to hold outcomes: %s%s. To read one, name it as a source.",
        "1 file that does" if len(others) == 1 else f"{len(others):,} files that do",
        ", ".join(each.source for each in others[:_NAMED_FILES]),
        " and others" if len(others) > _NAMED_FILES else "",
    )


def _in_order(files: list[Entry]) -> list[Entry]:
    """Order them for records with no time, such as scores. Files that were written together go by name."""
    changed = {entry.path: entry.status.st_mtime for entry in files if entry.status}
    if changed and max(changed.values()) - min(changed.values()) < HOUR:
        changed = dict.fromkeys(changed, 0)
    return sorted(files, key=lambda entry: (changed[entry.path], _by_name(entry.path)))


def _by_name(path: str) -> tuple[str | int, ...]:
    """Put day2 before day10."""
    pieces = _NUMBER.split(path.replace("/", "\0"))
    return tuple(int(piece) if place % 2 else piece for place, piece in enumerate(pieces))


def _gathered(entries: Iterable[Entry]) -> list[Entry]:
    """Put one entry for their folder in the place of event files, so that they are read as one log."""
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
