"""Reads contexts' vectors, and what is new of them since last time."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Select, Table, func, select

from openworld.flows.store import tables
from openworld.flows.store.outcome_columns import FAILED
from openworld.schemas.gap import Gap
from openworld.schemas.knowledge import Entry
from openworld.schemas.pipeline import Pipeline, difference
from openworld.schemas.stored_vectors import Point, Region, VectorSpace, VectorUpdate
from openworld.schemas.update import Context


class Edition(NamedTuple):
    """A rewind uses revisions again, so they compare only within one generation."""

    generation: str
    revision: int


class Vectors:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def pipeline(self) -> Pipeline | None:
        """None until the job has embedded a text."""
        body = self._connection.scalar(select(tables.embedding.c.body))
        return None if body is None else msgspec.json.decode(body, type=Pipeline)

    def pipeline_of(self, context_hash: str) -> Pipeline | None:
        space = self.space(context_hash)
        return (space and space.pipeline) or self.pipeline()

    def edition(self, context_hash: str) -> tuple[Context, Edition] | None:
        contexts, lenses = tables.contexts, tables.lenses
        query = select(contexts.c.body, lenses.c.generation, contexts.c.revision).where(
            contexts.c.context_hash == context_hash, lenses.c.context_hash == contexts.c.context_hash
        )
        row = self._connection.execute(query).first()
        return None if row is None else (row.body, Edition(row.generation, row.revision))

    def changes(
        self, context_hash: str, after: int, points: Collection[str], regions: Collection[str]
    ) -> VectorUpdate:
        """Return what brings a copy up to date that holds these ids, and was made at revision `after`."""
        space, risk = (
            self._connection.scalar(
                select(table.c.body).where(table.c.context_hash == context_hash, table.c.revision > after)
            )
            for table in (tables.lenses, tables.risks)
        )
        new_points, new_regions = self.points(context_hash, after), tuple(self.regions(context_hash, after))
        gone = self._gone(tables.points, context_hash, points, new_points)
        gone |= self._gone(tables.regions, context_hash, regions, new_regions)
        return VectorUpdate(space, new_points, new_regions, tuple(gone), risk)

    def points(
        self, context_hash: str, after: int = 0, ids: Collection[str] | None = None
    ) -> tuple[Point, ...]:
        table = tables.points
        query = select(*(table.c[name] for name in Point.__struct_fields__))
        query = query.where(table.c.context_hash == context_hash)
        if after:
            query = query.where(table.c.revision > after)
        if ids is not None:
            query = query.where(table.c.id.in_(ids))
        return tuple(Point(*row) for row in self._connection.execute(query))

    def regions(self, context_hash: str, after: int = 0) -> Iterator[Region]:
        table = tables.regions
        query = select(table.c.body).where(table.c.context_hash == context_hash, table.c.revision > after)
        return self._connection.scalars(query)

    def space(self, context_hash: str) -> VectorSpace | None:
        lenses = tables.lenses
        query: Select[VectorSpace] = select(lenses.c.body).where(lenses.c.context_hash == context_hash)
        return self._connection.scalar(query)

    def knowledge(self, context_hash: str) -> dict[str, Entry]:
        table = tables.knowledge
        query = select(table.c.id, table.c.body).where(table.c.context_hash == context_hash)
        return dict(self._connection.execute(query).all())

    def directions(self, context_hash: str, numbers: Collection[int]) -> dict[int, bytes]:
        """An outcome that version 1 of the store took has none."""
        return self._directions(context_hash, tables.outcomes.c.number.in_(numbers))

    def success_directions(self, gap: Gap, span: int) -> dict[int, bytes]:
        """Look among the context's latest `span` outcomes, and as many before the gap's first failure."""
        number, failures = tables.outcomes.c.number, tables.failures
        ends = (
            select(func.max(number)).where(tables.outcomes.c.context_hash == gap.context_hash),
            select(func.min(failures.c.outcome_number)).where(
                failures.c.group_id == gap.id, failures.c.cited
            ),
        )
        found: dict[int, bytes] = {}
        for end in filter(None, map(self._connection.scalar, ends)):
            wanted = number.between(end - span + 1, end), FAILED.is_(False)
            found |= self._directions(gap.context_hash, *wanted)
        return found

    def _directions(self, context_hash: str, *conditions: ColumnElement[bool]) -> dict[int, bytes]:
        outcomes = tables.outcomes
        query = select(outcomes.c.number, outcomes.c.direction).where(
            outcomes.c.context_hash == context_hash, outcomes.c.direction.is_not(None), *conditions
        )
        return dict(self._connection.execute(query).all())

    def _gone(
        self, table: Table, context_hash: str, held: Collection[str], new: Sequence[Point | Region]
    ) -> set[str]:
        """A removal leaves no row. The count tells whether there was one, so the ids are seldom listed."""
        here = table.c.context_hash == context_hash
        count = select(func.count()).select_from(table).where(here)
        if not held or self._connection.scalar(count) == len(held) + sum(each.id not in held for each in new):
            return set()
        return set(held).difference(self._connection.scalars(select(table.c.id).where(here)))


def record_pipeline(connection: Connection, pipeline: Pipeline) -> None:
    """A context that records no pipeline is first marked with the one that this replaces."""
    vectors, lenses = Vectors(connection), tables.lenses
    if difference(before := vectors.pipeline(), pipeline):
        for context_hash in connection.scalars(select(lenses.c.context_hash)).all():
            if (space := vectors.space(context_hash)) and not space.pipeline:
                its = lenses.update().where(lenses.c.context_hash == context_hash)
                connection.execute(its.values(body=msgspec.structs.replace(space, pipeline=before)))
    connection.execute(tables.embedding.delete())
    connection.execute(tables.embedding.insert().values(body=msgspec.json.encode(pipeline).decode()))
