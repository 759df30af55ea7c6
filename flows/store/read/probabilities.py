"""The probability that a stored run failed.

It is learned from the stored verdicts when somebody asks. So it is never out of date, it costs the job
nothing, and it keeps nothing of a run that `forget` or retention has removed.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from threading import Lock
from typing import TYPE_CHECKING, TypeAlias

from msgspec.structs import replace
from sqlalchemy import Connection, select

from openworld.flows.store import tables
from openworld.flows.store.outcome_columns import GIVEN_VERDICT, records
from openworld.flows.store.read.outcomes import Key, StoredOutcome
from openworld.flows.store.statements import parts
from openworld.schemas.outcome import Outcome
from openworld.schemas.review import Explanation
from openworld.schemas.signals import VerdictSource

if TYPE_CHECKING:
    from openworld.operators.learning.failures import FailureModel

# An outcome's number, its arrival and its verdict. The arrival tells two stores apart.
_Verdicts: TypeAlias = tuple[tuple[int, float, bool], ...]

_KEPT_MODELS = 4  # for a server's next request

_models: dict[tuple[str, _Verdicts], "FailureModel | None"] = {}
_learning = Lock()


class Probabilities:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._latest: tuple[str, FailureModel | None] | None = None

    def added_to(self, runs: Iterable[StoredOutcome]) -> Iterator[StoredOutcome]:
        """Give each run with no given verdict its `failure_probability`, if its context has a model."""
        for some in parts(runs):
            unjudged = sorted(run.key for run in some if run.verdict_source is not VerdictSource.GIVEN)
            found = {
                Key(context_hash, number): model.probability(outcome)
                for context_hash, keys in groupby(unjudged, lambda key: key.context_hash)
                if (model := self.model(context_hash))
                for number, outcome in self.runs(context_hash, [key.number for key in keys])
            }
            for run in some:
                yield replace(run, failure_probability=found[run.key]) if run.key in found else run

    def explain(self, run: StoredOutcome) -> Explanation | None:
        if run.verdict_source is VerdictSource.GIVEN or not (model := self.model(run.context_hash)):
            return None
        ((_, outcome),) = self.runs(run.context_hash, [run.number])
        reasons = tuple(model.reasons(outcome))
        return Explanation(model.probability(outcome), model.verdict_count, model.beats_overall_rate, reasons)

    def model(self, context_hash: str) -> "FailureModel | None":
        if self._latest is None or self._latest[0] != context_hash:
            self._latest = context_hash, self._learn(context_hash)
        return self._latest[1]

    def runs(self, context_hash: str, numbers: Collection[int]) -> Iterator[tuple[int, Outcome]]:
        """Yield stored outcomes as the job took them."""
        return ((number, run.outcome) for number, run in records(self._connection, context_hash, numbers))

    def _learn(self, context_hash: str) -> "FailureModel | None":
        from openworld.operators.learning.failures import MAX_VERDICTS, FailureModel, can_learn

        outcomes, contexts = tables.outcomes, tables.contexts
        context = self._connection.scalar(
            select(contexts.c.body).where(contexts.c.context_hash == context_hash)
        )
        if not (context and can_learn(context.failure_count, context.success_count)):
            return None
        query = select(outcomes.c.number, outcomes.c.arrival, GIVEN_VERDICT)
        query = query.where(outcomes.c.context_hash == context_hash, GIVEN_VERDICT.is_not(None))
        found = self._connection.execute(query.order_by(outcomes.c.number.desc()).limit(MAX_VERDICTS))
        verdicts = tuple((number, arrival, bool(failed)) for number, arrival, failed in found)
        with _learning:
            if (key := (context_hash, verdicts)) not in _models:
                failed = {number: failed for number, _, failed in verdicts}
                _models[key] = FailureModel.learn(
                    (run, failed[n]) for n, run in self.runs(context_hash, failed)
                )
            if len(_models) > _KEPT_MODELS:
                del _models[next(iter(_models))]
            return _models[key]
