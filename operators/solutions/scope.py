"""Whether a person has ruled a gap's topic out of scope."""

from openworld.schemas.gap import Gap, Kind, Status
from openworld.schemas.solution import MarkOutOfScope


def is_out_of_scope(gap: Gap) -> bool:
    """Marking dismisses the gap for good, so any other status brings the topic back into scope."""
    if gap.kind is not Kind.TOPIC:  # it has no requests of its own to turn away
        return False
    marked = any(each.applied_at and isinstance(each.action, MarkOutOfScope) for each in gap.solutions)
    return gap.out_of_scope_elsewhere or (marked and gap.status is Status.DISMISSED and gap.snooze is None)
