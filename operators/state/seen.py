"""A bounded memory of which strings have been seen."""

from array import array
from collections import OrderedDict
from hashlib import blake2b


def digest(text: str) -> int:
    """Return 63 stable bits. Among 100,000 strings, one new one in 10**14 collides."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1


class Seen:
    """The digests of the last `capacity` distinct strings."""

    def __init__(self, digests: bytes = b"") -> None:
        self._digests = OrderedDict.fromkeys(array("q", digests))  # a dict is slow to give up its oldest

    def __bytes__(self) -> bytes:
        return array("q", self._digests).tobytes()

    def add(self, text: str, capacity: int) -> bool:
        """Remember `text`, and return whether it is new."""
        is_new = (value := digest(text)) not in self._digests
        self._digests[value] = None
        while len(self._digests) > capacity:
            self._digests.popitem(last=False)
        return is_new
