"""Look gaps up, and know which have changed, without going through them all."""

from collections.abc import Iterator
from functools import cached_property

from openworld.operators.gaps.tracked import TrackedGap


class GapIndex:
    """Only saves time, so it is not stored."""

    def __init__(self, gaps: dict[int, TrackedGap]) -> None:
        self._gaps = gaps
        self.changed: dict[str, TrackedGap] = {}  # since the last update, by id. Some may be gone

    def __iter__(self) -> Iterator[TrackedGap]:
        return iter(self._gaps.values())

    def holds(self, gap: TrackedGap) -> bool:
        return self._gaps.get(gap.key) is gap

    def lists(self, gap: TrackedGap) -> bool:
        return gap.status is not None and self.holds(gap)

    def touch(self, gap: TrackedGap) -> None:
        """Call at any change to a gap."""
        self.changed[gap.id] = gap

    def refile(self, *gaps: TrackedGap) -> None:
        """Call instead when gaps come or go, or change in what the lookups below go by."""
        self.changed.update((gap.id, gap) for gap in gaps)
        for name in ("listed", "exposed", "evictable"):
            vars(self).pop(name, None)

    @cached_property
    def listed(self) -> dict[str, TrackedGap]:
        """By their ids, and by those of the gaps that they absorbed."""
        gaps = reversed(self._gaps.values())
        return {id_: gap for gap in gaps if gap.status is not None for id_ in (gap.id, *gap.merged_ids)}

    @cached_property
    def exposed(self) -> list[TrackedGap]:
        return [gap for gap in self if gap.story.exposure]

    @cached_property
    def evictable(self) -> list[TrackedGap]:
        return [gap for gap in self if not gap.is_kept]
