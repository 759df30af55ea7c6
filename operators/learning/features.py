"""What the failure model sees of a run: its facts, its size, and the words in each of its parts."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from math import log2
from sys import intern
from typing import TypeAlias

from openworld.operators.behaviors.measures import measures_of_steps
from openworld.operators.behaviors.words import doing
from openworld.operators.facts.fact import facts_of
from openworld.operators.text.words import WORD
from openworld.schemas.base import digest
from openworld.schemas.behavior import Condition, Measure, Trait
from openworld.schemas.outcome import Outcome

# A name reads as a phrase, so that it can be shown as a reason. One that starts with PRIVATE is never shown.
Features: TypeAlias = dict[str, float]

PRIVATE = "#"
_PER_PART = 300  # features, which bounds the memory and the time that one run takes
_TEXT_LENGTH = 4_000  # characters of one part that are read
_RESULT_LENGTH = 200  # characters of each result
_ASCII_WORD = re.compile(r"\w+", re.ASCII)


def features_of(run: Outcome) -> Features:
    """Each part is scaled to length 1, so that a long conversation does not drown a few facts."""
    steps, turns, request = run.steps or (), run.turns or (), digest(run.text)
    parts: tuple[Iterable[str], ...] = (
        (f"{kind}: {value}" for kind, value in facts_of(run)),
        (f"{PRIVATE}{key}={value}" for key, value in (run.attributes or {}).items()),
        map(_doing, (each for each in measures_of_steps(steps) if each.trait is not Trait.LENGTH)),
        _words("the request", run.text),
        _words("the answer", run.response or ""),
        _words("the conversation", " ".join(turn.text for turn in turns[:0:-1])),
        _words("a result", " ".join((step.result or "")[:_RESULT_LENGTH] for step in steps)),
        (word for step in steps for word in _words(f"a call of {step.tool}", step.arguments or "")),
        (f"{PRIVATE}{step.tool} {bool(step.error)} {len(step.result or '').bit_length()}" for step in steps),
        (f"{PRIVATE}{request} calls {tool}" for tool in run.tools or ()),
        _sizes(steps=len(steps), turns=len(turns), words=len((run.response or "").split())),
    )
    features: Features = {}
    for part in parts:
        if names := list(islice(dict.fromkeys(part), _PER_PART)):
            features |= dict.fromkeys(map(intern, names), len(names) ** -0.5)
    return features


@lru_cache(maxsize=4096)
def _doing(measure: Measure) -> str:
    """A measure that is a number says here only that the run has it, which is no reason to show."""
    return f"{PRIVATE * (measure.trait is Trait.SIZE)}it {doing([Condition(*measure)])}"


def _words(where: str, text: str) -> Iterator[str]:
    text = text[:_TEXT_LENGTH].lower()
    words = dict.fromkeys((_ASCII_WORD if text.isascii() else WORD).findall(text))
    return (f'{where} has "{word}"' for word in words)


def _sizes(**counts: int) -> Iterator[str]:
    """A count passes a series of thresholds, each about 1.4 times the last."""
    for noun, count in counts.items():
        what = "words in the answer" if noun == "words" else noun
        for step in range(2, int(2 * log2(count)) + 1 if count else 0):
            yield f"{int(2 ** (step / 2) + 0.999)} or more {what}"
