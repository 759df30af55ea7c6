"""Look scopes up without going through them all."""

from collections.abc import Mapping

import numpy as np

from openworld.operators.history.scopes import Placer, Scope


class ScopeIndex:
    """Only saves time, so it is not stored. The arrays are by scope key."""

    def __init__(self, scopes: Mapping[int, Scope], chance: float) -> None:
        self._scopes = scopes
        self.placer = Placer(scopes, chance)
        self.by_group: dict[int, list[tuple[int, Scope]]] = {}
        for key, scope in scopes.items():
            self.by_group.setdefault(scope.group, []).append((key, scope))
        self._table = np.zeros((3, max(scopes, default=0) + 2), np.int64)
        self._table[:, list(scopes)] = np.reshape([_entry(scope) for scope in scopes.values()], (-1, 3)).T
        self._show()

    def follow(self, key: int) -> bool:
        """Follow one scope that has come, changed or gone. Return False if it takes a new index."""
        if key >= len(self.group):
            return False
        scope, before = self._scopes.get(key), int(self.group[key])
        group = scope.group if scope else before
        if (before and before != group) or not self.placer.follow(key):
            return False
        # A new list, since a caller may be going through the old one.
        keys = dict.fromkeys([*(each for each, _ in self.by_group.pop(group, ())), key])
        if kept := [(each, self._scopes[each]) for each in keys if each in self._scopes]:
            self.by_group[group] = kept
        if key == len(self.group) - 1:
            self._table = np.pad(self._table, ((0, 0), (0, key)))
        self._table[:, key] = _entry(scope) if scope else 0
        self._show()
        return True

    def _show(self) -> None:
        self.group, self.proven, self.onset = self._table
        self.found = len(np.unique(self.group[self.proven > 0]))  # groups that are proven


def _entry(scope: Scope) -> tuple[int, bool, int]:
    return scope.group, scope.proven, scope.onset
