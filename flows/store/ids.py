"""Finds what an id means now: it may be shortened, or belong to a group that has since merged."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import Connection, select

from openworld.flows.store import tables
from openworld.schemas.errors import OpenworldError
from openworld.schemas.update import Group

CANDIDATES_NAMED = 5


class UnknownIdError(OpenworldError):
    """No id, or more than one, starts with the prefix."""


def current_ids(connection: Connection, group: Group, context_hash: str | None = None) -> dict[str, str]:
    """Map each id of a listed group, present or former, to its present id."""
    listed, merges = tables.GROUPS[group], tables.merges
    present = select(listed.c.id).where(*tables.in_context(listed, context_hash))
    merged = select(merges.c.old_id, merges.c.new_id)
    merged = merged.where(merges.c.kind == group.value, *tables.in_context(merges, context_hash))
    absorbed: dict[str, list[str]] = {}
    for old_id, new_id in connection.execute(merged):
        absorbed.setdefault(new_id, []).append(old_id)

    current = {id_: id_ for id_ in connection.scalars(present)}
    waiting = list(current)
    while waiting:
        id_ = waiting.pop()
        for old_id in absorbed.pop(id_, ()):
            current.setdefault(old_id, current[id_])
            waiting.append(old_id)
    return current


def aliases_of(connection: Connection, group: Group, id_: str, context_hash: str | None = None) -> list[str]:
    """Return a group's id, and the ids of those that it absorbed."""
    return [each for each, now in current_ids(connection, group, context_hash).items() if now == id_]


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


def expand_group_id(connection: Connection, group: Group, prefix: str) -> str:
    """Return the present id of the one group that has, or had, an id that starts with `prefix`."""
    current = current_ids(connection, group)
    return expand_id(group.value, prefix, current, lambda id_: current[id_])


def some(names: Sequence[str]) -> str:
    return ", ".join([*names[:CANDIDATES_NAMED], *["..."] * (len(names) > CANDIDATES_NAMED)])
