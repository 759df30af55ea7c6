"""The stored patterns, as people, dossiers and knowledge files read them."""

from base64 import b64decode

from sqlalchemy import Connection, select

from openworld.flows.store.ids import expand_id
from openworld.flows.store.tables import in_context, patterns
from openworld.schemas.pattern import Learned, Pattern, Stance

_ORDER = (Stance.RECURRING, Stance.OBSERVED, Stance.CONTRADICTED, Stance.HYPOTHESIS)


class PatternReader:
    """Lists hold the best established first."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def listed(self, context_hash: str | None = None) -> list[Pattern]:
        query = select(patterns.c.body).where(*in_context(patterns, context_hash))
        return sorted(self._connection.scalars(query), key=_rank)

    def learned(self, context_hash: str | None = None) -> list[Learned]:
        query = select(*patterns.c["body", "vector", "near"]).where(*in_context(patterns, context_hash))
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
        listed = self.listed()
        slug = name.removesuffix(".md").removeprefix("topics/").removeprefix("pattern-")
        if named := next((pattern for pattern in listed if pattern.slug == slug), None):
            return named
        by_id = {pattern.id: pattern for pattern in listed}
        return by_id[expand_id("pattern", name, by_id)]


def _rank(pattern: Pattern) -> tuple[int, int, str]:
    return _ORDER.index(pattern.status), -pattern.occurrences, pattern.id
