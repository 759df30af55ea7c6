"""One cluster of novel requests."""

from math import sqrt

import numpy as np
from msgspec import Struct, field

from openworld.operators.facts.member import Member
from openworld.operators.state.users import Users
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector, unit

# A failure undoes this many successes on the way to graduation, so a topic that fails
# more than a third of the time is unlikely ever to get there.
SETBACK = 2


class NovelCluster(Struct, forbid_unknown_fields=True):
    key: int  # lower is older
    id: str
    total: np.ndarray  # the sum of all its members' vectors
    first_seen: Seconds
    last_seen: Seconds
    members: list[Member] = field(default_factory=list)  # the latest few
    size: int = 0
    failures: int = 0
    users: Users = field(default_factory=Users)
    progress: int = 0  # towards graduation
    explored_until: Seconds = 0.0  # 0 until the agent has been asked to explore here

    @property
    def centroid(self) -> Vector:
        return unit(self.total)

    @property
    def density(self) -> float:
        """The members' mean cosine similarity to the centroid."""
        return round(min(1.0, sqrt(self.total @ self.total) / self.size), 4)

    def distance(self, vector: Vector) -> float:
        return max(0.0, 1.0 - float(self.centroid @ vector))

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
        """Shrink by `gone` members, and work the centroid out again from the `members` that are kept."""
        for member in self.members:
            if member not in members:
                self._uncount(member)
        self.size = max(len(members), self.size - max(gone, len(self.members) - len(members)))
        self.failures = min(self.failures, self.size)
        self.members = members
        self.total = vectors.sum(axis=0, dtype=np.float64) * (self.size / len(members))

    def absorb(self, other: "NovelCluster") -> None:
        self.members = sorted(self.members + other.members, key=lambda member: member.number)
        self.total += other.total
        self.size += other.size
        self.users.absorb(other.users)
        self.first_seen = min(self.first_seen, other.first_seen)
        self.last_seen = max(self.last_seen, other.last_seen)
        self.failures += other.failures
        self.progress = min(self.progress, other.progress)
        self.explored_until = max(self.explored_until, other.explored_until)

    def _count(self, member: Member) -> None:
        if member.failed:
            self.failures += 1
            self.progress = max(0, self.progress - SETBACK)
        elif member.failed is False:
            self.progress += 1

    def _uncount(self, member: Member) -> None:
        if member.failed:
            self.failures = max(0, self.failures - 1)
        elif member.failed is False:
            self.progress = max(0, self.progress - 1)
