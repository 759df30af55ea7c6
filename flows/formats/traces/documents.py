"""Detecting which tool wrote a JSON document, and handing it to that tool's reader."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.sizes import bounded
from openworld.flows.formats.traces import langfuse, otlp, scores, transcripts
from openworld.flows.formats.traces.agents import (
    atif,
    claude_code,
    codex,
    gemini_cli,
    inspect_ai,
    opencode,
    openhands,
    reports,
    swe_agent,
)
from openworld.flows.formats.traces.messages import is_conversation
from openworld.flows.formats.traces.run import Run, Session
from openworld.flows.formats.traces.values import Fields, name_of, objects_of
from openworld.schemas.errors import BadRecordError
from openworld.schemas.records import Record


class Reader(NamedTuple):
    matches: Callable[[Fields], bool]
    read: Callable[[Fields, Reading], Iterable[Run | Record]]


class SessionReader(NamedTuple):
    """Reads a log with a record for each event, whose first few tell whose it is."""

    starts: Callable[[Fields], bool]
    take: Callable[[Fields, Session], None]


# The most particular first: a Langfuse trace holds messages, and anything may have an id and a score.
READERS = {
    "otlp": Reader(otlp.matches, otlp.read),
    "jaeger": Reader(otlp.is_jaeger, otlp.read_jaeger),
    "langfuse": Reader(langfuse.matches, langfuse.read),
    "inspect": Reader(inspect_ai.matches, inspect_ai.read),
    "atif": Reader(atif.matches, atif.read),
    "gemini-cli": Reader(gemini_cli.matches, gemini_cli.read),
    "opencode": Reader(opencode.matches, opencode.read),
    "openhands": Reader(openhands.matches, openhands.read),
    "swe-agent": Reader(swe_agent.matches, swe_agent.read),
    "terminal-bench": Reader(reports.is_terminal_bench, reports.read_terminal_bench),
    "deepeval": Reader(reports.is_deepeval, reports.read_deepeval),
    "agentdojo": Reader(reports.is_agentdojo, reports.read_agentdojo),
    "swe-bench": Reader(reports.is_swe_bench, reports.read_swe_bench),
    "chat": Reader(transcripts.matches, transcripts.read),
    "score": Reader(scores.matches, scores.read),
}
SESSIONS = {
    "claude-code": SessionReader(claude_code.starts, claude_code.take),
    "codex": SessionReader(codex.starts, codex.take),
    "gemini-cli": SessionReader(gemini_cli.starts, gemini_cli.take),
    "openhands": SessionReader(openhands.starts, openhands.take),
}
_PAGED = ("jaeger", "langfuse")  # their APIs answer with {"data": [...]}


def recognise(document: object) -> str | None:
    """Name the document's format. An outcome record, and anything unknown, has none."""
    if not isinstance(document, dict):
        return "chat" if is_conversation(document) else None
    if document.get("text") is not None and document.get("object") != "response":
        return None
    paged = (name for item in _page(document)[:1] for name in _PAGED if READERS[name].matches(item))
    return next(paged, None) or next((name for name in READERS if READERS[name].matches(document)), None)


def read_document(name: str, document: object, reading: Reading) -> list[Record]:
    """Read a document of the named format, or raise `BadRecordError`. A bad part is a reject of its own."""
    return bounded(_records(name, document, reading), reading.most_records, reading.origin)


def _records(name: str, document: object, reading: Reading) -> Iterator[Record]:
    reader, fields = READERS[name], document if isinstance(document, dict) else {"messages": document}
    page = langfuse.oldest_first(_page(fields)) if name in _PAGED else []
    for item in page or [fields]:
        if reader.matches(item):
            for found in reader.read(item, reading):
                yield _outcome_or_reject(found, reading) if isinstance(found, Run) else found
        elif page:
            yield reading.reject(f"an item of `data` is not in the format {name}", item)
        else:
            raise BadRecordError(f"the record is not in the format {name}")


def _outcome_or_reject(run: Run, reading: Reading) -> Record:
    try:
        return transcripts.to_outcome(run, reading)
    except BadRecordError as error:
        if part := name_of(run.about, "part"):
            return reading.reject(f"{part}: {error}", run.about)
        raise


def _page(document: Fields) -> list[Fields]:
    return objects_of(document["data"]) if isinstance(document.get("data"), list) else []
