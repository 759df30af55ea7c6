"""Reads the settings: a TOML file, then `OPENWORLD_*` variables over it, then flags over those.

tomllib parses and msgspec checks. What is left here finds each value, and words the error for a wrong one.
"""

import json
import logging
import math
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher, get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from openworld.flows.formats.encodings import read_text
from openworld.flows.kafka.address import split_list
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError

TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)

_MAX_BYTES = 1_048_576  # far above any configuration, so a log named by mistake is refused unread
_MAX_INTEGER = 2**63 - 1  # TOML's own limit
_TYPO_SIMILARITY = 0.85  # a variable in no section is worth a warning when it is this like a setting
# What a word processor or a web page puts in, and the eye does not catch.
_PASTED_MARKS = {"\u00a0": "no-break spaces with spaces", "\u201c": "curly quotes with straight ones"}

_SECTIONS: dict[str, Any] = Config.__annotations__
_TYPES = {
    f"{section}.{name}": kind
    for section, struct in _SECTIONS.items()
    for name, kind in struct.__annotations__.items()
}
_VARIABLES = {f"OPENWORLD_{key.replace('.', '_').upper()}": key for key in _TYPES}
_TABLES = [name for name, key in _VARIABLES.items() if _TYPES[key] == dict[str, str]]  # of Kafka's properties


def state_folder(given: str | None) -> Path:
    return expand_home(given or os.environ.get("OPENWORLD_STATE") or ".openworld")


def expand_home(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on an unknown user


def load_config(
    path: str | os.PathLike[str] | None,
    environment: Mapping[str, str] = os.environ,
    overrides: Mapping[str, Any] | None = None,
    flags: Mapping[str, Any] | None = None,
) -> Config:
    """Return the settings in force, or raise a `UsageError` that names the key and where it was set.

    `overrides` has sections, as a file does. `flags` has values that are already checked, by SECTION.KEY.
    """
    path = environment.get("OPENWORLD_CONFIG") or None if path is None else path
    settings = {} if path is None else dict(_from_sections(_read_toml(expand_home(path)), str(path)))
    for key, value in (*_from_variables(environment), *_from_sections(overrides or {}, "config")):
        settings[key] = settings.get(key, {}) | value if isinstance(value, dict) else value
    for key, value in (flags or {}).items():
        settings[key] = settings.get(key, ()) + value if key == "input.map" else value
    sections = {}
    for section, struct in _SECTIONS.items():
        given = {key.split(".")[1]: value for key, value in settings.items() if key.startswith(f"{section}.")}
        try:
            sections[section] = struct(**given)
        except ValueError as error:
            raise UsageError(f"the settings of [{section}] disagree: {error}") from None
    return Config(**sections)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the configuration {path}: {error.strerror}") from None
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path} is over {_MAX_BYTES:,} bytes, too large for a configuration")
    text = ""
    try:
        return tomllib.loads(text := read_text(data, str(path)))
    except (ValueError, RecursionError) as error:
        hints = [f"; replace its {name}" for mark, name in _PASTED_MARKS.items() if mark in text]
        raise UsageError(f"{path} is not valid TOML: {error}{''.join(hints)}") from None


def _from_sections(sections: Mapping[str, Any], place: str) -> Iterator[tuple[str, Any]]:
    for section, table in sections.items():
        if not isinstance(table, Mapping):
            if section in _SECTIONS:
                raise UsageError(f"{place}: {section} must be a section, written [{section}]")
            home, name = _nearest_key(section).split(".")
            raise UsageError(
                f"{place}: {section} is outside any section; did you mean {name} under [{home}]?"
            )
        if section not in _SECTIONS:
            nearest = _nearest(section.lower(), _SECTIONS)
            raise UsageError(f"{place}: unknown section [{section}]; did you mean [{nearest}]?")
        for name, value in table.items():
            key = f"{section}.{name}"
            if key not in _TYPES:
                raise UsageError(f"{place}: unknown key {key}; did you mean {_nearest_key(name, section)}?")
            if _TYPES[key] == dict[str, str]:
                yield key, dict(_flattened(value, "", f"{place}: {key}"))
            else:
                yield key, _convert(key, [value], place)


def _flattened(value: object, name: str, place: str) -> Iterator[tuple[str, str]]:
    """TOML reads a name with dots as nested tables. No error quotes a value: it may be a secret."""
    if isinstance(value, dict):
        for part, inner in value.items():
            yield from _flattened(inner, f"{name}.{part}" if name else part, place)
    elif not name:
        raise UsageError(f"{place} must be a table of names and values")
    elif isinstance(value, str | int | float):
        yield name, value if isinstance(value, str) else json.dumps(value)
    else:
        raise UsageError(f"{place}.{name} must be a string, a number, true or false")


def _from_variables(environment: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    for variable, text in sorted(environment.items()):
        if not variable.startswith("OPENWORLD_") or not text.strip():
            continue
        name = variable.upper().replace("__", "_")
        _, section, *words = name.split("_")
        if table := next((each for each in _TABLES if name.startswith(f"{each}_")), None):
            entry = name.removeprefix(f"{table}_").lower().replace("_", ".")
            yield _VARIABLES[table], {entry: text.rstrip("\r\n")}
        elif name in _TABLES:
            raise UsageError(f"{variable} is a table: set each entry by itself, as {name}_NAME")
        elif key := _VARIABLES.get(name):
            value = text.rstrip("\r\n") if key == "embedding.prefix" else text.strip()  # its spaces count
            yield key, _convert(key, _readings(value), variable)
        elif {"PORT", "SERVICE"} & {section, *words}:
            continue  # Kubernetes sets OPENWORLD_STORE_PORT and the like for a service named openworld-store
        elif section.lower() in _SECTIONS and any(words):
            raise UsageError(f"unknown setting {variable}; did you mean {_nearest(name, _VARIABLES)}?")
        elif close := get_close_matches(name, _VARIABLES, 1, _TYPO_SIMILARITY):
            logging.getLogger("openworld").warning("%s is ignored; did you mean %s?", variable, close[0])


def _readings(text: str) -> list[object]:
    """What a variable's text may mean, likeliest first. The setting's type picks one."""
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return [tomllib.loads(f"list = {text}")["list"], text]
        return [text]
    readings: list[object] = [text, text.lower(), TRUTH.get(text.lower(), text)]
    for number in (int, float):
        with suppress(ValueError):
            readings.append(number(text))
    return [*readings, [item.strip() for item in split_list(text, ",")]]


def _convert(key: str, readings: list[object], place: str) -> object:
    for reading in readings:
        if isinstance(reading, int) and reading > _MAX_INTEGER:
            raise UsageError(f"{place}: {key} is too large")
        if isinstance(reading, float) and not math.isfinite(reading):
            continue
        with suppress(msgspec.ValidationError, UnicodeError):
            return msgspec.convert(reading, _TYPES[key])
    spelt = json.dumps(readings[0], ensure_ascii=False, default=str)
    is_secret = key.endswith(("url", "secret", "token"))  # a URL may hold a password
    given = "" if is_secret else f", not {spelt:.80}"
    raise UsageError(f"{place}: {key} must be {_allowed(inspect.type_info(_TYPES[key]))}{given}")


def _allowed(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType(types=types):
            return ", or ".join(_allowed(each) for each in types if not isinstance(each, inspect.NoneType))
        case inspect.LiteralType(values=choices) | inspect.EnumType(cls=choices):
            return " or ".join(f'"{choice}"' for choice in choices)
        case inspect.IntType() | inspect.FloatType():
            limits = {"above": kind.gt, "at least": kind.ge, "below": kind.lt, "at most": kind.le}
            bounds = " and ".join(f"{word} {at:,.10g}" for word, at in limits.items() if at is not None)
            noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            return f"{noun} that is {bounds}" if bounds else noun
        case inspect.BoolType():
            return "true or false"
        case inspect.VarTupleType(item_type=inspect.EnumType() as item):
            return f"a list in which each is {_allowed(item)}"
        case inspect.VarTupleType():
            return 'a list of strings, such as ["a", "b"]'
    return "a string"


def _nearest_key(name: str, section: str | None = None) -> str:
    """The name may be right and its section wrong, so look in all, and prefer its own on a tie."""
    likeness = {key: SequenceMatcher(a=key.split(".")[1], b=name.lower()[:100]).ratio() for key in _TYPES}
    return max(_TYPES, key=lambda key: (likeness[key], key.startswith(f"{section}.")))


def _nearest(name: str, known: Iterable[str]) -> str:
    return get_close_matches(name[:100], known, n=1, cutoff=0)[0]
