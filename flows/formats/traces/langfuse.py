"""Langfuse traces, observations and scores: nested as its API gives them, or as its exports' rows."""

from collections.abc import Iterator

from msgspec.structs import replace

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.conventions import RawSpan, read_span
from openworld.flows.formats.traces.values import Fields, fields_of, first, list_of, name_of, objects_of
from openworld.flows.formats.traces.verdicts import judge_score
from openworld.schemas.base import derive_id
from openworld.schemas.records import LateScore, Record, Span, Witness

_TRACE_ID = ("traceId", "trace_id")
_START = ("startTime", "start_time")
_TRACE_MARKS = ("observations", "htmlPath", "html_path", "bookmarked")
_SCORE_MARKS = ("dataType", "data_type", "stringValue", "string_value", "observationId", "observation_id")
_NO_SCORES = ("input", "output", "tags", "metadata", "observations", "scores", "comments")


def is_langfuse(document: Fields) -> bool:
    return _is_score(document) or _is_observation(document) or _is_trace(_trace(document))


def read_langfuse(document: Fields, reading: Reading) -> Iterator[Record]:
    if _is_score(document):
        yield from _score(document, name_of(document, *_TRACE_ID), reading)
        return
    if _is_observation(document):
        yield from _observation(document, name_of(document, *_TRACE_ID), reading, alone=True)
        return
    trace = _trace(document)
    trace_id = name_of(trace, "id")
    yield from _root(trace, trace_id, reading)
    if trace_id is None:
        return
    # A list of traces has only the ids of these. A download may have them twice.
    for observation in objects_of(document.get("observations")) or objects_of(trace.get("observations")):
        yield from _observation(observation, trace_id, reading, alone=False)
    for score in sorted(objects_of(trace.get("scores")) or objects_of(document.get("scores")), key=_changed):
        yield from _score(score, trace_id, reading)
    yield from _score_columns(trace, trace_id, reading)


def _trace(document: Fields) -> Fields:
    inner = document.get("trace")
    return {"observations": document.get("observations"), **inner} if isinstance(inner, dict) else document


def _is_trace(fields: Fields) -> bool:
    marked = any(fields.get(key) is not None for key in _TRACE_MARKS)
    exported = {"tags", "input"} <= fields.keys() and not fields.keys().isdisjoint(
        ("projectId", "project_id", "public")
    )
    return "id" in fields and "timestamp" in fields and (marked or exported)


def _is_observation(fields: Fields) -> bool:
    return "type" in fields and first(fields, *_TRACE_ID) is not None and first(fields, *_START) is not None


def _is_score(fields: Fields) -> bool:
    if "name" not in fields or fields.keys().isdisjoint(_TRACE_ID) or "input" in fields:
        return False
    return "value" in fields or not fields.keys().isdisjoint(_SCORE_MARKS)


def _root(trace: Fields, trace_id: str | None, reading: Reading) -> Iterator[Record]:
    attributes = {
        **_shared(trace),
        "langfuse.trace.input": trace.get("input"),
        "langfuse.trace.output": trace.get("output"),
    }
    raw = RawSpan(trace_id, "trace", trace.get("timestamp"), attributes, _resource(trace), root=True)
    path = name_of(trace, "htmlPath", "html_path")
    project = name_of(trace, "projectId", "project_id")
    # An export does not name its host. `traces.url` gives a whole link.
    link = path or (project and f"/project/{project}/traces/{trace_id}")
    for record in read_span(raw, reading):
        yield replace(record, url=link) if isinstance(record, Span) else record


def _observation(step: Fields, trace_id: str | None, reading: Reading, *, alone: bool) -> list[Record]:
    kind = (name_of(step, "type") or "").lower()
    output = fields_of(step.get("output"))
    attributes = {
        **fields_of(fields_of(step.get("metadata")).get("attributes")),  # where it came by OpenTelemetry
        **_shared(step),
        "langfuse.observation.type": kind,
        "langfuse.observation.input": step.get("input"),
        "langfuse.observation.output": step.get("output"),
        "langfuse.observation.model.name": first(step, "model", "providedModelName", "provided_model_name"),
        "langfuse.observation.prompt.name": first(step, "promptName", "prompt_name"),
        "langfuse.observation.prompt.version": first(step, "promptVersion", "prompt_version"),
    }
    if kind == "generation":
        attributes["gen_ai.output.messages"] = output.get("choices") or step.get("output")
    raw = RawSpan(
        trace_id=trace_id,
        span_id=name_of(step, "id"),
        start=first(step, *_START),
        attributes=attributes,
        resource=_resource(step),
        name=name_of(step, "name"),
        root=first(step, "parentObservationId", "parent_observation_id") is None and kind != "event",
        error=name_of(step, "statusMessage", "status_message") or ""
        if step.get("level") == "ERROR"
        else None,
    )
    # Beside its trace, a top-level observation is only a step: the trace's own input comes first.
    return [
        replace(record, root=alone and record.root, witness=max(record.witness, _below_root(kind)))
        if isinstance(record, Span)
        else record
        for record in read_span(raw, reading)
    ]


def _below_root(kind: str) -> Witness:
    return Witness.MODEL if kind == "generation" else Witness.AGENT


def _shared(fields: Fields) -> Fields:
    environment = name_of(fields, "environment")
    given = {
        "gen_ai.conversation.id": name_of(fields, "sessionId", "session_id"),
        "user.id": name_of(fields, "userId", "user_id"),
        "langfuse.release": name_of(fields, "release"),
        "deployment.environment.name": None if environment == "default" else environment,
    }
    return {key: value for key, value in given.items() if value}


def _resource(fields: Fields) -> Fields:
    """What `context.keys` and `input.attributes` may name, and the version, which stands in for a release."""
    metadata = fields_of(fields.get("metadata"))
    name = first(fields, "traceName", "trace_name") or (None if "type" in fields else fields.get("name"))
    return {**metadata, "name": name, "service.version": None if "type" in fields else fields.get("version")}


def _score(score: Fields, trace_id: str | None, reading: Reading) -> Iterator[Record]:
    name = name_of(score, "name") or "score"
    value, label = score.get("value"), first(score, "stringValue", "string_value")
    kind = first(score, "dataType", "data_type")
    if kind == "CATEGORICAL" and label is not None:
        value = None  # a category's number is an index, or 0 if it has none
    elif kind == "BOOLEAN" and value in (0, 1):
        value = bool(value)
    success = judge_score(name, value, reading.config.failure, label)
    if success is None:
        return
    if trace_id is None:
        yield reading.reject(f"the score {name!r} names no trace", {"id": score.get("id"), "name": name})
        return
    yield LateScore(
        id=derive_id(trace_id, name_of(score, "id"), _changed(score), name, success),
        outcome_id=trace_id,
        origin=reading.origin,
        name=name,
        success=success,
    )


def _changed(score: Fields) -> str:
    return name_of(score, "updatedAt", "updated_at", "timestamp") or ""


def _score_columns(trace: Fields, trace_id: str, reading: Reading) -> Iterator[Record]:
    """The interface's export gives each score a column, which holds a list of its values."""
    for name, given in trace.items():
        if name not in _NO_SCORES:
            for value in list_of(given)[-1:]:
                yield from _score({"name": name, "value": value}, trace_id, reading)
