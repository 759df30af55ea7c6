"""How each field of a record or of imported knowledge is redacted, and how much of it is kept.

Text is cut after it is redacted, because half of a secret no longer looks like one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

from msgspec.structs import replace

from openworld.operators.text.words import shorten
from openworld.schemas import outcome
from openworld.schemas.base import Value, derive_id
from openworld.schemas.knowledge import ContextKnowledge, Knowledge, Report, SharedFingerprint
from openworld.schemas.outcome import Correction, Learning, Outcome, Reject, Step, Turn
from openworld.schemas.pattern import Contradiction, Detour, Fragment, Instance, Learned, Pattern
from openworld.schemas.records import LateScore, Record, Span

Redact: TypeAlias = Callable[[str], str]
_HASHED = Outcome, LateScore
_Part = TypeVar("_Part", bound=Value)

RESPONSE_LENGTH = 2_000
ARGUMENTS_LENGTH = 500
RESULT_LENGTH = 1_000
STEP_ERROR_LENGTH = 1_000
NAME_LENGTH = 120  # of a tool in a step, and of an attribute's value
KEY_LENGTH = 60
# A result may be megabytes, so only its start is redacted. It reaches this far past what is kept.
_MARGIN = 1_000

_NOT_KEPT = "[not kept, because privacy.keep_content is false]"


@dataclass
class Fields:
    """With the defaults nothing is redacted, and only the limits on length apply."""

    keep_content: bool
    text: Redact = str
    name: Redact = str  # for an identifier, which must stay distinct from others
    attribute: Redact = str
    id: Redact = str
    rejected: Redact = str
    context: Callable[[dict[str, str]], dict[str, str]] = dict

    def record(self, record: Record) -> Record:
        if isinstance(record, Outcome) and record.turns:  # a span keeps who spoke, even without the words
            turns = outcome.bounded_turns(record.turns, len(record.steps or ()))
            record = replace(record, turns=turns if self.keep_content else None)
        new = self.part(record)
        # A trace's context is hashed after redaction, so an outcome's and a score's must be too.
        if isinstance(new, _HASHED) and isinstance(record, _HASHED) and new.context != record.context:
            return replace(new, context_hash=derive_id(new.context))
        return new

    @cached_property
    def _by_type(self) -> dict[type, dict[str, Callable[[Any], Any]]]:
        text, name, id_, part, label = self.text, self.name, self.id, self.part, self._label
        texts, names, parts = _each(text), _each(name), _each(part)
        of_a_run: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(("text", "error", "url"), text),
            **dict.fromkeys(("user_id", "session_id"), name),
            "release": id_,
            "context": self.context,
            "correction": part,
            "response": partial(self._content, RESPONSE_LENGTH),
            "steps": self._steps,
            "turns": parts,
            "attributes": self._attributes,
        }
        of_an_outcome = {"id": id_, "replaces": id_, "tools": names, "strategy": name}
        of_a_span = {"trace_id": id_, "said": text, "tool": name, "tool_calls": names, "agent": label}
        a_claim = {"claim": text, "user_id": name}
        reply = text if self.keep_content else lambda _: None
        return {
            Outcome: {**of_a_run, **of_an_outcome, "learning": part, "fragment": part},
            Span: {**of_a_run, **of_a_span, "results": self._steps},
            LateScore: {"outcome_id": id_, "name": name, "context": self.context},
            # A record that could not be read may hold an answer anywhere.
            Reject: {"cause": text, "record": self.rejected if self.keep_content else lambda _: _NOT_KEPT},
            Correction: {"text": text, "response": reply},
            Learning: {"id": name, "category": name},
            Fragment: {"implication": text, "related": texts},
            Turn: {"text": lambda said: self._content(outcome.TURN_LENGTH, said) or ""},
            Step: {
                **dict.fromkeys(("tool", "agent"), label),
                "arguments": partial(self._content, ARGUMENTS_LENGTH),
                "result": partial(self._content, RESULT_LENGTH),
                "error": lambda error: _both_ends(text(error), STEP_ERROR_LENGTH),
            },
            ContextKnowledge: {"context": self.context, "knowledge": part},
            Knowledge: dict.fromkeys(("fingerprints", "reports"), self._values),
            SharedFingerprint: {"example": text, "learning_category": name},
            Report: {"patterns": parts},
            Learned: {"pattern": part},
            Pattern: {
                **dict.fromkeys(("title", "topic", "phrase"), text),
                **dict.fromkeys(("users", "exceptions", "tools", "repeated_tools"), names),
                **dict.fromkeys(("instance", "detour"), part),
                "contradictions": parts,
                "examples": lambda _: (),
            },
            Instance: {**a_claim, "request": text, "response": reply, "tools": names, "related": texts},
            Contradiction: a_claim,
            Detour: {"tool": name},
        }

    def part(self, part: _Part) -> _Part:
        changes = {}
        for name, change in self._by_type[type(part)].items():
            if (old := getattr(part, name)) is not None and (new := change(old)) is not old:
                changes[name] = new
        return replace(part, **changes) if changes else part

    def _values(self, parts: dict[str, _Part]) -> dict[str, _Part]:
        return {key: self.part(each) for key, each in parts.items()}

    def _steps(self, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        return steps and tuple(map(self.part, outcome.bounded_steps(steps)))

    def _label(self, name: str, length: int = NAME_LENGTH) -> str:
        return shorten(self.attribute(name), length)

    def _attributes(self, attributes: dict[str, str]) -> dict[str, str]:
        return {
            self._label(key, KEY_LENGTH): shorten(named_value(self.attribute, key, value), NAME_LENGTH)
            for key, value in outcome.ordered_attributes(attributes)[: outcome.MAX_ATTRIBUTES]
        }

    def _content(self, length: int, text: str) -> str | None:
        if not self.keep_content:
            return None
        read = length + _MARGIN
        start = self.text(text[:read])
        # Redaction shortens text, which could bring the cut, and half a secret, into what is kept.
        while read < len(text) and len(start) < length + _MARGIN // 2:
            read *= 2
            start = self.text(text[:read])
        return shorten(start, length)


def _each(change: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda values: values and type(values)(map(change, values))


def named_value(redact: Redact, key: str, value: str) -> str:
    """Some secrets are known only by their name, as in `password=hunter2`."""
    before, after = (f"{key}=", "") if '"' in value else (f'{key}="', '"')
    pair = redact(before + value + after)
    return pair[len(before) :].removesuffix(after) if pair.startswith(before) else redact(value)


def _both_ends(error: str, length: int) -> str:
    """A message names the error on its first line, and a traceback on its last."""
    half = length // 2
    return error if len(error) <= length else f"{error[:half]}…{error[1 - half :]}"
