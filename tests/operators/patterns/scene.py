"""A context whose pattern rows are folded as the store would."""

from openworld.schemas.base import digest
from openworld.schemas.commands import ForgetUser
from tests.operators.world import World

STEPS = ("find_order", "refund_order")


def fold(learned, update):
    if update.full:
        learned.clear()
    learned.update((each.pattern.id, each) for each in update.patterns.changed)
    for id_ in update.patterns.removed:
        learned.pop(id_, None)


class Scene(World):
    def __init__(self, **sections):
        super().__init__(**sections)
        self.learned = {}

    def take(self, batch):
        if update := super().take(batch):
            fold(self.learned, update)
        return update

    def of(self, type_):
        return [each.pattern for each in self.learned.values() if each.pattern.type == type_]

    def only(self, type_):
        (pattern,) = self.of(type_)
        return pattern

    def follow(self, topic="refunds", count=1, tools=STEPS, **fields):
        self.send(topic, count, tools=tools, **{"success": True, **fields})

    def correct(self, claim, user=None, topic="distances", accepted=True, **fields):
        correction = {"text": claim, "response": "Here it is again.", "accepted": accepted}
        self.send(topic, user_id=user, correction=correction, **fields)

    def wait(self, days):
        self.time += days * 86_400
        self.succeed("weather", 2)

    def forget(self, user):
        self.command(ForgetUser, digests=(digest(user),), until=self.time)
