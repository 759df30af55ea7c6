"""One context under test: made-up topics go in, and its updates are folded as the store would."""

import zlib
from contextlib import contextmanager

import msgspec
import numpy as np

from openworld.operators.admission.admission import Admission
from openworld.operators.context.detector import Detector
from openworld.operators.context.state import DetectorState
from openworld.operators.facts.member import Member
from openworld.operators.state import snapshots
from openworld.schemas.config import Config
from openworld.schemas.outcome import Origin, Outcome
from openworld.schemas.records import Rescore
from openworld.schemas.vector import unit

START = 1_772_409_600.0  # 2026-03-02
HEALTHY = ("weather", "calendar", "music", "maps", "news", "timers")


def outcome(number=1, **fields):
    defaults = {"id": f"o{number}", "time": START, "text": "a request", "context": {}, "context_hash": "c"}
    return msgspec.convert({**defaults, "origin": Origin("test", number), **fields}, Outcome)


def member(number=1, **fields):
    made = outcome(number, **fields)
    return Member.of(made, number, made.text)


def centre(topic, length=96):
    return unit(np.random.default_rng(zlib.crc32(topic.encode())).normal(size=length))


class World:
    def __init__(self, *, seed=0, length=96, known=None, **sections):
        self.config = msgspec.convert(sections, Config)
        self.rng = np.random.default_rng(seed)
        self.length, self.known, self.time, self.sent = length, known, START, 0
        self.admission = Admission()
        self.detector = Detector(DetectorState("c"), self.config, known)
        self.work, self._is_batching = [], False
        self.outcomes, self.events, self.rejects, self.receipts = [], [], [], []
        self.gaps, self.clusters, self.fingerprints, self.merges, self._groups = {}, {}, {}, {}, {}
        self.context = None

    def near(self, topic, spread=0.35):
        """Two vectors on one topic have a cosine of about 0.89 at the default spread."""
        return unit(centre(topic, self.length) + spread * unit(self.rng.normal(size=self.length)))

    def send(self, topic, count=1, *, vector=None, step=60, **fields):
        """Send outcomes on a topic, and return the last one as accepted."""
        for _ in range(count):
            self.sent += 1
            self.time += step
            made = outcome(self.sent, **{"time": self.time, "text": f"please help with {topic}", **fields})
            self.admit(made, self.near(topic) if vector is None else vector)
        return self.outcomes[-1] if self.outcomes else None

    def fail(self, topic, count=1, **fields):
        return self.send(topic, count, success=False, **fields)

    def succeed(self, topic, count=1, **fields):
        return self.send(topic, count, success=True, **fields)

    def routine(self, count=120, *, topics=HEALTHY, failure_rate=0.0, **fields):
        for n in range(count):
            self.send(topics[n % len(topics)], success=bool(self.rng.random() >= failure_rate), **fields)
        return self

    def command(self, kind, **fields):
        self.admit(kind(context_hash="c", number=len(self.receipts) + 1, **fields), None)
        return self.receipts[-1]

    def rescore(self, number, success, score=None):
        self.admit(Rescore("c", f"o{number}", success, score, Origin("scores", number)), None)

    def resume(self):
        state = snapshots.decode(self.detector.snapshot(), DetectorState)
        self.detector = Detector(state, self.config, self.known)

    def take(self, batch):
        if (update := self.detector.take(batch)) is None:
            return None
        self.context = update.context
        msgspec.json.encode(update.gaps)  # as the store does, which takes no NumPy number
        self.outcomes += update.outcomes
        for revised in update.revisions:
            at = revised.outcome_number - 1
            self.outcomes[at] = msgspec.structs.replace(self.outcomes[at], failed=revised.failed)
        self.events += update.events
        self.rejects += update.rejects
        self.receipts += update.receipts
        self.merges.update((merge.old_id, merge.new_id) for merge in update.merges)
        self._groups.update(((m.group, m.outcome_number), m) for m in update.memberships)
        for name in ("gaps", "clusters", "fingerprints"):
            rows = {} if update.full else getattr(self, name)
            rows.update((row.id, row) for row in getattr(update, name))
            setattr(self, name, {id_: row for id_, row in rows.items() if id_ not in update.removed})
        return update

    @property
    def gap(self):
        (gap,) = self.gaps.values()
        return gap

    @property
    def cluster(self):
        (cluster,) = self.clusters.values()
        return cluster

    @property
    def confirmed(self):
        return [gap for gap in self.gaps.values() if gap.confirmed_at]

    def members(self, group):
        """Return the accepted outcomes that a gap cites now, or that are in a cluster."""
        numbers = {
            m.outcome_number
            for m in self._groups.values()
            if m.cited and self._resolve(m.group_id) == group.id
        }
        return [accepted for accepted in self.outcomes if accepted.number in numbers]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def _resolve(self, id_):
        return self._resolve(self.merges[id_]) if self.merges.get(id_, id_) != id_ else id_

    def admit(self, item, vector=None):
        self.work.append(msgspec.structs.replace(self.admission.admit(item), vector=vector))
        if not self._is_batching:
            self.take(self.work[-1:])

    @contextmanager
    def batch(self):
        """What is sent meanwhile is taken all at once, which is much quicker."""
        start, self._is_batching = len(self.work), True
        yield
        self._is_batching = False
        self.take(self.work[start:])
