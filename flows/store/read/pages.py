"""What every reader does: it runs a query for a value, all rows or a page, and follows merged ids."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Executable, Select, func, select

from openworld.flows.store import tables
from openworld.flows.store.tables import in_context
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError
from openworld.schemas.update import Group

FETCH_ROWS = 1_000  # held at once by a query that streams

_Item = TypeVar("_Item")
_Other = TypeVar("_Other")
CANDIDATES_NAMED = 5


class Page(Value, Generic[_Item], frozen=True):
    items: list[_Item]
    total: int | None  # None where counting would cost a scan
    next_offset: int | None  # None on the last page

    def holding(self, items: list[_Other]) -> "Page[_Other]":
        return Page(items, self.total, self.next_offset)


class Slice(Value, frozen=True):
    limit: int
    offset: int = 0

    @property
    def end(self) -> int:
        return self.offset + self.limit

    def of(self, whole: Sequence[_Item]) -> Page[_Item]:
        return self.page(whole[self.offset : self.end + 1], len(whole))

    def page(self, rest: Sequence[_Item], total: int | None = None) -> Page[_Item]:
        """`rest` starts at the offset, and has one item past the limit if there is one."""
        return Page(list(rest[: self.limit]), total, self.end if len(rest) > self.limit else None)


class Queries:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _one(self, query: Executable) -> Any:
        return self._connection.scalar(query)

    def _all(self, query: Executable) -> list[Any]:
        return list(self._connection.scalars(query))

    def _rows(self, query: Executable) -> Sequence[Any]:
        return self._connection.execute(query).all()

    def _stream(self, query: Executable) -> Iterable[Any]:
        return self._connection.execute(query.execution_options(yield_per=FETCH_ROWS))

    def _count(self, query: Select[*tuple[Any, ...]]) -> int:
        return int(self._one(select(func.count()).select_from(query.order_by(None).subquery())))

    def _page(self, query: Select[Any], part: Slice, *, counted: bool = False) -> Page[Any]:
        rest = self._all(query.offset(part.offset).limit(part.limit + 1))
        return part.page(rest, self._count(query) if counted else None)

    def current_ids(self, group: Group, context_hash: str | None = None) -> dict[str, str]:
        """Map each id of a listed group, present or absorbed in a merge, to its present id."""
        listed, merges = tables.GROUPS[group], tables.merges
        merged = select(merges.c.old_id, merges.c.new_id).filter_by(kind=group.value)
        absorbed: dict[str, list[str]] = {}
        for old_id, new_id in self._rows(merged.where(*in_context(merges, context_hash))):
            absorbed.setdefault(new_id, []).append(old_id)

        waiting = self._all(select(listed.c.id).where(*in_context(listed, context_hash)))
        current = {id_: id_ for id_ in waiting}
        while waiting:
            id_ = waiting.pop()
            for old_id in absorbed.pop(id_, ()):
                current.setdefault(old_id, current[id_])
                waiting.append(old_id)
        return current

    def _aliases_of(self, group: Group, id_: str, context_hash: str | None = None) -> list[str]:
        """Return a group's id, and the ids of those that it absorbed."""
        return [each for each, now in self.current_ids(group, context_hash).items() if now == id_]

    def _expand_id(self, group: Group, prefix: str) -> str:
        """Return the present id of the one group that has, or had, an id that starts with `prefix`."""
        current = self.current_ids(group)
        return expand_id(group.value, prefix, current, lambda id_: current[id_])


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
