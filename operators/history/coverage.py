"""A context's scopes, the rows that each holds, and how often that makes each row expected to fail."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field

from openworld.operators.history.outcomes import NO_GROUP, NO_SCOPE, History, Rows
from openworld.operators.history.scope_index import ScopeIndex
from openworld.operators.history.scopes import Placed, Placer, Scope
from openworld.schemas.vector import unit


class CoverageState(Struct):
    scopes: dict[int, Scope] = field(default_factory=dict)  # keys are reused, so that they index arrays
    groups: int = 0  # given out


class Coverage:
    def __init__(self, state: CoverageState, history: History) -> None:
        self.scopes = state.scopes
        self.history = history
        self.merges: list[tuple[int, int]] = []  # (survivor, absorbed) groups, for the gaps to take
        self.changes = 0  # to its scopes, since it was loaded
        self._state = state
        self._columns = history.columns
        self._cached: ScopeIndex | None = None

    @property
    def placer(self) -> Placer:
        return self._index().placer

    @property
    def found(self) -> int:
        """How many groups are proven."""
        return self._index().found

    def changed(self, only: int | None = None) -> None:
        """Call after any change to a scope. It is quicker if told that `only` one has changed."""
        if not (only and self._cached and self._cached.follow(only)):
            self._cached = None
        self.changes += 1

    def new_group(self) -> int:
        self._state.groups += 1
        return self._state.groups

    def group_of(self, key: int) -> int:
        return NO_GROUP if key == NO_SCOPE else self.scopes[key].group

    def groups(self, rows: Rows | slice = slice(None), *, proven: bool = False) -> np.ndarray:
        index = self._index()
        return np.asarray((index.group * index.proven if proven else index.group)[self._columns.scope[rows]])

    def scopes_of(self, group: int) -> Iterator[tuple[int, Scope]]:
        return iter(self._index().by_group.get(group, ()))

    def rows(self, key: int) -> Rows:
        return np.flatnonzero(self._columns.scope == key)

    def rows_of(self, group: int) -> Rows:
        return np.flatnonzero((self.groups() == group) & (group != NO_GROUP))

    def explanations(self) -> np.ndarray:
        """Number the rows so that those with one number are expected to fail alike. 0 is unexplained."""
        index, scope = self._index(), self._columns.scope
        numbers = np.zeros(len(scope), np.int64)
        rows = np.flatnonzero((index.proven > 0)[scope])
        numbers[rows] = 2 * scope[rows] + (self._columns.order[rows] < index.onset[scope[rows]])
        return numbers

    def without(self, key: int, rows: Rows) -> np.ndarray:
        """Return the proven scopes that would hold these rows, were it not for this one."""
        return self._place(self.placer.among_proven(without=key), rows).scope

    def put(self, scope: Scope, key: int | None = None) -> int:
        """Add or replace a scope, and place again the rows that it affects."""
        c, history = self._columns, self.history
        key = key or next(key for key in range(1, len(self.scopes) + 2) if key not in self.scopes)
        self.scopes[key] = scope
        affected = (c.scope == key) | (c.nearest == key)
        if scope.centre is not None:
            near = history.likeness_to(scope.centre)
            nearer = scope.proven & (near > c.nearness) & (near >= history.chance)
            affected |= nearer | (near >= scope.radius)
        elif scope.trait:
            affected[history.rows_with(scope.trait)] = True
        else:
            affected |= c.order >= scope.onset
        self._reassign(key, np.flatnonzero(affected))
        return key

    def remove(self, key: int, heir: int = NO_GROUP) -> None:
        """If it was its group's last scope, that group merges into `heir`."""
        c, group = self._columns, self.scopes.pop(key).group
        c.locked[c.scope == key] = False
        self._reassign(key, np.flatnonzero((c.scope == key) | (c.nearest == key)))
        if heir not in (NO_GROUP, group) and not any(self.scopes_of(group)):
            self.merges.append((heir, group))

    def follow_likeness(self) -> None:
        for scope in self.scopes.values():
            if scope.anchor is not None:
                scope.centre = self.history.likeness.project(scope.anchor)
        self.changed()
        if self.scopes:
            placed = self._place(self.placer, np.arange(len(self.history)))
            self._columns.nearest[:], self._columns.nearness[:] = placed.nearest, placed.nearness

    def centre_on(self, scope: Scope, vectors: np.ndarray) -> None:
        scope.centre = unit(self.history.likeness.project(vectors).sum(axis=0, dtype=np.float64))
        scope.anchor = unit(vectors.sum(axis=0, dtype=np.float64))
        self.changed()

    def _reassign(self, key: int, rows: Rows) -> None:
        self.changed(only=key)
        c, placed = self._columns, self._place(self.placer, rows)
        c.scope[rows] = np.where(c.locked[rows], c.scope[rows], placed.scope)
        c.nearest[rows], c.nearness[rows] = placed.nearest, placed.nearness

    def _place(self, placer: Placer, rows: Rows) -> Placed:
        traits = [member.traits for member in self.history.members(rows)]
        return placer.place(self.history.points[rows], traits, self._columns.order[rows])

    def _index(self) -> ScopeIndex:
        if self._cached is None:
            self._cached = ScopeIndex(self.scopes, self.history.chance if self.scopes else 0)
        return self._cached
