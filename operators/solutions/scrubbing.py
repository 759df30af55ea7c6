"""Taking what a forgotten user may have said out of solutions that were suggested or applied earlier."""

from collections.abc import Sequence

from msgspec.structs import replace

from openworld.operators.solutions.applied import written
from openworld.schemas import solution as actions
from openworld.schemas.solution import Solution, Source

FORGOTTEN = "[forgotten]"


def quotes_another_gap(solution: Solution) -> bool:
    return solution.source is Source.USER_FEEDBACK


def scrubbed(solution: Solution, current: Sequence[Solution]) -> Solution:
    """Give a solution the wording that it has among `current`, or none. What a person wrote stays."""
    if same := next((each for each in current if each.id == solution.id), None):
        action = same.action
        if solution.effect and isinstance(action, actions.CreateManualLearning):
            action = written(action, getattr(solution.action, "instructions", None))
        return replace(solution, description=same.description, action=action, source=same.source)
    match action := solution.action:
        case actions.AddExamples():
            action = replace(action, examples=())
        case actions.CreateManualLearning():
            action = replace(action, draft=f"{FORGOTTEN} {action.instructions or ''}".rstrip(), when=None)
        case actions.FollowPattern():
            action = replace(action, correction=action.correction and FORGOTTEN)
        case actions.MarkOutOfScope():
            action = replace(action, reason=FORGOTTEN)
        case actions.FixError():
            action = replace(action, error=FORGOTTEN)
        case actions.ReviewChange() | actions.FixTool():
            action = replace(action, error=None)
    return replace(solution, description=FORGOTTEN, action=action)
