"""The spans of one trace while they wait, and the outcome that they make in whatever order they came."""

from collections.abc import Iterable
from itertools import takewhile
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.signals.answers import stop_signals
from openworld.operators.signals.run import read_run, standing_error
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config, FailureConfig
from openworld.schemas.outcome import MAX_ATTRIBUTES, Outcome, Step, bounded_steps, ordered_attributes
from openworld.schemas.records import LateScore, Span, Witness
from openworld.schemas.signals import RunSignal
from openworld.schemas.time import DAY, Seconds

_QUERY_WORDS = 3  # a shorter input is found inside a prompt by chance


class Trace(Struct, omit_defaults=True):
    spans: dict[str, Span] = {}
    scores: list[LateScore] = []
    asked: str | None = None  # the id of the span that is believed about the request
    rooted: bool = False
    overflowed: bool = False
    last_tick: int = 0
    answered: str | None = None  # the id of the span that is believed about the response
    logged: bool = False  # some of its messages come as logs

    @property
    def size(self) -> int:
        return len(self.spans) + len(self.scores)

    @property
    def time(self) -> Seconds:
        """The earliest start that can be right. No step starts a day before its root."""
        spans = [span for span in self.spans.values() if span.dated] or list(self.spans.values())
        earliest = min((span.time for span in spans if span.root), default=0) - DAY
        return min(span.time for span in spans if span.time >= earliest)

    @property
    def session_id(self) -> str | None:
        return _first(span.session_id for span in self.spans.values())

    @property
    def said(self) -> str | None:
        """The person's turn that began it, unless it only goes on with an earlier trace's work."""
        asked = self.spans.get(self.asked or "")
        return None if asked is None or asked.resumed else asked.said or asked.text

    def add(self, span: Span) -> None:
        """Keep one request, one response and the inputs of steps: each model call repeats the others."""
        if span.span_id in self.spans:
            return
        self.spans[span.span_id] = span
        self.rooted |= span.root
        self.logged |= span.logged_call is not None
        if span.response is not None or span.answer:
            self._keep_last_response(span)
        if span.text is None:
            return
        if self.asked is None:
            self.asked = span.span_id
            return
        believed, other = sorted((self.spans[self.asked], self.spans[span.span_id]), key=_belief)
        # One prompt's messages may be logged in several batches. The earlier ones are history.
        if other.logged_call and (other.logged_call, other.witness) == (
            believed.logged_call,
            believed.witness,
        ):
            believed, other = other, believed
        self.asked = believed.span_id
        if other.witness is not Witness.STEP and not other.top:
            self.spans[other.span_id] = other.without_request()

    def _keep_last_response(self, span: Span) -> None:
        """The root's output is what the person got. Without one, it is the last that a step gave."""
        if self.answered is not None:
            other, span = sorted(
                (self.spans[self.answered], span),
                key=lambda s: (s.root and s.response != "", s.time, s.span_id),
            )
            self.spans[other.span_id] = other if other.top else replace(other, response=None)
        self.answered = span.span_id

    def _told_once(self, span: Span) -> Span:
        """An instrumentation may record a model's calls both on its span and in a log."""
        own = self.spans.get(span.logged_call or "", span)
        return (
            replace(span, steps=(), tool_calls=(), failed_steps=()) if own is not span and own.steps else span
        )

    def outcome(self, config: Config) -> Outcome | None:
        """Return None if no span has a request."""
        if self.asked is None:
            return None
        asked = self.spans[self.asked]
        spans = sorted(map(self._told_once, self.spans.values()), key=lambda span: (span.time, span.span_id))
        # A trace may cross services, so the one that took the request speaks first.
        speakers = [asked, *(span for span in spans if span.root), *spans]
        context = {key: value for span in reversed(speakers) for key, value in (span.context or {}).items()}
        steps, answered = _steps(spans), self.spans.get(self.answered or "")
        error, of_step, signals = _judged(spans, steps, answered, config.failure)
        tools = [span.tool for span in spans if span.tool] or [
            call for span in spans for call in span.tool_calls
        ]
        attributes = {key: value for span in spans for key, value in (span.attributes or {}).items()}
        link = config.traces.url and config.traces.url.replace("{trace_id}", quote(asked.trace_id, safe=""))
        return Outcome(
            id=asked.trace_id,
            time=self.time,
            text=_request(asked, spans),
            context=dict(sorted(context.items())),
            context_hash=derive_id(context),
            origin=asked.origin,
            session_id=_first(span.session_id for span in speakers),
            user_id=_first(span.user_id for span in speakers),
            release=_first(span.release for span in speakers),
            url=link or _first(span.url for span in speakers),
            success=True if config.failure.assume_success and not error else None,
            error=error,
            error_is_of_step=True if error and of_step else None,
            signals=signals,
            correction=asked.correction,
            tools=tuple(tools) or None,
            response=answered.response if answered else None,
            steps=bounded_steps(steps) or None,
            attributes=dict(ordered_attributes(attributes)[:MAX_ATTRIBUTES]) or None,
        )


def _judged(
    spans: list[Span], steps: tuple[Step, ...], answered: Span | None, failure: FailureConfig
) -> tuple[str | None, bool, tuple[RunSignal, ...] | None]:
    """Return the trace's error, whether that is only a step's, and its signals."""
    answer = answered.answer if answered else None
    # A step that is no tool, such as a model's call, is got past by any later work.
    loose = takewhile(lambda span: span.error or not (span.steps or span.answer), spans[::-1])
    steps += tuple(Step(error=span.error) for span in loose if span.error and not (span.tool or span.fatal))
    stopped = stop_signals(_first(span.stop_reason for span in reversed(spans)))
    ending = _first(span.error for span in spans if span.fatal)
    signals = read_run(answer, steps, stopped or None, ending)
    if failure.error_status in ("root", "none"):
        return ending, False, signals
    # A tool's error is the cause. The spans around it only repeat that something failed.
    raised = _first(span.error for span in sorted(spans, key=lambda span: (not span.tool, not span.root)))
    standing = standing_error(answer, steps)
    if failure.error_status == "any":
        return raised, not ending, signals
    tools_own = standing if any(step.tool and step.error == standing for step in steps) else None
    return (tools_own or ending, False, signals) if ending else (standing or raised, True, signals)


def _steps(spans: list[Span]) -> tuple[Step, ...]:
    """Return the tools that ran or, in a trace with no span for those, the calls that models asked for."""
    ran = any(span.tool for span in spans)
    steps: list[Step] = []
    told = 0  # how many of the steps have had their results
    for span in spans:
        for failed in span.failed_steps:
            _mark(steps, told, failed)
        if span.failed_steps or (span.steps and not span.tool):
            told = len(steps)
        if span.tool or not ran:
            steps += span.steps
    return tuple(steps)


def _mark(steps: list[Step], start: int, failed: Step) -> None:
    """Give an error that a prompt tells of to its call, unless the call's own span has told of one."""
    places = [place for place in range(start, len(steps)) if steps[place].tool == failed.tool]
    same = [place for place in places if steps[place].arguments == failed.arguments]
    if all(step.tool != failed.tool for step in steps) and not steps[start:]:  # the call has no span here
        steps.append(failed)
    for place in (same or places)[:1]:
        steps[place] = Step(
            failed.tool, steps[place].arguments or failed.arguments, steps[place].error or failed.error
        )


def _belief(span: Span) -> tuple[int, float, int, str]:
    """An agent that starts after the first call of a model was briefed by that model, not by the person."""
    rank = Witness.AGENT if span.witness is Witness.MODEL else span.witness
    return rank, span.time, span.witness, span.span_id


def _request(asked: Span, spans: list[Span]) -> str:
    """Prefer an earlier step's input that the prompt quotes, such as a retriever's query."""
    assert asked.text is not None
    if asked.witness is Witness.MODEL:
        for span in spans:
            query = span.text if span.time <= asked.time and span.witness is Witness.STEP else None
            if query and len(query.split()) >= _QUERY_WORDS and query in asked.text:
                return query
    return asked.text


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)
