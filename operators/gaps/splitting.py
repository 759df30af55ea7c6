"""Split a gap, as a person asks: into the gaps that it was merged from, or else by meaning."""

from copy import deepcopy

import numpy as np
from msgspec.structs import replace

from openworld.operators.gaps.ledger import applying
from openworld.operators.gaps.ledger.counts import Counts
from openworld.operators.gaps.ledger.figures import Figures
from openworld.operators.gaps.ledger.ledger import Ledger
from openworld.operators.gaps.ledger.tracked import Part, TrackedGap
from openworld.operators.search.balls import REACH, centre_of
from openworld.operators.search.rule import Topic
from openworld.operators.solutions.ranking import identify
from openworld.operators.window.window import Mask
from openworld.schemas.errors import OpenworldError
from openworld.schemas.update import Group, Merge
from openworld.schemas.vector import Matrix, unit


def split(ledger: Ledger, gap: TrackedGap, outcome_ids: tuple[str, ...]) -> TrackedGap:
    """Return the new gap, which has no status yet. What was applied to a part goes with that part."""
    figures = ledger.figures(gap)
    rows = figures.cited
    ids = [member.outcome_id for member in ledger.window.members(rows)]
    if missing := [id_ for id_ in outcome_ids if id_ not in ids]:
        raise OpenworldError(f"outcome {missing[0]} is not among this gap's recent failures")
    named = np.isin(ids, outcome_ids)
    keys = set(ledger.window.part[rows[named]].tolist()) or {gap.keys[-1]}
    refusal = f"gap {gap.id} cannot be split that way, because it"
    if len(gap.parts) > 1 and len(keys) < len(gap.parts):
        leaving = [part for part in gap.parts if (part.key in keys) is not (gap.keys[0] in keys)]
        ledger.journal.changes.merges.extend(Merge(Group.GAP, part.id, leaving[0].id) for part in leaving)
    elif len(gap.parts) > 1:
        raise OpenworldError(f"{refusal} is made of merged gaps: name outcomes of only some")
    elif not gap.rule.topic or gap.rule.unscored:
        raise OpenworldError(f"{refusal} is no topic's failures")
    else:
        leaving = [_divide(ledger, figures, named)]

    new = replace(gap, parts=leaving, status=None, name=None, announced=[], quoted=deepcopy(gap.quoted))
    gap.parts = [part for part in gap.parts if part.key not in new.keys]
    new.applications = [
        replace(each, solution=replace(each.solution, id=identify(new.id, each.solution.action)))
        for each in gap.applications
        if not set(each.parts).isdisjoint(new.keys)
    ]
    gap.applications = [each for each in gap.applications if not set(each.parts).isdisjoint(gap.keys)]
    for each in new.applications:
        if not set(each.parts).isdisjoint(gap.keys):  # the outcomes that have left stay with the older id
            each.solution = replace(each.solution, effect=applying.effect(Counts(), Counts()))
    ledger.state.gaps.append(new)
    ledger.changed()
    return new


def _divide(ledger: Ledger, figures: Figures, named: Mask) -> Part:
    """Return a new part, of the named failures and their like or else of the smaller half."""
    window, gap, part, rows = ledger.window, figures.gap, figures.parts[0], figures.cited
    assert part.rule.topic
    if len(rows) < 2:
        raise OpenworldError("too few of this gap's failures are recent enough to be split")
    going = _two_means(window.point[rows], named)
    if going.all() or not going.any():
        raise OpenworldError("this gap's failures are too alike to be split that way")
    going = ~going if not named.any() and 2 * going.sum() > len(rows) else going

    new = ledger.new_part(part.rule, window.state.members[rows[going][0]].outcome_id)
    new.failing_rate, least = part.failing_rate, float(part.rule.topic.radii.min())
    centres = []
    for each, half in ((part, rows[~going]), (new, rows[going])):
        centre, alike = centre_of(window.point[half])
        radius = max(REACH * float(alike.mean()), least, window.chance)
        each.rule = replace(each.rule, topic=Topic.ball(centre, radius))
        centres.append(centre)
        if gap.confirmed_at is not None:
            first = min(member.time for member in window.members(half))
            is_as_old = each is part and (first <= gap.confirmed_at or part.expired.tallies)
            each.confirmed_at = gap.confirmed_at if is_as_old else max(ledger.journal.moment, first)
    # Every outcome of the whole goes to one of the parts. No other outcome moves.
    for column in (window.part, window.topic):
        own = np.flatnonzero(column == part.key)
        column[own[window.point[own] @ centres[1] > window.point[own] @ centres[0]]] = new.key
        column[rows] = np.where(going, new.key, part.key)
    for application in gap.applications:
        application.parts = [*application.parts, new.key]
    return new


def _two_means(points: Matrix, second: Mask) -> Mask:
    """Return which points are on the second side. Any that are given stay there."""
    side = second
    if not second.any():
        spread = points - points.mean(axis=0, dtype=np.float64)
        side = spread @ np.linalg.eigh(spread.T @ spread)[1][:, -1] > 1e-6  # along the principal axis
    for _ in range(3):
        if side.any() and not side.all():
            one, other = (unit(points[half].sum(axis=0, dtype=np.float64)) for half in (~side, side))
            side = (points @ other > points @ one) | second
    return side
