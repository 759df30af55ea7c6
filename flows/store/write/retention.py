"""Keeps the store bounded.

History expires from its start, up to the first outcome whose time or whose arrival is recent enough. So an
old log that was read today is kept whole, and what is left does not depend on how the run was batched.
The present stays, and so do merges and commands: old ids must resolve, and numbers never repeat.
A listed gap keeps the latest of its failures and events that have expired.
"""

import time
from collections.abc import Mapping

from sqlalchemy import BigInteger, ColumnElement, Connection, Table, bindparam, func, select

from openworld.flows.store import tables
from openworld.flows.store.database import parts
from openworld.flows.store.read.pages import Queries
from openworld.flows.store.tables import buckets, events, failures, outcomes
from openworld.schemas.time import Seconds
from openworld.schemas.update import Group

KEPT_PER_GAP = 50  # failures, and events: as many as an export takes by default
_STEP: Seconds = 600
_END = 2**63 - 1  # past every number


class Retention:
    """Expires a context's history ten minutes at a time, which spares most writes of a live stream."""

    def __init__(self, kept: Seconds) -> None:
        self._kept = kept
        self._done: dict[str, tuple[Seconds, Seconds]] = {}  # the last limits, by context

    def expire(self, connection: Connection, clocks: Mapping[str, Seconds]) -> None:
        arrived = self._limit(time.time())
        limits = {context: (self._limit(clock), arrived) for context, clock in clocks.items()}
        for due in parts(context for context, its in limits.items() if self._done.get(context) != its):
            # Nothing can expire in a context whose very first outcome arrived recently.
            young = select(outcomes.c.context_hash).filter_by(number=1).where(outcomes.c.arrival >= arrived)
            spared = connection.scalars(young.where(outcomes.c.context_hash.in_(due)))
            for context in set(due).difference(spared):
                _expire(connection, context, *limits[context])
        self._done |= limits

    def _limit(self, now: Seconds) -> Seconds:
        return max(now - self._kept, 0) // _STEP * _STEP  # `kept` may be infinite, which would give NaN


def _expire(connection: Connection, context_hash: str, horizon: Seconds, arrived: Seconds) -> None:
    listed = list(Queries(connection).current_ids(Group.GAP, context_hash))

    def delete(table: Table, *conditions: ColumnElement[bool]) -> None:
        connection.execute(table.delete().filter_by(context_hash=context_hash).where(*conditions))

    def not_kept_for_a_gap(
        order: ColumnElement[int], gap_id: ColumnElement[str], *conditions: ColumnElement[bool]
    ) -> ColumnElement[bool]:
        place = func.row_number().over(partition_by=gap_id, order_by=order.desc()).label("place")
        ranked = select(order, place).filter_by(context_hash=context_hash).where(*conditions)
        rows = ranked.where(gap_id.in_(listed)).correlate(None).subquery()
        return order.not_in(select(rows.c[0]).where(rows.c.place <= KEPT_PER_GAP))

    recent = select(*outcomes.c["number", "revision", "time"]).filter_by(context_hash=context_hash)
    recent = recent.where((outcomes.c.time >= horizon) | (outcomes.c.arrival >= arrived))
    kept = connection.execute(recent.order_by("number").limit(1)).first()
    first, revision, since = kept or (_END, _END, horizon)

    old = failures.c.outcome_number < first
    cited = failures.c.cited & tables.is_latest(failures)
    delete(failures, old, not_kept_for_a_gap(failures.c.outcome_number, failures.c.group_id, old, cited))
    examples = select(failures.c.outcome_number).filter_by(context_hash=context_hash).where(old)
    for number in (outcomes.c.number, *(table.c.outcome_number for table in tables.ABOUT_OUTCOMES)):
        delete(number.table, number < first, number.not_in(examples))
    if since >= horizon:
        delete(buckets, buckets.c.start < horizon)

    recent = select(events.c.sequence).filter_by(context_hash=context_hash)
    recent = recent.where((events.c.time >= horizon) | (events.c.revision >= revision))
    old = events.c.sequence < (connection.scalar(recent.order_by("sequence").limit(1)) or _END)
    delete(events, old, not_kept_for_a_gap(events.c.sequence, events.c.gap_id, old))


def expire_rejects(connection: Connection, keep: int) -> None:
    number = tables.rejects.c.number
    kept = bindparam("kept", min(keep, _END), BigInteger)  # a bare number would be sent as 32 bits
    newest_expired = select(number).order_by(number.desc()).offset(kept).limit(1)
    connection.execute(tables.rejects.delete().where(number <= newest_expired.scalar_subquery()))
