"""Each time that a solution was in force, and what came of it."""

from openworld.flows.store import Reader
from openworld.operators.solutions.applied import helped
from openworld.operators.text.shares import percent
from openworld.schemas.base import Value
from openworld.schemas.events import SolutionWithdrawn, Stream
from openworld.schemas.gap import Gap
from openworld.schemas.solution import MarkOutOfScope, Solution


class Attempt(Value, frozen=True):
    solution: Solution  # as it was applied, with its effect
    helped: bool | None  # None while that cannot be told
    result: str


def attempts(reader: Reader, gap: Gap) -> tuple[Attempt, ...]:
    """Latest first. A gap lists only the last attempt of each solution, and its events have the others."""
    listed = [each for each in gap.solutions if each.effect]
    events = reader.latest_events([Stream.FEEDBACK], gap=gap) if listed else []
    ended = [each.solution for each in reversed(events) if isinstance(each, SolutionWithdrawn)]
    last = {(each.id, each.withdrawn_at, each.action) for each in listed}
    earlier = [each for each in ended if (each.id, each.withdrawn_at, each.action) not in last]
    return tuple(map(_attempt, [*listed, *earlier]))


def _attempt(solution: Solution) -> Attempt:
    effect, has_helped = solution.effect, helped(solution, recovered=False)
    if isinstance(solution.action, MarkOutOfScope):
        return Attempt(solution, None, "It is not meant to change the failure rate.")
    ended = solution.withdrawn_at is not None
    if effect is None or effect.rate_after is None:
        return Attempt(
            solution, None, f"No scored run {'came while it was applied' if ended else 'has come since'}."
        )
    fell = effect.rate_after < effect.rate_before
    verdict = {
        True: "It helped",
        False: "It helped little, if at all" if fell else "It did not help",
        None: "Too few runs to tell" if ended else "Too early to tell",
    }[has_helped]
    rates = f"{percent(effect.rate_before)} failed before, and {percent(effect.rate_after)} with it"
    return Attempt(solution, has_helped, f"{verdict}: {rates}.")
