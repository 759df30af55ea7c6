"""Detecting which tool wrote a JSON document, and handing it to that tool's reader."""

from collections.abc import Callable, Iterator

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.sizes import bounded
from openworld.flows.formats.traces.chat import is_chat, read_chat
from openworld.flows.formats.traces.inspect_ai import is_inspect, read_inspect
from openworld.flows.formats.traces.jaeger import is_jaeger, read_jaeger
from openworld.flows.formats.traces.langfuse import is_langfuse, oldest_first, read_langfuse
from openworld.flows.formats.traces.otlp import is_otlp, read_otlp
from openworld.flows.formats.traces.scores import is_score, read_score
from openworld.flows.formats.traces.turns import is_conversation
from openworld.flows.formats.traces.values import Fields, objects_of
from openworld.schemas.errors import BadRecordError
from openworld.schemas.records import Record

# The most particular first: a Langfuse trace holds messages, and anything may have an id and a score.
_READERS: dict[str, tuple[Callable[[Fields], bool], Callable[[Fields, Reading], Iterator[Record]]]] = {
    "otlp": (is_otlp, read_otlp),
    "jaeger": (is_jaeger, read_jaeger),
    "langfuse": (is_langfuse, read_langfuse),
    "inspect": (is_inspect, read_inspect),
    "chat": (is_chat, read_chat),
    "score": (is_score, read_score),
}
FORMATS = tuple(_READERS)
_PAGED = ("jaeger", "langfuse")  # their APIs answer with {"data": [...]}


def recognise(document: object) -> str | None:
    """Name the document's format. An outcome record, and anything unknown, has none."""
    if not isinstance(document, dict):
        return "chat" if is_conversation(document) else None
    if document.get("text") is not None and document.get("object") != "response":
        return None
    for item in _page(document)[:1]:
        if name := next((name for name in _PAGED if _READERS[name][0](item)), None):
            return name
    return next((name for name, (matches, _) in _READERS.items() if matches(document)), None)


def read_document(name: str, document: object, reading: Reading) -> list[Record]:
    """Read a document of the named format, or raise `BadRecordError`. A bad span is a reject of its own."""
    return bounded(_records(name, document, reading), reading.most_records, reading.origin)


def _records(name: str, document: object, reading: Reading) -> Iterator[Record]:
    matches, read = _READERS[name]
    fields = document if isinstance(document, dict) else {"messages": document}
    page = _page(fields) if name in _PAGED else []
    if not page and not matches(fields):
        raise BadRecordError(f"the record is not in the format {name}")
    for item in oldest_first(page) or [fields]:
        if matches(item):
            yield from read(item, reading)
        else:
            yield reading.reject(f"an item of `data` is not in the format {name}", item)


def _page(document: Fields) -> list[Fields]:
    items = document.get("data")
    return objects_of(items) if isinstance(items, list) else []
