"""The errors that a run met, without their ids and numbers."""

from collections.abc import Iterator

from openworld.operators.facts.fact import FACT_LENGTH, Fact
from openworld.operators.text.errors.masking import error_template
from openworld.operators.text.words import shorten
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import Outcome

MAX_STEP_ERRORS = 8


def facts(outcome: Outcome) -> Iterator[Fact]:
    if outcome.error:
        yield CauseKind.ERROR, error_template(outcome.error)
    yield from ((CauseKind.ERROR, error) for error, _ in of_steps(outcome))


def of_steps(outcome: Outcome) -> list[tuple[str, str | None]]:
    """Return the last few different errors that steps met, each with its tool."""
    met = dict.fromkeys(
        (shorten(error_template(step.error), FACT_LENGTH), step.tool and shorten(step.tool, FACT_LENGTH))
        for step in outcome.steps or ()
        if step.error
    )
    return [(error, tool) for error, tool in met if error][-MAX_STEP_ERRORS:]
