"""Put other deployments' patterns in a context's book, with the sum of what each of them counted."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import msgspec
import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.common.users import User
from openworld.operators.knowledge.caps import capped
from openworld.operators.knowledge.merge import merge
from openworld.operators.patterns.collection import Book
from openworld.operators.patterns.tracked import TrackedPattern
from openworld.schemas.config import LimitsConfig
from openworld.schemas.knowledge import Delivery, Knowledge, Report
from openworld.schemas.pattern import Learned, PatternType, Stance
from openworld.schemas.time import Seconds
from openworld.schemas.vector import unit


class Borrowed(Struct):
    """The patterns' step comes ahead of detection, so it keeps its own copy of their part of the merge."""

    reports: dict[str, Report] = field(default_factory=dict)
    tombstones: dict[int, Seconds] = field(default_factory=dict)

    def take(
        self, delivery: Delivery, book: Book, held: Collection[TrackedPattern], limits: LimitsConfig
    ) -> None:
        """`held` is a live view of the book's patterns."""
        imported, before = delivery.content.knowledge, _tellings(self.reports)
        if forgotten := imported.tombstones.keys() - self.tombstones.keys():
            book.forget(User(forgotten))
        others = {o: Report(r.edition, patterns=r.patterns) for o, r in imported.reports.items()}
        others.pop(delivery.recipient, None)
        self._merge(Knowledge(reports=others, tombstones=imported.tombstones))
        self.reports = capped(self.reports, limits)

        after = _tellings(self.reports)
        for pattern in list(held):
            old = before.get(pattern.id)
            if old and old[0] not in after.get(pattern.id, [])[:1] and _is_only_borrowed(pattern, old[0]):
                book.drop(pattern)  # to be adopted again as it is told now, if it still is
        homes = _adopt(after.values(), book, held)
        for pattern in [each for each in held if each.imported_occurrences and each.id not in homes]:
            pattern.imported_occurrences = pattern.imported_sessions = 0
            (book.touch if pattern.occurrences else book.drop)(pattern)

    def forget(self, digests: Iterable[int], until: Seconds) -> None:
        self._merge(Knowledge(tombstones=dict.fromkeys(digests, until)))

    def _merge(self, other: Knowledge) -> None:
        merged = merge(Knowledge(reports=self.reports, tombstones=self.tombstones), other)
        self.reports, self.tombstones = merged.reports, merged.tombstones


def _tellings(reports: Mapping[str, Report]) -> dict[str, list[Learned]]:
    """Return each pattern as each origin tells it, with the telling to show first."""

    def weight(learned: Learned) -> tuple[bool, int, bytes]:
        pattern = learned.pattern
        return pattern.status is Stance.CONTRADICTED, pattern.occurrences, msgspec.msgpack.encode(learned)

    tellings: dict[str, list[Learned]] = {}
    for report in reports.values():
        once = {each.pattern.id: each for each in sorted(report.patterns, key=weight)}
        for id_, learned in once.items():
            tellings.setdefault(id_, []).append(learned)
    return {id_: sorted(tellings[id_], key=weight, reverse=True) for id_ in sorted(tellings)}


def _adopt(tellings: Iterable[list[Learned]], book: Book, held: Collection[TrackedPattern]) -> set[str]:
    """Return the ids of the patterns that now count evidence from elsewhere."""
    occurrences, sessions, ids = Counter[str](), Counter[str](), {pattern.id for pattern in held}
    for told in tellings:
        learned = told[0]
        home = learned.pattern.id if learned.pattern.id in ids else _twin(learned, book)
        occurrences[home] += sum(each.pattern.occurrences for each in told)
        sessions[home] += sum(each.pattern.session_count for each in told)
        book.adopt(
            replace(learned, pattern=replace(learned.pattern, id=home)), occurrences[home], sessions[home]
        )
    return set(occurrences)


def _twin(learned: Learned, book: Book) -> str:
    """Deployments find the same workflow apart, each under its own id. It should read as one."""
    pattern = learned.pattern
    if pattern.type is not PatternType.WORKFLOW or not pattern.tools:
        return pattern.id
    near = book.near(unit(np.frombuffer(learned.vector, "<f2")), pattern.type)
    return next((each.id for each in near if each.steps == pattern.tools), pattern.id)


def _is_only_borrowed(pattern: TrackedPattern, told: Learned) -> bool:
    return not pattern.support.occurrences and set(pattern.contradictions) <= set(told.pattern.contradictions)
