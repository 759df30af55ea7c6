"""A fact is something that a run has or lacks."""

from typing import TypeAlias

from openworld.schemas.gap import CauseKind

Fact: TypeAlias = tuple[CauseKind, str]

FACT_LENGTH = 120  # characters, which bounds the state. The store keeps each outcome whole
