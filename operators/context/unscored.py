"""The outcomes that are evidence of nothing so far, kept in case a score for them comes later."""

from msgspec import Struct, field

from openworld.operators.common.member import Member
from openworld.operators.common.users import User
from openworld.operators.common.vectors import VectorTable
from openworld.schemas.vector import Vector


class Unscored(Struct, array_like=True):
    member: Member
    cluster_id: str | None = None  # that it joined on arrival
    gap_id: str | None = None  # on its topic then, which counts it if it is scored
    late: bool = False  # it came from before the window


class UnscoredOutcomes(Struct):
    """Unscored outcomes, and those too late for the window. The rest are among the recent outcomes."""

    items: dict[str, Unscored] = field(default_factory=dict)  # by outcome id, oldest first
    vectors: VectorTable = field(default_factory=VectorTable)  # by number

    def put(self, item: Unscored, vector: Vector, capacity: int) -> None:
        self.take(item.member.outcome_id)  # an id can come again, once it is no longer remembered
        self.items[item.member.outcome_id] = item
        self.vectors.put(item.member.number, vector)
        while len(self.items) > capacity:
            self.take(next(iter(self.items)))

    def take(self, outcome_id: str) -> tuple[Unscored, Vector] | None:
        if (item := self.items.pop(outcome_id, None)) is None:
            return None
        vector = self.vectors[item.member.number]
        self.vectors.remove(item.member.number)
        return item, vector

    def forget(self, user: User) -> None:
        for outcome_id in [id_ for id_, item in self.items.items() if user.is_(item.member.user_id)]:
            self.take(outcome_id)

    def get(self, outcome_id: str) -> Member | None:
        item = self.items.get(outcome_id)
        return item.member if item else None
