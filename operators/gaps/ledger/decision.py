"""What a person has decided about a gap's status, and what ends that."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.facts.member import Member
from openworld.operators.text.releases import is_older
from openworld.schemas.base import Value
from openworld.schemas.gap import MIN_SESSIONS, CauseKind, Snooze
from openworld.schemas.knowledge import Ruling
from openworld.schemas.time import Seconds, utc

JUMP = 10  # times the pace of failures at the dismissal
PACE_FAILURES = 20  # a pace is measured over this many. Over fewer, chance alone makes a jump
_INSTANT: Seconds = 0.001


class Decision(Struct, forbid_unknown_fields=True):
    snoozed_until: Seconds | None = None
    snoozed_to_count: int | None = None
    interval: Seconds | None = None  # between failures when it was dismissed. None never escalates
    last_outcome: int = 0  # the number of its latest member then
    release: str | None = None  # that holds the fix
    earlier_releases: tuple[str, ...] = ()  # that had failed by then, for releases with no order
    imported: bool = False  # a person made it in another deployment
    out_of_scope: bool = False  # there

    @property
    def snooze(self) -> Snooze | None:
        until = None if self.snoozed_until is None else utc(self.snoozed_until)
        return Snooze(until, self.snoozed_to_count) if until or self.snoozed_to_count else None

    def recounted(self, moved: int) -> "Decision":
        """Old failures that move in or out, by a merge or a split, bring no snooze nearer to its end."""
        count = self.snoozed_to_count
        return self if count is None else replace(self, snoozed_to_count=count + moved)

    def wakes(self, now: Seconds, failures: int) -> bool:
        by_time = self.snoozed_until is not None and now >= self.snoozed_until
        return by_time or (self.snoozed_to_count is not None and failures >= self.snoozed_to_count)

    def escalates(self, members: Sequence[Member]) -> bool:
        """Say whether the failures since the dismissal come ten times as fast, from enough sessions."""
        since = [member for member in members[-PACE_FAILURES:] if member.number > self.last_outcome]
        if self.interval is None or len(since) < PACE_FAILURES:
            return False
        sessions = len({member.session for member in since})
        return sessions >= MIN_SESSIONS and JUMP * interval(since) < self.interval

    def predates_fix(self, member: Member) -> bool:
        release = next(iter(member.values(CauseKind.RELEASE)), None)
        if self.release is None or release is None:
            return False
        older = is_older(release, self.release)
        return release in self.earlier_releases if older is None else older


def interval(members: Sequence[Member]) -> Seconds:
    """Return the mean time between these members, leaving out the one longest pause."""
    times = sorted(member.time for member in members)
    pauses = sorted(later - earlier for earlier, later in pairwise(times))[:-1]
    return sum(pauses) / len(pauses) if pauses else 0.0


class Marks(Value, frozen=True):
    """When people last decided, so that a decision here and one in another deployment can be put in order."""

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
