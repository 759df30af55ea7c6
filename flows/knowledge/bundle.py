"""The knowledge of several contexts, with the pipeline that made its vectors."""

from collections import Counter
from collections.abc import Hashable, Iterator

from msgspec import field

from openworld.schemas.base import Value
from openworld.schemas.knowledge import ContextKnowledge
from openworld.schemas.pipeline import Pipeline


class Bundle(Value, frozen=True):
    pipeline: Pipeline | None = None  # None if every outcome brought its own vector
    contexts: dict[str, ContextKnowledge] = field(default_factory=dict)  # by hash
    salts: tuple[str, ...] = ()  # of its pseudonyms, the exporter's first. `forget` needs them


class Inventory(Value, frozen=True):
    fingerprints: int = 0
    patterns: int = 0
    decisions: int = 0
    results: int = 0
    tombstones: int = 0


def inventory(bundle: Bundle, *, beyond: Bundle | None = None, within: Bundle | None = None) -> Inventory:
    """Count what a bundle holds, less what `beyond` does, and less what `within` does not."""
    items = set(_items(bundle)).difference(_items(beyond or Bundle()))
    if within:
        items.intersection_update(_items(within))
    return Inventory(**Counter(kind for kind, _ in items))


def _items(bundle: Bundle) -> Iterator[tuple[str, Hashable]]:
    """Each is named by what stays the same while its counts grow."""
    for hash_, content in bundle.contexts.items():
        knowledge = content.knowledge
        yield from (("fingerprints", (hash_, key)) for key in knowledge.fingerprints)
        yield from (("tombstones", user) for user in knowledge.tombstones)
        for origin, report in knowledge.reports.items():
            yield from (("patterns", (hash_, each.pattern.id)) for each in report.patterns)
            for each in report.precedents:
                gap = hash_, origin, each.gap_id
                if each.ruling:
                    yield "decisions", (gap, each.ruling, each.ruled_at)
                if each.name:
                    yield "decisions", (gap, each.name)
                yield from (("results", (gap, trial.action, trial.helped)) for trial in each.trials)
