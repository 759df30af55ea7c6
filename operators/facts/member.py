"""What a context remembers of one outcome."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from openworld.operators.facts.fact import Fact, facts_of, step_errors
from openworld.operators.facts.verdict import EVERY_SIGNAL, Signal, Verdict, infer, judge, judge_task
from openworld.operators.text.words import shorten
from openworld.schemas.base import Value, digest
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import Origin, Outcome, Score
from openworld.schemas.signals import RunSignal
from openworld.schemas.time import Seconds

TEXT_LENGTH = 400  # characters, which bounds the state. The store keeps each outcome whole


class Member(Value, frozen=True, array_like=True):
    """Stored by position, for size: add fields only at the end, with a default."""

    number: int
    outcome_id: str
    time: Seconds
    text: str
    session: int  # a digest
    user_id: str | None
    origin: Origin
    failed: bool | None
    signals: tuple[Signal, ...]
    value: float | None
    facts: tuple[Fact, ...]  # its errors, tools, release, strategy, learning and attributes
    learning_category: str | None
    attribution: float | None
    extraction_confidence: float | None
    familiar: bool = False  # known by a mark, a list, or a success from before the recent outcomes
    error_tools: tuple[tuple[str, str], ...] = ()  # an error fact's value, and a tool that raised it
    only_step_errors: bool = False  # its error facts are all of steps, and so are no verdict
    run_signals: tuple[RunSignal, ...] | None = None
    inferred: bool = False  # it counts in the inferred rates, and in no other
    timed: bool = True
    request: int = 0  # a digest of its whole text
    cluster_id: str | None = None  # that it joined on arrival

    @classmethod
    def of(
        cls, outcome: Outcome, number: int, gist: str, failing: frozenset[RunSignal] = EVERY_SIGNAL
    ) -> "Member":
        verdict, errors = judge(outcome, failing), step_errors(outcome)
        return cls(
            number=number,
            outcome_id=outcome.id,
            time=outcome.time,
            text=shorten(gist, TEXT_LENGTH),
            session=digest(f"#{number}" if outcome.session_id is None else f"={outcome.session_id}"),
            user_id=outcome.user_id,
            origin=outcome.origin,
            failed=verdict.failed,
            signals=verdict.signals,
            value=outcome.outcome.value if outcome.outcome else None,
            facts=facts_of(outcome),
            learning_category=outcome.learning.category if outcome.learning else None,
            attribution=outcome.attribution.value if outcome.attribution else None,
            extraction_confidence=outcome.extraction.confidence if outcome.extraction else None,
            error_tools=tuple([(error, tool) for error, tool in errors if tool]),
            only_step_errors=bool(outcome.error_is_of_step or (errors and outcome.error is None)),
            run_signals=outcome.signals,
            inferred=verdict.inferred,
            timed=outcome.timed,
            request=digest(outcome.text),
        )

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.failed, self.signals, self.inferred)

    @property
    def given(self) -> bool | None:
        """Whether it failed, by a verdict that was given."""
        return None if self.inferred else self.failed

    @property
    def met_an_error(self) -> bool:
        return bool(self.values(CauseKind.ERROR))

    def values(self, of: CauseKind) -> list[str]:
        return [value for kind, value in self.facts if kind is of]

    def rescored(
        self, success: bool | None, score: Score | None, failing: frozenset[RunSignal] = EVERY_SIGNAL
    ) -> "Member":
        others = tuple(signal for signal in self.signals if signal is not Signal.TASK_FAILED)
        has_error = not self.only_step_errors and self.met_an_error
        verdict = infer(judge_task(success, score, others, has_error=has_error), self.run_signals, failing)
        return replace(self.judged(verdict), value=(score or Score()).value)

    def showing(self, signal: RunSignal, failing: frozenset[RunSignal]) -> "Member":
        """Return it with a signal that came to light later."""
        shown = tuple(each for each in RunSignal if each is signal or each in (self.run_signals or ()))
        given = Verdict(None) if self.inferred else self.verdict
        facts = tuple(dict.fromkeys((*self.facts, (CauseKind.SIGNAL, signal.value))))
        return replace(self.judged(infer(given, shown, failing)), run_signals=shown, facts=facts)

    def inferred_by(self, failing: frozenset[RunSignal]) -> "Member":
        return self.judged(infer(Verdict(None), self.run_signals, failing)) if self.inferred else self

    def judged(self, verdict: Verdict) -> "Member":
        return replace(self, failed=verdict.failed, signals=verdict.signals, inferred=verdict.inferred)


def usual_error(failures: Sequence[Member]) -> str | None:
    """Return the commonest error, if most of these failures met it."""
    counts = Counter(error for member in failures for error in member.values(CauseKind.ERROR))
    error = max(sorted(counts), key=counts.__getitem__, default="")
    return error if 2 * counts[error] > len(failures) else None


def shares(members: Sequence[Member]) -> dict[Fact, float]:
    counts = Counter(fact for member in members for fact in member.facts)
    return {fact: count / len(members) for fact, count in counts.items()}
