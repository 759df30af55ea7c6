"""An error's gap holds only runs that met it, so its recovery is judged by the runs that could have."""

from msgspec import Struct

from openworld.operators.common.member import Member, Trait
from openworld.operators.gaps.window import Counts


class Exposure(Struct):
    error: Trait
    through: Trait | None  # the tool or attribute that the error is confined to. None exposes every run
    counts: Counts  # of the exposed runs of its episode, those that failed with the error
    spared: int = 0  # runs since the last of those failures, which `counts` takes in with the next

    def count(self, *, failed: bool) -> None:
        """The burst that confirms an error overstates its rate, so each later failure corrects that."""
        self.spared += 1
        if failed:
            self.counts, self.spared = self.counts.plus(Counts(1, self.spared)), 0

    def is_hit(self, member: Member) -> bool:
        return bool(member.failed) and self.error in member.traits

    def is_spared(self, member: Member) -> bool:
        """A run that failed in another way may never have come as far, and so shows nothing."""
        return member.failed is False and (self.through is None or self.through in member.traits)
