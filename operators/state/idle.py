"""An idle context is held as its compressed snapshot, which for a small one takes a tenth of the memory."""

import gc
from collections import OrderedDict
from collections.abc import Callable
from threading import local
from typing import Any, Generic, Protocol, TypeVar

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


class Part(Protocol):
    @property
    def is_waiting(self) -> bool:
        """It holds items whose turn has not come, and no snapshot has those."""

    def snapshot(self) -> bytes: ...

    def assume_store_in_step(self) -> None:
        """The store has had all that is in its state, so only changes need be sent."""


_Part = TypeVar("_Part", bound=Part)
_State = TypeVar("_State")


class Slot(Generic[_Part]):
    """One context in one step: either the part that takes its items, or that part's snapshot."""

    __slots__ = ("_snapshot", "part", "rests")

    def __init__(self, snapshot: bytes | None) -> None:
        self.part: _Part | None = None
        self.rests = 0  # in this run
        self._snapshot = snapshot

    def wake(self, kind: type[_State], context_hash: str, build: Callable[[_State], _Part]) -> _Part:
        if self.part is None:
            saved, self._snapshot = self._snapshot, None
            new: Callable[..., _State] = kind
            self.part = build(
                new(context_hash) if saved is None else snapshots.decode(saved, kind, own=self.rests > 0)
            )
            if self.rests:
                self.part.assume_store_in_step()
        return self.part

    def rest(self, snapshot: bytes) -> None:
        self.part, self._snapshot = None, snapshots.compress(snapshot)
        self.rests += 1

    def snapshot(self) -> bytes:
        snapshot = self.part.snapshot() if self.part else self._snapshot
        assert snapshot is not None  # a slot is made by a batch or from a snapshot
        return snapshot


class Awake(local):
    """A step's contexts that are awake, with the time of each one's last item. Each worker has its own."""

    def __init__(self) -> None:
        self._recent: OrderedDict[Slot[Any], Seconds] = OrderedDict()
        self._busy: OrderedDict[Slot[Any], Seconds] = OrderedDict()  # those that may not rest early
        self._uncollected = 0

    def used(self, slot: Slot[Any], now: Seconds) -> None:
        """Note that a context has taken items, and put those to rest that have become idle."""
        queue = self._busy if slot in self._busy else self._recent
        queue.pop(slot, None)
        if slot.part and not slot.part.is_waiting:  # or else more comes for it within this epoch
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
