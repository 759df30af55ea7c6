"""The spans of one trace while they wait, and the outcome that they make in whatever order they came."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.signals.answers import read_answer, stop_signals
from openworld.operators.signals.run import read_run, standing_error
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
_COMPARED = TURN_LENGTH // 2
_QUERY_WORDS = 3  # a shorter input is found inside a prompt by chance


class Trace(Struct, omit_defaults=True):
    spans: dict[str, Span] = {}
    scores: list[LateScore] = []
    asked: str | None = None  # the id of the span that the request is taken from
    rooted: bool = False
    overflowed: bool = False
    last_tick: int = 0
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
        asked = _request_span(s for s in self.spans.values() if s.text and not _is_guarded(s, self._above(s)))
        return None if asked is None or asked.resumed else asked.said or asked.text

    def add(self, span: Span) -> None:
        """Each model call repeats the request. Only a sibling drops it: others may be under a guardrail."""
        if span.span_id in self.spans:
            return
        self.spans[span.span_id] = span
        self.rooted |= span.root
        self.logged |= span.logged_call is not None
        if span.text is None:
            return
        rival = self.spans[self.asked or span.span_id]
        best, other = sorted((rival, span), key=_request_rank)
        # One prompt's messages may be logged in several batches. The earlier ones are history.
        same_call = other.logged_call and other.logged_call == best.logged_call
        if same_call and other.witness == best.witness:
            best, other = other, best
        self.asked = best.span_id
        repeats = other is not best and (best.root or other.parent_id == best.parent_id)
        if repeats and other.witness is not Witness.STEP and not other.top:
            self.spans[other.span_id] = other.without_request()

    def _above(self, span: Span) -> Iterator[Span]:
        for _ in range(_DEPTH):
            if (parent := self.spans.get(span.parent_id or "")) is None:
                return
            yield (span := parent)

    def _own_spans(self) -> list[Span]:
        """Return the agent's own work in order of time, with each call once and under its agent's name."""
        own: dict[str, Span] = {}
        twice: list[tuple[str, Span]] = []
        for span in sorted(self.spans.values(), key=lambda span: (span.time, span.span_id)):
            above = list(self._above(span))
            if _is_guarded(span, above):
                continue
            outer = next((each for each in above if each.tool or each.text), None)
            # An MCP server records its side of a call beneath the agent's.
            if span.tool and outer and (outer.tool or "").endswith(span.tool):
                twice.append((outer.span_id, span))
                continue
            agent, span = _first(each.agent for each in (span, *above)), self._without_repeated_calls(span)
            if span.steps:
                span = replace(span, steps=tuple(replace(step, agent=agent) for step in span.steps))
            own[span.span_id] = span
        for outer_id, inner in twice:
            if (outer := own.get(outer_id)) and outer.steps and inner.steps:
                own[outer_id] = replace(outer, steps=(_completed(outer.steps[0], inner.steps[0]),))
        return list(own.values())

    def _without_repeated_calls(self, span: Span) -> Span:
        """An instrumentation may record a model's calls both on its span and in a log."""
        own = self.spans.get(span.logged_call or "", span)
        return replace(span, steps=(), tool_calls=(), results=()) if own is not span and own.steps else span

    def outcome(self, config: Config) -> Outcome | None:
        """Return None if no span has a request."""
        spans = self._own_spans()
        # A request that a guardrail stopped has reached no other model.
        if (asked := _request_span(spans) or self.spans.get(self.asked or "")) is None:
            return None
        # A trace may cross services. The fields of the one that took the request take precedence.
        speakers = [asked, *(span for span in spans if span.root), *spans]
        context = {key: value for span in reversed(speakers) for key, value in (span.context or {}).items()}
        # The root's output is what the person got. Without one, it is the last that a step gave.
        answering = filter(_answers, spans)
        answered = max(
            answering, key=lambda s: (s.root and s.response != "", s.time, s.span_id), default=None
        )
        steps, turns = _steps_and_turns(spans, asked, answered)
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
            turns=bounded_turns(turns, len(steps)) if config.privacy.keep_content else None,
            tokens=self._tokens(),
            seconds=max((span.seconds for span in spans if span.seconds), default=None),
            attributes=dict(ordered_attributes(attributes)[:MAX_ATTRIBUTES]) or None,
        )

    def _tokens(self) -> int | None:
        """An agent's span may hold the sum of its calls, so only the innermost counts are added."""
        counting = [span for span in self.spans.values() if span.tokens]
        sums = {each.span_id for span in counting for each in self._above(span)}
        return sum(span.tokens or 0 for span in counting if span.span_id not in sums) or None


def _answers(span: Span) -> bool:
    return span.response is not None or span.answer is not None


def _is_guarded(span: Span, above: Iterable[Span]) -> bool:
    return not span.root and any(each.guard for each in above)


def _request_span(spans: Iterable[Span]) -> Span | None:
    return min((span for span in spans if span.text is not None), key=_request_rank, default=None)


def _judged(
    spans: list[Span], steps: tuple[Step, ...], answered: Span | None, failure: FailureConfig
) -> tuple[str | None, bool, tuple[RunSignal, ...] | None]:
    """Return the trace's error, whether that is only a step's, and its signals."""
    answer = answered and (answered.answer or read_answer(answered.response))
    if answer and _is_discussed(spans):
        answer = replace(answer, discussed=True)
    # An error in a step that is no tool, such as a model's call, counts only if no work followed it.
    loose = takewhile(lambda span: span.error or not (span.steps or _answers(span)), spans[::-1])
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


def _is_discussed(spans: list[Span]) -> bool:
    """Whether the person replied to something that the agent said after its last step."""
    parents = {span.parent_id for span in spans}
    ending = list(takewhile(lambda span: not span.steps, spans[::-1]))[::-1]
    roles = [turn.role for span in ending if span.span_id not in parents for turn in span.turns]
    return (Role.ASSISTANT, Role.USER) in pairwise(roles)


def _steps_and_turns(
    spans: list[Span], asked: Span, answered: Span | None
) -> tuple[tuple[Step, ...], tuple[Turn, ...]]:
    """The steps are the tools that ran or, with no span for those, the calls that models asked for."""
    ran = any(span.tool for span in spans)
    parents = {span.parent_id for span in spans}  # they start before their steps, and answer after them
    steps: list[Step] = []
    turns = [Turn(Role.USER, (asked.said or _request(asked, spans))[:TURN_LENGTH])]
    waiting: list[int] = []  # the steps whose results no prompt has told of yet

    def say(role: Role, text: str) -> None:
        # Spans within spans repeat one another, and may cut a long text at different lengths.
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
    if answered and answered.response:
        say(Role.ASSISTANT, answered.response)
    return tuple(steps), tuple(turns)


def _give_result(steps: list[Step], waiting: list[int], told: Step) -> None:
    places = [place for place in waiting if steps[place].tool == told.tool]
    same = [place for place in places if steps[place].arguments == told.arguments]
    if not waiting and all(step.tool != told.tool for step in steps):  # the call has no span here
        steps.append(told)
    for place in (same or places)[:1]:
        waiting.remove(place)
        steps[place] = _completed(steps[place], told)


def _completed(step: Step, other: Step) -> Step:
    """Fill in what another record of the same call knows."""
    return replace(
        step,
        arguments=step.arguments or other.arguments,
        error=step.error or other.error,
        result=step.result or other.result,
    )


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


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)
