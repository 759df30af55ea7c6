"""What successful outcomes on similar requests did differently."""

from collections.abc import Callable

from openworld.operators.facts.member import shares
from openworld.operators.search.evidence import wilson
from openworld.operators.solutions.case import Case, Suggestion
from openworld.operators.text.shares import percent
from openworld.schemas.gap import Category, CauseKind
from openworld.schemas.solution import Action, AdjustStrategy, DisableLearning, Source, UseLearning, UseTool

MIN_SUCCESSES = 3  # that did the same thing
MIN_CONTRAST = 0.3  # between its share of the successes and of the failures

ACTIONS: dict[CauseKind, Callable[[str], Action]] = {
    CauseKind.STRATEGY: AdjustStrategy,
    CauseKind.LEARNING: UseLearning,
    CauseKind.TOOL: UseTool,
}


def from_patterns(case: Case) -> list[Suggestion]:
    among_failures, total = shares(case.like_failures), len(case.successes)
    suggestions = []
    for (kind, value), share in shares(case.successes).items():
        count, failing_share = round(share * total), among_failures.get((kind, value), 0.0)
        if kind in ACTIONS and count >= MIN_SUCCESSES and share - failing_share >= MIN_CONTRAST:
            confidence = _confidence(count, total, failing_share)
            description = (
                f'Use the {kind} "{value}": {count} of {total} similar successes did, '
                f"against {percent(failing_share)} of the failures."
            )
            suggestions.append(
                Suggestion(ACTIONS[kind](value), description, confidence, Source.PATTERN_ANALYSIS)
            )
    return suggestions + _learning_to_drop(case)


def _learning_to_drop(case: Case) -> list[Suggestion]:
    """Name a learning that the failures had and the successes lacked, unless a template already does."""
    learning = case.cause(CauseKind.LEARNING)
    if (
        learning is None
        or len(case.successes) < MIN_SUCCESSES
        or case.gap.category is Category.NEGATIVE_IMPACT
    ):
        return []
    fact, total = (CauseKind.LEARNING, learning), len(case.successes)
    without, failing_share = (
        1 - shares(case.successes).get(fact, 0.0),
        1 - shares(case.like_failures).get(fact, 0.0),
    )
    if without - failing_share < MIN_CONTRAST:
        return []
    count = round(without * total)
    description = f'Disable the learning "{learning}": {count} of {total} similar successes did without it.'
    confidence = _confidence(count, total, failing_share)
    return [Suggestion(DisableLearning(learning), description, confidence, Source.PATTERN_ANALYSIS)]


def _confidence(count: int, total: int, failing_share: float) -> float:
    """From 0.5 up, by the contrast that this many successes can vouch for."""
    return 0.5 + 0.35 * max(0.0, wilson(count, total)[0] - failing_share)
