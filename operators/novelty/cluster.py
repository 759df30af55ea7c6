"""One cluster of novel requests."""

import numpy as np
from msgspec import Struct, field

from openworld.operators.common.member import Member
from openworld.operators.common.sessions import Sessions
from openworld.operators.common.users import Users
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector, unit

# A failure undoes this many successes on the way to graduation, so a topic that fails
# more than a third of the time is unlikely ever to get there.
SETBACK = 2


class NovelCluster(Struct):
    key: int  # lower is older
    id: str
    total: np.ndarray  # the sum of all its members' vectors
    first_seen: Seconds
    last_seen: Seconds
    members: list[Member] = field(default_factory=list)  # the latest few
    size: int = 0
    failures: int = 0
    unscored: int = 0
    unscored_sessions: Sessions = field(default_factory=Sessions)
    users: Users = field(default_factory=Users)
    progress: int = 0  # towards graduation
    explored_until: Seconds = 0.0  # 0 until the agent has been asked to explore here
    gap_id: str | None = None  # of the gap on the same topic
    in_gap: list[int] = field(default_factory=list)  # the kept unscored members that it has been given

    @property
    def centroid(self) -> Vector:
        return unit(self.total)

    @property
    def density(self) -> float:
        """The members' mean cosine similarity to the centroid."""
        return round(min(1.0, float(np.sqrt((self.total * self.total).sum())) / self.size), 4)

    def distance(self, vector: Vector) -> float:
        return max(0.0, 1.0 - float(self.centroid @ vector))

    def take_unscored(self) -> list[Member]:
        """Return the unscored members that its gap has not yet been given."""
        unscored = [member for member in self.members if member.failed is None]
        given, self.in_gap = set(self.in_gap), [member.number for member in unscored]
        return [member for member in unscored if member.number not in given]

    def add(self, member: Member, vector: Vector) -> None:
        self.members.append(member)
        self.total += vector
        self.size += 1
        self.users.count(member.user_id, 1)
        self.first_seen = min(self.first_seen, member.time)
        self.last_seen = max(self.last_seen, member.time)
        self._count(member)

    def revise(self, old: Member, new: Member) -> None:
        self._uncount(old)
        self.members = [new if member.number == new.number else member for member in self.members]
        self._count(new)

    def keep_only(self, members: list[Member], vectors: Matrix, gone: int) -> None:
        """Go on with `gone` fewer members. Those that are kept then stand for all, in the centroid too."""
        for member in self.members:
            if member not in members:
                self._uncount(member)
        self.size = max(len(members), self.size - max(gone, len(self.members) - len(members)))
        self.failures, self.unscored = min(self.failures, self.size), min(self.unscored, self.size)
        self.members = members
        self.total = vectors.sum(axis=0, dtype=np.float64) * (self.size / len(members))

    def was_given(self, member: Member) -> bool:
        """Say whether its gap has counted an unscored member. One that is no longer kept came long ago."""
        return member.number in self.in_gap or all(kept.number != member.number for kept in self.members)

    def absorb(self, other: "NovelCluster") -> None:
        self.members = sorted(self.members + other.members, key=lambda member: member.number)
        self.total += other.total
        self.size += other.size
        self.users.absorb(other.users)
        self.first_seen = min(self.first_seen, other.first_seen)
        self.last_seen = max(self.last_seen, other.last_seen)
        self.failures += other.failures
        self.unscored += other.unscored
        self.unscored_sessions.absorb(other.unscored_sessions)
        self.progress = min(self.progress, other.progress)
        self.explored_until = max(self.explored_until, other.explored_until)
        self.in_gap += other.in_gap

    def _count(self, member: Member) -> None:
        if member.failed is None:
            self.unscored += 1
            self.unscored_sessions.add(member.session)
        elif member.failed:
            self.failures += 1
            self.progress = max(0, self.progress - SETBACK)
        else:
            self.progress += 1

    def _uncount(self, member: Member) -> None:
        if member.failed is None:
            self.unscored = max(0, self.unscored - 1)
            self.unscored_sessions.remove(member.session)
        elif member.failed:
            self.failures = max(0, self.failures - 1)
        else:
            self.progress = max(0, self.progress - 1)
