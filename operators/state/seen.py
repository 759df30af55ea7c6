"""A bounded memory of which strings have been seen."""

from array import array
from hashlib import blake2b


def digest(text: str) -> int:
    """Return 63 stable bits. Among 100,000 strings, one new one in 10**14 collides."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1


class Seen:
    """The digests of the last `capacity` distinct strings, in a ring."""

    def __init__(self, digests: bytes = b"") -> None:
        self._ring = array("q", digests)
        self._oldest = 0
        self._lookup = set(self._ring)

    def __bytes__(self) -> bytes:
        return (self._ring[self._oldest :] + self._ring[: self._oldest]).tobytes()

    def add(self, text: str, capacity: int) -> bool:
        """Remember `text`, and return whether it is new."""
        value = digest(text)
        if value in self._lookup:
            return False
        if len(self._ring) > capacity:  # the setting was lowered since the snapshot
            self._ring = array("q", bytes(self))[-capacity:]
            self._oldest, self._lookup = 0, set(self._ring)
        if len(self._ring) < capacity:
            self._ring.append(value)
        else:
            self._lookup.remove(self._ring[self._oldest])
            self._ring[self._oldest] = value
            self._oldest = (self._oldest + 1) % capacity
        self._lookup.add(value)
        return True
