"""The spans of one trace while they wait, and the outcome that they make in whatever order they came."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise, takewhile
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.signals.answers import read_answer, stop_signals
from openworld.operators.signals.run import read_run, unrecovered_error
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config, FailureConfig
from openworld.schemas.outcome import (
    MAX_ATTRIBUTES,
    TURN_LENGTH,
    Outcome,
    Role,
    Step,
    Turn,
    bounded_steps,
    bounded_turns,
    ordered_attributes,
)
from openworld.schemas.records import LateScore, Span, Witness
from openworld.schemas.signals import RunSignal
from openworld.schemas.time import DAY, Seconds

_DEPTH = 64  # of spans within spans. Damaged ids may go round in a circle
_COMPARED = TURN_LENGTH // 2  # spans within spans repeat a text, and may cut it at different lengths
_QUERY_WORDS = 3  # a shorter input is found inside a prompt by chance
_IDLE_SECONDS = 120  # a longer pause between two model calls means that a person typed a new request


class Trace(Struct, omit_defaults=True, forbid_unknown_fields=True):
    spans: dict[str, Span] = {}
    scores: list[LateScore] = []
    asked: str | None = None  # the id of the span that the request is taken from
    rooted: bool = False
    overflowed: bool = False
    last_tick: int = 0
    logged: bool = False  # some of its messages come as logs
    context: dict[str, str] | None = None  # of the outcome that it has given, which its next one replaces

    @property
    def size(self) -> int:
        return len(self.spans) + len(self.scores)

    @property
    def time(self) -> Seconds:
        """The earliest start that can be right. No step starts a day before its root."""
        spans = [span for span in self.spans.values() if span.dated] or list(self.spans.values())
        earliest = min([span.time for span in spans if span.root], default=0) - DAY
        return min([span.time for span in spans if span.time >= earliest])

    @property
    def timed(self) -> bool:
        return any(span.timed for span in self.spans.values())

    @property
    def users(self) -> set[str]:
        return {span.user_id for span in self.spans.values() if span.user_id}

    @property
    def response_ids(self) -> list[str]:
        return sorted({span.response_id for span in self.spans.values() if span.response_id})

    def add(self, span: Span) -> None:
        """Drop the copy of the request that each sibling call holds. Other spans may be a guardrail's."""
        self.spans[span.span_id] = span
        self.rooted |= span.root
        self.logged |= span.logged_call is not None
        if span.text is None:
            return
        best, other = sorted((self.spans[self.asked or span.span_id], span), key=_request_rank)
        # One prompt's messages may be logged in several batches. The earlier ones are history.
        if other.logged_call and (other.logged_call, other.witness) == (best.logged_call, best.witness):
            best, other = other, best
        self.asked = best.span_id
        repeats = other is not best and (best.root or other.parent_id == best.parent_id)
        if repeats and other.witness is not Witness.STEP and not other.top:
            self.spans[other.span_id] = other.without_request()

    def needs(self, span: Span) -> bool:
        return (span.root and not self.rooted) or bool(span.text and not self.asked)

    def by_request(self) -> list["Trace"]:
        """Some gateways give a whole session one trace id. Its last request keeps that id, and the scores."""
        if sum(span.top for span in self.spans.values()) < 2:
            return [self]
        spans = _by_time(self.spans.values())
        containers = [span for span in spans if span.root and not span.top]  # the trace's own record
        if len(starts := _request_starts([span for span in spans if span not in containers], containers)) < 2:
            return [self]
        parts = [Trace(context=self.context) for _ in starts]
        ids = [f"{start.trace_id}:{start.span_id}" for start in starts[:-1]] + [starts[-1].trace_id]
        parts[-1].scores, times = self.scores, [start.time for start in starts]
        for span in spans:
            if span in containers:
                shared = replace(span.without_content(), answer=None, fatal=False)
                for part, id_, time in zip(parts, ids, times, strict=True):
                    part.add(replace(shared, trace_id=id_, time=time))
            else:
                place = max(0, bisect_right(times, span.time) - 1)
                parts[place].add(replace(span, trace_id=ids[place]))
        return parts

    def outcome(self, config: Config) -> tuple[Outcome, str | None] | None:
        """Return the outcome and the person's turn that began it, or None if no span has a request."""
        spans = self._own_spans()
        own = min((span for span in spans if span.text is not None), key=_request_rank, default=None)
        # A request that a guardrail stopped has reached no other model.
        if (asked := own or self.spans.get(self.asked or "")) is None:
            return None
        # A trace may cross services. The fields of the one that took the request take precedence.
        ranked = [asked, *(span for span in spans if span.root), *spans]
        context = {key: value for span in reversed(ranked) for key, value in (span.context or {}).items()}
        context = dict(sorted(context.items())) if self.context is None else self.context
        # The root's output is what the person got. Without one, it is the last that a step gave.
        answers = filter(_has_answer, reversed(spans))
        answered = max(answers, key=lambda span: span.root and span.response != "", default=None)
        text, response = _request(asked, spans), answered.response if answered else None
        steps, turns = _steps_and_turns(spans, asked.said or text, response)
        error, of_step, signals = _error_and_signals(spans, steps, answered, config.failure)
        tools = [s.tool for s in spans if s.tool] or [call for s in spans for call in s.tool_calls]
        attributes = {key: value for span in spans for key, value in (span.attributes or {}).items()}
        link = config.traces.url and config.traces.url.replace("{trace_id}", quote(asked.trace_id, safe=""))
        outcome = Outcome(
            id=asked.trace_id,
            time=self.time,
            timed=self.timed,
            replaces=None if self.context is None else asked.trace_id,
            text=text,
            context=context,
            context_hash=derive_id(context),
            origin=asked.origin,
            session_id=_first(ranked, "session_id"),
            user_id=_first(ranked, "user_id"),
            release=_first(ranked, "release"),
            url=link or _first(ranked, "url"),
            success=True if config.failure.assume_success and not error else None,
            error=error,
            error_is_of_step=True if error and of_step else None,
            signals=signals,
            correction=asked.correction,
            tools=tuple(tools) or None,
            response=response,
            steps=bounded_steps(steps) or None,
            turns=bounded_turns(turns, len(steps)) if config.privacy.keep_content else None,
            tokens=self._tokens(),
            seconds=max((span.seconds for span in spans if span.seconds), default=None),
            attributes=dict(ordered_attributes(attributes)[:MAX_ATTRIBUTES]) or None,
        )
        return outcome, own.said or own.text if own and not own.resumed else None

    def _ancestors(self, span: Span) -> list[Span]:
        ancestors: list[Span] = []
        while len(ancestors) < _DEPTH and span.parent_id in self.spans:
            ancestors.append(span := self.spans[span.parent_id])
        return ancestors

    def _own_spans(self) -> list[Span]:
        """Return the agent's own work in order of time, with each call once and under its agent's name."""
        own: dict[str, Span] = {}
        twice: list[tuple[str, Span]] = []
        for span in _by_time(self.spans.values()):
            ancestors = self._ancestors(span)
            if not span.root and _first(ancestors, "guard"):
                continue
            # An MCP server records its side of a call beneath the agent's.
            outer = next((each for each in ancestors if each.tool or each.text), None) if span.tool else None
            if span.tool and outer and (outer.tool or "").endswith(span.tool):
                twice.append((outer.span_id, span))
                continue
            # An instrumentation may record a model's calls both on its span and in a log.
            if (call := self.spans.get(span.logged_call or "", span)) is not span and call.steps:
                span = replace(span, steps=(), tool_calls=(), results=())
            if span.steps and (agent := span.agent or _first(ancestors, "agent")):
                span = replace(span, steps=tuple(replace(step, agent=agent) for step in span.steps))
            own[span.span_id] = span
        for outer_id, inner in twice:
            if (outer := own.get(outer_id)) and outer.steps and inner.steps:
                own[outer_id] = replace(outer, steps=(_completed(outer.steps[0], inner.steps[0]),))
        return list(own.values())

    def _tokens(self) -> int | None:
        """An agent's span may hold the sum of its calls, so only the innermost counts are added."""
        counting = [span for span in self.spans.values() if span.tokens]
        sums = {each.span_id for span in counting for each in self._ancestors(span)}
        return sum(span.tokens or 0 for span in counting if span.span_id not in sums) or None


def _by_time(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=attrgetter("time", "span_id"))


def _first(spans: Iterable[Span], field: str) -> Any:
    return next(filter(None, map(attrgetter(field), spans)), None)


def _request_starts(steps: list[Span], containers: list[Span]) -> list[Span]:
    """Return the top-level steps that begin a request."""
    asking = [span for span in steps if span.top and span.text]
    if {span.text for span in containers if span.text} - {span.text for span in asking}:
        return []  # the trace has a request of its own, which its steps serve
    is_session = any(span.session_id == span.trace_id for span in (*containers, *asking))
    after_pause = {b.span_id for a, b in pairwise(steps) if b.time - a.time > _IDLE_SECONDS and not a.tool}
    later = (b for a, b in pairwise(asking) if b.text != a.text and (is_session or b.span_id in after_pause))
    return [*asking[:1], *later]


def _has_answer(span: Span) -> bool:
    return span.response is not None or span.answer is not None


def _error_and_signals(
    spans: list[Span], steps: tuple[Step, ...], answered: Span | None, failure: FailureConfig
) -> tuple[str | None, bool, tuple[RunSignal, ...] | None]:
    """Return the trace's error, whether that is only a step's, and its signals."""
    answer = answered.answer or read_answer(answered.response) if answered else None
    if answer and _is_discussed(spans):
        answer = replace(answer, discussed=True)
    # An error in a step that is no tool, such as a model's call, counts only if no work followed it.
    trailing = takewhile(lambda span: span.error or not (span.steps or _has_answer(span)), spans[::-1])
    steps += tuple(Step(error=s.error) for s in trailing if s.error and not (s.tool or s.fatal))
    stopped = stop_signals(_first(spans[::-1], "stop_reason"))
    ending = _first((span for span in spans if span.fatal), "error")
    signals = read_run(answer, steps, stopped or None, ending)
    if failure.error_status in ("root", "none"):
        return ending, False, signals
    # A tool's error is the cause. The spans around it only repeat that something failed.
    raised = _first(sorted(spans, key=lambda span: (not span.tool, not span.root)), "error")
    unrecovered = unrecovered_error(answer, steps)
    if failure.error_status == "any":
        return raised, not ending, signals
    tools_own = unrecovered if any(step.tool and step.error == unrecovered for step in steps) else None
    return (tools_own or ending, False, signals) if ending else (unrecovered or raised, True, signals)


def _is_discussed(spans: list[Span]) -> bool:
    """Whether the person replied to something that the agent said after its last step."""
    parents = {span.parent_id for span in spans}
    ending = list(takewhile(lambda span: not span.steps, spans[::-1]))[::-1]
    roles = [turn.role for span in ending if span.span_id not in parents for turn in span.turns]
    return (Role.ASSISTANT, Role.USER) in pairwise(roles)


def _steps_and_turns(
    spans: list[Span], request: str, response: str | None
) -> tuple[tuple[Step, ...], tuple[Turn, ...]]:
    """The steps are the tools that ran or, with no span for those, the calls that models asked for."""
    ran = any(span.tool for span in spans)
    parents = {span.parent_id for span in spans}  # they start before their steps, and answer after them
    steps: list[Step] = []
    turns = [Turn(Role.USER, request[:TURN_LENGTH])]
    waiting: list[int] = []  # the steps whose results have not appeared in a prompt yet

    def say(role: Role, text: str) -> None:
        if text and (turns[-1].role, turns[-1].text[:_COMPARED]) != (role, text[:_COMPARED]):
            turns.append(Turn(role, text[:TURN_LENGTH], len(steps)))

    for span in spans:
        for result in span.results:
            _give_result(steps, waiting, result)
        if span.results or (span.steps and not span.tool):
            waiting = []
        for turn in () if span.span_id in parents else span.turns:
            say(turn.role, turn.text)
        if span.tool or not ran:
            waiting += range(len(steps), len(steps) + len(span.steps))
            steps += span.steps
    say(Role.ASSISTANT, response or "")
    return tuple(steps), tuple(turns)


def _give_result(steps: list[Step], waiting: list[int], reported: Step) -> None:
    places = [place for place in waiting if steps[place].tool == reported.tool]
    same = [place for place in places if steps[place].arguments == reported.arguments]
    if not waiting and all(step.tool != reported.tool for step in steps):  # the call has no span here
        steps.append(reported)
    for place in (same or places)[:1]:
        waiting.remove(place)
        steps[place] = _completed(steps[place], reported)


def _completed(step: Step, other: Step) -> Step:
    """Fill in what another record of the same call knows."""
    arguments, error = step.arguments or other.arguments, step.error or other.error
    return Step(step.tool, arguments, error, step.result or other.result, step.agent)


def _request_rank(span: Span) -> tuple[int, float, int, str]:
    """Lower is better. An agent that starts after a model's first call got its input from that model."""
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
