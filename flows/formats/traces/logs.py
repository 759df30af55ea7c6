"""GenAI events that were sent as logs: messages, and evaluations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.traces.conventions import RawSpan
from openworld.flows.formats.traces.values import Fields, fields_of, name_of
from openworld.schemas.base import derive_id


@dataclass(frozen=True)
class Log:
    name: str | None
    trace_id: str | None
    span_id: str | None
    time: object
    attributes: Fields
    body: object
    resource: Fields


def log_spans(logs: Iterable[Log]) -> Iterator[RawSpan]:
    """Make a span of the messages of each call of a model, and of each other GenAI event. Skip the rest."""
    groups: dict[object, tuple[Log, list[tuple[str, Fields]]]] = {}
    for number, log in enumerate(logs):
        name = log.name or name_of(log.attributes, "event.name") or ""
        if name.startswith("gen_ai.") or "gen_ai.evaluation.name" in log.attributes:
            key = (log.trace_id, log.span_id) if name.endswith(".message") else number
            body = fields_of(log.body) or ({"content": log.body} if log.body else {})
            groups.setdefault(key, (log, []))[1].append((name, {**log.attributes, **body}))
    for log, events in groups.values():
        span_id = derive_id(log.span_id, as_bytes([log.time, events]))  # the real span comes too
        yield RawSpan(
            log.trace_id,
            span_id,
            log.time,
            {},
            log.resource,
            events[0][0],
            events=events,
            nanoseconds=True,
            logged_by=log.span_id or None,
        )
