"""The totals of a gap's outcomes that have left the window. They are kept by user, for `forget`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

import numpy as np
from msgspec import Struct, field

from openworld.operators.facts.member import Member
from openworld.operators.facts.verdict import Signal
from openworld.operators.state.users import User
from openworld.operators.window.verdicts import Judged
from openworld.schemas.base import digest
from openworld.schemas.time import Seconds

MAX_TALLIES = 1_024  # past this, further users' outcomes are counted as nobody's
MAX_SESSIONS = 2_048  # past this, further sessions are counted by a sketch,
_SKETCH_ERROR = 0.03  # to about this share
NOBODY = 0


class Tally(Struct, array_like=True, forbid_unknown_fields=True):
    count: int = 0
    first: Seconds = inf
    last: Seconds = -inf
    harm: float = 0.0  # the sum of the negative attributions
    signals: dict[Signal, int] = field(default_factory=dict)
    sessions: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, members: Sequence[Member]) -> "Tally":
        times = [member.time for member in members]
        return cls(
            len(members),
            min(times, default=inf),
            max(times, default=-inf),
            sum(min(member.attribution, 0.0) for member in members if member.attribution),
            Counter(signal for member in members for signal in member.signals),
            list({member.session: None for member in members}),
        )

    @classmethod
    def sum(cls, tallies: Sequence["Tally"]) -> "Tally":
        signals = Counter[Signal]()
        for each in tallies:
            signals.update(each.signals)
        return cls(
            sum(each.count for each in tallies),
            min((each.first for each in tallies), default=inf),
            max((each.last for each in tallies), default=-inf),
            sum(each.harm for each in tallies),
            dict(signals),
            list({session: None for each in tallies for session in each.sessions}),
        )


class Expired(Struct, forbid_unknown_fields=True):
    tallies: dict[tuple[int, Judged], Tally] = field(default_factory=dict)  # by user and verdict
    sketch: bytes = b""  # the registers of a HyperLogLog

    def among(self, verdicts: np.ndarray) -> list[Tally]:
        return [tally for (_, verdict), tally in self.tallies.items() if verdicts[verdict]]

    def count(self, verdicts: np.ndarray) -> int:
        return sum(tally.count for tally in self.among(verdicts))

    def add(self, members: Iterable[Member], cited: np.ndarray) -> None:
        """Sessions are kept only for the `cited` verdicts."""
        groups: dict[tuple[int, Judged], list[Member]] = {}
        for member in members:
            user = NOBODY if member.user_id is None else digest(member.user_id)
            groups.setdefault((user, Judged.of(member)), []).append(member)
        tallies = {key: Tally.of(group) for key, group in groups.items()}
        for (_, verdict), tally in tallies.items():
            tally.sessions = tally.sessions if cited[verdict] else []
        self.absorb(Expired(tallies))

    def absorb(self, other: "Expired") -> None:
        known = {session for tally in self.tallies.values() for session in tally.sessions}
        sketched = []
        for (user, verdict), tally in other.tallies.items():
            if len(known.union(tally.sessions)) > MAX_SESSIONS:
                sketched += [session for session in tally.sessions if session not in known]
                tally.sessions = [session for session in tally.sessions if session in known]
            known.update(tally.sessions)
            has_room = (user, verdict) in self.tallies or len(self.tallies) < MAX_TALLIES
            key = (user if has_room else NOBODY), verdict
            self.tallies[key] = Tally.sum([self.tallies.get(key, Tally()), tally])
        if sketched or other.sketch:
            sketch = _sketch([self, other])
            for session in sketched:
                sketch.update(str(session))
            self.sketch = bytes(sketch.buckets)

    def move(self, old: Judged, new: Judged, outcome: Tally) -> bool:
        """Count one outcome under another verdict. Return whether there was one."""
        for (user, verdict), tally in self.tallies.items():
            if verdict == old and tally.count and tally.first <= outcome.first <= tally.last:
                tally.count -= 1
                tally.signals = {signal: min(count, tally.count) for signal, count in tally.signals.items()}
                self.tallies[user, new] = Tally.sum([self.tallies.get((user, new), Tally()), outcome])
                return True
        return False

    def forget(self, user: User) -> None:
        self.tallies = {key: tally for key, tally in self.tallies.items() if key[0] not in user.digests}


def sketched_sessions(parts: Sequence[Expired]) -> int:
    return int(_sketch(parts).get()) if any(part.sketch for part in parts) else 0


def _sketch(parts: Sequence[Expired]) -> Any:
    from river.sketch import NUnique

    sketch = NUnique(_SKETCH_ERROR, seed=0)
    for registers in filter(None, (part.sketch for part in parts)):
        sketch.buckets = list(map(max, sketch.buckets, registers))
    return sketch
