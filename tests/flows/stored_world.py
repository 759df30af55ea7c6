"""A made-up context whose updates also reach a store."""

import msgspec

from openworld.flows.queries.advice import Adviser
from openworld.operators.context.detector import Detector
from openworld.operators.context.state import DetectorState
from openworld.operators.state import snapshots
from openworld.schemas.advice import Question
from openworld.schemas.base import derive_id
from tests.operators.world import World

CONTEXT = derive_id({})


class StoredWorld(World):
    def __init__(self, store, **settings):
        super().__init__(**settings)
        self.store, self.updates = store, []
        self.detector = Detector(DetectorState(CONTEXT), self.config)
        self.adviser = Adviser(store, self.config)

    def take(self, batch):
        update = super().take(batch)
        self.updates.append(update)
        self.store.write([update])
        return update

    def ask(self, topic=None, *, vector=None, adviser=None):
        vector = self.near(topic) if vector is None else vector
        return (adviser or self.adviser).advise(Question(embedding=tuple(vector.tolist())))

    def rewind_to(self, snapshot, admission):
        self.admission = msgspec.structs.replace(admission)
        self.detector = Detector(snapshots.decode(snapshot, DetectorState), self.config)
