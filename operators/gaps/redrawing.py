"""Merge and split groups for good, as a person asks."""

import numpy as np

from openworld.operators.candidates.topics import REACH, centre_of, two_means
from openworld.operators.gaps.groups import Groups
from openworld.operators.history.outcomes import NO_GROUP, Rows
from openworld.operators.history.scopes import Scope
from openworld.schemas.errors import OpenworldError


def unite(groups: Groups, group: int, other: int) -> None:
    """The caller merges their gaps."""
    for scope in (*groups.scopes(group), *groups.scopes(other)):
        scope.group, scope.settled, scope.pinned = group, True, True
    groups.coverage.changed()
    if other != NO_GROUP:
        groups.rename(other, group)


def divide(groups: Groups, group: int, outcome_ids: tuple[str, ...]) -> int:
    """Return a new group, of the named failures and their like or else of the lesser half."""
    history, coverage = groups.history, groups.coverage
    halves, old = _halves(groups, group, outcome_ids), groups.scopes(group)
    rows, new = coverage.rows_of(group), coverage.new_group()
    placed = history.columns.scope.copy()
    for key, _ in coverage.scopes_of(group):
        coverage.remove(key)
    keys, centres = [], []
    for owner, failures in zip((group, new), halves, strict=True):
        cohesion = float(centre_of(history.points[failures])[1].mean())
        scope = Scope(
            group=owner,
            radius=max(REACH * cohesion, min(each.radius for each in old), history.chance),
            onset=min(each.onset for each in old),
            proven_at=max((each.proven_at for each in old if each.proven_at), default=None),
            rate=max(each.rate for each in old),
            settled=True,
            pinned=True,
        )
        coverage.centre_on(scope, history.vectors(failures))
        keys.append(coverage.put(scope))
        centres.append(scope.centre)
    # Every outcome of the whole goes to one of the parts, and stays there. No other outcome moves.
    history.columns.scope[:] = placed
    history.columns.scope[rows] = np.array(keys)[(history.points[rows] @ np.array(centres).T).argmax(axis=1)]
    for key, failures in zip(keys, halves, strict=True):
        history.columns.scope[failures] = key
    history.columns.locked[rows] = True
    groups.report()
    return new


def _halves(groups: Groups, group: int, outcome_ids: tuple[str, ...]) -> tuple[Rows, Rows]:
    rows = groups.failures_of(group)
    ids = [member.outcome_id for member in groups.history.members(rows)]
    if missing := [id_ for id_ in outcome_ids if id_ not in ids]:
        raise OpenworldError(f"outcome {missing[0]} is not among this gap's recent failures")
    if len(rows) < 2:
        raise OpenworldError("too few of this gap's failures are recent enough to be split")
    going = two_means(groups.history.points[rows], np.isin(ids, outcome_ids) if outcome_ids else None)
    if going.all() or not going.any():
        raise OpenworldError("this gap's failures are too alike to be split that way")
    if not outcome_ids and 2 * going.sum() > len(rows):
        going = ~going
    return rows[~going], rows[going]
