"""Bounded samples of a context's outcomes, with few of their fields: for emerging topics and review."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from openworld.flows.store.read.outcomes import GIVEN_VERDICT, Key, latest_group
from openworld.flows.store.read.pages import Queries
from openworld.flows.store.tables import failures, of_outcome, outcomes, questions
from openworld.schemas.time import Seconds
from openworld.schemas.update import Context, Group

LATEST, EARLIER = 4_096, 8_192


class Sampled(NamedTuple):
    time: Seconds
    number: int
    session_id: str | None
    novelty: float
    direction: bytes
    weight: float  # how many outcomes it stands for


class Question(NamedTuple):
    """How a review came to ask about a run."""

    asked_at: float
    place: int
    pool: int
    preference: float
    excess: float


class BriefRun(NamedTuple):
    key: Key
    text: str
    arrival: float
    failed: bool | None  # by a given verdict
    gap_id: str | None
    question: Question | None


class Samples(Queries):
    def of(self, context: Context, since: Seconds) -> list[Sampled]:
        """Return all of the latest outcomes and an even share of the earlier, oldest first.

        An outcome that version 1 of the store took has no direction, and is left out.
        """
        from numpy.random import default_rng  # which most commands do without

        here = (outcomes.c.context_hash == context.context_hash, outcomes.c.time >= since)
        first = self._one(select(outcomes.c.number).where(*here).order_by("number").limit(1))
        query = select(*outcomes.c[Sampled._fields[:-1]]).where(*here, outcomes.c.direction.is_not(None))
        earlier = context.outcome_count - LATEST + 1 - (first or 0)
        if first is None or earlier <= EARLIER:
            parts = [(query, 1.0)]
        else:
            # At random, because traffic that repeats itself could fall in step with every nth outcome.
            drawn = first + default_rng(0).choice(earlier, EARLIER, replace=False)
            parts = [
                (query.where(outcomes.c.number.in_(drawn.tolist())), earlier / EARLIER),
                (query.where(outcomes.c.number >= first + earlier), 1.0),
            ]
        found = sorted(Sampled._make((*row, weight)) for part, weight in parts for row in self._rows(part))
        # A context's first few outcomes may have had vectors of another length.
        return [each for each in found if len(each.direction) == len(found[-1].direction)]

    def numbered(self, context_hash: str, numbers: Collection[int]) -> dict[int, BriefRun]:
        return {run.key.number: run for run in self._runs(context_hash, outcomes.c.number.in_(numbers))}

    def recent(self, context: Context, most: int) -> list[BriefRun]:
        """Return a context's latest runs that are inside its window, where a verdict still counts."""
        start = context.window_start.timestamp() if context.window_start else 0.0
        in_window = (outcomes.c.time >= start) | ~outcomes.c.timed
        return self._runs(context.context_hash, outcomes.c.number > context.outcome_count - most, in_window)

    def has_questions(self) -> bool:
        return self._one(select(questions.c.place).limit(1)) is not None

    def _runs(self, context_hash: str, *conditions: ColumnElement[bool]) -> list[BriefRun]:
        columns = (*outcomes.c["number", "text", "arrival"], GIVEN_VERDICT, latest_group(failures))
        query = select(*columns, *questions.c[Question._fields]).order_by(outcomes.c.number)
        query = query.select_from(outcomes.outerjoin(questions, of_outcome(questions)))
        rows = self._rows(query.where(outcomes.c.context_hash == context_hash, *conditions))
        gaps, found = self.current_ids(Group.GAP, context_hash), []
        for number, text, arrival, failed, gap_id, *asked in rows:
            question = None if asked[0] is None else Question(*asked)
            found.append(
                BriefRun(Key(context_hash, number), text, arrival, failed, gaps.get(gap_id), question)
            )
        return found
