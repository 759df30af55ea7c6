"""Which length a context's vectors have. A few trial records must not decide that for good."""

from msgspec import Struct, field

from openworld.schemas.vector import Vector
from openworld.schemas.work import Work

SETTLED = 10  # outcomes of one length. By default fewer confirm no gap, so starting over loses none


class LengthChoice(Struct, forbid_unknown_fields=True):
    counts: dict[int, int] = field(default_factory=dict)  # outcomes by length, until one is settled
    background: Vector | None = None  # of the first text, kept until its length is the context's

    def settle(self, length: int) -> None:
        self.counts, self.background = {length: SETTLED}, None

    def changes(self, work: Work, current: int | None) -> bool:
        """Count an outcome, and tell whether its length replaces the `current` one.

        Until that is settled, it gives way to the model's, and to one that more outcomes have had.
        """
        assert work.vector is not None
        length = len(work.vector)
        current = current or length
        if self.counts.setdefault(current, 0) >= SETTLED:
            self.background = None
            return False
        if work.background is not None:
            self.background = work.background
        self.counts[length] = self.counts.get(length, 0) + 1
        return length != current and (work.embedded or self.counts[length] > self.counts[current])

    def background_for(self, length: int) -> Vector | None:
        return self.background if self.background is not None and len(self.background) == length else None
