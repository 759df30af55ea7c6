"""Chat transcripts, and the one place that decides what any run's request, error and verdict are."""

from collections.abc import Iterator

from msgspec.structs import replace

from openworld.flows.formats.jsonl import as_bytes, to_record
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.runs import read_attributes, read_signals, read_steps, read_tokens, read_turns
from openworld.flows.formats.traces.calls import opened_call, stop_reason
from openworld.flows.formats.traces.content import without_placeholders
from openworld.flows.formats.traces.conventions import attributes_of, context_of
from openworld.flows.formats.traces.messages import is_conversation, read_messages
from openworld.flows.formats.traces.requests import answer_in
from openworld.flows.formats.traces.results import error_text
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.scores import check_scores, read_verdict
from openworld.flows.formats.traces.values import Fields, decoded, fields_of, first, merged, name_of
from openworld.operators.signals import conversation
from openworld.operators.signals.answers import finished_badly, stop_signals
from openworld.operators.signals.run import is_pause, unrecovered_error
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Outcome, Role

_MESSAGES = (
    *("messages", "traj", "trajectory", "conversation", "conversations", "transcript", "chat", "history"),
    *("chat_history", "chat_messages", "turns", "dialog", "dialogue", "input", "prompt", "contents"),
)
_HOLDERS = ("request", "body", "input", "inputs", "data", "conversation", "transcript", "payload", "episode")
_ANSWERS = ("response", "completion", "output", "choices")
_STATED = ("question", "query", "user_input", "user_query", "user_message")
_TIMES = ("time", "timestamp", "created_at", "createdAt", "created", "start_time", "started_at", "date")
# Fields of the outcome record that a transcript may carry as they are.
_NATIVE_OBJECTS = ("outcome", "learning", "attribution", "extraction", "correction", "context")


def matches(document: Fields) -> bool:
    return bool(_find_messages(opened_call(document))[0])


def read(document: Fields, reading: Reading) -> Iterator[Run]:
    opened, run = opened_call(document), Run()
    messages, holder = _find_messages(opened)
    run.about |= merged(holder, opened)
    if "steps_before" in next(filter(None, map(fields_of, messages)), {}):  # they are turns already
        run.steps += read_steps(opened.get("steps")) or ()
        run.turns += read_turns(messages, len(run.steps))
    else:
        read_messages(messages, run)
    # A logged call has the model's last answer beside the messages that it was sent.
    answer = first(run.about, *_ANSWERS)
    read_messages(fields_of(answer).get("choices") or answer, run)
    if opened is not document and "choices" in opened:
        _drop_history(run)
    run.count(run.about.get("usage"))
    yield run


def _find_messages(document: Fields) -> tuple[list[object], Fields]:
    """Return the messages, and the object that holds them, which may also hold the verdict."""
    holders = [held for held in map(document.get, _HOLDERS) if type(held) is dict]
    for fields in (document, *holders):
        for key in filter(fields.get, _MESSAGES):
            if is_conversation(messages := decoded(fields[key])):
                return messages, fields
    return next(filter(is_conversation, document.values()), []), document


def _drop_history(run: Run) -> None:
    """Keep the turns from the last request on, since one call replies only to that."""
    turns = run.turns
    kept = [turn for turn in turns if turn.role is not Role.USER or not conversation.follows_up(turn.text)]
    request = conversation.current_request(kept) or ""
    if asked := [n for n, t in enumerate(turns) if t.role is Role.USER and request.startswith(t.text)]:
        dropped = turns[asked[-1]].steps_before
        run.turns = [replace(turn, steps_before=turn.steps_before - dropped) for turn in turns[asked[-1] :]]
        run.steps = run.steps[dropped:]


def to_outcome(run: Run, reading: Reading) -> Outcome:
    about, failure = run.about, reading.config.failure
    text = without_placeholders(_stated_request(about) or conversation.opening_request(run.turns))
    if text is None:
        raise BadRecordError("the transcript has no text from the user")
    reply = {key: fields_of(about, "response").get(key) for key in ("created", "model")}
    known, reasons = merged(reply, fields_of(about, "metadata"), about), [stop_reason(about), run.stop_reason]
    error = finished_badly([*reasons, *run.stop_reasons], failure) or _error(run, reading)
    native = {key: about[key] for key in _NATIVE_OBJECTS if isinstance(about.get(key), dict)}
    success = read_verdict(about, failure, reading.scales)
    if unscored := success is None and "outcome" not in native:
        check_scores(about, failure)
    start, end = first(known, *_TIMES), first(known, "ended_at", "end_time", "finished_at")
    fields = {
        "text": text,
        "id": name_of(about, "id", "trace_id", "traceId", "run_id", "request_id", "uuid", "instance_id"),
        "time": reading.time(start),
        "session_id": name_of(known, "session_id", "sessionId", "conversation_id", "thread_id"),
        "user_id": name_of(known, "user_id", "userId", "user", "customer_id"),
        "release": name_of(known, "release", "app_version", "agent_version"),
        "url": name_of(known, "url", "trace_url", "link"),
        "strategy": name_of(about, "strategy"),
        "success": success,
        "error": error,
        "context": context_of({}, known, reading.config),
        "response": answer_in(first(about, *_ANSWERS)) or None,
        "steps": run.steps or about.get("steps"),
        "turns": run.turns,
        "tokens": read_tokens(first(about, "tokens", "total_tokens")) or run.tokens,
        "seconds": first(about, "seconds", "duration_seconds") or reading.seconds(start, end),
        "signals": set(read_signals(about.get("signals")) or ()).union(*map(stop_signals, reasons)),
        "attributes": (attributes_of(known, reading.config) or {}) | _own_attributes(about),
    }
    content = b"" if name_of(about, "id") else as_bytes(about)  # gives the outcome its default id
    outcome = make_outcome(to_record(fields | native), content, reading)
    if not error and failure.error_status not in ("root", "none") and (error := _step_error(run, outcome)):
        return replace(outcome, error=error, error_is_of_step=True)
    return replace(outcome, success=True) if unscored and failure.assume_success and not error else outcome


def _stated_request(about: Fields) -> str | None:
    """Beside a history, even a `prompt` is the request. Beside other messages it may be the system's."""
    keys = _STATED + (("input", "prompt", "message") if first(about, "history", "chat_history") else ())
    texts = (decoded(about.get(key)) for key in keys)
    return next((text.strip() for text in texts if isinstance(text, str) and text.strip()), None)


def _own_attributes(about: Fields) -> dict[str, str]:
    prefix = "attributes."  # as a column or `--map` names one
    parts = {key.removeprefix(prefix): value for key, value in about.items() if key.startswith(prefix)}
    return read_attributes({**fields_of(about, "attributes"), **parts}) or {}


def _error(run: Run, reading: Reading) -> str | None:
    given = run.about.get("error") or run.error
    if reading.config.failure.error_status == "none" or not isinstance(given, str | dict | int) or not given:
        return None
    return None if is_pause(error := error_text(given)) else error


def _step_error(run: Run, outcome: Outcome) -> str | None:
    """Return the error that the run did not get past, or else its last one."""
    if not (errors := [step.error for step in run.steps if step.error and not is_pause(step.error)]):
        return None
    answer = conversation.judged_answer(run.turns, len(run.steps), outcome.response)
    return unrecovered_error(answer, run.steps) or errors[-1]
