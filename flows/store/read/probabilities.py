"""The probability that a stored run failed.

It is learned from the stored verdicts when somebody asks. So it is never out of date, it costs the job
nothing, and it keeps nothing of a run that `forget` or retention has removed.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from threading import Condition
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache, cached
from cachetools.keys import methodkey
from msgspec.structs import replace
from sqlalchemy import Connection, select

from openworld.flows.store import tables
from openworld.flows.store.database import parts
from openworld.flows.store.read.outcomes import GIVEN_VERDICT, Key, OutcomeReader, StoredOutcome, by_context
from openworld.schemas.advice import Explanation
from openworld.schemas.signals import VerdictSource

if TYPE_CHECKING:
    from openworld.operators.learning.failures import FailureModel

_KEPT_MODELS = 4  # for a server's next request


class Probabilities(OutcomeReader):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.model = lru_cache(maxsize=1)(self._model)

    def added_to(self, runs: Iterable[StoredOutcome]) -> Iterator[StoredOutcome]:
        """Give each run with no given verdict its `failure_probability`, if its context has a model."""
        for some in parts(runs):
            unjudged = (run.key for run in some if run.verdict_source is not VerdictSource.GIVEN)
            found = {
                Key(context_hash, number): model.probability(record.outcome)
                for context_hash, numbers in by_context(unjudged).items()
                if (model := self.model(context_hash))
                for number, record in self.records(context_hash, numbers).items()
            }
            for run in some:
                yield replace(run, failure_probability=found[run.key]) if run.key in found else run

    def explain(self, run: StoredOutcome) -> Explanation | None:
        if run.verdict_source is VerdictSource.GIVEN or not (model := self.model(run.context_hash)):
            return None
        outcome = self.record(run.key).outcome
        reasons = tuple(model.reasons(outcome))
        return Explanation(model.probability(outcome), model.verdict_count, model.beats_overall_rate, reasons)

    def _model(self, context_hash: str) -> "FailureModel | None":
        from openworld.operators.learning.failures import MAX_VERDICTS, can_learn

        outcomes, context = tables.outcomes, self._one(tables.bodies(tables.contexts, context_hash))
        if not (context and can_learn(context.failure_count, context.success_count)):
            return None
        query = select(outcomes.c.number, outcomes.c.arrival, GIVEN_VERDICT)  # arrivals tell two stores apart
        query = query.where(outcomes.c.context_hash == context_hash, GIVEN_VERDICT.is_not(None))
        verdicts = self._rows(query.order_by(outcomes.c.number.desc()).limit(MAX_VERDICTS))
        model: FailureModel | None = self._learned(context_hash, tuple(map(tuple, verdicts)))
        return model

    @cached(LRUCache(_KEPT_MODELS), key=methodkey, condition=Condition())
    def _learned(self, context_hash: str, verdicts: tuple[tuple[Any, ...], ...]) -> "FailureModel | None":
        from openworld.operators.learning.failures import FailureModel

        runs = self.records(context_hash, [number for number, *_ in verdicts]).values()
        return FailureModel.learn((run.outcome, bool(run.failed)) for run in runs)
