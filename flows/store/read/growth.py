"""How many members a cluster gained on each of the last days.

A membership has no time, but outcomes are numbered as they arrive. So each day's first number is found by
bisection, and memberships are counted in their index. A late outcome counts on about the day it arrived.
"""

from sqlalchemy import (
    BigInteger,
    Connection,
    Double,
    ScalarSelect,
    bindparam,
    case,
    cast,
    func,
    literal,
    select,
)

from openworld.flows.store.ids import current_ids
from openworld.flows.store.tables import members, outcomes
from openworld.schemas.time import DAY, Seconds
from openworld.schemas.update import Group

_DAYS = 7
_END = 2**62  # past every number


def _first_number_from(day: int) -> ScalarSelect[int]:
    number, of_context = outcomes.c.number, outcomes.c.context_hash == bindparam("context")
    past_last = select(func.coalesce(func.max(number), 0) + 1).where(of_context).scalar_subquery()
    search = select(cast(literal(0), BigInteger).label("low"), past_last.label("high")).cte(recursive=True)
    low, high = search.c.low, search.c.high
    middle = (low + high) // 2
    at_middle = select(outcomes.c.time).where(of_context, number >= middle).order_by(number).limit(1)
    early = at_middle.correlate(search).scalar_subquery() < bindparam(f"day_{day}", type_=Double)
    halved = select(case((early, middle + 1), else_=low), case((early, high), else_=middle))
    return select(func.max(search.union_all(halved.where(low < high)).c.low)).scalar_subquery()


# Made once: building these takes far longer than running them.
_EDGES = select(*map(_first_number_from, range(_DAYS)))
_ARRIVALS = (
    select(members.c.group_id, func.count())
    .where(members.c.group_id.in_(bindparam("ids", expanding=True)))
    .where(members.c.outcome_number >= bindparam("first"), members.c.outcome_number < bindparam("end"))
    .group_by(members.c.group_id)
)


def daily_arrivals(
    connection: Connection, context_hash: str, clock: Seconds, ids: list[str]
) -> dict[str, list[int]]:
    """Return each cluster's counts, oldest day first, with those of the clusters that it absorbed."""
    arrivals = {id_: [0] * _DAYS for id_ in ids}
    current = current_ids(connection, Group.CLUSTER, context_hash)
    aliases = [old for old, now in current.items() if now in arrivals]
    starts = {f"day_{day}": clock - (_DAYS - day) * DAY for day in range(_DAYS)}
    edges = sorted(connection.execute(_EDGES, {"context": context_hash, **starts}).one())
    for day, (first, end) in enumerate(zip(edges, [*edges[1:], _END], strict=True)):
        for id_, count in connection.execute(_ARRIVALS, {"ids": aliases, "first": first, "end": end}):
            arrivals[current[id_]][day] += count
    return arrivals
