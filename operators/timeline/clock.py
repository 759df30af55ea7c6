"""A context's clock: the newest event time, unless that is a lone far-off timestamp."""

from msgspec import Struct

from openworld.schemas.time import DAY, Seconds

# A longer leap, or one over a quarter of the window, waits for the next outcome to confirm it.
# More would let one wild timestamp shorten the windows; less makes sparse traffic's clock lag.
FAR_OFF: Seconds = DAY
# Records with no time repeat the one before, so a timestamp confirms itself only after this many repeats.
REPEATS_TO_CONFIRM = 7


class Clock(Struct, forbid_unknown_fields=True):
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
