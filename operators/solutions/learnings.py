"""A manual learning: detection drafts when it holds, and a person writes what the agent should do."""

from openworld.schemas.solution import CreateManualLearning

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
