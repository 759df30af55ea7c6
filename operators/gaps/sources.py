"""A context's gaps by given verdicts and by inferred ones. The two never share a count or a rate."""

from collections.abc import Iterator

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.gaps.gaps import Gaps, GapsState
from openworld.operators.gaps.tracked import TrackedGap
from openworld.schemas.config import Config
from openworld.schemas.signals import VerdictSource


class GapsBySource:
    def __init__(
        self, given: GapsState, inferred: GapsState, context: dict[str, str], config: Config, journal: Journal
    ) -> None:
        self.given = Gaps(given, context, config, journal, VerdictSource.GIVEN)
        self.inferred = Gaps(inferred, context, config, journal, VerdictSource.INFERRED)
        self.given.counterpart, self.inferred.counterpart = self.inferred, self.given

    def __iter__(self) -> Iterator[Gaps]:
        return iter((self.given, self.inferred))

    def counting(self, member: Member) -> Gaps:
        return self.inferred if member.inferred else self.given

    def holding(self, gap_id: str | None) -> Gaps:
        return self.inferred if self.inferred.find(gap_id) else self.given

    def find(self, gap_id: str | None) -> TrackedGap | None:
        return self.given.find(gap_id) or self.inferred.find(gap_id)

    def touch(self, gap: TrackedGap) -> None:
        (self.given if self.given.index.holds(gap) else self.inferred).index.touch(gap)

    def touch_all(self) -> None:
        for gaps in self:
            gaps.index.refile(*gaps)

    def settle(self) -> None:
        self.given.settle()
        self.inferred.settle()
