"""Tolerant access to other tools' JSON: a value of the wrong type counts as absent.

Documents have been through `load_json`, as has whatever is decoded here, so their text is valid Unicode.
"""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec

from openworld.flows.formats.jsonl import fits, load_json
from openworld.schemas.errors import BadRecordError

Fields: TypeAlias = Mapping[str, Any]

_ENCODINGS = 3  # Langfuse's interface gives JSON in a JSON string, and a CSV cell may quote that again
# JSON in a string stays text if decoding would grow it more than this. Messages grow up to 10 times.
_GROWTH, _SMALL_BYTES = 24, 128 << 10
_LITERAL_CHARACTERS = 200_000  # Python's parser is slow and hungry beside JSON's
_JSON_STARTS = frozenset('{["')
_NAME_CHARACTERS = 500  # of an id, a name or an error, all of which are held in state


def decoded(value: object, depth: int = _ENCODINGS) -> Any:
    """Return what a string holds as JSON, or else the value itself."""
    if type(value) is not str or not depth or value.lstrip()[:1] not in _JSON_STARTS:
        return value
    if not fits(value, _SMALL_BYTES + _GROWTH * len(value)):
        return value
    try:
        return decoded(msgspec.json.decode(value), depth - 1)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return _decoded_leniently(value)


def _decoded_leniently(text: str) -> Any:
    """Some instrumentations record JSON with raw line ends or NaN, and others `str(messages)`."""
    with suppress(ValueError, RecursionError, BadRecordError):
        return load_json(json.dumps(json.loads(text, strict=False)))
    if text.startswith(("{'", "[{'")) and len(text) <= _LITERAL_CHARACTERS:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError, BadRecordError):
            return load_json(json.dumps(ast.literal_eval(text), default=str))
    return text


def fields_of(value: object, *path: str) -> Fields:
    """Return the object that a value is, or the one that it holds under these nested keys."""
    value = decoded(value) if type(value) is str else value
    if type(value) is not dict:
        return {}
    return fields_of(value.get(path[0]), *path[1:]) if path else value


def list_of(value: object) -> list[Any]:
    value = decoded(value) if type(value) is str else value
    return value if isinstance(value, list) else []


def objects_of(value: object) -> list[Fields]:
    return [item for item in list_of(value) if type(item) is dict] if value else []


def first(fields: Fields, *keys: str) -> Any:
    """Return the value of the first key that has one."""
    for key in keys:
        if key in fields and (value := fields[key]) is not None and value != "":
            return value
    return None


def name_of(fields: Fields, *keys: str) -> str | None:
    """Return the first value that is a name."""
    for key in keys:
        if key in fields and (name := short_name(fields[key])):
            return name
    return None


def short_name(value: object) -> str | None:
    """Return a string or a whole number as short text."""
    if type(value) is str:
        return value.strip()[:_NAME_CHARACTERS] or None
    return short_name(str(value)) if type(value) is int else None


def merged(*layers: Fields) -> dict[str, Any]:
    return {key: value for layer in layers for key, value in layer.items() if value is not None}
