"""A record's `response`, `steps` and `attributes`, from the shapes that logs give them.

Other tools use these names for other things, such as a count of steps. Such a value is ignored.
"""

import json
from collections.abc import Mapping

from openworld.flows.formats import values
from openworld.flows.formats.text import valid_text
from openworld.operators.signals.run import in_order
from openworld.schemas.outcome import Step
from openworld.schemas.signals import RunSignal

_ANSWER_KEYS = ("text", "content", "answer", "response", "output", "message")
_TOOL_KEYS = ("tool", "name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")


def read_response(given: object) -> str | None:
    """An empty answer stays empty: that the agent said nothing differs from its answer not being logged."""
    if isinstance(given, dict):
        given = next((given[key] for key in _ANSWER_KEYS if isinstance(given.get(key), str)), None)
    return valid_text(given.strip()) if isinstance(given, str) else None


def read_steps(given: object) -> tuple[Step, ...] | None:
    if not isinstance(given, list | tuple):
        return None
    return tuple(filter(None, map(_step, given))) or None


def read_signals(given: object) -> tuple[RunSignal, ...] | None:
    return in_order(given) or None if isinstance(given, list | tuple | set) else None


def read_attributes(given: object) -> dict[str, str] | None:
    if not isinstance(given, dict):
        return None
    named = ((valid_text(str(key)).strip(), _attribute(value)) for key, value in given.items())
    return {key: value for key, value in named if key and value} or None


def arguments_text(given: object) -> str | None:
    """Return a call's arguments as they were written, or as JSON if they are not text."""
    if given is None:
        return None
    try:
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False, default=str)
    except RecursionError:
        return None
    return valid_text(text.strip()) or None


def _step(given: object) -> Step | None:
    if not isinstance(given, dict):
        return given if isinstance(given, Step) else None
    call = given["function"] if isinstance(given.get("function"), dict) else given
    tool, error = _text(_first(call, _TOOL_KEYS)), _text(values.to_error(given.get("error")))
    return Step(tool, arguments_text(_first(call, _ARGUMENT_KEYS)), error) if tool or error else None


def _first(fields: Mapping[str, object], keys: tuple[str, ...]) -> object:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _text(value: object) -> str | None:
    return (valid_text(value.strip()) or None) if isinstance(value, str) else None


def _attribute(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return str(values.to_name(value)) if isinstance(value, int | float) else _text(value)
