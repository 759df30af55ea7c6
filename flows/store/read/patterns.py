"""The stored patterns, as people, dossiers and knowledge files read them."""

from base64 import b64decode

from sqlalchemy import select

from openworld.flows.store.read.pages import Queries, expand_id
from openworld.flows.store.tables import bodies, in_context, patterns
from openworld.schemas.pattern import Learned, Pattern, Stance

_ORDER = (Stance.RECURRING, Stance.OBSERVED, Stance.CONTRADICTED, Stance.HYPOTHESIS)


class PatternReader(Queries):
    """Lists hold the best established first."""

    def listed(self, context_hash: str | None = None) -> list[Pattern]:
        return sorted(self._all(bodies(patterns, context_hash)), key=_rank)

    def learned(self, context_hash: str | None = None) -> list[Learned]:
        query = select(*patterns.c["body", "vector", "near"]).where(*in_context(patterns, context_hash))
        found = [Learned(body, b64decode(vector), near) for body, vector, near in self._rows(query)]
        return sorted(found, key=lambda learned: _rank(learned.pattern))

    def evidence(self, pattern: Pattern) -> dict[int, str]:
        """Return the ids of a few of its outcomes, by their numbers."""
        query = select(patterns.c.evidence).filter_by(context_hash=pattern.context_hash, id=pattern.id)
        return self._one(query) or {}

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
