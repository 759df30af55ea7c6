"""When people last decided about a gap, so that a decision here and one elsewhere can be put in order."""

from msgspec.structs import replace

from openworld.schemas.base import Value
from openworld.schemas.knowledge import Ruling
from openworld.schemas.time import Seconds

_INSTANT: Seconds = 0.001


class Marks(Value, frozen=True):
    ruling: Ruling | None = None  # None after a snooze or a resolution, which hold in one deployment only
    ruled_at: Seconds = 0.0
    named_at: Seconds = 0.0
    heard_at: Seconds = 0.0  # the latest decision from elsewhere that the gap has met
    name_elsewhere: str | None = None  # if it is later than any given here

    def ruled(self, ruling: Ruling | None, time: Seconds) -> "Marks":
        return replace(self, ruling=ruling, ruled_at=self._after_all(time))

    def named(self, time: Seconds) -> "Marks":
        return replace(self, named_at=self._after_all(time), name_elsewhere=None)

    def absorb(self, other: "Marks") -> "Marks":
        later = max(self, other, key=lambda marks: marks.ruled_at)
        named_at, heard_at = self.named_at or other.named_at, max(self.heard_at, other.heard_at)
        return Marks(later.ruling, later.ruled_at, named_at, heard_at, self.name_elsewhere)

    def _after_all(self, time: Seconds) -> Seconds:
        """A new decision is dated after all that the gap has met, in case another clock runs ahead."""
        return max(time, max(self.heard_at, self.ruled_at, self.named_at) + _INSTANT)
