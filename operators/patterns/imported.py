"""Put other deployments' patterns in a context's collection, with the sum of what each of them counted."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import msgspec
import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.knowledge.merge import capped, merge
from openworld.operators.patterns.collection import PatternCollection
from openworld.operators.patterns.tracked import TrackedPattern
from openworld.operators.state.users import User
from openworld.schemas.config import LimitsConfig
from openworld.schemas.knowledge import Delivery, Knowledge, Report
from openworld.schemas.pattern import Learned, PatternType, Stance
from openworld.schemas.time import Seconds
from openworld.schemas.vector import unit


class ImportedPatterns(Struct):
    """The patterns' step comes ahead of detection, so it keeps its own copy of their part of the merge."""

    reports: dict[str, Report] = field(default_factory=dict)
    tombstones: dict[int, Seconds] = field(default_factory=dict)

    def take(
        self,
        delivery: Delivery,
        collection: PatternCollection,
        held: Collection[TrackedPattern],
        limits: LimitsConfig,
    ) -> None:
        """`held` is a live view of the collection's patterns."""
        imported, before = delivery.content.knowledge, _variants(self.reports)
        if forgotten := imported.tombstones.keys() - self.tombstones.keys():
            collection.forget(User(forgotten))
        others = {o: Report(r.edition, patterns=r.patterns) for o, r in imported.reports.items()}
        others.pop(delivery.recipient, None)
        self._merge(Knowledge(reports=others, tombstones=imported.tombstones))
        self.reports = capped(self.reports, limits)

        after = _variants(self.reports)
        for pattern in list(held):
            old = before.get(pattern.id)
            if old and old[0] not in after.get(pattern.id, [])[:1] and _is_only_imported(pattern, old[0]):
                collection.drop(pattern)  # to be adopted again as it is reported now, if it still is
        homes = _adopt(after.values(), collection, held)
        for pattern in [each for each in held if each.imported_occurrences and each.id not in homes]:
            pattern.imported_occurrences = pattern.imported_sessions = 0
            (collection.touch if pattern.occurrences else collection.drop)(pattern)

    def forget(self, digests: Iterable[int], until: Seconds) -> None:
        self._merge(Knowledge(tombstones=dict.fromkeys(digests, until)))

    def _merge(self, other: Knowledge) -> None:
        merged = merge(Knowledge(reports=self.reports, tombstones=self.tombstones), other)
        self.reports, self.tombstones = merged.reports, merged.tombstones


def _variants(reports: Mapping[str, Report]) -> dict[str, list[Learned]]:
    """Return each pattern as each origin reports it, beginning with the variant to show."""

    def weight(learned: Learned) -> tuple[bool, int, bytes]:
        pattern = learned.pattern
        return pattern.status is Stance.CONTRADICTED, pattern.occurrences, msgspec.msgpack.encode(learned)

    variants: dict[str, list[Learned]] = {}
    for report in reports.values():
        once = {each.pattern.id: each for each in sorted(report.patterns, key=weight)}
        for id_, learned in once.items():
            variants.setdefault(id_, []).append(learned)
    return {id_: sorted(variants[id_], key=weight, reverse=True) for id_ in sorted(variants)}


def _adopt(
    variants: Iterable[list[Learned]], collection: PatternCollection, held: Collection[TrackedPattern]
) -> set[str]:
    """Return the ids of the patterns that now count evidence from elsewhere."""
    occurrences, sessions, ids = Counter[str](), Counter[str](), {pattern.id for pattern in held}
    for reported in variants:
        learned = reported[0]
        home = learned.pattern.id if learned.pattern.id in ids else _local_id(learned, collection)
        occurrences[home] += sum(each.pattern.occurrences for each in reported)
        sessions[home] += sum(each.pattern.session_count for each in reported)
        collection.adopt(
            replace(learned, pattern=replace(learned.pattern, id=home)), occurrences[home], sessions[home]
        )
    return set(occurrences)


def _local_id(learned: Learned, collection: PatternCollection) -> str:
    """Deployments find the same workflow apart, each under its own id. It should read as one."""
    pattern = learned.pattern
    if pattern.type is not PatternType.WORKFLOW or not pattern.tools:
        return pattern.id
    near = collection.near(unit(np.frombuffer(learned.vector, "<f2")), pattern.type)
    return next((each.id for each in near if each.steps == pattern.tools), pattern.id)


def _is_only_imported(pattern: TrackedPattern, reported: Learned) -> bool:
    return not pattern.support.occurrences and set(pattern.contradictions) <= set(
        reported.pattern.contradictions
    )
