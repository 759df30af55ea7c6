"""How much of an answer, of turns, of steps and of attributes is kept.

Text is cut after it is redacted, because half of a secret no longer looks like one.
"""

from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from openworld.operators.text.words import shorten
from openworld.schemas.outcome import (
    MAX_ATTRIBUTES,
    TURN_LENGTH,
    Outcome,
    Reject,
    Step,
    Turn,
    bounded_steps,
    bounded_turns,
    ordered_attributes,
)
from openworld.schemas.records import Record, Span

RESPONSE_LENGTH = 2_000
ARGUMENTS_LENGTH = 500
RESULT_LENGTH = 1_000
STEP_ERROR_LENGTH = 1_000
NAME_LENGTH = 120  # of a tool in a step, and of an attribute's value
KEY_LENGTH = 60
# A result may be megabytes, so only its start is redacted. It reaches this far past what is kept.
_MARGIN = 1_000
_REPEATED_TEXTS = 256

_NOT_KEPT = "[not kept, because privacy.keep_content is false]"


class Bounds:
    """`text` and `name` redact free text and values that tell things apart."""

    def __init__(self, text: Callable[[str], str], name: Callable[[str], str], *, keep_content: bool) -> None:
        self._text, self._name, self._keep_content = text, name, keep_content
        self._start = lru_cache(_REPEATED_TEXTS)(text)  # a trace's spans repeat one another

    def record(self, record: Record) -> Record:
        if not self._keep_content:
            record = _without_other_answers(record)
        if isinstance(record, Span) and (record.results or record.agent):
            agent = record.agent and shorten(self._name(record.agent), NAME_LENGTH)
            record = replace(record, results=self._steps(record.results), agent=agent)
        if isinstance(record, Outcome | Span) and (
            record.response is not None or record.steps or record.turns or record.attributes
        ):
            return replace(
                record,
                response=self._content(record.response, RESPONSE_LENGTH),
                steps=record.steps and self._steps(record.steps),
                turns=record.turns and self._turns(record.turns, len(record.steps or ())),
                attributes=self._attributes(record.attributes),
            )
        return record

    def _steps(self, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        return tuple(map(self._step, bounded_steps(steps)))

    def _turns(self, turns: tuple[Turn, ...], step_count: int) -> tuple[Turn, ...]:
        kept = bounded_turns(turns, step_count)
        return tuple(replace(turn, text=self._content(turn.text, TURN_LENGTH) or "") for turn in kept)

    def _attributes(self, attributes: dict[str, str] | None) -> dict[str, str] | None:
        return attributes and {
            shorten(self._name(key), KEY_LENGTH): shorten(named_value(self._name, key, value), NAME_LENGTH)
            for key, value in ordered_attributes(attributes)[:MAX_ATTRIBUTES]
        }

    def _step(self, step: Step) -> Step:
        return Step(
            step.tool and shorten(self._name(step.tool), NAME_LENGTH),
            self._content(step.arguments, ARGUMENTS_LENGTH),
            step.error and _both_ends(self._text(step.error), STEP_ERROR_LENGTH),
            self._content(step.result, RESULT_LENGTH),
            step.agent and shorten(self._name(step.agent), NAME_LENGTH),
        )

    def _content(self, text: str | None, length: int) -> str | None:
        if not (text and self._keep_content):
            return text if self._keep_content else None
        read = length + _MARGIN
        start = self._start(text[:read])
        # Redaction shortens text, which could bring the cut, and half a secret, into what is kept.
        while len(start) < length + _MARGIN // 2 and read < len(text):
            read *= 2
            start = self._text(text[:read])
        return shorten(start, length)


def named_value(redact: Callable[[str], str], key: str, value: str) -> str:
    """Some secrets are known only by their name, as in `password=hunter2`."""
    before, after = (f"{key}=", "") if '"' in value else (f'{key}="', '"')
    pair = redact(before + value + after)
    return pair[len(before) :].removesuffix(after) if pair.startswith(before) else redact(value)


def _without_other_answers(record: Record) -> Record:
    """A record that could not be read may hold an answer anywhere."""
    if isinstance(record, Reject):
        return replace(record, record=_NOT_KEPT)
    if isinstance(record, Outcome) and record.turns:  # a span keeps who spoke, without the words
        record = replace(record, turns=None)
    if isinstance(record, Outcome | Span) and record.correction:
        return replace(record, correction=replace(record.correction, response=None))
    return record


def _both_ends(error: str, length: int) -> str:
    """A message names the error on its first line, and a traceback on its last."""
    half = length // 2
    return error if len(error) <= length else f"{error[:half]}…{error[1 - half :]}"
