"""What a run was set up with: its release, strategy, learning and attributes."""

from collections.abc import Iterator
from itertools import islice

from openworld.operators.facts.fact import Fact
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import MAX_ATTRIBUTES, Outcome


def facts(outcome: Outcome) -> Iterator[Fact]:
    if outcome.release:
        yield CauseKind.RELEASE, outcome.release
    if outcome.strategy:
        yield CauseKind.STRATEGY, outcome.strategy
    if outcome.learning and outcome.learning.id:
        yield CauseKind.LEARNING, outcome.learning.id
    for key, value in islice((outcome.attributes or {}).items(), MAX_ATTRIBUTES):
        yield CauseKind.ATTRIBUTE, f"{key}={value}"
