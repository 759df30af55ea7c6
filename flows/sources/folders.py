"""Which of a folder's files hold records."""

import logging
import os
import re
from collections.abc import Generator, Iterable
from datetime import UTC, datetime
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryFile

from msgspec.structs import replace

from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.parser import Parser
from openworld.flows.sources.fragments import fragment_day
from openworld.flows.sources.listing import Entry
from openworld.flows.sources.readers import CHUNK_BYTES
from openworld.schemas.base import Value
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
# OpenHands keeps a conversation as a file for each event.
# As its SDK names them, and as its application does.
_EVENT = re.compile(r"(?:event-(\d{5,})-[\w-]+|(?:sessions|conversations)/[^/]+/events/(\d+))\.json$")


class _Start(Value, frozen=True):
    """What the start of a file shows."""

    has_data: bool
    size: int | None = None  # of the file then, if more bytes may show something else


class Folders:
    def __init__(self, config: Config, format: str | None) -> None:
        self._config = config
        self._format = format
        self._starts: dict[tuple[str, int], _Start] = {}  # by path and inode
        self._noted: set[str] = set()

    def arrange(self, entries: Iterable[Entry]) -> Generator[list[Record], None, list[Entry]]:
        """Return the entries to read, in order. Yield after each look into a file, so that a run can stop."""
        arranged: list[Entry] = []
        for folder, group in groupby(entries, lambda entry: entry.folder):
            if folder is None:
                arranged += group
                continue
            files = []
            for entry in group:
                assert entry.status
                key = entry.path, entry.status.st_ino
                if (start := self._starts.get(key)) is None or start.size not in (None, entry.status.st_size):
                    start = self._look(entry, folder, entry.status.st_size)
                    yield []
                self._starts[key] = start
                files.append((entry, start))
            self._note(folder, [entry for entry, start in files if not start.has_data])
            arranged += _in_order(_gathered(entry for entry, start in files if start.has_data))
        return arranged

    def keep_only(self, entries: Iterable[Entry]) -> None:
        """Drop what is known of files that have gone."""
        listed = {(entry.path, entry.status.st_ino) for entry in entries if entry.status}
        self._starts = {key: start for key, start in self._starts.items() if key in listed}

    def _look(self, entry: Entry, folder: str, size: int) -> _Start:
        if fragment_day(entry.path):
            return _Start(True)
        if _NO_DATA(f"/{Path(entry.path).relative_to(folder)}"):
            return _Start(False)
        decoder = Decoder(self._config, self._format)
        parser, now = Parser(decoder, self._config, self._format), datetime.now(UTC).timestamp()
        try:
            with Path(entry.path).open("rb") as file:
                frames = decoder.read_all(iter(partial(file.read, CHUNK_BYTES), b""))
                for frame in islice(frames, _SAMPLE_FRAMES):
                    parser.parse(frame, Origin(entry.source, 0), source_time=0, now=now)
                    if parser.usable:
                        break
        except OSError:  # the reader says why
            return _Start(True, size=size)
        is_json = decoder.head.lstrip().startswith(b'{"')
        has_data = bool(parser.usable or is_json or self._format or not size or _DATA.search(entry.path))
        return _Start(has_data, size=None if parser.usable else size)

    def _note(self, folder: str, others: list[Entry]) -> None:
        if others and folder not in self._noted:
            self._noted.add(folder)
            names = ", ".join(each.source for each in others[:_NAMED_FILES])
            _log.warning(
                "Passed over %s not seem to hold outcomes: %s%s. To read one, name it as a source.",
                "1 file that does" if len(others) == 1 else f"{len(others):,} files that do",
                names,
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
