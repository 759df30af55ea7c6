"""A span's attributes, under the GenAI conventions old and new, OpenInference and their relatives."""

import re
from collections.abc import Iterator, Sequence

from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.runs import arguments_text, read_amount
from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.prompts import EVALUATIONS, Prompt, prompt_of
from openworld.flows.formats.traces.requests import REQUEST_CHARACTERS, answer_in, request_in
from openworld.flows.formats.traces.results import read_result
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import (
    WITHHELD,
    Fields,
    attributes_of,
    context_of,
    decoded,
    fields_of,
    first,
    is_true,
    name_of,
    objects_of,
    short_name,
    without_placeholders,
)
from openworld.operators.signals.answers import finished_badly, read_answer
from openworld.operators.signals.conversation import last_answer, latest_turn
from openworld.operators.signals.results import grouped_error
from openworld.operators.signals.run import is_pause
from openworld.operators.signals.scores import judge_score
from openworld.schemas.base import Value, derive_id
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Role, Step, Turn
from openworld.schemas.records import LateScore, Record, Span, Witness
from openworld.schemas.time import Seconds

_KINDS = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "langfuse.observation.type",
    "traceloop.span.kind",
    "mlflow.spanType",
)
_TOOL_KINDS = ("tool", "execute_tool")
_AGENT_KINDS = ("agent", "invoke_agent", "chain", "workflow", "invoke_workflow")
_MODEL_KINDS = ("llm", "chat", "chat_model", "generation", "generate_content", "text_completion")
_GUARD_KINDS = ("guardrail", "evaluator")
_KINDS_WITHOUT_REQUEST = (*_TOOL_KINDS, *_GUARD_KINDS, "embedding", "embeddings")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_INPUTS = (
    "input.value",
    "langfuse.observation.input",
    "traceloop.entity.input",
    "mlflow.spanInputs",
    "input",
)
_PROMPTS = (
    *("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "ai.prompt.messages", "ai.prompt"),
    *("gcp.vertex.agent.llm_request", "llm.prompts", "pydantic_ai.all_messages"),
)
_COMPLETIONS = (
    "gen_ai.output.messages",
    "gen_ai.completion",
    "llm.output_messages",
    "gcp.vertex.agent.llm_response",
)
_OUTPUTS = (
    *("langfuse.trace.output", "output.value", "langfuse.observation.output", "traceloop.entity.output"),
    *("mlflow.spanOutputs", "ai.response.text", "final_result", "output"),
)
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "tool_arguments",
    "ai.toolCall.args",
    "gcp.vertex.agent.tool_call_args",
    *_INPUTS,
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "tool_response",
    "ai.toolCall.result",
    "gcp.vertex.agent.tool_response",
    *_OUTPUTS,
)
_ANSWERING_KINDS = ("agent", "invoke_agent", *_MODEL_KINDS)  # a chain's output may be for the next step
_AGENT_NAMES = ("gen_ai.agent.name", "agent.name", "graph.node.id")
_TOKENS = (
    *("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.usage.prompt_tokens"),
    *("gen_ai.usage.completion_tokens", "llm.token_count.prompt", "llm.token_count.completion"),
)
_SESSIONS = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id"),
    *("traceloop.association.properties.session_id", "ai.telemetry.metadata.sessionId"),
)
_USERS = (
    *("user.id", "enduser.id", "enduser.pseudo.id", "langfuse.user.id", "gen_ai.user.id"),
    *("traceloop.association.properties.user_id", "ai.telemetry.metadata.userId"),
)
_RELEASES = ("langfuse.release", "service.version", "gen_ai.agent.version")
_APP_ROOTS = ("langfuse.internal.is_app_root", "langfuse.internal.as_root")
_ATTRIBUTE_CAP = 128  # the SDKs' default, for the formats that do not say whether attributes were dropped
_EARLIEST = 946_684_800  # the year 2000. A start before it was counted from a machine's boot
_MESSAGE_EVENT = re.compile(r"gen_ai\.(user|assistant|tool)\.message")
_SCORE = [f"gen_ai.evaluation.{part}" for part in ("name", "score.value", "score.label")]

_NOTHING = Run()


class RawSpan(Value, frozen=True):
    """A span as any of the wire formats gives it."""

    trace_id: str | None
    span_id: str | None
    start: object
    attributes: Fields
    resource: Fields
    name: str | None = None
    end: object = None
    parent_id: str | None = None
    root: bool = False
    linked_trace: str | None = None  # that an evaluation after the fact is about
    ok: bool = False  # its status says so
    remote_parent: bool = False
    error: str | None = None  # the message of an error status: empty if it has none
    events: Sequence[tuple[str, Fields]] = ()
    nanoseconds: bool = False  # the format says that `start` is in these
    dropped_attributes: bool = False
    logged_by: str | None = None  # for log events, the id of the span that emitted them


def read_span(raw: RawSpan, reading: Reading) -> list[Record]:
    """Return the span and its scores, or its reject."""
    try:
        prompt = prompt_of(raw.trace_id, reading.prompts)
        attributes = _with_message_lists(raw, prompt)
        scores = list(_scores(raw, attributes, reading))
        if raw.trace_id and all(score.outcome_id == raw.trace_id for score in scores):
            return [_span(raw, attributes, raw.trace_id, prompt, reading), *scores]
        if scores:
            return [*scores]
        raise BadRecordError("it has no trace id")
    except BadRecordError as error:
        named = {"traceId": raw.trace_id, "spanId": raw.span_id, "name": raw.name}
        return [reading.reject(f"span {raw.span_id or raw.name or ''}: {error}", named)]


def _kind(attributes: Fields) -> str:
    return (name_of(attributes, *_KINDS) or "").strip('"').lower()  # MLflow's is JSON


def _span(raw: RawSpan, attributes: Fields, trace_id: str, last: Prompt, reading: Reading) -> Span:
    known = {**raw.resource, **attributes}
    kind = _kind(attributes)
    tool = name_of(attributes, *_TOOL_NAMES) if kind not in (*_AGENT_KINDS, *_MODEL_KINDS) else None
    if kind in _TOOL_KINDS and raw.name and not tool:
        tool = raw.name.removeprefix("execute_tool ").removesuffix(".tool")
    # An agent called by a service that exports elsewhere is all the root that will ever come.
    root = raw.root or (raw.remote_parent and kind in _AGENT_KINDS)
    # Langfuse marks each span whose parent it does not export, and so also calls that others follow.
    root = root or (is_true(first(attributes, *_APP_ROOTS)) and kind in (*_AGENT_KINDS, "span"))
    has_dialogue = not tool and kind not in _KINDS_WITHOUT_REQUEST
    text, witness = _request(attributes, kind, raw.root, last) if has_dialogue else (None, Witness.STEP)
    prompt = last.run if last.was_read else _NOTHING
    # An agent's span may hold all its messages. A model's prompt that goes on is in the middle of the work.
    said, correction, corrected = latest_turn(() if prompt.working and kind in _MODEL_KINDS else prompt.turns)
    said = said and said[:REQUEST_CHARACTERS]
    answers = _answers(attributes)
    failure = reading.config.failure
    reasons = _finish_reasons(attributes, answers)
    cut_off = finished_badly(reasons, failure)
    counts = (
        kind != "evaluator" and failure.error_status != "none" and (root or failure.error_status != "root")
    )
    error = cut_off or (_error(raw, is_tool=bool(tool)) if counts else None)
    service = name_of(known, "service.name")
    usual = {
        "service": None if (service or "").startswith("unknown_service") else service,
        "environment": _environment(known),
    }
    time, dated = _start(raw, reading)
    output = first(attributes, *_OUTPUTS) if root or kind in _ANSWERING_KINDS else None
    response = _response(answers, output, root=root) if has_dialogue else None
    return Span(
        trace_id=trace_id,
        span_id=raw.span_id or derive_id(raw.name, time, text),
        time=time,
        dated=dated,
        origin=reading.origin,
        parent_id=raw.parent_id,
        root=root,
        guard=kind in _GUARD_KINDS and not root,
        agent=name_of(attributes, *_AGENT_NAMES) or (raw.name if kind == "agent" else None),
        logged_call=raw.logged_by or (raw.span_id if kind in _MODEL_KINDS and text is None else None),
        top=raw.root and kind in (*_AGENT_KINDS, *_MODEL_KINDS),
        text=corrected or text,
        said=said if text and said != text else None,
        resumed=bool(text and prompt.turns and not said),
        correction=correction,
        witness=witness,
        tool=tool,
        tool_calls=tuple(step.tool for step in answers.steps if step.tool),
        response_id=name_of(attributes, "gen_ai.response.id"),
        error=error,
        fatal=bool(cut_off or (error and root)),
        stop_reason=next((valid_text(reason[:40]) for reason in reasons if isinstance(reason, str)), None),
        answer=read_answer(response),
        context=context_of(usual, known, reading.config),
        session_id=name_of(known, *_SESSIONS),
        user_id=name_of(known, *_USERS),
        release=name_of(known, *_RELEASES),
        response=response,
        steps=(_tool_step(raw, tool, attributes),) if tool else tuple(answers.steps),
        results=tuple(prompt.steps[place] for place in prompt.answered),
        turns=_new_turns(prompt, last_answer(answers.turns, 0)),
        tokens=_tokens(attributes),
        seconds=reading.seconds(raw.start, raw.end) if root else None,
        attributes=attributes_of(known, reading.config, usual=has_dialogue),
    )


def _new_turns(prompt: Run, answer: str | None) -> tuple[Turn, ...]:
    """Return the person's reply to an earlier answer, if it ends the prompt, and the model's own words."""
    roles = [turn.role for turn in prompt.turns[-2:]]
    replied = roles == [Role.ASSISTANT, Role.USER] and not prompt.working
    return (*prompt.turns[-1:] * replied, *([Turn(Role.ASSISTANT, answer)] if answer else ()))


def _tokens(attributes: Fields) -> int | None:
    """A span may count in two conventions."""
    if attributes.keys().isdisjoint(_TOKENS):
        return None
    counts = [round(read_amount(attributes.get(key)) or 0) for key in _TOKENS]
    return max(map(sum, zip(counts[::2], counts[1::2], strict=True))) or None


def _response(answers: Run, output: object, *, root: bool) -> str | None:
    """An answer is empty only where the log holds it as empty."""
    said = last_answer(answers.turns, len(answers.steps))
    found = said or answer_in(output) or ("" if root and output == "" else said)
    return found and without_placeholders(found)


def _environment(known: Fields) -> str | None:
    named = name_of(known, "langfuse.environment")
    usual = name_of(known, "deployment.environment.name", "deployment.environment")
    return usual if named in (None, "default") else named


def _start(raw: RawSpan, reading: Reading) -> tuple[Seconds, bool]:
    """Return the start or a stand-in, and whether it may date the trace. Only a root needs a valid one."""
    try:
        time = reading.time(raw.start)
    except BadRecordError:
        if raw.root:
            raise
        return reading.default_time, False
    if time < _EARLIEST or raw.start in (None, "", 0, "0"):
        return reading.default_time, False
    # Three weeks since boot, in nanoseconds, also reads as a recent date in microseconds.
    digits = str(raw.start)
    return time, not (raw.nanoseconds and digits.isdecimal() and int(digits) < _EARLIEST * 10**9)


def _tool_step(raw: RawSpan, tool: str, attributes: Fields) -> Step:
    """Many tools return their error as a result, and leave the span's status alone."""
    arguments = arguments_text(first(attributes, *_ARGUMENTS))
    status, given = _error(raw, is_tool=True), first(attributes, *_RESULTS)
    if isinstance(given, str) and given.lstrip().startswith('"') and isinstance(inner := decoded(given), str):
        given = inner
    hidden = status is not None and "redacted" in status and isinstance(given, str) and bool(given)
    result, error = read_result(given, arguments, failed=hidden or None)
    return Step(
        tool, None if arguments == WITHHELD else arguments, error if hidden else status or error, result
    )


def _with_message_lists(raw: RawSpan, prompt: Prompt) -> Fields:
    """Return the attributes, with the messages that were spread over numbered keys or events as lists."""
    attributes = raw.attributes
    said: list[Fields] = []
    answered: list[Fields] = []
    for name, event in raw.events:
        if message := _MESSAGE_EVENT.fullmatch(name):
            body = _event_body(event)
            said.append({"role": message[1], "tool_call_id": body.get("id"), **body})
        elif name == "gen_ai.choice":
            answered.append({"role": "assistant", **_event_body(event)})
        elif name.startswith(("gen_ai.content.", "gen_ai.client.inference.")):
            attributes = {**event, **attributes}
    lists = prompt.lists(attributes)
    # The cap on attributes cuts numbered messages off, and leaves an input that is one attribute whole.
    capped = raw.dropped_attributes or len(raw.attributes) >= _ATTRIBUTE_CAP
    if capped and request_in(first(attributes, *_INPUTS), Witness.MODEL)[0]:
        lists = {key: each for key, each in lists.items() if key not in _PROMPTS}
    return {"gen_ai.prompt": said or None, "gen_ai.completion": answered or None, **attributes, **lists}


def _event_body(event: Fields) -> Fields:
    body = decoded(event.get("gen_ai.event.content"))
    return body if isinstance(body, dict) else event


def _request(attributes: Fields, kind: str, root: bool, last: Prompt) -> tuple[str | None, Witness]:
    agent = Witness.ROOT if root else Witness.AGENT if kind in _AGENT_KINDS else None
    prompted = Witness.MODEL if agent is None else agent
    plain = prompted if agent is not None or kind in _MODEL_KINDS else Witness.STEP
    for keys, witness in (
        (["langfuse.trace.input"], Witness.ROOT),
        (_PROMPTS, prompted),
        (_INPUTS, plain),
        (["gen_ai.retrieval.query.text"], Witness.STEP),
    ):
        for given in map(attributes.get, keys):
            if given is not None and (found := request_in(last.decoded(given), witness, last.read))[0]:
                return found
    return None, Witness.STEP


def _answers(attributes: Fields) -> Run:
    if (given := decoded(first(attributes, *_COMPLETIONS))) is None:
        return _NOTHING
    messages = given if isinstance(given, list) else [given]
    return read_messages([{"role": "assistant", **each} for each in messages if isinstance(each, dict)])


def _finish_reasons(attributes: Fields, answers: Run) -> list[object]:
    given = decoded(
        first(attributes, "gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
    )
    return [*(given if isinstance(given, list) else [given]), *answers.stop_reasons]


def _error(raw: RawSpan, *, is_tool: bool) -> str | None:
    """A gateway that fell back says OK, and keeps its first error. A tool's error counts even so."""
    # On an evaluation, `error.type` says that the evaluator failed.
    kind = None if "gen_ai.evaluation.name" in raw.attributes else name_of(raw.attributes, "error.type")
    status = raw.error
    if status is None and raw.attributes.get("langfuse.observation.level") == "ERROR":
        status = name_of(raw.attributes, "langfuse.observation.status_message") or ""
    exception = dict(raw.events).get("exception", {})
    if status is None and not (kind or exception if is_tool else kind and not raw.ok):
        return None
    kind = kind or name_of(exception, "exception.type")
    message = (status or name_of(exception, "exception.message") or "").partition("\n")[0]
    if inner := grouped_error(str(exception.get("exception.stacktrace"))):
        kind, message = None, valid_text(inner)
    if is_pause(kind or "") or is_pause(message):
        return None
    if kind and kind.rpartition(".")[2] not in message:
        return f"{kind}: {message}" if message else kind
    return message or f"error in {raw.name or 'a span'}"


def _scores(raw: RawSpan, attributes: Fields, reading: Reading) -> Iterator[LateScore]:
    found = [
        [*map(fields.get, _SCORE), fields.get("gen_ai.response.id")]
        for fields in (raw.attributes, *(event for _, event in raw.events))
        if not fields.keys().isdisjoint(_SCORE)
    ]
    for item in (item for key in EVALUATIONS if key in attributes for item in objects_of(attributes[key])):
        score = fields_of(first(item, "evaluation", "annotation"))
        found.append([score.get("name"), score.get("score"), score.get("label"), None])
    if not found:
        return
    # A span that only carries a score links to the trace that it is about.
    carries = _kind(attributes) in ("", "evaluator") and (
        _kind(attributes) or not first(attributes, *_INPUTS, *_PROMPTS)
    )
    trace_id = (carries and raw.linked_trace) or raw.trace_id
    for given, value, label, response in found:
        if value is None and label is None:
            continue
        name, response_id = short_name(given) or "score", short_name(response)
        # Unlike a number among other fields, this is an evaluation whatever its name.
        success = judge_score(name, value, reading.config.failure, label, reading.scales, evaluation=True)
        if success is not None and (outcome_id := trace_id or response_id):
            yield LateScore(
                id=derive_id(outcome_id, raw.span_id, name, success),
                outcome_id=outcome_id,
                response_id=response_id,
                origin=reading.origin,
                name=name,
                success=success,
            )
