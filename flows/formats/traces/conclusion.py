"""A run to its outcome. Only here is it decided what a transcript's request, error and verdict are."""

from msgspec.structs import replace

from openworld.flows.formats.jsonl import as_bytes, load_json, to_record
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.runs import read_amount, read_attributes, read_signals
from openworld.flows.formats.traces.calls import stop_reason
from openworld.flows.formats.traces.content import error_text
from openworld.flows.formats.traces.requests import answer_in
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.scores import check_scores, read_verdict
from openworld.flows.formats.traces.values import (
    Fields,
    attributes_of,
    context_of,
    decoded,
    fields_of,
    first,
    merged,
    name_of,
    without_placeholders,
)
from openworld.operators.signals.answers import finished_badly, stop_signals
from openworld.operators.signals.conversation import judged_answer, opening_request
from openworld.operators.signals.run import is_pause, standing_error
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Outcome

ANSWERS = ("response", "completion", "output", "choices")
_STATED = ("question", "query", "user_input", "user_query", "user_message")
_TIMES = ("time", "timestamp", "created_at", "createdAt", "created", "start_time", "started_at", "date")
# Fields of the outcome record that a transcript may carry as they are.
_NATIVE_OBJECTS = ("outcome", "learning", "attribution", "extraction", "correction", "context")


def conclude(run: Run, content: bytes, reading: Reading) -> Outcome:
    """`content` gives the outcome its default id."""
    about, failure = run.about, reading.config.failure
    text = without_placeholders(_stated_request(about) or opening_request(run.turns))
    if text is None:
        raise BadRecordError("the transcript has no text from the user")
    reply = fields_of(about.get("response"))
    known = merged(
        {key: reply.get(key) for key in ("created", "model")}, fields_of(about.get("metadata")), about
    )
    reasons = [stop_reason(about), run.stop_reason]
    error = finished_badly([*reasons, *run.stop_reasons], failure) or _error(run, reading)
    native = {key: about[key] for key in _NATIVE_OBJECTS if isinstance(about.get(key), dict)}
    success = read_verdict(about, failure, reading.scales)
    unscored = success is None and "outcome" not in native
    if unscored:
        check_scores(about, failure)
    fields = {
        "text": text,
        "id": name_of(about, "id", "trace_id", "traceId", "run_id", "request_id", "uuid", "instance_id"),
        "time": reading.time(first(known, *_TIMES)),
        "session_id": name_of(known, "session_id", "sessionId", "conversation_id", "thread_id"),
        "user_id": name_of(known, "user_id", "userId", "user", "customer_id"),
        "release": name_of(known, "release", "app_version", "agent_version"),
        "url": name_of(known, "url", "trace_url", "link"),
        "strategy": name_of(about, "strategy"),
        "success": success,
        "error": error,
        "context": context_of({}, known, reading.config),
    }
    record = replace(
        to_record(load_json(as_bytes(fields | native).decode())),
        response=answer_in(first(about, *ANSWERS)) or None,
        steps=run.steps or about.get("steps"),
        turns=run.turns,
        tokens=read_amount(first(about, "tokens", "total_tokens")) or run.tokens,
        seconds=first(about, "seconds", "duration_seconds")
        or reading.seconds(first(known, *_TIMES), first(known, "ended_at", "end_time", "finished_at")),
        signals={
            *stop_signals(reasons[0]),
            *stop_signals(reasons[1]),
            *(read_signals(about.get("signals")) or ()),
        },
        attributes=_attributes(about, known, reading),
    )
    outcome = make_outcome(record, content, reading)
    if not error and failure.error_status not in ("root", "none") and (error := _step_error(run, outcome)):
        return replace(outcome, error=error, error_is_of_step=True)
    return replace(outcome, success=True) if unscored and failure.assume_success and not error else outcome


def _stated_request(about: Fields) -> str | None:
    """Beside a history, even a `prompt` is the request. Beside other messages it may be the system's."""
    keys = _STATED + (("input", "prompt", "message") if first(about, "history", "chat_history") else ())
    texts = (decoded(about.get(key)) for key in keys)
    return next((text.strip() for text in texts if isinstance(text, str) and text.strip()), None)


def _attributes(about: Fields, known: Fields, reading: Reading) -> dict[str, str]:
    prefix = "attributes."  # as a column or `--map` names one
    parts = {key.removeprefix(prefix): value for key, value in about.items() if key.startswith(prefix)}
    own = read_attributes({**fields_of(about.get("attributes")), **parts})
    return (attributes_of(known, reading.config) or {}) | (own or {})


def _error(run: Run, reading: Reading) -> str | None:
    given = run.about.get("error") or run.error
    if reading.config.failure.error_status == "none" or not isinstance(given, str | dict | int) or not given:
        return None
    return None if is_pause(error := error_text(given)) else error


def _step_error(run: Run, outcome: Outcome) -> str | None:
    last = next((step.error for step in reversed(run.steps) if step.error and not is_pause(step.error)), None)
    return last and (
        standing_error(judged_answer(run.turns, len(run.steps), outcome.response), run.steps) or last
    )
