"""Finds the id that a prefix stands for."""

from collections.abc import Callable, Iterable, Sequence

from openworld.schemas.errors import OpenworldError

CANDIDATES_NAMED = 5


class UnknownIdError(OpenworldError):
    """No id, or more than one, starts with the prefix."""


def expand_id(noun: str, prefix: str, ids: Iterable[str], meaning: Callable[[str], str] = str) -> str:
    """Return the one of `ids` that starts with `prefix`. Ids that have the same `meaning` count as one."""
    start, ids = prefix.strip().lower(), set(ids)
    if start in ids:
        return meaning(start)
    found = sorted({meaning(id_) for id_ in ids if start and id_.startswith(start)})
    if not found:
        raise UnknownIdError(f"no {noun} has an id that starts with {prefix!r}")
    if len(found) > 1:
        raise UnknownIdError(f"{prefix!r} matches {len(found)} {noun}s ({some(found)}): give more of the id")
    return found[0]


def some(names: Sequence[str]) -> str:
    return ", ".join([*names[:CANDIDATES_NAMED], *["..."] * (len(names) > CANDIDATES_NAMED)])
