"""A run as it happened: what was said and what was called, in one order."""

from collections.abc import Iterator, Sequence

from openworld.schemas.outcome import Role, Step, Turn


def transcript(
    request: str, turns: Sequence[Turn], steps: Sequence[Step], response: str | None
) -> Iterator[Turn | tuple[int, Step]]:
    """Yield turns, and steps with their places. The request and the answer stand in for missing turns."""
    said = list(turns)
    if not any(turn.role is Role.USER for turn in said):
        said.insert(0, Turn(Role.USER, request))
    if response is not None and not any(turn.role is Role.ASSISTANT for turn in said):
        said.append(Turn(Role.ASSISTANT, response, len(steps)))
    done = 0
    for turn in said:
        yield from enumerate(steps[done : turn.steps_before], done)
        done = max(done, turn.steps_before)
        yield turn
    yield from enumerate(steps[done:], done)
