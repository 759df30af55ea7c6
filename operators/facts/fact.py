"""A fact is something that a run has or lacks. Its topic depends on its context, and is not here."""

from collections.abc import Iterator
from itertools import islice
from typing import TypeAlias

from openworld.operators.text.errors.masking import error_template
from openworld.operators.text.languages import is_foreign, language_of
from openworld.operators.text.words import shorten
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import MAX_ATTRIBUTES, Outcome

Fact: TypeAlias = tuple[CauseKind, str]

FACT_LENGTH = 120  # characters, which bounds the state. The store keeps each outcome whole
MAX_STEP_ERRORS = 8
MAX_TOOLS = 16  # besides those that gave an error


def facts_of(outcome: Outcome) -> tuple[Fact, ...]:
    return tuple({(kind, shorten(value, FACT_LENGTH)): None for kind, value in _facts(outcome) if value})


def step_errors(outcome: Outcome) -> list[tuple[str, str | None]]:
    """Return the last few different errors that steps met, each with its tool."""
    if not outcome.steps:
        return []
    met = dict.fromkeys(
        (shorten(error_template(step.error), FACT_LENGTH), step.tool and shorten(step.tool, FACT_LENGTH))
        for step in outcome.steps
        if step.error
    )
    return [(error, tool) for error, tool in met if error][-MAX_STEP_ERRORS:]


def language_attribute(outcome: Outcome) -> str | None:
    """Return the language of a request that is not in English, unless the run names one itself."""
    if "language" not in (outcome.attributes or ()) and is_foreign(outcome.text):
        return f"language={language_of(outcome.text)}"
    return None


def _facts(outcome: Outcome) -> Iterator[Fact]:
    """A new kind of fact needs only a line here. Errors are without their ids and numbers."""
    if outcome.error:
        yield CauseKind.ERROR, error_template(outcome.error)
    for error, _ in step_errors(outcome):
        yield CauseKind.ERROR, error
    if outcome.tools or outcome.steps:
        called = list(dict.fromkeys(outcome.tools or ()))[:MAX_TOOLS]
        erred = list(dict.fromkeys(step.tool for step in outcome.steps or () if step.error and step.tool))
        yield from ((CauseKind.TOOL, tool) for tool in (*called, *erred[-MAX_TOOLS:]))
    if outcome.release:
        yield CauseKind.RELEASE, outcome.release
    if outcome.strategy:
        yield CauseKind.STRATEGY, outcome.strategy
    if outcome.learning and outcome.learning.id:
        yield CauseKind.LEARNING, outcome.learning.id
    for key, value in islice(outcome.attributes.items(), MAX_ATTRIBUTES) if outcome.attributes else ():
        yield CauseKind.ATTRIBUTE, f"{key}={value}"
    if language := language_attribute(outcome):
        yield CauseKind.ATTRIBUTE, language
    for signal in outcome.signals or ():
        yield CauseKind.SIGNAL, signal.value
