"""Gather suggestions from every source, and keep the best."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import astuple

from openworld.operators.solutions.case import Case, Remedy, Suggestion
from openworld.operators.solutions.findings import USE, from_behavior, from_failures, from_successes
from openworld.operators.solutions.hints import from_hints
from openworld.operators.solutions.templates import from_templates
from openworld.schemas import solution as actions
from openworld.schemas.base import derive_id
from openworld.schemas.config import SolutionsConfig
from openworld.schemas.solution import Action, Solution, Source

AGREEMENT = 0.1  # added once to an action that more than one source suggests
IN_VAIN = 0.25  # taken once off an action that did not help a similar gap
CEILING = 0.95

# A gap has one of each of these at most, whose arguments follow its evidence.
_ONE_PER_GAP = (
    actions.AddExamples,
    actions.AdjustConfidence,
    actions.CreateManualLearning,
    actions.MarkOutOfScope,
    actions.ReviewChange,
)


def suggest(case: Case, config: SolutionsConfig) -> tuple[Solution, ...]:
    is_analysed = config.pattern_analysis_enabled
    own = [*from_behavior(case), *(from_failures(case) if is_analysed else ()), *from_templates(case)]
    learned = [*from_successes(case), *from_hints(case)] if is_analysed else []
    cures = [each for remedy in case.remedies if remedy.helped for each in _carried_over(remedy, case, own)]
    failed = (remedy for remedy in case.remedies if not remedy.helped)
    in_vain = {each.action for remedy in failed for each in _carried_over(remedy, case, own)}
    return rank(case.gap.id, [*own, *learned, *cures], config.max_solutions, in_vain)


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
    match action:
        case actions.FollowPattern():
            return derive_id(gap_id, action.pattern_id)
        case actions.FixTool() | actions.FixError():
            return derive_id(gap_id, action.error, getattr(action, "tool", None))
    return derive_id(gap_id, action.__struct_config__.tag if isinstance(action, _ONE_PER_GAP) else action)


def _carried_over(remedy: Remedy, case: Case, own: Sequence[Suggestion]) -> Iterator[Suggestion]:
    """Suggest here what was applied to a similar gap.

    A strategy, learning or tool carries over unless it is what fails here. Any other action is filled anew.
    """
    if kind := next((kind for kind, use in USE.items() if type(remedy.action) is use), None):
        (value,) = astuple(remedy.action)
        advised = [] if value == case.usual(kind) else [(remedy.action, f'Use the {kind} "{value}".')]
    else:
        advised = [(s.action, s.description) for s in own if type(s.action) is type(remedy.action)]
    where = "a similar gap elsewhere" if remedy.title is None else f'the similar gap "{remedy.title}"'
    confidence = 0.8 + 0.1 * remedy.likeness  # above any template: it has worked in this context
    for action, advice in advised:
        text = f"{advice} After this, {where} {remedy.result}."
        yield Suggestion(action, text, confidence, Source.USER_FEEDBACK)
