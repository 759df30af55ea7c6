"""What makes one deployment's pseudonyms its own, so that a guess cannot confirm an address."""

from openworld.schemas.base import Value


class Salts(Value, frozen=True):
    own: str
    imported: frozenset[str] = frozenset()  # of the deployments whose knowledge is here, for `forget`
    unsalted: frozenset[int] = frozenset()  # digests of the names that are older than the salt, and stay
