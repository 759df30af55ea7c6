"""The step before `admit`: spans become one outcome per trace, and scores find their outcomes.

Spans, scores and whole outcomes pass through one state, in the order that they were read.
A key per id would let the engine regroup each batch, and the order would then depend on the batching.
Traces leave in the order of their last spans, and at the input's end in order of time.
"""

from collections import ChainMap, OrderedDict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from cachetools import FIFOCache
from msgspec import Struct, field, json, to_builtins
from msgspec.structs import replace

from openworld.operators.join import sessions
from openworld.operators.join.contexts import Contexts, ContextsState
from openworld.operators.join.forgotten import ForgottenUsers
from openworld.operators.join.memory import Memory, WaitingScores
from openworld.operators.join.trace import Trace
from openworld.operators.signals.run import as_configured
from openworld.operators.state import snapshots
from openworld.operators.state.users import User
from openworld.schemas.base import derive_id
from openworld.schemas.commands import ForgetUser
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin, Outcome, Reject, refusal
from openworld.schemas.records import FilesEnd, JoinCounts, LateScore, NextTurn, Rescore, SampleEnd, Span
from openworld.schemas.work import Arrival, Joined

TICK_SECONDS = 0.5
# Multiples of `traces.quiet_seconds`. The SDKs send logs and spans apart, each every 5 seconds.
_WAIT_FOR_LOGS, _WAIT_FOR_REQUEST = 4, 20
_FINISHED_SPANS = 10_000  # with a root, and as many without. They are in every snapshot, at about 1 KB each


class JoinState(Struct, forbid_unknown_fields=True):
    traces: dict[str, Trace] = {}  # by their last spans, oldest first
    scores: list[LateScore] = []
    memory: Memory = field(default_factory=Memory)
    ticks: int = 0
    forgotten: ForgottenUsers = field(default_factory=ForgottenUsers)
    contexts: ContextsState = field(default_factory=ContextsState)
    finished: dict[str, Trace] = {}  # kept in case more of their spans come
    sampled: list[str] = []  # the contexts that have had untimed outcomes since their last `SampleEnd`


class Join:
    def __init__(self, config: Config, snapshot: bytes | None = None) -> None:
        state = JoinState() if snapshot is None else snapshots.decode(snapshot, JoinState)
        self._config, self._limits = config, config.traces
        self._memory, self._forgotten, self._ticks = state.memory, state.forgotten, state.ticks
        self._waiting, self._sampled = WaitingScores(state.scores), set(state.sampled)
        self.contexts = Contexts(state.contexts, config.limits.contexts)
        self._traces = OrderedDict(state.traces)
        self._held = sum(trace.size for trace in state.traces.values())
        # A trace with no root is surely incomplete, so whole ones must not push it out.
        self._finished = [FIFOCache[str, Trace](_FINISHED_SPANS, attrgetter("size")) for _rooted in range(2)]
        for trace_id, trace in state.finished.items():
            self._finished[trace.rooted][trace_id] = trace
        self._scores = self._repeats = 0

    @property
    def has_traces(self) -> bool:
        return bool(self._traces)

    def snapshot(self) -> bytes:
        scores, finished = list(self._waiting.by_age.values()), {**self._finished[0], **self._finished[1]}
        state = JoinState(dict(self._traces), scores, self._memory, self._ticks, self._forgotten)
        state.contexts, state.finished, state.sampled = self.contexts.state, finished, sorted(self._sampled)
        return snapshots.encode(state)

    def counts(self) -> JoinCounts:
        """Return what has happened since the last call."""
        waiting = len(self._waiting.by_age), len(self._traces)
        counts = JoinCounts(self._scores, self._repeats, *waiting, self.contexts.warnings())
        self._scores = self._repeats = 0
        return counts

    def take(self, records: Iterable[Arrival]) -> Iterator[Joined]:
        for record in records:
            match record:
                case Outcome():  # a dialogue holds its own feedback
                    outcome = as_configured(record, self._config.failure)
                    yield from self._take_outcome(outcome, [], None if outcome.dialogue else outcome.text)
                case Span():
                    yield from self._take_span(record)
                case LateScore():
                    is_new = self._memory.add_score(record)
                    self._scores, self._repeats = self._scores + is_new, self._repeats + (not is_new)
                    yield from self._take_score(record) if is_new else ()
                case FilesEnd():
                    yield from self._finish([key for key, trace in self._traces.items() if not trace.timed])
                    yield from map(SampleEnd, sorted(self._sampled))
                    self._sampled.clear()
                case Reject():
                    yield self._forgotten.screen(record)
                case ForgetUser():
                    self._forget(record)
                    yield record
                case _:  # a command keeps its place among the others and the records
                    yield record
            while self._held > self._limits.waiting_spans:
                yield from self._finish([next(iter(self._traces))])
            self._memory.age(self._limits.remembered_ids)

    def tick(self) -> Iterator[Joined]:
        """Finish quiet traces. Ticks are counted, so a stall downstream does not make a trace look quiet."""
        self._ticks += 1
        due = []
        for trace_id, trace in self._traces.items():
            if (quiet := (self._ticks - trace.last_tick) * TICK_SECONDS) <= self._limits.quiet_seconds:
                break
            if quiet > self._seconds_to_wait(trace):
                due.append(trace_id)
        return self._finish(due)

    def flush(self) -> Iterator[Joined]:
        """Finish every trace. Scores keep waiting, since their outcomes may be in the next run's input."""
        # Exports often list the newest first. In that order, the oldest would come too late to count.
        return self._finish(sorted(self._traces, key=lambda trace_id: self._traces[trace_id].time))

    def _seconds_to_wait(self, trace: Trace) -> float:
        """A span is sent when it ends, so the agent may still be running until the root span comes."""
        if not trace.rooted and (trace.asked or not trace.scores):  # scores alone are an evaluator's
            return self._limits.running_seconds
        waits = _WAIT_FOR_REQUEST if not trace.asked else _WAIT_FOR_LOGS if trace.logged else 1
        return self._limits.quiet_seconds * waits

    def _forget(self, command: ForgetUser) -> None:
        """Drop the traces in which any span names the user. The rest of their spans come too late."""
        self._forgotten.add(command)
        user = User(command.digests)
        for traces in (self._traces, *self._finished):
            for trace_id in [key for key, trace in traces.items() if any(map(user.is_, trace.users))]:
                if traces is self._traces:
                    self._held -= traces[trace_id].size
                    self._memory.remember(trace_id, command.context_hash, judged=True)
                del traces[trace_id]

    def _take_span(self, span: Span) -> Iterator[Joined]:
        trace_id, limit = span.trace_id, self._limits.spans_per_trace
        if (trace := self._traces.get(trace_id)) is None:
            kept = ChainMap(*self._finished).get(trace_id)
            adds_to_it = kept and span.span_id not in kept.spans and not kept.overflowed
            if not adds_to_it and (known := self._memory.recall(trace_id)):
                self._repeats += span.root
                yield from () if kept else self._take_late_error(span, *known)
                return
            trace = self._traces[trace_id] = self._finished[kept.rooted].pop(trace_id) if kept else Trace()
            trace.scores = self._waiting.claim(trace_id)
            self._held += trace.size
        self._traces.move_to_end(trace_id)
        trace.last_tick = self._ticks
        is_new = span.span_id not in trace.spans
        if is_new and (len(trace.spans) < limit or trace.needs(span)):
            self._held += 1
            trace.add(span)
        elif is_new and not trace.overflowed:
            trace.overflowed = True
            cause = f"the trace has over {limit:,} spans (traces.spans_per_trace): the rest are left out"
            yield _reject(span.origin, cause, trace_id=trace_id)
        if span.last:
            yield from self._finish([trace_id])

    def _take_late_error(self, span: Span, context_hash: str, judged: bool) -> Iterator[Joined]:
        """The trace's other spans are no longer kept, so this one can only mark the outcome as failed."""
        if span.error and not judged and (span.fatal or self._config.failure.error_status == "any"):
            self._memory.remember(span.trace_id, context_hash, judged=True)
            yield Rescore(context_hash, span.trace_id, False, None, span.origin)

    def _finish(self, trace_ids: list[str]) -> Iterator[Joined]:
        for trace_id in trace_ids:
            trace = self._traces.pop(trace_id)
            self._held -= trace.size
            for part in trace.by_request():
                yield from self._take_finished(part)
            trace.scores, trace.context = [], part.context
            is_forgotten = any(self._forgotten.blocks(user, trace.time) for user in trace.users)
            if not is_forgotten and trace.size <= _FINISHED_SPANS:
                self._finished[trace.rooted][trace_id] = trace
            self._memory.age(self._limits.remembered_ids)

    def _take_finished(self, trace: Trace) -> Iterator[Joined]:
        if found := trace.outcome(self._config):
            outcome, said = found
            trace.context = outcome.context
            scores = trace.scores + self._waiting.claim(outcome.id, outcome.context_hash)
            for response_id in trace.response_ids:
                self._memory.remember_response(response_id, outcome.id)
                scores += self._waiting.claim(response_id)
            yield from self._take_trace(as_configured(outcome, self._config.failure), scores, said)
        elif trace.scores:  # an evaluator's own trace, or the rest may yet come
            for score in trace.scores:
                yield from self._take_score(replace(score, outcome_id=score.response_id or score.outcome_id))
        else:
            span = next(iter(trace.spans.values()))
            cause = "the trace holds no request: its spans record no input and no user's message"
            yield _reject(span.origin, cause, trace_id=span.trace_id, spans=len(trace.spans))

    def _take_trace(self, outcome: Outcome, scores: list[LateScore], said: str | None) -> Iterator[Joined]:
        """A trace that only gives feedback is no outcome. Its scores go to the session's run before it."""
        memory, session = self._memory, (outcome.context_hash, outcome.session_id)
        last, is_new = memory.last_run(*session), not memory.has(outcome.id, outcome.context_hash)
        if not (is_new and said and sessions.is_only_feedback(outcome, said, last, scored=bool(scores))):
            yield from self._take_outcome(outcome, scores, said, is_trace=True)
            return
        memory.remember(outcome.id, outcome.context_hash, judged=True)
        if last:
            yield from sessions.feedback(outcome, said, last)
            memory.remember_run(*session, replace(last, corrected=None))
            memory.remember_response(outcome.id, last.outcome_id)
            for score in scores:
                yield from self._take_score(replace(score, outcome_id=last.outcome_id))

    def _take_outcome(
        self, outcome: Outcome, scores: list[LateScore], said: str | None, *, is_trace: bool = False
    ) -> list[Joined]:
        """Return the outcome with its scores' verdict, after what it says of its session's last run."""
        memory, id_, context_hash = self._memory, outcome.id, outcome.context_hash
        scores, turns = scores + self._waiting.claim(id_, context_hash), list[NextTurn]()
        if self._forgotten.blocks(outcome.user_id, outcome.time):
            memory.remember(id_, context_hash, judged=True)
            return [_reject(outcome.origin, "its user was forgotten after this outcome's time")]
        if cause := self.contexts.refusal(outcome):
            fields = to_builtins(outcome) | {"embedding": outcome.ready_vector.tolist() or None}
            return [refusal(outcome.origin, id_, cause, fields)]
        if not outcome.timed:
            self._sampled.add(context_hash)
        reuses_id = memory.note_request(outcome)
        may_follow = is_trace or (outcome.session_id and outcome.signals is not None)
        if may_follow and (reuses_id or not memory.has(id_, context_hash)):
            last = memory.last_run(context_hash, outcome.session_id)
            turns, outcome, last = sessions.follow(outcome, said, last)
            memory.remember_run(context_hash, outcome.session_id, last)
        verdict = memory.verdict(outcome.replaces, context_hash) if outcome.replaces else None
        for score in scores:
            verdict = memory.judge(score, id_, context_hash)
        if verdict:
            outcome = replace(outcome, success=verdict[0], outcome=verdict[1])
        # An assumed success is no verdict: a late span's error may overturn it.
        assumed = outcome.success and self._config.failure.assume_success and not verdict
        judged = (outcome.success is not None and not assumed) or bool(outcome.outcome or outcome.error)
        memory.remember(id_, context_hash, judged=judged)
        return [*turns, outcome]

    def _take_score(self, score: LateScore) -> Iterator[Joined]:
        memory, waiting = self._memory, self._waiting
        id_ = memory.outcome_of(score.outcome_id) or score.outcome_id
        known = memory.recall(id_)
        if trace := self._traces.get(id_):
            trace.scores.append(score)
            self._held += 1
        elif known and memory.has(id_, context_hash := score.context_hash or known[0]):
            memory.remember(id_, known[0], judged=True)
            yield Rescore(context_hash, id_, *memory.judge(score, id_, context_hash), score.origin)
        else:
            waiting.add(score)
        while len(waiting.by_age) > self._limits.waiting_scores:
            old = waiting.remove(next(iter(waiting.by_age.values())))
            cause = "no outcome with this score's id came before traces.waiting_scores newer scores did"
            yield _reject(old.origin, cause, id=old.outcome_id, success=old.success, outcome=old.outcome)


def _reject(origin: Origin, cause: str, **record: object) -> Reject:
    source, position, text = origin.source, origin.position, json.encode(record).decode()
    return Reject(derive_id(source, position, text), source, position, cause, text)
