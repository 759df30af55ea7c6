"""Gather suggestions from every source, and keep the best."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from openworld.operators.solutions.behaviors import from_behavior
from openworld.operators.solutions.case import Case, Suggestion
from openworld.operators.solutions.findings import from_findings
from openworld.operators.solutions.hints import from_hints
from openworld.operators.solutions.patterns import ACTIONS, from_patterns
from openworld.operators.solutions.remedies import from_remedies, tried_in_vain
from openworld.operators.solutions.templates import from_templates
from openworld.schemas.base import derive_id
from openworld.schemas.config import SolutionsConfig
from openworld.schemas.solution import (
    Action,
    AvoidTool,
    DisableLearning,
    FixError,
    FixTool,
    FollowPattern,
    ReviewRelease,
    Solution,
    UseAttribute,
)

AGREEMENT = 0.1  # added once to an action that more than one source suggests
IN_VAIN = 0.25  # taken once off an action that did not help a similar gap
CEILING = 0.95


def suggest(case: Case, config: SolutionsConfig) -> tuple[Solution, ...]:
    findings = from_findings(case) if config.pattern_analysis_enabled else []
    own = [*from_behavior(case), *findings, *from_templates(case)]
    patterns = from_patterns(case) + from_hints(case) if config.pattern_analysis_enabled else []
    suggestions = [*own, *patterns, *from_remedies(case, own)]
    return rank(case.gap.id, suggestions, config.max_solutions, tried_in_vain(case, own))


def with_applied(
    ranked: Sequence[Solution], applied: Sequence[Solution], most: int, withdrawn: Sequence[Solution] = ()
) -> tuple[Solution, ...]:
    """An applied solution stays listed as it was applied, in the place of the weakest of the rest.

    A withdrawn one stays listed with its result, and takes no other's place.
    """
    if not (applied or withdrawn):
        return tuple(ranked[:most])
    # By action, not by id: a merge brings what was applied under another gap's ids.
    latest = {identify("", each.action): each for each in sorted(applied, key=lambda s: s.applied_at or 0)}
    rest = [each for each in ranked if identify("", each.action) not in latest][: max(0, most - len(latest))]
    others = {identify("", each.action): each for each in (*rest, *withdrawn)}
    listed = [*latest.values(), *(each for action, each in others.items() if action not in latest)]
    return tuple(sorted(listed, key=lambda solution: -solution.confidence))


def rank(
    gap_id: str, suggestions: Iterable[Suggestion], most: int, in_vain: Collection[Action] = ()
) -> tuple[Solution, ...]:
    """Merge suggestions of one action, settle each final confidence, and only then cut to `most`."""
    by_id: defaultdict[str, list[Suggestion]] = defaultdict(list)
    for suggestion in suggestions:
        by_id[identify(gap_id, suggestion.action)].append(suggestion)

    solutions = []
    for id_, alike in by_id.items():
        best = max(alike, key=lambda suggestion: suggestion.confidence)
        boost = AGREEMENT if len({suggestion.source for suggestion in alike}) > 1 else 0.0
        boost -= IN_VAIN if best.action in in_vain else 0.0
        solutions.append(
            Solution(
                id=id_,
                description=best.description,
                action=best.action,
                confidence=round(min(best.confidence + boost, CEILING), 2),
                source=best.source,
            )
        )
    return tuple(sorted(solutions, key=lambda solution: -solution.confidence)[:most])


def identify(gap_id: str, action: Action) -> str:
    """An id outlasts new wording, so that it can still be applied. It changes with what is acted on."""
    if isinstance(action, FollowPattern):
        return derive_id(gap_id, action.pattern_id)
    if isinstance(action, FixTool | FixError):
        return derive_id(gap_id, action.error, action.tool if isinstance(action, FixTool) else None)
    names_something = type(action) in (
        *ACTIONS.values(),
        DisableLearning,
        ReviewRelease,
        UseAttribute,
        AvoidTool,
    )
    return derive_id(gap_id, action if names_something else action.__struct_config__.tag)
