"""Tolerant access to other tools' JSON: a value of the wrong type counts as absent."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec

from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.jsonl import fits
from openworld.flows.formats.runs import read_attributes
from openworld.schemas.config import Config

Fields: TypeAlias = Mapping[str, Any]

WITHHELD = "__REDACTED__"  # what OpenInference records when it is told to hide inputs or outputs

# What tools record in place of a whole text that they were told to hide, or could not keep.
_PLACEHOLDER = re.compile(
    r"redacted-by-[\w-]+|\*{3,}|[<\[_*]*(?:redacted|masked)[>\]_*]*"
    r"|[<\[](?:fully )?(?:redacted|masked|scrubbed|filtered|elided|hidden|truncated|not serializable)"
    r"\b[^>\]]*[>\]]",
    re.IGNORECASE,
)
_MEDIA = re.compile(r" ?@@@langfuseMedia:[^@\s]*@@@")  # stands for an image or a sound
_ENCODINGS = 3  # Langfuse's interface gives JSON in a JSON string, and a CSV cell may quote that again
# JSON in a string stays text if decoding would grow it more than this. Messages grow up to 10 times.
_GROWTH, _SMALL_BYTES = 24, 10_000
_LITERAL_CHARACTERS = 200_000  # Python's parser is slow and hungry beside JSON's
_NAME_CHARACTERS = 500  # of an id, a name or an error, all of which are held in state
# The model that was asked for comes before the one that answered. A failed call names only the first,
# and where the two are spelt differently, one spelling would seem to fail every time.
_ATTRIBUTE_KEYS = {
    "model": (
        *("gen_ai.request.model", "llm.model_name", "ai.model.id", "langfuse.observation.model.name"),
        *("model", "model_name", "gen_ai.response.model"),
    ),
    "provider": (
        *("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider"),
        "provider",
    ),
    "prompt": (
        *("gen_ai.prompt.version", "llm.prompt_template.version", "langfuse.observation.prompt.version"),
        *("prompt_version", "promptVersion"),
    ),
}
_PROMPT_NAMES = ("gen_ai.prompt.name", "langfuse.observation.prompt.name", "prompt_name", "promptName")


def decoded(value: object, depth: int = _ENCODINGS) -> Any:
    """Return what a string holds as JSON, or else the value itself."""
    if type(value) is not str or not depth or not value.lstrip().startswith(("{", "[", '"')):
        return value
    if not fits(value, _SMALL_BYTES + _GROWTH * len(value)):
        return value
    try:
        return decoded(msgspec.json.decode(value), depth - 1)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return _leniently(value)


def _leniently(text: str) -> Any:
    """Some instrumentations record JSON with raw line ends or NaN, and others `str(messages)`."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    if text.startswith(("{'", "[{'")) and len(text) <= _LITERAL_CHARACTERS:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return json.loads(json.dumps(ast.literal_eval(text), default=str))
    return text


def without_placeholders(text: str | None) -> str | None:
    """Return what a person or an agent wrote, or None if a tool's placeholders are all that there is."""
    text = _MEDIA.sub("", text or "").strip()
    return text if text and not all(map(_PLACEHOLDER.fullmatch, text.split("\n"))) else None


def fields_of(value: object) -> Fields:
    value = decoded(value) if type(value) is str else value
    return value if type(value) is dict else {}


def list_of(value: object) -> list[Any]:
    value = decoded(value) if isinstance(value, str) else value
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
    """Return a string or a whole number as short and valid text."""
    if type(value) is str:
        return valid_text(value.strip()[:_NAME_CHARACTERS]) or None
    return short_name(str(value)) if type(value) is int else None


def merged(*layers: Fields) -> Fields:
    return {key: value for layer in layers for key, value in layer.items() if value is not None}


def is_true(value: object) -> bool:
    """A table's cell spells it out."""
    return value is True or (isinstance(value, str) and value.lower() == "true")


def context_of(usual: Mapping[str, str | None], others: Fields, config: Config) -> dict[str, str] | None:
    """Return the usual keys or, when `context.keys` is set, those keys from among all that are given."""
    keys = config.context.keys
    chosen = usual if keys is None else {key: usual.get(key) or name_of(others, key) for key in keys}
    return {key: value for key, value in chosen.items() if value} or None


def attributes_of(fields: Fields, config: Config, *, usual: bool = True) -> dict[str, str] | None:
    """Return the attributes that `input.attributes` names and, if `usual`, the model, provider and prompt."""
    found = {name: first(fields, *keys) for name, keys in _ATTRIBUTE_KEYS.items()} if usual else {}
    if usual and isinstance(name := first(fields, *_PROMPT_NAMES), str):
        found["prompt"] = name if found["prompt"] is None else f"{name}:{found['prompt']}"
    for key in config.input.attributes:
        found[key] = fields.get(key, found.get(key))
    return read_attributes(found)


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
