"""Finds what an id means now: it may be shortened, or belong to a group that has since merged."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select

from openworld.flows.store import tables
from openworld.schemas.errors import OpenworldError
from openworld.schemas.gap import Gap
from openworld.schemas.novelty import Cluster
from openworld.schemas.update import Group

_CANDIDATES_NAMED = 5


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


def aliases_of(connection: Connection, listed: Gap | Cluster) -> list[str]:
    """Return its id, and the ids of the groups that it absorbed."""
    group = Group.GAP if isinstance(listed, Gap) else Group.CLUSTER
    ids = current_ids(connection, group, listed.context_hash)
    return [id_ for id_, current in ids.items() if current == listed.id]


def expand_id(noun: str, prefix: str, ids: Iterable[str]) -> str:
    """Return the one of `ids` that starts with `prefix`."""
    return _expand(noun, prefix, {id_: id_ for id_ in ids})


def expand_group_id(connection: Connection, group: Group, prefix: str) -> str:
    """Return the present id of the one group that has, or had, an id that starts with `prefix`."""
    return _expand(group.value, prefix, current_ids(connection, group))


def _expand(noun: str, prefix: str, ids: Mapping[str, str]) -> str:
    """Return the one value of `ids` whose key starts with `prefix`."""
    start = prefix.strip().lower()
    if start in ids:
        return ids[start]
    found = {current for id_, current in ids.items() if start and id_.startswith(start)}
    if not found:
        raise UnknownIdError(f"no {noun} has an id that starts with {prefix!r}")
    if len(found) > 1:
        raise UnknownIdError(f"{prefix!r} matches {len(found)} {noun}s ({_some(found)}): give more of the id")
    return found.pop()


def _some(ids: Iterable[str]) -> str:
    ordered = sorted(ids)
    return ", ".join(ordered[:_CANDIDATES_NAMED] + ["..."] * (len(ordered) > _CANDIDATES_NAMED))
