"""A context's clock, and the journal in which its parts note what they change until the next update."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TypedDict

from msgspec import Struct, field, structs

from openworld.schemas.base import derive_id
from openworld.schemas.events import Event
from openworld.schemas.time import DAY, Seconds, utc
from openworld.schemas.update import Changes

# A longer leap, or one over a quarter of the window, waits for the next outcome to confirm it.
# More would let one wild timestamp shorten the windows; less makes sparse traffic's clock lag.
FAR_OFF: Seconds = DAY
# Records with no time repeat the one before, so a timestamp confirms itself only after this many repeats.
REPEATS_TO_CONFIRM = 7


class Clock(Struct, forbid_unknown_fields=True):
    """The newest event time, unless that is a lone far-off timestamp."""

    now: Seconds = 0.0
    leap: Seconds | None = None  # the previous timestamp, if it was far ahead
    echoes: int = 0  # how often that has been repeated
    seconded: bool = False  # two timestamps have agreed on the time
    started: bool = False

    def stand_in(self, time: Seconds) -> None:
        """A sample does not move the clock. Until a timed outcome starts it, it shows the sample's date."""
        if not self.started:
            self.now = max(self.now, time)

    def advance(self, time: Seconds, window: Seconds) -> None:
        far_off = min(FAR_OFF, window / 4)
        leap, self.leap = self.leap, None
        self.echoes = self.echoes + 1 if time == leap else 0
        if not self.started:
            self.now, self.started = time, True
        elif abs(time - self.now) <= far_off:
            self.now, self.seconded = max(self.now, time), self.seconded or time != self.now
        elif time < self.now:
            if not self.seconded:  # the very first timestamp may be the wild one
                self.now = time
        elif leap is None or 0 < self.echoes < REPEATS_TO_CONFIRM:
            self.leap = time
        elif abs(time - leap) <= far_off:
            self.now, self.seconded = max(leap, time), True
        else:  # both are ahead, so the earlier one is believed and the later one waits
            self.now, self.leap = min(leap, time), max(leap, time)


class Timeline(Struct, forbid_unknown_fields=True):
    """A context's place in its history."""

    clock: Clock = field(default_factory=Clock)
    sequence: int = 0  # of its last event


class Header(TypedDict):
    event_id: str
    context_hash: str
    sequence: int
    time: datetime


class Journal:
    def __init__(self, context_hash: str, timeline: Timeline) -> None:
        self.context_hash = context_hash
        self.changes = Changes()
        self.clock = timeline.clock
        self._timeline = timeline
        self._command_time: Seconds | None = None

    @property
    def now(self) -> Seconds:
        return self.clock.now

    @property
    def moment(self) -> Seconds:
        """When a change takes effect: at the time of the command that makes it, or else by the clock."""
        return self.now if self._command_time is None else self._command_time

    @contextmanager
    def commanded_at(self, time: Seconds) -> Iterator[None]:
        self._command_time = time
        try:
            yield
        finally:
            self._command_time = None

    def derive_id(self, *parts: object) -> str:
        return derive_id(self.context_hash, *parts)

    def header(self, time: Seconds | None = None) -> Header:
        """Return the common fields of the next event, for `emit` to finish."""
        return Header(
            event_id="",
            context_hash=self.context_hash,
            sequence=self._timeline.sequence + 1,
            time=utc(self.moment if time is None else time),
        )

    def emit(self, event: Event) -> None:
        # The id covers the content too. If a replay puts another event at this sequence,
        # a consumer that drops repeated ids must not drop it.
        self._timeline.sequence = event.sequence
        self.changes.events.append(structs.replace(event, event_id=derive_id(event)))

    def unremove(self, ids: Collection[str]) -> None:
        """An update that both lists and removes something leaves it removed, and these have come back."""
        self.changes.removed[:] = [each for each in self.changes.removed if each not in ids]

    def drain(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes
