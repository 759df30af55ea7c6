"""An applied solution: the learning that a person wrote, and the topic that it rules out."""

from openworld.schemas.gap import Gap, Kind, Status
from openworld.schemas.solution import CreateManualLearning, MarkOutOfScope

BLANK = "<the steps that the agent should take>."  # ends a draft
_UNWRITTEN = "take extra care, and tell the user plainly if the request cannot be completed."


def written(learning: CreateManualLearning, instructions: str | None) -> CreateManualLearning:
    """Fill in a draft's blank, or replace what was filled in before. The agent never gets a blank."""
    if when := learning.when:
        return CreateManualLearning(when + instructions, instructions, when) if instructions else learning
    opening = learning.draft.removesuffix(BLANK)
    if opening == learning.draft:
        opening = opening.removesuffix(learning.instructions or _UNWRITTEN)
    return CreateManualLearning(opening + (instructions or _UNWRITTEN), instructions)


def is_out_of_scope(gap: Gap) -> bool:
    """Marking dismisses the gap for good, so any other status brings the topic back into scope."""
    if gap.kind is not Kind.TOPIC:  # it has no requests of its own to turn away
        return False
    marked = any(each.applied_at and isinstance(each.action, MarkOutOfScope) for each in gap.solutions)
    return gap.out_of_scope_elsewhere or (marked and gap.status is Status.DISMISSED and gap.snooze is None)
