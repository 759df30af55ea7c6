"""What every value shares: immutability, and ids derived from content."""

from hashlib import blake2b

import msgspec


class Value(msgspec.Struct, frozen=True):
    """A frozen, typed value."""


def derive_id(*parts: object) -> str:
    """Return 16 hex digits that depend on `parts` alone, so that a replay derives the same id."""
    return blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=8).hexdigest()


def digest(text: str) -> int:
    """Return 63 stable bits. Among 100,000 strings, one new one in 10**14 collides."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1
