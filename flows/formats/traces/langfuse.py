"""Langfuse traces, observations and scores: nested as its API gives them, or as its exports' rows."""

from collections.abc import Iterator

from msgspec.structs import replace

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.conventions import RawSpan, read_span
from openworld.flows.formats.traces.values import (
    Fields,
    fields_of,
    first,
    is_true,
    list_of,
    name_of,
    objects_of,
    word_set,
)
from openworld.operators.signals.scores import judge_score
from openworld.schemas.base import derive_id
from openworld.schemas.records import LateScore, Record, Span, Witness

_TRACE_ID = ("traceId", "trace_id")
_START = ("startTime", "start_time")
_TRACE_MARKS = ("observations", "htmlPath", "html_path", "bookmarked")
_SCORE_MARKS = ("dataType", "data_type", "stringValue", "string_value", "observationId", "observation_id")
_ROOT_MARKS = ("isRootObservation", "is_root_observation", "isAppRoot", "is_app_root")
_PROSE_TYPES = ("TEXT", "CORRECTION")  # of scores. Their number is always 0
# An export's own columns that may hold a list, in lower case and with no underscores.
_NO_SCORES = word_set(
    """input output tags tracetags metadata observations scores comments toolcalls toolcallnames
    tooldefinitions"""
)


def matches(document: Fields) -> bool:
    parts = _is_score(document) or _is_observation(document) or _is_trace(_trace(document))
    return parts or _holds_nothing(document)


def read(document: Fields, reading: Reading) -> Iterator[Record]:
    if _holds_nothing(document):
        return
    if _is_score(document):
        yield from _score(document, _scored_trace(document), reading)
        return
    if _is_observation(document):
        trace_id = name_of(document, *_TRACE_ID)
        yield from _observation(document, trace_id, reading, alone=True)
        for score in (*oldest_first(objects_of(document.get("scores"))), *_score_columns(document)):
            yield from _score({"observationId": document.get("id"), **score}, trace_id, reading)
        return
    trace = _trace(document)
    trace_id = name_of(trace, "id")
    yield from _root(trace, trace_id, reading)
    if trace_id is None:
        return
    # A list of traces has only the ids of these. A download may have them twice.
    for observation in objects_of(document.get("observations")) or objects_of(trace.get("observations")):
        yield from _observation(observation, trace_id, reading, alone=False)
    scores = oldest_first(objects_of(trace.get("scores")) or objects_of(document.get("scores")))
    for score in (*scores, *_score_columns(trace)):
        yield from _score(score, trace_id, reading)


def oldest_first(items: list[Fields]) -> list[Fields]:
    """The API lists the newest score first, and it is the last that counts. Other items keep their order."""
    return sorted(items, key=_changed) if all("value" in item for item in items) else items


def _holds_nothing(document: Fields) -> bool:
    """The page after the last, or the manifest that lists the files of an export to blob storage."""
    empty_page = document.get("data") == [] and document.keys() <= {"data", "meta"}
    return empty_page or {"projectId", "exportSource", "files"} <= document.keys()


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
    if "name" not in fields or "input" in fields or _is_observation(fields):
        return False
    if fields.keys().isdisjoint(_TRACE_ID):  # the third API has `subject`, and only if it is asked for
        return "value" in fields and not fields.keys().isdisjoint(("dataType", "data_type"))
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
        "gen_ai.usage.input_tokens": fields_of(first(step, "usageDetails", "usage")).get("total"),
        "langfuse.observation.input": step.get("input"),
        "langfuse.observation.output": step.get("output"),
        "langfuse.observation.model.name": first(step, "model", "providedModelName", "provided_model_name"),
        "langfuse.observation.prompt.name": first(step, "promptName", "prompt_name"),
        "langfuse.observation.prompt.version": first(step, "promptVersion", "prompt_version"),
    }
    if kind == "generation":
        attributes["gen_ai.output.messages"] = output.get("choices") or step.get("output")
    parent = name_of(step, "parentObservationId", "parent_observation_id")
    raw = RawSpan(
        trace_id=trace_id,
        span_id=name_of(step, "id"),
        start=first(step, *_START),
        attributes=attributes,
        resource=_resource(step),
        name=name_of(step, "name"),
        end=first(step, "endTime", "end_time"),
        parent_id=parent,
        root=(parent is None or is_true(first(step, *_ROOT_MARKS))) and kind != "event",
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
    given = {
        "gen_ai.conversation.id": name_of(fields, "sessionId", "session_id"),
        "user.id": name_of(fields, "userId", "user_id"),
        "langfuse.release": name_of(fields, "release"),
        "langfuse.environment": name_of(fields, "environment"),
    }
    return {key: value for key, value in given.items() if value}


def _resource(fields: Fields) -> Fields:
    """What `context.keys` and `input.attributes` may name, and the version, which stands in for a release."""
    metadata = fields_of(fields.get("metadata"))
    name = first(fields, "traceName", "trace_name") or (None if "type" in fields else fields.get("name"))
    return {**metadata, "name": name, "service.version": None if "type" in fields else fields.get("version")}


def _scored_trace(score: Fields) -> str | None:
    subject = fields_of(score.get("subject"))
    keys = ("id",) if subject.get("kind") == "trace" else _TRACE_ID
    return name_of(score, *_TRACE_ID) or name_of(subject, *keys)


def _scored_observation(score: Fields) -> str | None:
    subject = fields_of(score.get("subject"))
    named = name_of(subject, "id") if subject.get("kind") == "observation" else None
    return named or name_of(score, "observationId", "observation_id")


def _score(score: Fields, trace_id: str | None, reading: Reading) -> Iterator[Record]:
    name = name_of(score, "name") or "score"
    value, label = score.get("value"), first(score, "stringValue", "string_value")
    kind = first(score, "dataType", "data_type")
    if kind in _PROSE_TYPES:
        return
    if kind == "CATEGORICAL":  # its number is an index, or 0. The third API has the label in its place
        labelled = isinstance(value, str) and "stringValue" not in score and "string_value" not in score
        value, label = None, value if labelled else label
    elif kind == "BOOLEAN" and value in (0, 1):
        value = bool(value)
    success = judge_score(name, value, reading.config.failure, label, reading.scales)
    if success is None:
        return
    if trace_id is None:
        bare = score.keys().isdisjoint(("subject", *_TRACE_ID))
        cause = f"the score {name!r} names no trace" + (": ask the API for `fields=subject`" if bare else "")
        yield reading.reject(cause, {"id": score.get("id"), "name": name})
        return
    if observation := _scored_observation(score):  # one step's score does not replace another's
        name = f"{name} of {observation}"
    yield LateScore(
        id=derive_id(trace_id, name_of(score, "id"), _changed(score), name, success),
        outcome_id=trace_id,
        origin=reading.origin,
        name=name,
        success=success,
    )


def _changed(score: Fields) -> str:
    return name_of(score, "updatedAt", "updated_at", "timestamp") or ""


def _score_columns(row: Fields) -> Iterator[Fields]:
    """The interface's export gives each score a column, which holds a list of its values."""
    for name, given in row.items():
        if str(name).lower().replace("_", "") not in _NO_SCORES:
            yield from ({"name": name, "value": value} for value in list_of(given)[-1:])
