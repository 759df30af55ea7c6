"""What one span tells of its trace's outcome, whichever wire format it came in."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.runs import arguments_text, read_amount
from openworld.flows.formats.traces import conventions, values
from openworld.flows.formats.traces.content import WITHHELD, without_placeholders
from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.prompts import EVALUATIONS, prompt_of
from openworld.flows.formats.traces.requests import REQUEST_CHARACTERS, answer_in, request_in
from openworld.flows.formats.traces.results import grouped_error, read_result
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.scores import late_score
from openworld.flows.formats.traces.values import Fields, decoded, fields_of, first, name_of, objects_of
from openworld.flows.formats.values import to_bool
from openworld.operators.signals.answers import finished_badly, read_answer
from openworld.operators.signals.conversation import last_answer, latest_turn
from openworld.operators.signals.run import is_pause
from openworld.operators.signals.scores import judge_score
from openworld.schemas.base import Value, derive_id
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Role, Step, Turn
from openworld.schemas.records import LateScore, Record, Span, Witness
from openworld.schemas.time import Seconds

_TOOLS = {"tool", "execute_tool"}
_AGENTS = {"agent", "invoke_agent", "chain", "workflow", "invoke_workflow"}
_MODELS = {"llm", "chat", "chat_model", "generation", "generate_content", "text_completion"}
_GUARDS = {"guardrail", "evaluator"}
_SPEAKING = _AGENTS | _MODELS
_SILENT = _TOOLS | _GUARDS | {"embedding", "embeddings"}
_ANSWERING = _MODELS | {"agent", "invoke_agent"}  # a chain's output may be meant for the next step
_PROMPTS, _INPUTS = conventions.PROMPTS.split(), conventions.INPUTS.split()
_TRACE_INPUT = ["langfuse.trace.input"], Witness.ROOT
_RETRIEVAL_QUERY = ["gen_ai.retrieval.query.text"], Witness.STEP
_ATTRIBUTE_CAP = 128  # the SDKs' default, for the formats that do not say whether attributes were dropped
_EARLIEST = 946_684_800  # the year 2000. A start before it was counted from a machine's boot
_MESSAGE_EVENT = re.compile(r"gen_ai\.(user|assistant|tool)\.message")
_SCORE = [f"gen_ai.evaluation.{part}" for part in ("name", "score.value", "score.label")]
_NO_MESSAGES = Run()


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
    linked_trace: str | None = None  # the trace that a later evaluation is about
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
        span = _SpanReader(raw, reading)
        scores = list(span.scores())
        if raw.trace_id and all(score.outcome_id == raw.trace_id for score in scores):
            return [span.read(raw.trace_id), *scores]
        if scores:
            return [*scores]
        raise BadRecordError("it has no trace id")
    except BadRecordError as error:
        named = {"traceId": raw.trace_id, "spanId": raw.span_id, "name": raw.name}
        return [reading.reject(f"span {raw.span_id or raw.name or ''}: {error}", named)]


class _SpanReader:
    def __init__(self, raw: RawSpan, reading: Reading) -> None:
        self.raw, self.reading = raw, reading
        self.prompt = prompt_of(raw.trace_id, reading.prompts)
        attributes = _with_events(raw) if raw.events else raw.attributes
        self.lists = self.prompt.numbered_lists(attributes)
        self.attributes = {**attributes, **self.lists}
        self.step = conventions.of_step(self.attributes)
        self.kind = kind = (self.step["kind"] or "").strip('"').lower()  # MLflow's is JSON
        # An agent's span counts as the root if its parent is in another service, which exports elsewhere.
        self.root = raw.root or (raw.remote_parent and kind in _AGENTS)
        # Langfuse marks each span whose parent it does not export, even a call in the middle of a run.
        self.root |= (kind in _AGENTS or kind == "span") and to_bool(self.step["app_root"]) is True

    def read(self, trace_id: str) -> Span:
        raw, step, kind, root, config = self.raw, self.step, self.kind, self.root, self.reading.config
        tool = None if kind in _SPEAKING else step["tool"]
        if kind in _TOOLS and raw.name and not tool:
            tool = raw.name.removeprefix("execute_tool ").removesuffix(".tool")
        has_dialogue = not tool and kind not in _SILENT
        answers = _answers(step["completion"])
        reasons = [each for each in _listed(step["finish_reasons"]) if type(each) is str]
        reasons += answers.stop_reasons
        cut_off = finished_badly(reasons, config.failure) if reasons else None
        raised, setting = _error(raw, is_tool=bool(tool)), config.failure.error_status
        counts = kind != "evaluator" and setting != "none" and (root or setting != "root")
        error = cut_off or (raised if counts else None)
        time, dated = self._start()
        dialogue = self._dialogue(answers) if has_dialogue else {}
        known = {**raw.resource, **self.attributes}
        trace = conventions.of_trace(known)
        return Span(
            trace_id=trace_id,
            span_id=raw.span_id or derive_id(raw.name, time, dialogue.get("text")),
            time=time,
            dated=dated,
            origin=self.reading.origin,
            parent_id=raw.parent_id,
            root=root,
            guard=kind in _GUARDS and not root,
            agent=step["agent"] or (raw.name if kind == "agent" else None),
            logged_call=raw.logged_by or (raw.span_id if kind in _MODELS and not dialogue["text"] else None),
            top=raw.root and kind in _SPEAKING,
            tool=tool,
            tool_calls=tuple([call.tool for call in answers.steps if call.tool]),
            steps=(self._tool_step(tool, raised),) if tool else tuple(answers.steps),
            response_id=step["response_id"],
            error=error,
            fatal=bool(cut_off or (error and root)),
            stop_reason=reasons[0][:40] if reasons else None,
            context=conventions.context_of(_usual_context(trace), known, config),
            session_id=trace["session"],
            user_id=trace["user"],
            release=trace["release"],
            tokens=_tokens(step["input_tokens"]) + _tokens(step["output_tokens"]) or None,
            seconds=self.reading.seconds(raw.start, raw.end) if root else None,
            attributes=conventions.attributes_of(known, config, usual=has_dialogue),
            **dialogue,
        )

    def _dialogue(self, answers: Run) -> Fields:
        """Return the fields of a `Span` that hold what the person and the model said."""
        text, witness = self._request()
        prompt = self.prompt.run if self.prompt.was_read else _NO_MESSAGES
        # A model's prompt that ends with a tool's result begins no turn. An agent's may hold its whole run.
        is_mid_run = prompt.working and self.kind in _MODELS
        said, correction, corrected = latest_turn(() if is_mid_run else prompt.turns)
        said = said and said[:REQUEST_CHARACTERS]
        is_reply = [turn.role for turn in prompt.turns[-2:]] == [Role.ASSISTANT, Role.USER]
        turns = prompt.turns[-1:] if is_reply and not prompt.working else []
        if answered := last_answer(answers.turns, 0):
            turns.append(Turn(Role.ASSISTANT, answered))
        response = self._response(answers)
        # Only one answer of a trace is judged, so the join reads it, unless redaction would take it away.
        is_at_risk = not self.reading.config.privacy.keep_content or "</" in (response or "")
        return {
            "text": corrected or text,
            "witness": witness,
            "said": said if text and said != text else None,
            "resumed": bool(text and prompt.turns and not said),
            "correction": correction,
            "response": response,
            "answer": read_answer(response) if is_at_risk or self.root else None,
            "results": tuple([prompt.steps[place] for place in prompt.answered]),
            "turns": tuple(turns),
        }

    def _request(self) -> tuple[str | None, Witness]:
        raw, prompt = self.raw, self.prompt
        prompted = Witness.ROOT if raw.root else Witness.AGENT if self.kind in _AGENTS else Witness.MODEL
        plain = prompted if raw.root or self.kind in _SPEAKING else Witness.STEP
        sources = [(_PROMPTS, prompted), (_INPUTS, plain)]
        # The cap on attributes cuts numbered messages off, and leaves an input that is one attribute whole.
        is_capped = raw.dropped_attributes or len(raw.attributes) >= _ATTRIBUTE_CAP
        if is_capped and not self.lists.keys().isdisjoint(_PROMPTS):
            sources.reverse()
        for keys, witness in (_TRACE_INPUT, *sources, _RETRIEVAL_QUERY):
            for given in filter(None, map(self.attributes.get, keys)):
                if (found := request_in(prompt.decoded(given), witness, prompt.read))[0]:
                    return found
        return None, Witness.STEP

    def _response(self, answers: Run) -> str | None:
        """Return "" for an answer that is recorded as empty, and None for one that is not recorded."""
        said = last_answer(answers.turns, len(answers.steps))
        output = self.step["output"] if self.root or self.kind in _ANSWERING else None
        found = said or (output and answer_in(output)) or said
        return found and without_placeholders(found)

    def _start(self) -> tuple[Seconds, bool]:
        """Return the start or a stand-in, and whether it may date the trace. Only a root's must be valid."""
        raw, reading, digits = self.raw, self.reading, str(self.raw.start)
        in_nanoseconds = raw.nanoseconds and digits.isdecimal() and len(digits) < 20
        try:
            time = reading.time(int(digits) if in_nanoseconds else raw.start)
        except BadRecordError:
            if raw.root:
                raise
            time = 0
        if time < _EARLIEST or raw.start in (None, "", 0, "0"):
            return reading.default_time, False
        # Three weeks since boot, in nanoseconds, also reads as a recent date in microseconds.
        return time, not (in_nanoseconds and int(digits) < _EARLIEST * 10**9)

    def _tool_step(self, tool: str, raised: str | None) -> Step:
        """Many tools return their error as a result, and leave the span's status alone."""
        arguments, given = arguments_text(self.step["arguments"]), self.step["result"]
        if isinstance(given, str) and given.lstrip().startswith('"') and type(inner := decoded(given)) is str:
            given = inner
        is_masked = "redacted" in (raised or "") and isinstance(given, str) and bool(given)
        result, error = read_result(given, arguments, is_masked or None)
        error = error if is_masked else raised or error
        return Step(tool, None if arguments == WITHHELD else arguments, error, result)

    def scores(self) -> Iterator[LateScore]:
        raw, reading = self.raw, self.reading
        found = [
            [*map(fields.get, _SCORE), fields.get("gen_ai.response.id")]
            for fields in (raw.attributes, *(event for _, event in raw.events))
            if not fields.keys().isdisjoint(_SCORE)
        ]
        for listed in filter(None, map(self.attributes.get, EVALUATIONS)):
            scores = (fields_of(first(item, "evaluation", "annotation")) for item in objects_of(listed))
            found += ([*map(score.get, ("name", "score", "label")), None] for score in scores)
        # A span that only carries a score links to the trace that it is about.
        is_carrier = self.kind == "evaluator" or not (self.kind or self.step["input"])
        trace_id = (is_carrier and raw.linked_trace) or raw.trace_id
        for given, value, label, response in found:
            name, response_id = values.short_name(given) or "score", values.short_name(response)
            success = judge_score(name, value, reading.config.failure, label, reading.scales, evaluation=True)
            if success is not None and (outcome_id := trace_id or response_id):
                score = late_score(outcome_id, name, success, reading, raw.span_id)
                yield replace(score, response_id=response_id)


def _with_events(raw: RawSpan) -> Fields:
    """Return the attributes, and with them the messages that came as events."""
    attributes, said, answered = raw.attributes, list[Fields](), list[Fields]()
    for name, event in raw.events:
        body = fields_of(event, "gen_ai.event.content") or event
        if message := _MESSAGE_EVENT.fullmatch(name):
            said.append({"role": message[1], "tool_call_id": body.get("id"), **body})
        elif name == "gen_ai.choice":
            answered.append({"role": "assistant", **body})
        elif name.startswith(("gen_ai.content.", "gen_ai.client.inference.")):
            attributes = {**event, **attributes}
    return {"gen_ai.prompt": said or None, "gen_ai.completion": answered or None, **attributes}


def _listed(given: object) -> list[object]:
    value = decoded(given)
    return value if isinstance(value, list) else [value]


def _answers(completion: object) -> Run:
    if completion is None:
        return _NO_MESSAGES
    return read_messages([{"role": "assistant", **each} for each in objects_of(_listed(completion))])


def _tokens(given: object) -> int:
    return round(read_amount(given) or 0) if given else 0


def _usual_context(trace: Fields) -> Fields:
    service, named = trace["service"], trace["langfuse_environment"]
    return {
        "service": None if service and service.startswith("unknown_service") else service,
        "environment": trace["environment"] if named in (None, "default") else named,
    }


def _error(raw: RawSpan, *, is_tool: bool) -> str | None:
    """A gateway that fell back says OK, and keeps its first error. A tool's error counts even so."""
    # On an evaluation, `error.type` says that the evaluator failed.
    kind = None if "gen_ai.evaluation.name" in raw.attributes else name_of(raw.attributes, "error.type")
    status, exception = raw.error, dict(raw.events).get("exception", {})
    if status is None and raw.attributes.get("langfuse.observation.level") == "ERROR":
        status = name_of(raw.attributes, "langfuse.observation.status_message") or ""
    if status is None and not (kind or exception if is_tool else kind and not raw.ok):
        return None
    kind = kind or name_of(exception, "exception.type")
    message = (status or name_of(exception, "exception.message") or "").partition("\n")[0]
    if inner := grouped_error(str(exception.get("exception.stacktrace"))):
        kind, message = None, inner
    if is_pause(kind or "") or is_pause(message):
        return None
    if kind and kind.rpartition(".")[2] not in message:
        return f"{kind}: {message}" if message else kind
    return message or f"error in {raw.name or 'a span'}"
