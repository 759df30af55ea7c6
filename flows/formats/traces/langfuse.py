"""Langfuse traces, observations and scores: nested as its API gives them, or as its exports' rows."""

from collections.abc import Iterator

from msgspec.structs import replace

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.scores import late_score
from openworld.flows.formats.traces.spans import RawSpan, read_span
from openworld.flows.formats.traces.values import Fields, fields_of, first, list_of, name_of, objects_of
from openworld.flows.formats.values import to_bool
from openworld.operators.signals.scores import judge_score
from openworld.schemas.records import Record, Span, Witness

_TRACE_ID, _START = ("traceId", "trace_id"), ("startTime", "start_time")
_DATA_TYPE, _LABEL = ("dataType", "data_type"), ("stringValue", "string_value")
_OBSERVATION_ID, _PROJECT = ("observationId", "observation_id"), ("projectId", "project_id")
_ROOT_MARKS = ("isRootObservation", "is_root_observation", "isAppRoot", "is_app_root")
_PROSE_TYPES = ("TEXT", "CORRECTION")  # of scores. Their number is always 0
# An export's own columns that may hold a list, in lower case and with no underscores.
_NO_SCORES = {
    *("input", "output", "tags", "tracetags", "metadata", "observations", "scores", "comments"),
    *("toolcalls", "toolcallnames", "tooldefinitions"),
}


def matches(document: Fields) -> bool:
    parts = _is_score(document) or _is_observation(document) or _is_trace(_trace(document))
    return parts or _holds_nothing(document)


def read(document: Fields, reading: Reading) -> Iterator[Record]:
    if _is_score(document):
        yield from _score(document, _scored(document, "trace", _TRACE_ID), reading)
    elif _is_observation(document):
        trace_id = name_of(document, *_TRACE_ID)
        yield from _observation(document, trace_id, reading, alone=True)
        for score in (*oldest_first(objects_of(document.get("scores"))), *_score_columns(document)):
            yield from _score({"observationId": document.get("id"), **score}, trace_id, reading)
    elif not _holds_nothing(document):
        trace = _trace(document)
        yield from _root(trace, trace_id := name_of(trace, "id"), reading)
        if trace_id is None:
            return
        # A list of traces has only the ids of these. A download may have them twice.
        for step in objects_of(document.get("observations")) or objects_of(trace.get("observations")):
            yield from _observation(step, trace_id, reading, alone=False)
        scores = objects_of(trace.get("scores")) or objects_of(document.get("scores"))
        for score in (*oldest_first(scores), *_score_columns(trace)):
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
    marked = first(fields, "observations", "htmlPath", "html_path", "bookmarked") is not None
    exported = fields.keys() >= {"tags", "input"} and not fields.keys().isdisjoint((*_PROJECT, "public"))
    return "id" in fields and "timestamp" in fields and (marked or exported)


def _is_observation(fields: Fields) -> bool:
    return "type" in fields and first(fields, *_TRACE_ID) is not None and first(fields, *_START) is not None


def _is_score(fields: Fields) -> bool:
    if "name" not in fields or "input" in fields or _is_observation(fields):
        return False
    if fields.keys().isdisjoint(_TRACE_ID):  # the third API has `subject`, and only if it is asked for
        return "value" in fields and not fields.keys().isdisjoint(_DATA_TYPE)
    return not fields.keys().isdisjoint(("value", *_DATA_TYPE, *_LABEL, *_OBSERVATION_ID))


def _root(trace: Fields, trace_id: str | None, reading: Reading) -> list[Record]:
    attributes = {f"langfuse.trace.{side}": trace.get(side) for side in ("input", "output")} | _shared(trace)
    raw = RawSpan(trace_id, "trace", trace.get("timestamp"), attributes, _resource(trace), root=True)
    project = name_of(trace, *_PROJECT)  # an export does not name its host: `traces.url` gives a whole link
    url = name_of(trace, "htmlPath", "html_path") or (project and f"/project/{project}/traces/{trace_id}")
    return [replace(each, url=url) if isinstance(each, Span) else each for each in read_span(raw, reading)]


def _observation(step: Fields, trace_id: str | None, reading: Reading, *, alone: bool) -> Iterator[Record]:
    kind = (name_of(step, "type") or "").lower()
    attributes = {
        **fields_of(step, "metadata", "attributes"),  # where it came by OpenTelemetry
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
        attributes["gen_ai.output.messages"] = fields_of(step, "output").get("choices") or step.get("output")
    parent = name_of(step, "parentObservationId", "parent_observation_id")
    status = name_of(step, "statusMessage", "status_message") or ""
    raw = RawSpan(
        trace_id=trace_id,
        span_id=name_of(step, "id"),
        start=first(step, *_START),
        attributes=attributes,
        resource=_resource(step),
        name=name_of(step, "name"),
        end=first(step, "endTime", "end_time"),
        parent_id=parent,
        root=(parent is None or to_bool(first(step, *_ROOT_MARKS)) is True) and kind != "event",
        error=status if step.get("level") == "ERROR" else None,
    )
    # Beside its trace, a top-level observation is only a step: the trace's own input comes first.
    below_root = Witness.MODEL if kind == "generation" else Witness.AGENT
    for record in read_span(raw, reading):
        if isinstance(record, Span):
            record = replace(record, root=alone and record.root, witness=max(record.witness, below_root))
        yield record


def _shared(fields: Fields) -> dict[str, str]:
    given = {
        "gen_ai.conversation.id": name_of(fields, "sessionId", "session_id"),
        "user.id": name_of(fields, "userId", "user_id"),
        "langfuse.release": name_of(fields, "release"),
        "langfuse.environment": name_of(fields, "environment"),
    }
    return {key: value for key, value in given.items() if value}


def _resource(fields: Fields) -> Fields:
    """What `context.keys` and `input.attributes` may name, and the version, which stands in for a release."""
    trace = {} if "type" in fields else fields  # an observation's name and version are its own
    name = first(fields, "traceName", "trace_name") or trace.get("name")
    return {**fields_of(fields, "metadata"), "name": name, "service.version": trace.get("version")}


def _scored(score: Fields, kind: str, keys: tuple[str, ...]) -> str | None:
    """Return the id of the trace or the observation that a score is about."""
    subject = fields_of(score, "subject")
    return name_of(score, *keys) or name_of(subject, *(["id"] if subject.get("kind") == kind else keys))


def _score(score: Fields, trace_id: str | None, reading: Reading) -> Iterator[Record]:
    name, kind = name_of(score, "name") or "score", first(score, *_DATA_TYPE)
    value, label = score.get("value"), first(score, *_LABEL)
    if kind == "CATEGORICAL":  # its number is an index, or 0. The third API has the label in its place
        value, label = None, value if isinstance(value, str) and score.keys().isdisjoint(_LABEL) else label
    elif kind == "BOOLEAN" and value in (0, 1):
        value = bool(value)
    failure = reading.config.failure
    if kind in _PROSE_TYPES or (success := judge_score(name, value, failure, label, reading.scales)) is None:
        return
    if trace_id is None:
        bare = score.keys().isdisjoint(("subject", *_TRACE_ID))
        cause = f"the score {name!r} names no trace" + (": ask the API for `fields=subject`" if bare else "")
        yield reading.reject(cause, {"id": score.get("id"), "name": name})
        return
    if observation := _scored(score, "observation", _OBSERVATION_ID):
        name = f"{name} of {observation}"  # so that one step's score does not replace another's
    yield late_score(trace_id, name, success, reading, name_of(score, "id"), _changed(score))


def _changed(score: Fields) -> str:
    return name_of(score, "updatedAt", "updated_at", "timestamp") or ""


def _score_columns(row: Fields) -> Iterator[Fields]:
    """The interface's export gives each score a column, which holds a list of its values."""
    for name, given in row.items():
        if str(name).lower().replace("_", "") not in _NO_SCORES:
            yield from ({"name": name, "value": value} for value in list_of(given)[-1:])
