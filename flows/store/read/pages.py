"""One page of a list."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from openworld.schemas.base import Value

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
