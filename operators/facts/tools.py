"""The tools that a run called."""

from collections.abc import Iterator

from openworld.operators.facts.fact import Fact
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import Outcome

MAX_TOOLS = 16  # besides those that gave an error


def facts(outcome: Outcome) -> Iterator[Fact]:
    called = list(dict.fromkeys(outcome.tools or ()))[:MAX_TOOLS]
    erred = list(dict.fromkeys(step.tool for step in outcome.steps or () if step.error and step.tool))
    yield from ((CauseKind.TOOL, tool) for tool in (*called, *erred[-MAX_TOOLS:]))
