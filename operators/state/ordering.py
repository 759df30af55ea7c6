"""Taking a context's items in the order of their admission, whichever worker embedded them."""

from collections.abc import Iterable, Iterator

from openworld.operators.state.snapshots import DamagedSnapshotError
from openworld.schemas.work import Work


class Turns:
    def __init__(self, last: int) -> None:
        self._last = last
        self._early: dict[int, Work] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._early)

    def due(self, batch: Iterable[Work]) -> Iterator[Work]:
        """Yield the items whose turn has come, and hold the rest for a later batch."""
        self._early.update((work.turn, work) for work in batch)
        while work := self._early.pop(self._last + 1, None):
            self._last = work.turn
            yield work

    def end_epoch(self) -> None:
        """Every item has had its turn by now, unless the steps resumed from different points."""
        if self._early:
            raise DamagedSnapshotError("a snapshot of a context is missing, or older than its others")
