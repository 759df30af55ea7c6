"""The store's patterns: written as the present is, and read by people, dossiers and knowledge files."""

from base64 import b64decode, b64encode
from collections.abc import Sequence

from sqlalchemy import Connection, select

from openworld.flows.store.ids import expand_id
from openworld.flows.store.statements import clear, delete, upsert
from openworld.flows.store.tables import patterns
from openworld.schemas.pattern import Learned, Pattern, PatternChanges, Stance
from openworld.schemas.update import Update

_ORDER = (Stance.RECURRING, Stance.OBSERVED, Stance.CONTRADICTED, Stance.HYPOTHESIS)


def project(connection: Connection, updates: Sequence[Update]) -> None:
    """An update's changes apply in order: every update's first, then every second, and so on."""
    for place in range(max(len(update.patterns) for update in updates)):
        step = {u.context_hash: u.patterns[place] for u in updates if place < len(u.patterns)}
        clear(connection, patterns, (key for key, changes in step.items() if changes.full))
        upsert(
            connection,
            patterns,
            [_row(each, changes) for changes in step.values() for each in changes.changed],
        )
        gone = ((key, id_) for key, changes in step.items() for id_ in changes.removed)
        delete(connection, patterns, "id", gone)


def _row(learned: Learned, changes: PatternChanges) -> dict[str, object]:
    pattern = learned.pattern
    place = {
        "vector": b64encode(learned.vector).decode(),
        "near": learned.near,
        "evidence": changes.evidence.get(pattern.id),
    }
    return {"context_hash": pattern.context_hash, "id": pattern.id, "body": pattern, **place}


class PatternReader:
    """Lists hold the best established first."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def listed(self, context_hash: str | None = None) -> list[Pattern]:
        query = select(patterns.c.body)
        if context_hash is not None:
            query = query.where(patterns.c.context_hash == context_hash)
        return sorted(self._connection.scalars(query), key=_rank)

    def learned(self, context_hash: str | None = None) -> list[Learned]:
        query = select(patterns.c.body, patterns.c.vector, patterns.c.near)
        if context_hash is not None:
            query = query.where(patterns.c.context_hash == context_hash)
        found = [
            Learned(body, b64decode(vector), near) for body, vector, near in self._connection.execute(query)
        ]
        return sorted(found, key=lambda learned: _rank(learned.pattern))

    def evidence(self, pattern: Pattern) -> dict[int, str]:
        """Return the ids of a few of its outcomes, by their numbers."""
        this = patterns.c.context_hash == pattern.context_hash, patterns.c.id == pattern.id
        return self._connection.scalar(select(patterns.c.evidence).where(*this)) or {}

    def find(self, name: str) -> Pattern:
        """Return the pattern with this id, prefix of an id, slug or file name."""
        listed, slug = (
            self.listed(),
            name.removesuffix(".md").removeprefix("topics/").removeprefix("pattern-"),
        )
        if named := next((pattern for pattern in listed if pattern.slug == slug), None):
            return named
        by_id = {pattern.id: pattern for pattern in listed}
        return by_id[expand_id("pattern", name, by_id)]


def _rank(pattern: Pattern) -> tuple[int, int, str]:
    return _ORDER.index(pattern.status), -pattern.occurrences, pattern.id
