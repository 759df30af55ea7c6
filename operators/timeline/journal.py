"""Where the parts of a context note what they changed, until the next update carries it off."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TypedDict

from msgspec import Struct, field, structs

from openworld.operators.timeline.clock import Clock
from openworld.schemas.base import derive_id
from openworld.schemas.events import Event
from openworld.schemas.time import Seconds, utc
from openworld.schemas.update import Changes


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
