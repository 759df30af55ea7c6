"""The workflows and corrections that a context's solutions may cite, and the solutions that cite them."""

from collections.abc import Collection, Iterator
from typing import TypeAlias

import numpy as np

from openworld.operators.facts.member import shares
from openworld.operators.solutions.case import Case, Suggestion
from openworld.operators.solutions.findings import by_share
from openworld.operators.text.shares import percent
from openworld.schemas.gap import CauseKind
from openworld.schemas.pattern import Learned, Pattern, PatternType, Stance
from openworld.schemas.solution import AvoidTool, FollowPattern
from openworld.schemas.vector import Matrix, on_grid, stack

Hints: TypeAlias = dict[str, Learned]  # by pattern id

# A hypothesis ranks below every template, so it is listed only where there is room.
_CONFIDENCE = {Stance.HYPOTHESIS: 0.45, Stance.OBSERVED: 0.62, Stance.RECURRING: 0.72}


def nearest(hints: Collection[Learned], vectors: Matrix) -> list[Pattern]:
    """Return the patterns on requests like these, best established first and then nearest."""
    if not len(vectors):
        return []
    centre = on_grid(vectors.mean(axis=0, dtype=np.float64))
    fits = (stack([each.vector for each in hints], len(centre)) @ centre).tolist()
    near = [(fit, each.pattern) for fit, each in zip(fits, hints, strict=True) if fit >= each.near]
    near.sort(key=lambda pair: (-_CONFIDENCE[pair[1].status], -pair[0], pair[1].id))
    return [pattern for _, pattern in near]


def from_hints(case: Case) -> list[Suggestion]:
    """One of each kind at most, which leaves room for other solutions."""
    firsts = (next(find(case), None) for find in (_pitfalls, _workflows, _corrections))
    return list(filter(None, firsts))


def _pitfalls(case: Case) -> Iterator[Suggestion]:
    """A workflow's detour bears on a gap if most of the gap's failures took it too."""
    for pattern in case.patterns:
        detour = pattern.detour
        if detour and (share := shares(case.failures).get((CauseKind.TOOL, detour.tool), 0.0)) > 0.5:
            text = (
                f'Check that "{detour.tool}" is needed before calling it: {percent(share)} of the failures '
                f"called it, and a workflow handles similar requests without it (pattern {pattern.id[:8]})."
            )
            yield Suggestion(AvoidTool(detour.tool, pattern.id), text, by_share(share))


def _workflows(case: Case) -> Iterator[Suggestion]:
    """Steps are no cure if most successes did without them, or if most failures took them too."""
    for pattern in (each for each in case.patterns if each.tools):
        called = ([value for kind, value in each.facts if kind is CauseKind.TOOL] for each in case.failures)
        followed = list(called).count(list(dict.fromkeys(pattern.tools)))
        if pattern.occurrences >= pattern.other_successes and 2 * followed <= len(case.failures):
            text = (
                f"Follow the workflow {' → '.join(pattern.tools)}: it handled at least {pattern.occurrences} "
                f"similar requests well (pattern {pattern.id[:8]})."
            )
            yield Suggestion(FollowPattern(pattern.id, pattern.tools), text, _CONFIDENCE[pattern.status])


def _corrections(case: Case) -> Iterator[Suggestion]:
    for pattern in (each for each in case.patterns if each.type is PatternType.CORRECTION):
        claim = pattern.instance.claim
        advice = "Check whether this holds for more users: on a similar request, a user"
        if pattern.general:
            advice = "Apply this correction from the start: on a similar request, several users"
        text = f'{advice} accepted the answer after "{claim}" (pattern {pattern.id[:8]}).'
        yield Suggestion(FollowPattern(pattern.id, correction=claim), text, _CONFIDENCE[pattern.status])
