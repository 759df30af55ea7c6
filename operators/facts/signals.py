"""The signs of failure that a run shows."""

from collections.abc import Iterator

from openworld.operators.facts.fact import Fact
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import Outcome


def facts(outcome: Outcome) -> Iterator[Fact]:
    return ((CauseKind.SIGNAL, signal.value) for signal in outcome.signals or ())
