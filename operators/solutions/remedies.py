"""What people applied to similar gaps, and what came of it."""

from collections.abc import Sequence

from msgspec.structs import astuple

from openworld.operators.solutions.case import Case, Remedy, Suggestion
from openworld.operators.solutions.patterns import ACTIONS
from openworld.schemas.solution import Action, Source


def from_remedies(case: Case, own: Sequence[Suggestion]) -> list[Suggestion]:
    return [
        Suggestion(
            action,
            f"{advice} After this, {_subject(remedy)} {remedy.result}.",
            0.8 + 0.1 * remedy.likeness,  # above any template: it has worked in this context
            Source.USER_FEEDBACK,
        )
        for remedy in case.remedies
        if remedy.helped
        for action, advice in _carried_over(remedy.action, case, own)
    ]


def tried_in_vain(case: Case, own: Sequence[Suggestion]) -> set[Action]:
    failed = (remedy for remedy in case.remedies if not remedy.helped)
    return {action for remedy in failed for action, _ in _carried_over(remedy.action, case, own)}


def _subject(remedy: Remedy) -> str:
    return "a similar gap elsewhere" if remedy.title is None else f'the similar gap "{remedy.title}"'


def _carried_over(action: Action, case: Case, own: Sequence[Suggestion]) -> list[tuple[Action, str]]:
    """A strategy, learning or tool carries over unless it is what fails here. The rest is filled anew."""
    for kind, use in ACTIONS.items():
        if type(action) is use:
            (value,) = astuple(action)
            return [] if value == case.usual(kind) else [(action, f'Use the {kind} "{value}".')]
    return [(t.action, t.description) for t in own if type(t.action) is type(action)]
