"""The workflows and corrections that a context's solutions may cite, and the solutions that cite them."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from openworld.operators.facts.member import shares
from openworld.operators.solutions.case import Case, Suggestion
from openworld.operators.text.shares import percent
from openworld.schemas.gap import CauseKind
from openworld.schemas.pattern import Learned, Pattern, PatternType, Stance
from openworld.schemas.solution import AvoidTool, FollowPattern, Source
from openworld.schemas.vector import Matrix, on_grid

Hints: TypeAlias = dict[str, Learned]  # by pattern id

# A hypothesis ranks below every template, so it is listed only where there is room.
_CONFIDENCE = {Stance.HYPOTHESIS: 0.45, Stance.OBSERVED: 0.62, Stance.RECURRING: 0.72}


def nearest(hints: Iterable[Learned], vectors: Matrix) -> list[Pattern]:
    """Return the patterns on requests like these, best established first and then nearest."""
    if not len(vectors):
        return []
    centre = on_grid(vectors.mean(axis=0, dtype=np.float64))
    fits = ((float(np.frombuffer(each.vector, "<f2").astype(np.float32) @ centre), each) for each in hints)
    near = [(fit, each.pattern) for fit, each in fits if fit >= each.near]
    near.sort(key=lambda pair: (-_CONFIDENCE[pair[1].status], -pair[0], pair[1].id))
    return [pattern for _, pattern in near]


def from_hints(case: Case) -> list[Suggestion]:
    """One of each type at most, which leaves room for other kinds of solution."""
    workflows = [
        each for each in case.patterns if _is_usual(each) and not _already_followed(each.tools, case)
    ]
    corrections = [each for each in case.patterns if each.type is PatternType.CORRECTION]
    return [*_pitfalls(case)[:1], *map(_workflow, workflows[:1]), *map(_correction, corrections[:1])]


def _pitfalls(case: Case) -> list[Suggestion]:
    """A workflow's detour bears on a gap if most of the gap's failures took it too."""
    taken = shares(case.failures)
    return [
        Suggestion(
            AvoidTool(detour.tool, pattern.id),
            f'Check that "{detour.tool}" is needed before calling it: {percent(share)} of the failures '
            f"called it, and a workflow handles similar requests without it (pattern {pattern.id[:8]}).",
            _CONFIDENCE[Stance.RECURRING] + 0.07 * share,
            Source.PATTERN_ANALYSIS,
        )
        for pattern in case.patterns
        if (detour := pattern.detour) and (share := taken.get((CauseKind.TOOL, detour.tool), 0.0)) > 0.5
    ]


def _is_usual(pattern: Pattern) -> bool:
    """Steps that most successes did without are not what these requests need."""
    return bool(pattern.tools) and pattern.occurrences >= pattern.other_successes


def _already_followed(tools: Sequence[str], case: Case) -> bool:
    """Whether most failures called these same tools, so that they cannot be the cure."""
    steps = list(dict.fromkeys(tools))
    same = sum(
        [value for kind, value in each.facts if kind is CauseKind.TOOL] == steps for each in case.failures
    )
    return 2 * same > len(case.failures)


def _workflow(pattern: Pattern) -> Suggestion:
    description = (
        f"Follow the workflow {' → '.join(pattern.tools)}: it handled at least {pattern.occurrences} "
        f"similar requests well (pattern {pattern.id[:8]})."
    )
    action = FollowPattern(pattern.id, tools=pattern.tools)
    return Suggestion(action, description, _CONFIDENCE[pattern.status], Source.PATTERN_ANALYSIS)


def _correction(pattern: Pattern) -> Suggestion:
    claim = pattern.instance.claim
    advice = (
        "Apply this correction from the start"
        if pattern.general
        else "Check whether this holds for more users"
    )
    who = "several users accepted" if pattern.general else "a user accepted"
    description = (
        f'{advice}: on a similar request, {who} the answer after "{claim}" (pattern {pattern.id[:8]}).'
    )
    action = FollowPattern(pattern.id, correction=claim)
    return Suggestion(action, description, _CONFIDENCE[pattern.status], Source.PATTERN_ANALYSIS)
