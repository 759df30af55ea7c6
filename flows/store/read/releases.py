"""The releases in the store, and the outcomes and gaps of one."""

from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import exists, func, select

from openworld.flows.store import tables
from openworld.flows.store.read.outcomes import RECORDED, recorded
from openworld.flows.store.read.pages import Queries, UnknownIdError
from openworld.flows.store.tables import in_context
from openworld.schemas.base import Value
from openworld.schemas.comparison import Recorded
from openworld.schemas.time import utc

_NAMED = 10  # releases in an error


class Release(Value, frozen=True):
    name: str
    first_seen: datetime


class Releases(Queries):
    def listed(self, context_hash: str | None = None) -> list[Release]:
        """Newest first. Releases that were first seen at one time are in the order in which they came."""
        table, first_seen = tables.releases, func.min(tables.releases.c.first_seen)
        query = select(table.c.release, first_seen).where(*in_context(table, context_hash))
        times = dict(self._rows(query.group_by(table.c.release)))
        shared = Counter(times.values())
        arrivals = self._arrivals([name for name, time in times.items() if shared[time] > 1], context_hash)
        names = sorted(times, key=lambda name: (times[name], arrivals.get(name, 0), name), reverse=True)
        return [Release(name, utc(times[name])) for name in names]

    def _arrivals(self, releases: Sequence[str], context_hash: str | None) -> dict[str, int]:
        """Return the number of each release's first outcome."""
        table = tables.outcomes
        query = select(table.c.release, func.min(table.c.number)).group_by(table.c.release)
        query = query.where(table.c.release.in_(releases), *in_context(table, context_hash))
        return dict(self._rows(query)) if releases else {}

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
        query = RECORDED.where(table.c.release == release, *in_context(table, context_hash))
        query = query.order_by(table.c.time.desc(), table.c.context_hash, table.c.number.desc()).limit(limit)
        rows = self._rows(query)[::-1]
        starts = {key: self._history_start(key) for key in {row.context_hash for row in rows}}
        spaces = self._rows(select(*tables.lenses.c["context_hash", "body"]))
        pipelines = {key: space.pipeline for key, space in spaces}
        kept = (row for row in rows if row.number >= starts[row.context_hash])
        return [replace(recorded(row), pipeline=pipelines.get(row.context_hash)) for row in kept]

    def _history_start(self, context_hash: str) -> int:
        """Return a context's first outcome number after the holes that retention has left.

        Only a gap's outcomes outlive retention, so the holes all come before the first outcome of no gap.
        """
        number, in_gap = tables.outcomes.c.number, exists().where(tables.of_outcome(tables.failures))
        query = select(number).filter_by(context_hash=context_hash).order_by(number)
        if first_plain := self._one(query.where(~in_gap).limit(1)):
            query = query.where(number <= first_plain)
        stored = set(self._all(query))
        return int(max(each for each in stored if each - 1 not in stored))
