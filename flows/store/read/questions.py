"""What a review has asked, and the runs that it may ask about."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from openworld.flows.store import tables
from openworld.flows.store.ids import current_ids
from openworld.flows.store.outcome_columns import GIVEN_VERDICT, latest_group
from openworld.flows.store.read.outcomes import Key
from openworld.schemas.update import Context, Group


class Question(NamedTuple):
    asked_at: float
    place: int
    pool: int
    preference: float
    excess: float


class RecentRun(NamedTuple):
    context_hash: str
    number: int
    arrival: float
    failed: bool | None  # by a given verdict
    gap_id: str | None
    question: Question | None

    @property
    def key(self) -> Key:
        return Key(self.context_hash, self.number)


class Questions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def exist(self) -> bool:
        return self._connection.scalar(select(tables.questions.c.place).limit(1)) is not None

    def recent_runs(self, context: Context, most: int) -> list[RecentRun]:
        """Return a context's latest runs that are inside its window, where a verdict still counts."""
        outcomes, questions, key = tables.outcomes, tables.questions, context.context_hash
        start = context.window_start.timestamp() if context.window_start else 0.0
        columns = (outcomes.c.number, outcomes.c.arrival, GIVEN_VERDICT, latest_group(tables.failures))
        query = (
            select(*columns, *(questions.c[name] for name in Question._fields))
            .select_from(outcomes.outerjoin(questions, tables.of_outcome(questions)))
            .where(outcomes.c.context_hash == key, outcomes.c.number > context.outcome_count - most)
            .where((outcomes.c.time >= start) | ~outcomes.c.timed)
            .order_by(outcomes.c.number)
        )
        gaps = current_ids(self._connection, Group.GAP, key)
        return [
            RecentRun(
                key,
                number,
                arrival,
                None if failed is None else bool(failed),
                gaps.get(gap_id),
                None if question[0] is None else Question(*question),
            )
            for number, arrival, failed, gap_id, *question in self._connection.execute(query)
        ]
