"""Count distinct sessions in bounded memory."""

from msgspec import Struct, field

MIN_SESSIONS = 3  # that a gap must come from, so that one person cannot make it
EXACT = 2_048  # past this many sessions the count is an estimate, good to about 3%


class Sessions(Struct):
    """Counts outcomes per session digest. When full, it keeps to a half of the digests, then a quarter."""

    outcomes: dict[int, int] = field(default_factory=dict)
    one_in: int = 1

    def __len__(self) -> int:
        return len(self.outcomes) * self.one_in

    def add(self, session: int, outcomes: int = 1) -> None:
        if session % self.one_in == 0:
            self.outcomes[session] = self.outcomes_in(session) + outcomes
            if len(self.outcomes) > EXACT:
                self._thin(self.one_in * 2)

    def outcomes_in(self, session: int) -> int:
        return self.outcomes.get(session, 0)

    def remove(self, session: int) -> None:
        if self.outcomes_in(session) > 1:
            self.outcomes[session] -= 1
        else:
            self.outcomes.pop(session, None)

    def absorb(self, other: "Sessions") -> None:
        self._thin(max(self.one_in, other.one_in))
        for session, outcomes in other.outcomes.items():
            self.add(session, outcomes)

    def _thin(self, one_in: int) -> None:
        self.one_in = one_in
        self.outcomes = {session: n for session, n in self.outcomes.items() if session % one_in == 0}
