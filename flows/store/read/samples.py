"""A bounded sample of a context's stored outcomes: all of the latest, and an even share of the earlier."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from openworld.flows.store import tables
from openworld.flows.store.ids import current_ids
from openworld.flows.store.outcome_columns import GIVEN_VERDICT, latest_group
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


class Asked(NamedTuple):
    text: str
    failed: bool | None  # by a given verdict
    gap_id: str | None


class Samples:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def of(self, context: Context, since: Seconds) -> list[Sampled]:
        """Oldest first. An outcome that version 1 of the store took has no direction, and is left out."""
        outcomes = tables.outcomes
        here = (outcomes.c.context_hash == context.context_hash, outcomes.c.time >= since)
        first = self._connection.scalar(select(outcomes.c.number).where(*here).order_by("number").limit(1))
        query = select(*(outcomes.c[name] for name in Sampled._fields[:-1]))
        query = query.where(*here, outcomes.c.direction.is_not(None))
        earlier = context.outcome_count - LATEST + 1 - (first or 0)
        if first is None or earlier <= EARLIER:
            parts = [(query, 1.0)]
        else:
            # At random, because traffic that repeats itself could fall in step with every nth outcome.
            drawn = first + np.sort(np.random.default_rng(0).choice(earlier, EARLIER, replace=False))
            parts = [
                (query.where(outcomes.c.number.in_(drawn.tolist())), earlier / EARLIER),
                (query.where(outcomes.c.number >= first + earlier), 1.0),
            ]
        found = sorted(
            Sampled._make((*row, weight)) for part, weight in parts for row in self._connection.execute(part)
        )
        # A context's first few outcomes may have had vectors of another length.
        return [each for each in found if len(each.direction) == len(found[-1].direction)]

    def asked(self, context_hash: str, numbers: Collection[int]) -> dict[int, Asked]:
        outcomes, gaps = tables.outcomes, current_ids(self._connection, Group.GAP, context_hash)
        query = select(outcomes.c.number, outcomes.c.text, GIVEN_VERDICT, latest_group(tables.failures))
        rows = self._connection.execute(
            query.where(outcomes.c.context_hash == context_hash, outcomes.c.number.in_(numbers))
        )
        return {number: Asked(text, failed, gaps.get(gap_id)) for number, text, failed, gap_id in rows}
