"""Two runs side by side, step by step, and the point where they part."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from openworld.operators.behaviors.measures import called_by, measures_of_steps, meets
from openworld.schemas.base import Value
from openworld.schemas.behavior import Condition, Trait
from openworld.schemas.outcome import Step

_ONE_STEP_APART = (Trait.ARGUMENT, Trait.SIZE, Trait.EMPTY, Trait.RESULT, Trait.CALLS, Trait.BEFORE)


class Row(Value, frozen=True):
    """The place of a step in each run, from 0. None where a run has nothing to match the other's step."""

    failure: int | None
    success: int | None


def align(failure: Sequence[Step], success: Sequence[Step]) -> tuple[Row, ...]:
    matcher = SequenceMatcher(None, list(map(called_by, failure)), list(map(called_by, success)), False)
    stretches = (zip_longest(range(*code[1:3]), range(*code[3:])) for code in matcher.get_opcodes())
    return tuple(Row(*places) for stretch in stretches for places in stretch)


def mistaken_step(steps: Sequence[Step], conditions: Sequence[Condition]) -> int | None:
    """Return the step at which a run met the last condition that is about a call which it made."""
    made = [each for each in conditions if each.tool and not each.negated]
    if not (made and steps):
        return None
    if made[-1].trait is Trait.ENDS:
        return len(steps) - 1
    return next((n for n in range(len(steps)) if meets(measures_of_steps(steps[: n + 1]), made[-1:])), None)


def parting(
    rows: Sequence[Row],
    failure: Sequence[Step],
    success: Sequence[Step],
    mistake: Condition | None,
    blamed: int | None,
) -> int | None:
    """Return the row of the failure's mistake or, with none known, the first where they differ."""

    def differs(row: Row) -> bool:
        if row.failure is None or row.success is None:
            return True
        one, other = failure[row.failure], success[row.success]
        return called_by(one) != called_by(other) or bool(one.error) != bool(other.error)

    differing = [n for n, row in enumerate(rows) if differs(row)]
    at_blamed = [n for n, row in enumerate(rows) if blamed is not None and row.failure == blamed]
    if mistake is None or (mistake.trait in _ONE_STEP_APART and not mistake.negated):
        likely = at_blamed
    elif mistake.negated:
        skipped = {place for place, step in enumerate(success) if mistake.tool in called_by(step)}
        likely = [n for n in differing if rows[n].success in skipped]
    else:
        likely = [n for n in differing if at_blamed and n > at_blamed[0]]
    return next(iter([*likely, *differing]), None)
