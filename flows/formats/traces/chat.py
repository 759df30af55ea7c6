"""Chat transcripts: a list of messages, with a verdict beside it. Each is one outcome."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from openworld.flows.formats.jsonl import as_bytes, load_json, to_record
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.runs import read_attributes, read_signals
from openworld.flows.formats.traces.calls import opened_call, stop_reason
from openworld.flows.formats.traces.requests import current_request, find_correction, opening_request
from openworld.flows.formats.traces.runs import (
    answer_in,
    attributes_of,
    conversation_signals,
    judged_answer,
    last_answer,
    only_reacts,
    steps_of,
)
from openworld.flows.formats.traces.turns import Role, Turn, is_conversation, read_turns
from openworld.flows.formats.traces.values import (
    Fields,
    context_of,
    decoded,
    fields_of,
    first,
    name_of,
    without_placeholders,
)
from openworld.flows.formats.traces.verdicts import check_scores, finished_badly, read_verdict
from openworld.operators.signals.answers import stop_signals
from openworld.operators.signals.run import standing_error
from openworld.operators.signals.steps import is_pause
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Step
from openworld.schemas.records import Record
from openworld.schemas.signals import Answer

_USUAL_KEYS = (
    *("messages", "traj", "trajectory", "conversation", "conversations", "transcript", "chat", "history"),
    *("chat_history", "chat_messages", "turns", "dialog", "dialogue", "input", "prompt", "contents"),
)
_STATED = ("question", "query", "user_input", "user_query", "user_message")
_HOLDERS = ("request", "body", "input", "inputs", "data", "conversation", "transcript", "payload", "episode")
_ANSWERS = ("response", "completion", "output", "choices")
_TIMES = ("time", "timestamp", "created_at", "createdAt", "created", "start_time", "started_at", "date")
# Fields of the outcome record that a transcript may carry as they are.
_NATIVE_OBJECTS = ("outcome", "learning", "attribution", "extraction", "correction", "context")


def is_chat(document: Fields) -> bool:
    return _find(opened_call(document))[0] is not None


def read_chat(given: Fields, reading: Reading) -> Iterator[Record]:
    opened = opened_call(given)
    messages, holder = _find(opened)
    document = _merged(holder, opened)
    turns = read_turns(messages) + _response(document)
    if opened is not given and "choices" in opened:
        turns = _of_last_request(turns)
    text = without_placeholders(_stated_request(document) or opening_request(turns))
    if text is None:
        raise BadRecordError("the transcript has no text from the user")
    failure = reading.config.failure
    answered = {"created": fields_of(document.get("response")).get("created")}
    known = _merged(answered, fields_of(document.get("metadata")), document)
    reasons = [stop_reason(document), *(turn.finish_reason for turn in turns)]
    own = finished_badly(reasons, failure) or _error(document, reading)
    given_answer = answer_in(first(document, *_ANSWERS))
    response, steps = given_answer or last_answer(turns), steps_of(turns)
    answer = judged_answer(turns, response)
    error = own or (None if failure.error_status in ("root", "none") else _step_error(answer, steps))
    seen = {
        *conversation_signals(turns),
        *stop_signals(reasons[0]),
        *(read_signals(document.get("signals")) or ()),
    }
    native = {key: document[key] for key in _NATIVE_OBJECTS if isinstance(document.get(key), dict)}
    success = read_verdict(document, failure)
    if success is None and "outcome" not in native:
        check_scores(document, failure)
        success = True if failure.assume_success and not error else None
    fields = {
        "text": text,
        "id": name_of(document, "id", "trace_id", "traceId", "run_id", "request_id", "uuid"),
        "time": reading.time(first(known, *_TIMES)),
        "session_id": name_of(known, "session_id", "sessionId", "conversation_id", "thread_id"),
        "user_id": name_of(known, "user_id", "userId", "user", "customer_id"),
        "release": name_of(known, "release", "app_version", "agent_version"),
        "url": name_of(known, "url", "trace_url", "link"),
        "strategy": name_of(document, "strategy"),
        "success": success,
        "error": error,
        "tools": [call.tool for turn in turns for call in turn.calls] or None,
        "correction": msgspec.to_builtins(find_correction(turns)),
        "context": context_of({}, known, reading.config),
    }
    record = to_record(load_json(as_bytes(fields | native).decode()))
    record = replace(
        record,
        response=response,
        steps=steps or document.get("steps"),
        turns=_spoken(turns),
        tokens=first(document, "tokens", "total_tokens")
        or fields_of(document.get("usage")).get("total_tokens"),
        seconds=document.get("seconds"),
        signals=seen,
        attributes=_attributes(document, known, reading),
    )
    outcome = make_outcome(record, as_bytes(given), reading, answer)
    dialogue = sum(turn.role is Role.USER for turn in turns) > 1
    yield replace(outcome, dialogue=dialogue or None, error_is_of_step=True if error and not own else None)


def _spoken(turns: list[Turn]) -> list[Fields]:
    spoken, steps = [], 0
    for turn in turns:
        spoken.append({"role": turn.role.name.lower(), "text": turn.text, "steps_before": steps})
        steps += len(turn.calls)
    return list(spoken)


def _find(document: Fields) -> tuple[object, Fields]:
    """Return the messages, and the object that holds them, which may also hold the verdict."""
    holders = [held for key in _HOLDERS if isinstance(held := document.get(key), dict)]
    for fields in (document, *holders):
        for key in _USUAL_KEYS:
            if key in fields and is_conversation(messages := decoded(fields[key])):
                return messages, fields
    return next(filter(is_conversation, document.values()), None), document


def _stated_request(document: Fields) -> str | None:
    """Beside a history, even a `prompt` is the request. Beside other messages it may be the system's."""
    keys = _STATED + (("input", "prompt", "message") if first(document, "history", "chat_history") else ())
    texts = (decoded(document.get(key)) for key in keys)
    return next((text.strip() for text in texts if isinstance(text, str) and text.strip()), None)


def _of_last_request(turns: list[Turn]) -> list[Turn]:
    """One call's reply is to the last request. The turns before that are history."""
    asking = [turn for turn in turns if turn.role is not Role.USER or not only_reacts(turn.text)]
    request = current_request(asking) or ""
    said = (place for place, turn in enumerate(turns) if turn.role is Role.USER and turn.text)
    return turns[max((place for place in said if request.startswith(turns[place].text)), default=0) :]


def _merged(*layers: Fields) -> Fields:
    return {key: value for layer in layers for key, value in layer.items() if value is not None}


def _response(document: Fields) -> list[Turn]:
    """A logged API call has the model's last answer beside the messages that it was sent."""
    given = first(document, *_ANSWERS)
    return read_turns(fields_of(given).get("choices") or given)


def _attributes(document: Fields, known: Fields, reading: Reading) -> dict[str, str]:
    answered = {"model": fields_of(document.get("response")).get("model")}
    usual = attributes_of(_merged(answered, known), reading.config)
    prefix = "attributes."  # as a column or `--map` names one
    parts = {key.removeprefix(prefix): value for key, value in document.items() if key.startswith(prefix)}
    return (usual or {}) | (read_attributes({**fields_of(document.get("attributes")), **parts}) or {})


def _error(document: Fields, reading: Reading) -> str | None:
    if reading.config.failure.error_status == "none":
        return None
    given = document.get("error")
    own = name_of(fields_of(given), "message", "type") or (name_of(document, "error") if given else None)
    return None if own and is_pause(own) else own


def _step_error(answer: Answer | None, steps: tuple[Step, ...]) -> str | None:
    last = next((step.error for step in reversed(steps) if step.error and not is_pause(step.error)), None)
    return last and (standing_error(answer, steps) or last)
