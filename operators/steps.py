"""The Bytewax wrappers of the keyed steps. Nothing else in this package knows the engine.

The step ids below are part of the stored format: a renamed step resumes empty, with no warning.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from operator import call
from typing import NoReturn, TypeAlias, cast

import bytewax.operators as op
from bytewax.dataflow import Stream
from msgspec.structs import replace

from openworld.operators.admission.admission import Admission
from openworld.operators.context.detector import Detector
from openworld.operators.context.idle import Awake, Slot
from openworld.operators.context.state import DetectorState
from openworld.operators.join.join import TICK_SECONDS, Join, JoinState
from openworld.operators.migrations import upgrade
from openworld.operators.patterns.distiller import DistillerState
from openworld.operators.state import snapshots
from openworld.schemas.config import Config
from openworld.schemas.outcome import Reject
from openworld.schemas.pipeline import Pipelines
from openworld.schemas.records import JoinCounts, Preview
from openworld.schemas.update import Resync, Update
from openworld.schemas.work import Arrival, Input, Joined, Work

ForContext: TypeAlias = tuple[str, list[Input | Preview]]  # a list crosses processes faster than its items
_UNKEYED = Resync("")  # a step's logic is not told its key


@dataclass(frozen=True)
class Timers:
    """Let the caller time a context's work, since this package has no clock."""

    detection: Callable[[], AbstractContextManager[None]] = nullcontext
    snapshot: Callable[[Callable[[], bytes]], bytes] = call  # is handed the encoding, and runs it


@dataclass(frozen=True)
class Ending:
    """What may finish a trace, besides the bound on waiting spans."""

    follow: bool = False  # a quiet spell
    exhausted: Callable[[], bool] = field(default=lambda: True)  # the input's end, if a signal did not end it


class _JoinLogic(op.StatefulBatchLogic[list[Arrival], ForContext | Reject, bytes]):
    def __init__(self, join: Join, ending: Ending, report: Callable[[JoinCounts], None]) -> None:
        self._join = join
        self._ending = ending
        self._report = report
        self._next_tick: datetime | None = None

    def on_batch(self, values: list[list[Arrival]]) -> tuple[Iterable[ForContext | Reject], bool]:
        return self._emit(self._join.take(chain.from_iterable(values)))

    def on_notify(self) -> tuple[Iterable[ForContext | Reject], bool]:
        self._next_tick = None
        return self._emit(self._join.tick())

    def on_eof(self) -> tuple[Iterable[ForContext | Reject], bool]:
        rest = list(self._join.flush()) if self._ending.exhausted() else []
        self._join.contexts.review()
        return self._emit(rest)

    def _emit(self, joined: Iterable[Joined]) -> tuple[Iterable[ForContext | Reject], bool]:
        contexts, rejects = defaultdict[str, list[Input | Preview]](list), []
        for item in joined:
            if isinstance(item, Reject):
                rejects.append(item)
            else:
                contexts[item.context_hash].append(item)
        self._report(self._join.counts())
        return [*contexts.items(), *rejects], self.RETAIN

    def notify_at(self) -> datetime | None:
        if not (self._ending.follow and self._join.has_traces):
            self._next_tick = None
        elif self._next_tick is None:
            self._next_tick = datetime.now(UTC) + timedelta(seconds=TICK_SECONDS)
        return self._next_tick

    def snapshot(self) -> bytes:
        return self._join.snapshot()


class _AdmitLogic(op.StatefulBatchLogic[list[Input | Preview], Work, bytes]):
    def __init__(self, snapshot: bytes | None, pipelines: Pipelines, resync: bool) -> None:
        self._admission = Admission() if snapshot is None else snapshots.decode(snapshot, Admission)
        self._pipelines = pipelines
        self._queued = [_UNKEYED] if snapshot and (resync or self._admission.is_outdated(pipelines)) else []

    def on_batch(self, values: list[list[Input | Preview]]) -> tuple[Iterable[Work], bool]:
        items, self._queued = [*self._queued, *chain.from_iterable(values)], []
        admission, taken = self._admission, list[Work]()
        for item in items:
            if isinstance(item, Preview):
                admission.preview(item.outcome)
            else:
                taken.append(admission.admit(item, self._pipelines))
        return taken, self.RETAIN if admission.turns or admission.previewed else self.DISCARD

    def on_notify(self) -> tuple[Iterable[Work], bool]:
        return self.on_batch([])

    on_eof = on_notify

    def notify_at(self) -> datetime | None:
        return datetime.now(UTC) if self._queued else None

    def snapshot(self) -> bytes:
        return snapshots.encode(self._admission)


class _OldPatternsLogic(op.StatefulBatchLogic[Work, Work | DistillerState, bytes]):
    """The releases kept patterns in a step of their own. They go to detection ahead of the next items."""

    def __init__(self, snapshot: bytes | None) -> None:
        self._snapshot = _checked(snapshot, DistillerState)

    def on_batch(self, values: list[Work]) -> tuple[Iterable[Work | DistillerState], bool]:
        old = [snapshots.decode(self._snapshot, DistillerState)] if self._snapshot else []
        return [*old, *values], self.DISCARD

    def on_eof(self) -> tuple[Iterable[Work | DistillerState], bool]:
        return self.on_batch([])

    def snapshot(self) -> NoReturn:
        raise AssertionError("it is discarded whenever it is called")


class _DetectLogic(op.StatefulBatchLogic[Work | DistillerState, Update, bytes]):
    def __init__(
        self, build: Callable[[DetectorState], Detector], timers: Timers, awake: Awake, saved: bytes | None
    ) -> None:
        self._build, self._timers, self._awake = build, timers, awake
        self._slot = Slot(checked := _checked(saved, DetectorState))
        self._resumed, self._lacks_patterns = saved is not None, checked is not saved

    def on_batch(self, values: list[Work | DistillerState]) -> tuple[Iterable[Update], bool]:
        works, update = [each for each in values if isinstance(each, Work)], None
        if self._resumed and len(works) < len(values):
            state = replace(snapshots.decode(self._slot.snapshot(), DetectorState), patterns=values[0])
            self._slot, self._lacks_patterns = Slot(snapshots.encode(state)), False
        elif self._lacks_patterns or len(works) < len(values):
            raise snapshots.DamagedSnapshotError("a snapshot of a context or of its patterns is missing")
        if works:
            with self._timers.detection():
                update = self._slot.wake(works[0].item.context_hash, self._build).take(works)
            self._awake.used(self._slot, datetime.now(UTC).timestamp())
        return [] if update is None else [update], self.RETAIN

    def on_eof(self) -> tuple[Iterable[Update], bool]:
        return self.on_batch([])

    def snapshot(self) -> bytes:
        return self._timers.snapshot(self._slot.snapshot) if self._slot.detector else self._slot.snapshot()


def _checked(saved: bytes | None, kind: type) -> bytes | None:
    """Every snapshot is checked as the run starts, even that of a context which stays idle."""
    return None if saved is None else upgrade(saved, kind)


def join(
    step_id: str, up: Stream[Arrival], config: Config, ending: Ending, report: Callable[[JoinCounts], None]
) -> tuple[Stream[ForContext], Stream[Reject]]:
    """Make outcomes of spans and give them their scores."""
    keyed = op.flat_map_batch(f"{step_id}_key", up, lambda batch: [("all", batch)])
    joined = op.stateful_batch(
        step_id, keyed, lambda saved: _JoinLogic(Join(config, _checked(saved, JoinState)), ending, report)
    )
    items = op.key_rm(f"{step_id}_unkey", joined)
    rejected = op.branch(f"{step_id}_rejected", items, lambda item: isinstance(item, Reject))
    return cast(Stream[ForContext], rejected.falses), cast(Stream[Reject], rejected.trues)


def admit(
    step_id: str, keyed: Stream[ForContext], pipelines: Pipelines, *, resync: bool = False
) -> Stream[Work]:
    """Give each item its turn in its context, in the join's order, and each outcome its gist.

    With `resync`, each context that resumes is told to write itself to the store, which may not know of it.
    So is one whose pipeline the settings have changed, which makes it change at once.
    """
    admitted = op.stateful_batch(
        step_id, keyed, lambda saved: _AdmitLogic(_checked(saved, Admission), pipelines, resync)
    )
    return op.map(f"{step_id}_unkey", admitted, _unkeyed)


def _unkeyed(keyed: tuple[str, Work]) -> Work:
    context_hash, work = keyed
    return replace(work, item=Resync(context_hash)) if work.item is _UNKEYED else work


def detect(
    step_id: str, up: Stream[Work], build: Callable[[DetectorState], Detector], timers: Timers
) -> Stream[Update]:
    """Run one `Detector` per context, and emit what each batch changed."""
    keyed = op.key_on(f"{step_id}_key", up, lambda work: work.item.context_hash)
    items = op.stateful_batch("distil", keyed, _OldPatternsLogic)
    updates = op.stateful_batch(step_id, items, partial(_DetectLogic, build, timers, Awake()))
    return op.key_rm(f"{step_id}_unkey", updates)
