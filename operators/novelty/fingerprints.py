"""The kinds of request that the agent is known to handle."""

from collections.abc import Collection, Iterable, Mapping
from math import inf

import numpy as np
from msgspec import Struct, field, structs

from openworld.operators.facts.member import Member
from openworld.operators.journal import Journal
from openworld.operators.novelty.index import FingerprintIndex
from openworld.operators.state.salience import least_salient, salience
from openworld.operators.state.users import User
from openworld.operators.vectors.block import Block
from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.base import digest
from openworld.schemas.knowledge import Entry, Provenance, SharedFingerprint
from openworld.schemas.novelty import Fingerprint
from openworld.schemas.time import Seconds, utc
from openworld.schemas.vector import Vector, on_grid, pack, unpack

# This many failures take back a fingerprint that rests on one success, with no other near it.
FAILURES_TO_UNLEARN = 2
# Imported fingerprints are numbered from here, so that they count as older than any outcome.
IMPORTED = -(2**48)
# The index is built at each of these sizes, around the mean. Below the first, a scan is quicker.
INDEXED_AT = (32, 1_024)


class _Fingerprint(Struct, array_like=True, forbid_unknown_fields=True):
    id: str
    example: str
    user: int | None  # a digest
    learning_category: str | None
    first_seen: Seconds
    last_seen: Seconds
    value: float  # the best outcome value among its uses
    uses: int = 1
    failures: int = 0
    manual: bool = False
    elsewhere: dict[str, int] | None = None  # the part of `uses` that each other origin saw

    @property
    def is_one_success(self) -> bool:
        return self.uses == 1 and not self.manual


class FingerprintsState(Struct, forbid_unknown_fields=True):
    prints: dict[int, _Fingerprint] = field(default_factory=dict)  # by the number of the first outcome
    vectors: VectorTable = field(default_factory=VectorTable)
    imported: int = 0
    centre: np.ndarray | None = None  # of the index


class Fingerprints:
    def __init__(self, state: FingerprintsState, cap: int, journal: Journal) -> None:
        self.vectors = state.vectors
        self._state = state
        self._prints = state.prints
        self._cap = cap
        self._journal = journal
        self._changed: set[int] = set()
        self._amended: set[int] = set()  # those whose provenance has changed
        self._build_index(state.centre)

    def __len__(self) -> int:
        return len(self._prints)

    def expect(self, block: Block) -> None:
        if self._index:
            self._index.expect(block)

    def nearest(self, vector: Vector) -> Match | None:
        return (self._index or self.vectors).nearest(vector)

    def source(self, key: int) -> tuple[str, Seconds]:
        """Return a fingerprint's id, and since when it has been known. A person's mark has no start."""
        fingerprint = self._prints[key]
        return fingerprint.id, -inf if fingerprint.manual else fingerprint.first_seen

    def learn(
        self, member: Member, vector: Vector, match: Match | None, twin: float, *, manual: bool
    ) -> None:
        """Count a handled request. It shares the fingerprint that it matched, if that is within `twin`."""
        value = 1.0 if member.value is None else member.value
        if match is not None:
            used = self._prints[match.key]
            used.uses += 1
            used.last_seen = max(used.last_seen, member.time)
            used.learning_category = used.learning_category or member.learning_category
            self._changed.add(match.key)
            if match.distance <= twin:
                if value > used.value:
                    self._amended.add(match.key)
                used.manual, used.value = used.manual or manual, max(used.value, value)
                return

        id_ = self._journal.derive_id("fingerprint", member.number, member.outcome_id)
        user, time = None if member.user_id is None else digest(member.user_id), member.time
        new = _Fingerprint(id_, member.text, user, member.learning_category, time, time, value, manual=manual)
        self._add(member.number, new, vector)
        if manual:  # its mark may have just been undone
            self._journal.unremove(id_)
        if len(self) > self._cap:
            self._evict()

    def count_failure(self, key: int, radius: float) -> None:
        """Note a failure that matched `key`: a lone success does not make a failing topic known."""
        fingerprint = self._prints[key]
        fingerprint.failures += 1
        is_doubted = fingerprint.failures >= FAILURES_TO_UNLEARN and fingerprint.is_one_success
        if is_doubted and set(self.vectors.within(self.vectors[key], radius, 2)) <= {key}:
            self._remove([key])

    def unlearn(self, member: Member) -> None:
        """Take back the fingerprint that rests on this success alone, if there is one."""
        fingerprint = self._prints.get(member.number)
        if fingerprint and fingerprint.is_one_success:
            self._remove([member.number])

    def manual_keys(self) -> set[int]:
        return {key for key, fingerprint in self._prints.items() if fingerprint.manual}

    def unmark(self, keys: Iterable[int], made_from: Collection[int]) -> None:
        """Take back a person's mark: those that were made from these outcomes go, and the others stay."""
        for key in filter(self._prints.__contains__, keys):
            if key in made_from:
                self._remove([key])
            else:
                self._prints[key].manual = False
                self._changed.add(key)

    def forget(self, user: User) -> None:
        """A fingerprint is its first user's text and vector, whoever else has matched it."""
        if theirs := [key for key, each in self._prints.items() if each.user in user.digests]:
            self._remove(theirs)
            self._build_index()  # their vectors were part of its centre

    def latest_of(self, user: User) -> Seconds:
        return max(
            (each.first_seen for each in self._prints.values() if each.user in user.digests), default=0
        )

    def shared(self, origin: str) -> dict[str, SharedFingerprint]:
        """Return them as other deployments know them. `origin` is this one's."""
        return {each.key: each for each in (self._shared(key, origin) for key in self._prints)}

    def adopt(self, merged: Mapping[str, SharedFingerprint], origin: str) -> None:
        """Hold these and no others, or the most salient of them if they pass the cap."""
        keys = {self._shared(key, origin).key: key for key in self._prints}

        def rank(name: str) -> tuple[bool, bool, float]:
            each = merged[name]
            marked_here = name in keys and self._prints[keys[name]].manual
            return marked_here, each.manual, salience(sum(each.uses.values()), each.last_seen, each.value)

        ranks = sorted(((rank(name), name) for name in merged), reverse=True)
        kept = {name for place, (ranked, name) in enumerate(ranks) if place < self._cap or ranked[0]}
        self._remove([keys[name] for name in sorted(keys.keys() - kept)])
        gone = set(self._journal.changes.removed)
        for name in sorted(kept, key=lambda name: (merged[name].first_seen, name)):
            self._adopt(keys.get(name), merged[name], origin)
        if back := gone & kept:  # they went earlier in this same update
            self._journal.unremove(back)

    def provenances(self, *, everything: bool) -> dict[str, Entry]:
        keys = sorted(self._prints if everything else self._amended)
        self._amended.clear()
        return {self._prints[key].id: _provenance(self._prints[key]) for key in keys}

    def changed(self, *, everything: bool) -> list[Fingerprint]:
        keys = sorted(self._prints if everything else self._changed)
        self._changed.clear()
        return [self._view(self._prints[key]) for key in keys]

    def _shared(self, key: int, origin: str) -> SharedFingerprint:
        fingerprint, vector = self._prints[key], pack(self.vectors[key])
        return _provenance(fingerprint).share(self._view(fingerprint), vector, origin)

    def _add(self, key: int, fingerprint: _Fingerprint, vector: Vector) -> None:
        self._prints[key] = fingerprint
        self.vectors.put(key, vector)
        self._changed.add(key)
        self._amended.add(key)
        if len(self) in INDEXED_AT:
            self._build_index()
        elif self._index:
            self._index.added(vector)

    def _build_index(self, centre: Vector | None = None) -> None:
        if centre is None and len(self) >= INDEXED_AT[0]:
            centre = on_grid(self.vectors.matrix.mean(axis=0, dtype=np.float64))
        self._state.centre = centre
        self._index = None if centre is None else FingerprintIndex(self.vectors, centre)

    def _adopt(self, key: int | None, merged: SharedFingerprint, origin: str) -> None:
        if key is None:
            self._state.imported += 1
            key, seen = IMPORTED + self._state.imported, merged.first_seen
            new = _Fingerprint(merged.key, merged.example, merged.user, None, seen, seen, merged.value)
            self._add(key, new, unpack(merged.vector))
        old = self._prints[key]
        self._prints[key] = structs.replace(
            old,
            learning_category=merged.learning_category,
            last_seen=merged.last_seen,
            value=merged.value,
            uses=sum(merged.uses.values()),
            manual=merged.manual,
            elsewhere={other: uses for other, uses in merged.uses.items() if other != origin} or None,
        )
        if self._prints[key] != old:
            self._changed.add(key)
            self._amended.add(key)

    def _evict(self) -> None:
        now, prints = self._journal.now, self._prints.items()
        ranks = {key: salience(p.uses, min(p.last_seen, now), p.value) for key, p in prints if not p.manual}
        self._remove(least_salient(ranks, len(self), self._cap))

    def _remove(self, keys: list[int]) -> None:
        for key in keys:
            self._journal.changes.removed.append(self._prints.pop(key).id)
            row = self.vectors.remove(key)
            if self._index:
                self._index.removed(row)
        self._changed.difference_update(keys)
        self._amended.difference_update(keys)

    def _view(self, fingerprint: _Fingerprint) -> Fingerprint:
        return Fingerprint(
            id=fingerprint.id,
            context_hash=self._journal.context_hash,
            example=fingerprint.example,
            learning_category=fingerprint.learning_category,
            use_count=fingerprint.uses,
            manual=fingerprint.manual,
            first_seen=utc(fingerprint.first_seen),
            last_seen=utc(fingerprint.last_seen),
        )


def _provenance(fingerprint: _Fingerprint) -> Provenance:
    return Provenance(
        fingerprint.user, fingerprint.first_seen, fingerprint.value, fingerprint.elsewhere or {}
    )
