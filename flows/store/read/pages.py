"""Runs a query for one value, all of its rows, or one page of them."""

from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Executable, Select, func, select

from openworld.schemas.base import Value

FETCH_ROWS = 1_000  # held at once by a query that streams

_Item = TypeVar("_Item")
_Other = TypeVar("_Other")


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
