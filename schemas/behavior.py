"""What an agent did in a run, as conditions that a gap can be made of."""

from enum import StrEnum
from typing import NamedTuple

from openworld.schemas.base import Value


class Trait(StrEnum):
    CALLS = "calls"  # how often it calls `tool`
    BEFORE = "before"  # it first calls `tool`, and only later the tool in `detail`
    ARGUMENT = "argument"  # it calls `tool` with a `detail` such as country=DE
    SIZE = "size"  # the largest number that it gives `tool` for the argument in `detail`
    EMPTY = "empty"  # `tool` returns nothing
    RESULT = "result"  # `tool` returns a `detail` such as denied, or status=denied
    ENDS = "ends"  # its last call is of `tool`
    LENGTH = "length"  # how many steps, turns, tokens or seconds it takes. `detail` says which
    SAYS = "says"  # its answer has the phrase in `detail`
    HEARS = "hears"  # the person uses that phrase, after the request


ARGUMENTS = (Trait.ARGUMENT, Trait.SIZE)


class Measure(NamedTuple):
    trait: Trait
    tool: str = ""
    detail: str = ""


class Condition(Value, frozen=True):
    """A run meets it if it has this measure, with a value over `above`. A measure that is no number is 1."""

    trait: Trait
    tool: str = ""
    detail: str = ""
    above: float = 0.0
    negated: bool = False

    @property
    def measure(self) -> Measure:
        return Measure(self.trait, self.tool, self.detail)


class Behavior(Value, frozen=True, kw_only=True):
    """What the runs of a behaviour gap have in common, and how like runs fare without it."""

    conditions: tuple[Condition, ...]  # what the agent did wrong comes last
    facts: tuple[tuple[str, str], ...] = ()  # such as ("attribute", "model=small") or ("release", "v7")
    on_topic: bool = False  # it holds only on the gap's topic
    like_failures: int = 0
    like_runs: int = 0  # 0 if there are too few to compare with
    fix: str | None = None  # None if the evidence does not say what to do
    comes_first: bool = True  # a call that is skipped belongs before the one that is made, and not after it
