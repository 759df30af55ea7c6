"""The step before `admit`: spans become one outcome per trace, and scores find their outcomes.

Spans, scores and the stubs of whole outcomes pass through one state, in the order that they were read.
A key per id would let the engine regroup each batch, and the order would then depend on the batching.
Traces leave in the order of their last spans, whether a bound, a quiet spell or the end of the
input lets them go.
"""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import TypeAlias

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.join.contexts import Contexts, ContextsState
from openworld.operators.join.forgotten import ForgottenUsers
from openworld.operators.join.held import FinishedTraces, WaitingScores
from openworld.operators.join.memory import Memory
from openworld.operators.join.sessions import link_turn, session_of, summarise
from openworld.operators.join.splitting import by_request
from openworld.operators.join.stubs import Ruling, Stub, ruled, stub_of
from openworld.operators.join.trace import Trace
from openworld.operators.signals.run import as_configured
from openworld.operators.state import snapshots
from openworld.operators.state.users import User
from openworld.schemas.base import derive_id
from openworld.schemas.commands import Command, ForgetUser
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin, Outcome, Reject
from openworld.schemas.records import (
    FilesEnd,
    FromFiles,
    JoinCounts,
    LateScore,
    Preview,
    Rescore,
    SampleEnd,
    Span,
)
from openworld.schemas.time import Seconds
from openworld.schemas.update import Resync
from openworld.schemas.work import Input

TICK_SECONDS = 0.5
# Multiples of `traces.quiet_seconds`. The SDKs send logs and spans apart, each every 5 seconds.
_WAIT_FOR_LOGS = 4
_WAIT_FOR_REQUEST = 20

Arrival: TypeAlias = FromFiles | Stub | Command | Resync
Joined: TypeAlias = Input | Preview | Ruling | Reject


class JoinState(Struct):
    traces: dict[str, Trace] = {}  # by their last spans, oldest first
    scores: list[LateScore] = []
    memory: Memory = field(default_factory=Memory)
    ticks: int = 0
    forgotten: ForgottenUsers = field(default_factory=ForgottenUsers)
    contexts: ContextsState = field(default_factory=ContextsState)
    finished: dict[str, Trace] = {}
    reopened: dict[str, dict[str, str]] = {}  # of `traces`, those that had been finished, with their contexts
    sampled: list[str] = []  # the contexts that have had untimed outcomes since their last `SampleEnd`


class Join:
    def __init__(self, config: Config, snapshot: bytes | None = None) -> None:
        state = JoinState() if snapshot is None else snapshots.decode(snapshot, JoinState)
        self._config, self._limits, self._state = config, config.traces, state
        self._memory, self._forgotten = state.memory, state.forgotten
        self._traces = OrderedDict(state.traces)
        self._held = sum(trace.size for trace in state.traces.values())
        self._waiting = WaitingScores(state.scores)
        self._finished = FinishedTraces(state.finished.items())
        self._sampled = set(state.sampled)
        state.traces, state.scores, state.finished = {}, [], {}  # or they would outlive their places above
        self.contexts = Contexts(state.contexts, config.limits.contexts)
        self._scores = self._repeats = 0

    @property
    def has_traces(self) -> bool:
        return bool(self._traces)

    def snapshot(self) -> bytes:
        traces = {"traces": dict(self._traces.items()), "finished": dict(self._finished)}
        held = replace(self._state, **traces, scores=list(self._waiting), sampled=sorted(self._sampled))
        return snapshots.encode(held)

    def take(self, records: Iterable[Arrival]) -> Iterator[Joined]:
        for record in records:
            match record:
                case Stub():
                    yield from self._rule(record, self._waiting.claim(record.id, record.context_hash))
                case Outcome():
                    outcome = as_configured(record, self._config.failure)
                    yield from self._pass(outcome, self._waiting.claim(record.id, record.context_hash))
                case Span():
                    yield from self._take_span(record)
                case LateScore():
                    is_new = self._memory.add_score(record)
                    self._scores, self._repeats = self._scores + is_new, self._repeats + (not is_new)
                    yield from self._place(record) if is_new else ()
                case FilesEnd():
                    yield from self._end_sample()
                case Reject():
                    yield self._forgotten.screen(record)
                case ForgetUser():
                    self._forget(record)
                    yield record
                case _:  # a command keeps its place among the others and the records
                    yield record
            while self._held > self._limits.waiting_spans:
                yield from self._finish(next(iter(self._traces)))
            self._memory.age(self._limits.remembered_ids)

    def tick(self) -> Iterator[Joined]:
        """Let quiet traces go. Ticks are counted, so a stall downstream does not make a trace look quiet."""
        self._state.ticks += 1
        due = []
        for trace_id, trace in self._traces.items():
            quiet = (self._state.ticks - trace.last_tick) * TICK_SECONDS
            if quiet <= self._limits.quiet_seconds:
                break
            if quiet > self._patience(trace):
                due.append(trace_id)
        for trace_id in due:
            yield from self._finish(trace_id)

    def flush(self) -> Iterator[Joined]:
        """Finish every trace. Scores wait on, since their outcomes may be in the next run's input."""
        times = {trace_id: trace.time for trace_id, trace in self._traces.items()}
        lags = (
            newest - time
            for newest, time in zip(accumulate(times.values(), max), times.values(), strict=True)
        )
        # Exports often list the newest first. In that order, the oldest would come too late to count.
        too_late = max(lags, default=0) > self._config.gaps.window_seconds
        for trace_id in sorted(times, key=times.__getitem__) if too_late else self._in_session_order(times):
            yield from self._finish(trace_id)

    def _end_sample(self) -> Iterator[Joined]:
        for trace_id in [trace_id for trace_id, trace in self._traces.items() if not _is_timed(trace)]:
            yield from self._finish(trace_id)
        yield from map(SampleEnd, sorted(self._sampled))
        self._sampled.clear()

    def _in_session_order(self, times: dict[str, Seconds]) -> list[str]:
        """Keep the traces' order, except that each session's come oldest first."""
        sessions = {trace_id: self._traces[trace_id].session_id or trace_id for trace_id in times}
        queues = defaultdict[str, deque[str]](deque)
        for trace_id in sorted(times, key=times.__getitem__):
            queues[sessions[trace_id]].append(trace_id)
        return [queues[session].popleft() for session in sessions.values()]

    def counts(self) -> JoinCounts:
        """Return what has happened since the last call."""
        counts = JoinCounts(
            self._scores, self._repeats, len(self._waiting), len(self._traces), self.contexts.warnings()
        )
        self._scores = self._repeats = 0
        return counts

    def _patience(self, trace: Trace) -> float:
        """A span is sent when it ends, so until the root has come the agent may be at work."""
        limits = self._limits
        if not trace.rooted and (trace.asked or not trace.scores):  # scores alone are an evaluator's
            return limits.running_seconds
        if not trace.asked:
            return limits.quiet_seconds * _WAIT_FOR_REQUEST
        return limits.quiet_seconds * (_WAIT_FOR_LOGS if trace.logged else 1)

    def _forget(self, command: ForgetUser) -> None:
        """Drop the waiting traces in which any span names the user. The rest of their spans come too late."""
        self._forgotten.add(command)
        user = User(command.digests)
        for trace_id, trace in list(self._traces.items()):
            if any(user.is_(span.user_id) for span in trace.spans.values()):
                self._held -= self._traces.pop(trace_id).size
                self._state.reopened.pop(trace_id, None)
                self._memory.remember(trace_id, command.context_hash, judged=True)
        for trace_id, trace in list(self._finished):
            if any(user.is_(span.user_id) for span in trace.spans.values()):
                self._finished.remove(trace_id)

    def _take_span(self, span: Span) -> Iterator[Joined]:
        trace_id = span.trace_id
        if trace_id not in self._traces:
            finished = self._finished.get(trace_id)
            if finished and span.span_id not in finished.spans and not finished.overflowed:
                self._reopen(trace_id, finished)
            elif known := self._memory.recall(trace_id):
                if not finished:
                    yield from self._take_late_error(span, *known)
                self._repeats += span.root
                return
            else:
                self._open(trace_id, finished or Trace())
        yield from self._add_span(span, self._traces[trace_id])
        if span.last:
            yield from self._finish(trace_id)

    def _open(self, trace_id: str, trace: Trace) -> None:
        self._finished.remove(trace_id)
        self._traces[trace_id] = trace
        trace.scores = self._waiting.claim(trace_id)
        self._held += trace.size

    def _reopen(self, trace_id: str, trace: Trace) -> None:
        if outcome := trace.outcome(self._config):
            self._state.reopened[trace_id] = outcome.context
        self._open(trace_id, trace)

    def _add_span(self, span: Span, trace: Trace) -> Iterator[Reject]:
        self._traces.move_to_end(span.trace_id)
        trace.last_tick = self._state.ticks
        limit = self._limits.spans_per_trace
        needed = (span.root and not trace.rooted) or (span.text and not trace.asked)
        if len(trace.spans) < limit or needed or span.span_id in trace.spans:
            self._held += span.span_id not in trace.spans
            trace.add(span)
        elif not trace.overflowed:
            trace.overflowed = True
            cause = f"the trace has over {limit:,} spans (traces.spans_per_trace): the rest are left out"
            yield _reject(span.origin, cause, {"trace_id": span.trace_id})

    def _take_late_error(self, span: Span, context_hash: str, judged: bool) -> Iterator[Joined]:
        """The rest of the trace is no longer kept, so only a failure can still be told."""
        if span.error and not judged and (span.fatal or self._config.failure.error_status == "any"):
            self._memory.remember(span.trace_id, context_hash, judged=True)
            yield Rescore(context_hash, span.trace_id, False, None, span.origin)

    def _finish(self, trace_id: str) -> Iterator[Joined]:
        trace = self._traces.pop(trace_id)
        self._held -= trace.size
        context = self._state.reopened.pop(trace_id, None)
        for part in by_request(trace):
            yield from self._finish_part(part, context)
        if not any(self._forgotten.blocks(span.user_id, trace.time) for span in trace.spans.values()):
            self._finished.add(trace_id, replace(trace, scores=[]))
        self._memory.age(self._limits.remembered_ids)

    def _finish_part(self, trace: Trace, context: dict[str, str] | None) -> Iterator[Joined]:
        """`context` is that of the outcome which the trace gave before, and which this one replaces."""
        trace_id = next(iter(trace.spans.values())).trace_id
        if outcome := trace.outcome(self._config):
            outcome = replace(outcome, timed=_is_timed(trace))
            if context is not None:
                outcome = replace(
                    outcome, replaces=trace_id, context=context, context_hash=derive_id(context)
                )
            scores = trace.scores + self._waiting.claim(trace_id, outcome.context_hash)
            for response_id in sorted(
                {span.response_id for span in trace.spans.values() if span.response_id}
            ):
                self._memory.remember_response(response_id, trace_id)
                scores += self._waiting.claim(response_id)
            yield from self._take_trace(as_configured(outcome, self._config.failure), scores, trace.said)
        elif trace.scores:  # an evaluator's own trace, or the rest may yet come
            for score in trace.scores:
                yield from self._place(replace(score, outcome_id=score.response_id or score.outcome_id))
        else:
            cause = "the trace holds no request: its spans record no input and no user's message"
            origin = next(iter(trace.spans.values())).origin
            yield _reject(origin, cause, {"trace_id": trace_id, "spans": len(trace.spans)})

    def _take_trace(self, outcome: Outcome, scores: list[LateScore], said: str | None) -> Iterator[Joined]:
        """Pass its outcome on, after what its person's turn says of the session's run before it."""
        memory, session = self._memory, session_of(outcome)
        barred = self._forgotten.blocks(outcome.user_id, outcome.time)
        if (
            barred
            or self.contexts.has_no_room(outcome.context_hash)
            or memory.has(outcome.id, outcome.context_hash)
        ):
            yield from self._pass(outcome, scores, traced=True)
            return
        last = memory.last_run(session) if session else None
        # With no run to give them to, its scores are its own.
        linked, turns = link_turn(outcome, said, last, traced=bool(last or not scores))
        yield from turns
        if linked:
            if session:
                memory.remember_run(session, summarise(outcome, said).after(last))
            yield from self._pass(linked, scores, traced=True)
            return
        memory.remember(outcome.id, outcome.context_hash, judged=True)
        if last:
            memory.remember_run(session, replace(last, corrected=None))
            memory.remember_response(outcome.id, last.outcome_id)
            for score in scores:
                yield from self._place(replace(score, outcome_id=last.outcome_id))

    def _pass(self, outcome: Outcome, scores: list[LateScore], *, traced: bool = False) -> Iterator[Joined]:
        """Make and apply the ruling for an outcome that the join holds whole."""
        ruling, *rejects = self._rule(stub_of(outcome, 0, self._config.failure, traced=traced), scores)
        yield from (*ruled(outcome, ruling), *rejects)

    def _rule(self, stub: Stub, scores: list[LateScore]) -> tuple[Ruling] | tuple[Ruling, Reject]:
        memory, ruling, judged = self._memory, Ruling(stub.ticket, stub.context_hash), stub.judged
        if self._forgotten.blocks(stub.user_id, stub.time):
            ruling.barred = True
            memory.remember(stub.id, stub.context_hash, judged=True)
            cause = "its user was forgotten after this outcome's time"
            return ruling, _reject(Origin(stub.source, stub.position), cause, {})
        ruling.refusal = self.contexts.refusal(stub)
        if ruling.refusal:
            return (ruling,)
        if not stub.timed:
            self._sampled.add(stub.context_hash)
        is_known = memory.has(stub.id, stub.context_hash)
        reuses_id = memory.note_request(stub.id, stub.context_hash, stub.request, anew=not stub.replaces)
        if stub.run and (reuses_id or not is_known):
            ruling.follows, ruling.last = True, memory.last_run(stub.run.session)
            memory.remember_run(stub.run.session, stub.run.after(ruling.last))
        if stub.replaces:
            ruling.verdict = memory.verdict(stub.replaces, stub.context_hash)
        for score in scores:
            ruling.verdict = memory.judge(score, stub.id, stub.context_hash), score.outcome
        if ruling.verdict:
            judged = ruling.verdict != (None, None) or stub.erred
        memory.remember(stub.id, stub.context_hash, judged=judged)
        return (ruling,)

    def _place(self, score: LateScore) -> Iterator[Joined]:
        outcome_id = self._memory.outcome_of(score.outcome_id) or score.outcome_id
        known = self._memory.recall(outcome_id)
        if trace := self._traces.get(outcome_id):
            trace.scores.append(score)
            self._held += 1
        elif known and self._memory.has(outcome_id, context_hash := score.context_hash or known[0]):
            self._memory.remember(outcome_id, known[0], judged=True)
            success = self._memory.judge(score, outcome_id, context_hash)
            yield Rescore(context_hash, outcome_id, success, score.outcome, score.origin)
        else:
            self._waiting.add(score)
            while len(self._waiting) > self._limits.waiting_scores:
                yield _unclaimed(self._waiting.pop_oldest())


def _is_timed(trace: Trace) -> bool:
    return any(span.timed for span in trace.spans.values())


def _unclaimed(score: LateScore) -> Reject:
    cause = "no outcome with this score's id came before traces.waiting_scores newer scores did"
    return _reject(
        score.origin, cause, {"id": score.outcome_id, "success": score.success, "outcome": score.outcome}
    )


def _reject(origin: Origin, cause: str, record: dict[str, object]) -> Reject:
    text = msgspec.json.encode(record).decode()
    return Reject(
        derive_id(origin.source, origin.position, text), origin.source, origin.position, cause, text
    )
