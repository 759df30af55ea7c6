"""Bringing a folder of dossiers up to date, one whole file at a time."""

import fcntl
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct, field

from openworld.flows.sinks.dossiers import prose
from openworld.flows.sinks.dossiers.manual_edits import Existing
from openworld.flows.sinks.dossiers.pages import Page, Pages
from openworld.flows.system.disk import attempt, replacing
from openworld.schemas.base import Value
from openworld.schemas.config import PatternsConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.pattern import Learned, Pattern, Stance
from openworld.schemas.time import DAY
from openworld.schemas.update import Context

VERSION = 1
_QUEUE_LOG = ".openworld.json"
_PAGES, _INBOX = ("topics", "entities"), "inbox"


class Findings(Value, frozen=True):
    """What a store holds at one moment."""

    contexts: Sequence[Context]
    learned: Sequence[Learned]


class Report(Struct):
    """Paths of patterns' dossiers, and of the inbox's new files."""

    new: list[str] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    queued: list[str] = field(default_factory=list)

    def closing_line(self) -> str:
        if not (self.new or self.rewritten):
            return "There was no new signal."
        parts = (
            f"{len(paths):,} {word}" + (f" ({', '.join(paths)})" if paths else "")
            for word, paths in (("new", self.new), ("rewritten", self.rewritten))
        )
        return f"Patterns: {', '.join(parts)}"


class _QueueLog(Struct):
    version: int = VERSION
    queued: list[str] = field(default_factory=list)  # ids, which outlast their files in the inbox


def write_folder(root: Path, read: Callable[[], Findings], config: PatternsConfig) -> Report:
    """Pages of contexts that the store does not know are left alone: another state may have written them."""
    report = Report()
    with attempt("write dossiers to", root), _held(root):
        findings, log = read(), _read_log(root)  # inside the lock, or an older view could win
        pages, due = [], []
        for context in findings.contexts:
            learned = [each for each in findings.learned if each.pattern.context_hash == context.context_hash]
            pages += (its := list(Pages(context, learned)))
            due += [page for page in its if page.pattern and _is_due(page.pattern, context, config)]
        for page in pages:
            _write_page(root, page, report)
        _remove_others(root, pages, {context.context_hash for context in findings.contexts}, report)
        _queue(root, due, log, report)
    return report


@contextmanager
def _held(root: Path) -> Iterator[None]:
    for name in (*_PAGES, _INBOX):
        if (root / name).is_symlink():
            raise OpenworldError(f"{root / name} is a link, which could lead out of the folder: remove it")
        (root / name).mkdir(parents=True, exist_ok=True)
    descriptor = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _write_page(root: Path, page: Page, report: Report) -> None:
    path = root / page.path
    existing = Existing(_read(path))
    if not existing.is_current(page):
        _write(path, existing.rewritten(page))
        if page.pattern:
            (report.rewritten if existing.is_ours(page.name) else report.new).append(str(path))


def _remove_others(root: Path, pages: Sequence[Page], contexts: Collection[str], report: Report) -> None:
    current = {root / page.path for page in pages}
    for path in sorted({path for name in _PAGES for path in (root / name).glob("*.md")} - current):
        existing = Existing(_read(path))
        if not (existing.is_ours(path.stem) and existing.fields.get("context") in contexts):
            continue
        if "id" in existing.fields:
            report.dropped.append(str(path))
            pending = root / _INBOX / f"{path.stem}.pending"
            if (text := _read(pending)).startswith("- [ ] ") and text.count("\n") == 1:  # as it was queued
                pending.unlink()
        if remainder := existing.remainder():
            _write(path, remainder)
        else:
            path.unlink()


def _is_due(pattern: Pattern, context: Context, config: PatternsConfig) -> bool:
    ages = ((context.clock - each.time).total_seconds() for each in pattern.contradictions)
    settled = all(age >= config.contradiction_days * DAY for age in ages)
    return pattern.status is Stance.RECURRING and pattern.automatable and settled


def _queue(root: Path, pages: Sequence[Page], log: _QueueLog, report: Report) -> None:
    """A file comes before its entry in the log, so a crash between them loses nothing."""
    queued, before = set(log.queued), len(log.queued)
    for page in pages:
        if page.pattern and page.pattern.id not in queued:
            path = root / _INBOX / f"{page.name}.pending"
            if not os.path.lexists(path):
                summary = prose.suggestion(page.pattern)
                _write(path, f"- [ ] [pattern:automate] {page.name}: {summary} See {page.path}\n")
                report.queued.append(str(path))
            log.queued.append(page.pattern.id)
    if len(log.queued) > before:
        _write(root / _QUEUE_LOG, msgspec.json.encode(log).decode() + "\n")


def _read_log(root: Path) -> _QueueLog:
    path = root / _QUEUE_LOG
    try:
        log = msgspec.json.decode(_read(path).encode(errors="replace") or b"{}", type=_QueueLog)
    except msgspec.DecodeError as error:
        raise OpenworldError(
            f"{path} is damaged ({error}): remove it, and the inbox is queued anew"
        ) from None
    if log.version > VERSION:
        raise OpenworldError(
            f"{path} has format {log.version}, and this openworld reads up to {VERSION}: upgrade it"
        )
    return log


def _read(path: Path) -> str:
    """A link is never followed: it reads as nothing, and a write takes its place."""
    if path.is_symlink() or not path.is_file():
        return ""
    return path.read_bytes().decode(errors="surrogateescape")


def _write(path: Path, text: str) -> None:
    with attempt("write", path), replacing(path) as draft:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            file.write(text.encode(errors="surrogateescape"))
