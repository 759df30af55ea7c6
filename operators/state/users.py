"""Users, known by digest: the one to forget, and those whom a cluster or a gap has drawn on."""

from collections.abc import Iterable

from msgspec import Struct, field

from openworld.schemas.base import digest

MAX_USERS = 2_048  # per cluster or gap. Past that, it is taken to have drawn on everyone


class User:
    """One person, under each spelling of their id. Digests keep that id out of the queue of commands."""

    def __init__(self, digests: Iterable[int]) -> None:
        self.digests = frozenset(digests)

    def is_(self, user_id: str | None) -> bool:
        return user_id is not None and digest(user_id) in self.digests


class Users(Struct, forbid_unknown_fields=True):
    """Counts members by user. An entry outlasts its members, because a title or a draft may quote them."""

    members: dict[int, int] = field(default_factory=dict)
    overflowed: bool = False

    def count(self, user_id: str | None, change: int) -> None:
        if user_id is not None:
            self._count(digest(user_id), change)

    def absorb(self, other: "Users") -> None:
        self.overflowed |= other.overflowed
        for key, count in other.members.items():
            self._count(key, count)

    def may_include(self, user: User) -> bool:
        return self.overflowed or not user.digests.isdisjoint(self.members)

    def pop(self, user: User) -> int:
        """Drop a user, and return how many members were counted as theirs."""
        return sum(self.members.pop(key, 0) for key in user.digests)

    def _count(self, key: int, change: int) -> None:
        if key in self.members or len(self.members) < MAX_USERS:
            self.members[key] = max(0, self.members.get(key, 0) + change)
        else:
            self.overflowed = True
