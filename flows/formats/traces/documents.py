"""Detecting which tool wrote a JSON document, and handing it to that tool's reader."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.sizes import bounded
from openworld.flows.formats.traces import chat, jaeger, langfuse, otlp, scores
from openworld.flows.formats.traces.agents import (
    agentdojo,
    atif,
    claude_code,
    codex,
    deepeval,
    gemini_cli,
    inspect_ai,
    opencode,
    openhands,
    swe_agent,
    swe_bench,
    terminal_bench,
)
from openworld.flows.formats.traces.conclusion import conclude
from openworld.flows.formats.traces.messages import is_conversation
from openworld.flows.formats.traces.run import Run, Session
from openworld.flows.formats.traces.values import Fields, name_of, objects_of
from openworld.schemas.errors import BadRecordError
from openworld.schemas.records import Record


class Reader(Protocol):
    """A module that reads whole documents."""

    def matches(self, document: Fields, /) -> bool: ...
    def read(self, document: Fields, reading: Reading, /) -> Iterable[Run | Record]: ...


class SessionReader(Protocol):
    """A module that reads a log with a record for each event, whose first few tell whose it is."""

    def starts(self, event: Fields, /) -> bool: ...
    def take(self, event: Fields, session: Session, /) -> None: ...


# The most particular first: a Langfuse trace holds messages, and anything may have an id and a score.
READERS: dict[str, Reader] = {
    "otlp": otlp,
    "jaeger": jaeger,
    "langfuse": langfuse,
    "inspect": inspect_ai,
    "atif": atif,
    "gemini-cli": gemini_cli,
    "opencode": opencode,
    "openhands": openhands,
    "swe-agent": swe_agent,
    "terminal-bench": terminal_bench,
    "deepeval": deepeval,
    "agentdojo": agentdojo,
    "swe-bench": swe_bench,
    "chat": chat,
    "score": scores,
}
SESSIONS: dict[str, SessionReader] = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini-cli": gemini_cli,
    "openhands": openhands,
}
_PAGED = ("jaeger", "langfuse")  # their APIs answer with {"data": [...]}


def recognise(document: object) -> str | None:
    """Name the document's format. An outcome record, and anything unknown, has none."""
    if not isinstance(document, dict):
        return "chat" if is_conversation(document) else None
    if document.get("text") is not None and document.get("object") != "response":
        return None
    for item in _page(document)[:1]:
        if name := next((name for name in _PAGED if READERS[name].matches(item)), None):
            return name
    return next((name for name, reader in READERS.items() if reader.matches(document)), None)


def read_document(name: str, document: object, reading: Reading) -> list[Record]:
    """Read a document of the named format, or raise `BadRecordError`. A bad part is a reject of its own."""
    return bounded(_records(name, document, reading), reading.most_records, reading.origin)


def _records(name: str, document: object, reading: Reading) -> Iterator[Record]:
    reader = READERS[name]
    fields = document if isinstance(document, dict) else {"messages": document}
    page = _page(fields) if name in _PAGED else []
    if not page and not reader.matches(fields):
        raise BadRecordError(f"the record is not in the format {name}")
    for item in langfuse.oldest_first(page) or [fields]:
        if page and not reader.matches(item):
            yield reading.reject(f"an item of `data` is not in the format {name}", item)
            continue
        for found in reader.read(item, reading):
            try:
                yield conclude(found, _content(found), reading) if isinstance(found, Run) else found
            except BadRecordError as error:
                if not isinstance(found, Run) or not (part := name_of(found.about, "part")):
                    raise
                yield reading.reject(f"{part}: {error}", found.about)


def _content(run: Run) -> bytes:
    return b"" if name_of(run.about, "id") else as_bytes(run.about)


def _page(document: Fields) -> list[Fields]:
    items = document.get("data")
    return objects_of(items) if isinstance(items, list) else []
