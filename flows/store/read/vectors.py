"""Reads contexts' vectors, and what is new of them since last time."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Select, Table, func, select

from openworld.flows.store import tables
from openworld.flows.store.read.outcomes import FAILED
from openworld.flows.store.read.pages import Queries
from openworld.flows.store.tables import bodies
from openworld.schemas.gap import Gap
from openworld.schemas.knowledge import Entry
from openworld.schemas.pipeline import Pipeline, difference
from openworld.schemas.update import Context, Point, Region, VectorSpace, VectorUpdate


class Edition(NamedTuple):
    """A rewind uses revisions again, so they compare only within one generation."""

    generation: str
    revision: int


class Vectors(Queries):
    def pipeline(self) -> Pipeline | None:
        """None until the job has embedded a text."""
        body = self._one(bodies(tables.embedding))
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
        space, risk = (self._one(_newer(t, context_hash, after)) for t in (tables.lenses, tables.risks))
        new_points, new_regions = self.points(context_hash, after), tuple(self.regions(context_hash, after))
        gone = self._gone(tables.points, context_hash, points, new_points)
        gone |= self._gone(tables.regions, context_hash, regions, new_regions)
        return VectorUpdate(space, new_points, new_regions, tuple(gone), risk)

    def points(
        self, context_hash: str, after: int = 0, ids: Collection[str] | None = None
    ) -> tuple[Point, ...]:
        table = tables.points
        query = select(*table.c[Point.__struct_fields__]).filter_by(context_hash=context_hash)
        if after:
            query = query.where(table.c.revision > after)
        if ids is not None:
            query = query.where(table.c.id.in_(ids))
        return tuple(Point(*row) for row in self._rows(query))

    def regions(self, context_hash: str, after: int = 0) -> list[Region]:
        return self._all(_newer(tables.regions, context_hash, after))

    def space(self, context_hash: str) -> VectorSpace | None:
        space: VectorSpace | None = self._one(bodies(tables.lenses, context_hash))
        return space

    def knowledge(self, context_hash: str) -> dict[str, Entry]:
        return dict(
            self._rows(select(*tables.knowledge.c["id", "body"]).filter_by(context_hash=context_hash))
        )

    def success_directions(self, gap: Gap, span: int) -> dict[int, bytes]:
        """Look among the context's latest `span` outcomes, and as many before the gap's first failure."""
        outcomes, failures = tables.outcomes.c, tables.failures.c
        here = outcomes.context_hash == gap.context_hash
        last = select(func.max(outcomes.number)).where(here)
        first = select(func.min(failures.outcome_number)).where(failures.group_id == gap.id, failures.cited)
        query = select(outcomes.number, outcomes.direction).where(here, outcomes.direction.is_not(None))
        found: dict[int, bytes] = {}
        for end in filter(None, map(self._one, (last, first))):
            found |= self._rows(query.where(outcomes.number.between(end - span + 1, end), FAILED.is_(False)))
        return found

    def _gone(
        self, table: Table, context_hash: str, held: Collection[str], new: Sequence[Point | Region]
    ) -> set[str]:
        """A removal leaves no row. The count tells whether there was one, so the ids are seldom listed."""
        ids = select(table.c.id).filter_by(context_hash=context_hash)
        if not held or self._count(ids) == len(held) + sum(each.id not in held for each in new):
            return set()
        return set(held).difference(self._all(ids))


def _newer(table: Table, context_hash: str, revision: int) -> Select[Any]:
    return bodies(table, context_hash).where(table.c.revision > revision)


def record_pipeline(connection: Connection, pipeline: Pipeline) -> None:
    """A context that records no pipeline is first marked with the one that this replaces."""
    lenses, before = tables.lenses, Vectors(connection).pipeline()
    if difference(before, pipeline):
        for context_hash, space in connection.execute(select(lenses.c.context_hash, lenses.c.body)).all():
            if not space.pipeline:
                its = lenses.update().filter_by(context_hash=context_hash)
                connection.execute(its.values(body=msgspec.structs.replace(space, pipeline=before)))
    connection.execute(tables.embedding.delete())
    connection.execute(tables.embedding.insert().values(body=msgspec.json.encode(pipeline).decode()))
