"""Which outcomes of a context are repeats.

A repeat has the id, the release and the request of an earlier outcome. An id that has come with
several requests, such as that of a batch, tells nothing apart, so then the time must match too.
"""

from zlib import crc32

from msgspec import Struct

from openworld.schemas.base import digest
from openworld.schemas.outcome import Outcome

_SHARED = 3  # requests under one id, from which it counts as shared. It must fit in two bits
_MASK = (1 << 30) - 1


class Repeats(Struct, forbid_unknown_fields=True):
    """Two generations of digests, of which the older is dropped whole.

    An id's entry packs its first request (30 bits), that one's time (30 bits) and how many requests it has
    had (2 bits). A negative entry is a migrated id, which repeats any outcome up to that time.
    """

    young: dict[int, int] = {}
    old: dict[int, int] = {}
    count: int = 0  # of the outcomes in `young`

    def add(self, outcome: Outcome, capacity: int) -> bool:
        """Remember at least the last `capacity` outcomes, and return whether this one is new."""
        bare = digest(outcome.id)
        if (until := -self._get(bare)) > 0 and (outcome.time <= until or not outcome.timed):
            return False
        key = digest(f"{outcome.id}\0{outcome.release}")
        request = _bits(outcome.text)
        moment = _bits(repr(float(outcome.time)) if outcome.timed else str(outcome.origin.position))
        if first := self._get(key):
            is_shared = first & 3 == _SHARED
            if first >> 32 == request and (not is_shared or first >> 2 & _MASK == moment):
                return False
            at_any_time, at_this_time = digest(f"{key} {request}"), digest(f"{key} {request} {moment}")
            if self._get(at_this_time if is_shared else at_any_time):
                return False
            self.young |= {key: first + (not is_shared), at_any_time: 1, at_this_time: 1}
        else:
            self.young[key] = request << 32 | moment << 2 | 1
        self.count += 1
        if self.count >= capacity:
            self.young, self.old, self.count = {}, self.young, 0
        return True

    def _get(self, key: int) -> int:
        return self.young.get(key) or self.old.get(key, 0)


def _bits(text: str) -> int:
    return crc32(text.encode(errors="replace")) & _MASK
