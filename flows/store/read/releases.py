"""The releases in the store, and the outcomes and gaps of one."""

from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import BigInteger, Connection, func, literal, select

from openworld.flows.store import tables
from openworld.flows.store.ids import UnknownIdError, current_ids
from openworld.flows.store.outcome_columns import RECORDED, latest_group, recorded
from openworld.flows.store.tables import in_context
from openworld.schemas.base import Value
from openworld.schemas.comparison import Recorded
from openworld.schemas.time import utc
from openworld.schemas.update import Group

_NAMED = 10  # releases in an error


class Release(Value, frozen=True):
    name: str
    first_seen: datetime


class Releases:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def listed(self, context_hash: str | None = None) -> list[Release]:
        """Newest first. Releases that were first seen at one time are in the order in which they came."""
        table, first_seen = tables.releases, func.min(tables.releases.c.first_seen)
        query = select(table.c.release, first_seen).where(*in_context(table, context_hash))
        query = query.group_by(table.c.release)
        times = dict(self._connection.execute(query).all())
        shared = Counter(times.values())
        arrivals = self._arrivals([name for name, time in times.items() if shared[time] > 1], context_hash)
        names = sorted(times, key=lambda name: (times[name], arrivals.get(name, 0), name), reverse=True)
        return [Release(name, utc(times[name])) for name in names]

    def _arrivals(self, releases: Sequence[str], context_hash: str | None) -> dict[str, int]:
        """Return the number of each release's first outcome."""
        table = tables.outcomes
        query = select(table.c.release, func.min(table.c.number)).group_by(table.c.release)
        query = query.where(table.c.release.in_(releases), *in_context(table, context_hash))
        return dict(self._connection.execute(query).all()) if releases else {}

    def version(self, releases: Sequence[str], context_hash: str | None) -> Hashable:
        """Return what changes whenever an outcome of these releases comes, goes or gets a new verdict."""
        outcomes, verdicts = tables.outcomes, tables.verdicts
        revisions = func.sum(outcomes.c.revision), func.sum(verdicts.c.revision)
        query = select(func.count(), func.sum(outcomes.c.number), *revisions)
        query = query.select_from(outcomes.outerjoin(verdicts, tables.of_outcome(verdicts)))
        query = query.where(outcomes.c.release.in_(releases), *in_context(outcomes, context_hash))
        return tuple(self._connection.execute(query).one())

    def check(self, release: str, context_hash: str | None = None) -> None:
        """Refuse a name that no outcome has had, so that a misspelling does not pass for a clean release."""
        names = [each.name for each in self.listed(context_hash)]
        if release[: tables.RELEASE_LENGTH] not in names:
            known = f"the latest releases are {', '.join(map(repr, names[:_NAMED]))}"
            raise UnknownIdError(
                f"no stored outcome has the release {release!r}: {known if names else 'none names a release'}"
            )

    def outcomes(self, release: str, context_hash: str | None, limit: int) -> list[Recorded]:
        """Return a release's latest outcomes with their last verdicts, oldest first.

        Expired failures that a gap keeps are left out, or an old release would seem to have always failed.
        """
        table = tables.outcomes
        query = select(*RECORDED)
        query = query.where(table.c.release == release, *in_context(table, context_hash))
        query = query.order_by(table.c.time.desc(), table.c.context_hash, table.c.number.desc()).limit(limit)
        starts, rows = self._history_starts(), self._connection.execute(query).all()
        kept = (row for row in rows[::-1] if row.number >= starts.get(row.context_hash, 0))
        spaces = self._connection.execute(select(*tables.lenses.c["context_hash", "body"]))
        pipelines = {key: space.pipeline for key, space in spaces}
        return [replace(recorded(row), pipeline=pipelines.get(row.context_hash)) for row in kept]

    def _history_starts(self) -> dict[str, int]:
        """Return each context's first outcome number after the holes that retention has left.

        Only a gap's outcomes outlive retention, so the holes all come before the first outcome of no gap.
        """
        contexts, failures = tables.contexts, tables.failures
        plain, start, previous = (tables.outcomes.alias() for _ in range(3))
        in_gap = select(failures).where(tables.of_outcome(failures, plain))
        first_plain = select(plain.c.number).where(
            plain.c.context_hash == contexts.c.context_hash, ~in_gap.exists()
        )
        cut = first_plain.order_by(plain.c.number).limit(1).correlate(contexts).scalar_subquery()
        follows = select(previous.c.number).where(
            previous.c.context_hash == start.c.context_hash, previous.c.number == start.c.number - 1
        )
        after_hole = select(func.max(start.c.number)).where(
            start.c.context_hash == contexts.c.context_hash,
            start.c.number <= func.coalesce(cut, literal(2**63 - 1, BigInteger)),
            ~follows.exists(),
        )
        query = select(contexts.c.context_hash, after_hole.scalar_subquery())
        return {context_hash: number for context_hash, number in self._connection.execute(query) if number}

    def gap_ids(self, release: str) -> set[str]:
        """The gaps that hold an outcome of this release."""
        outcomes, failures = tables.outcomes, tables.failures
        query = select(latest_group(failures.alias())).select_from(
            failures.join(outcomes, tables.of_outcome(failures))
        )
        ids = current_ids(self._connection, Group.GAP)
        found = self._connection.scalars(
            query.where(outcomes.c.release == release, failures.c.cited).distinct()
        )
        return {ids[id_] for id_ in found if id_ in ids}
