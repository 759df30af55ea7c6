"""A record's `response`, `steps`, `turns` and `attributes`, from the shapes that logs give them.

Other tools use these names for other things, such as a count of steps. Such a value is ignored.
"""

import json
import re
from collections.abc import Mapping

from openworld.flows.formats import values
from openworld.flows.formats.encodings import valid_text
from openworld.operators.signals.run import in_order
from openworld.schemas.outcome import Role, Step, Turn
from openworld.schemas.signals import RunSignal

_ANSWER_KEYS = ("text", "content", "answer", "response", "output", "message")
_TOOL_KEYS = ("tool", "name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
_RESULT_KEYS = ("result", "output", "observation")
_THOUSANDS = re.compile(r"(?!\d+\.000$)[1-9]\d{0,2}(?:[,.'\s]\d{3})+")  # 12.000 may be 12 with three decimals


def read_response(given: object) -> str | None:
    """An empty answer stays empty: that the agent said nothing differs from its answer not being logged."""
    if isinstance(given, dict):
        given = next((given[key] for key in _ANSWER_KEYS if isinstance(given.get(key), str)), None)
    return valid_text(given.strip()) if isinstance(given, str) else None


def read_steps(given: object) -> tuple[Step, ...] | None:
    if not isinstance(given, list | tuple):
        return None
    return tuple(filter(None, map(_step, given))) or None


def read_turns(given: object, step_count: int) -> tuple[Turn, ...]:
    """Unless the turns say where they fall, the steps come just before the agent's last turn."""
    items = given if isinstance(given, list | tuple) else ()
    turns = [each for each in items if isinstance(each, Turn)]
    said = [each for each in items if isinstance(each, dict) and each.get("role") in tuple(Role)]
    last = next((each for each in reversed(said) if each["role"] == Role.ASSISTANT), None)
    for each in said:
        earliest, place = turns[-1].steps_before if turns else 0, each.get("steps_before")
        place = place if type(place) is int else step_count if each is last else 0
        if text := _text(_first(each, ("text", "content"))):
            turns.append(Turn(Role(each["role"]), text, max(earliest, min(place, step_count))))
    return tuple(turns)


def read_amount(given: object) -> float | None:
    number = values.to_number(given)
    return number if isinstance(number, int | float) and number is not True and 0 < number < 1e15 else None


def read_tokens(given: object) -> int | None:
    """A count has no fraction, so the comma in 1,200 separates thousands."""
    if isinstance(given, str) and _THOUSANDS.fullmatch(given):
        given = re.sub(r"\D", "", given)
    return round(read_amount(given) or 0) or None


def read_signals(given: object) -> tuple[RunSignal, ...] | None:
    return in_order(given) or None if isinstance(given, list | tuple | set) else None


def read_attributes(given: object) -> dict[str, str] | None:
    if not isinstance(given, dict):
        return None
    named = [(_text(str(key)), _attribute(value)) for key, value in given.items() if value is not None]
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
    arguments, result = (
        arguments_text(v) for v in (_first(call, _ARGUMENT_KEYS), _first(given, _RESULT_KEYS))
    )
    return Step(tool, arguments, error, result, _text(given.get("agent"))) if tool or error else None


def _first(fields: Mapping[str, object], keys: tuple[str, ...]) -> object:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _text(value: object) -> str | None:
    return (valid_text(value.strip()) or None) if isinstance(value, str) else None


def _attribute(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return str(values.to_name(value)) if isinstance(value, int | float) else _text(value)
