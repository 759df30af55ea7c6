"""An idle context is held as its compressed snapshot, which for a small one takes a tenth of the memory."""

import gc
from collections import OrderedDict
from collections.abc import Callable
from threading import local

from openworld.operators.context.detector import Detector
from openworld.operators.context.state import DetectorState
from openworld.operators.state import snapshots
from openworld.schemas.time import Seconds

IDLE_SECONDS = 600
# A backlog may touch thousands of contexts in less than that. So a small one rests as soon as `RECENT` others
# have had items, but only `EARLY_RESTS` times in a run: waking it costs about as much as an outcome.
RECENT = 16
SMALL_BYTES = 65_536  # about 30 outcomes
EARLY_RESTS = 16
# A context's parts refer to each other, so only the collector frees them. It seldom looks at old objects.
_COLLECT_BYTES = 8 << 20  # of the snapshots of contexts that were awake for long


class Slot:
    """One context: either its detector, or the detector's snapshot."""

    __slots__ = ("_snapshot", "detector", "rests")

    def __init__(self, snapshot: bytes | None) -> None:
        self.detector: Detector | None = None
        self.rests = 0  # in this run
        self._snapshot = snapshot

    def wake(self, context_hash: str, build: Callable[[DetectorState], Detector]) -> Detector:
        if self.detector is None:
            saved, self._snapshot = self._snapshot, None
            state = snapshots.decode(saved, DetectorState) if saved else None
            self.detector = build(state or DetectorState(context_hash))
            if self.rests:
                self.detector.assume_store_in_step()
        return self.detector

    def rest(self, snapshot: bytes) -> None:
        self.detector, self._snapshot = None, snapshots.compress(snapshot)
        self.rests += 1

    def snapshot(self) -> bytes:
        snapshot = self.detector.snapshot() if self.detector else self._snapshot
        assert snapshot is not None  # a slot is made by a batch or from a snapshot
        return snapshot


class Awake(local):
    """The contexts that are awake, with the time of each one's last item. Each worker has its own."""

    def __init__(self) -> None:
        self._recent: OrderedDict[Slot, Seconds] = OrderedDict()
        self._busy: OrderedDict[Slot, Seconds] = OrderedDict()  # those that may not rest early
        self._uncollected = 0

    def used(self, slot: Slot, now: Seconds) -> None:
        """Note that a context has taken items, and put those to rest that have become idle."""
        queue = self._busy if slot in self._busy else self._recent
        queue.pop(slot, None)
        if slot.detector and not slot.detector.is_waiting:  # or else more comes for it within this epoch
            queue[slot] = now
        self._rest_idle(now)
        if len(self._recent) > RECENT:
            oldest, _ = self._recent.popitem(last=False)
            if oldest.rests < EARLY_RESTS and len(snapshot := oldest.snapshot()) <= SMALL_BYTES:
                oldest.rest(snapshot)
            else:
                self._busy[oldest] = now

    def _rest_idle(self, now: Seconds) -> None:
        for queue in (self._recent, self._busy):
            while queue and next(iter(queue.values())) < now - IDLE_SECONDS:
                idle, _ = queue.popitem(last=False)
                idle.rest(snapshot := idle.snapshot())
                self._uncollected += len(snapshot)
        if self._uncollected > _COLLECT_BYTES:
            self._uncollected = 0
            gc.collect()
