"""Reads the settings: a TOML file, then `OPENWORLD_*` variables over it."""

import difflib
import json
import logging
import math
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from openworld.flows.kafka.address import split_list
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError

_PREFIX = "OPENWORLD_"
_MAX_BYTES = 1_048_576  # far above any configuration, so a log named by mistake is refused unread
_MAX_INTEGER = 2**63 - 1  # TOML's own limit
_TYPO_SIMILARITY = 0.85  # a variable in no section is worth a warning when it is this like a setting
# What a word processor or a web page puts in, and the eye does not catch.
_PASTED_MARKS = {"\u00a0": "no-break spaces with spaces", "\u201c": "curly quotes with straight ones"}

_SECTIONS: dict[str, Any] = {field.name: field.type for field in msgspec.structs.fields(Config)}
_TYPES: dict[str, Any] = {
    f"{section}.{field.name}": field.type
    for section, struct in _SECTIONS.items()
    for field in msgspec.structs.fields(struct)
}
_TABLES = [key for key, kind in _TYPES.items() if kind == dict[str, str]]  # their names are another library's


def load_config(
    path: Path | None, environment: Mapping[str, str] = os.environ, overrides: Mapping[str, Any] | None = None
) -> Config:
    """Return the settings in force, or raise a `UsageError` that names the key and where it was set."""
    settings = dict(_from_sections(_read_toml(path), str(path))) if path is not None else {}
    for key, value in (*_from_variables(environment), *_from_sections(overrides or {}, "config")):
        before = settings.get(key)
        settings[key] = before | value if isinstance(before, dict) and isinstance(value, dict) else value
    sections = {}
    for section, struct in _SECTIONS.items():
        prefix = f"{section}."
        values = {key.removeprefix(prefix): v for key, v in settings.items() if key.startswith(prefix)}
        try:
            sections[section] = struct(**values)
        except ValueError as error:
            raise UsageError(f"the settings of [{section}] disagree: {error}") from None
    return Config(**sections)


def _from_sections(sections: Mapping[str, Any], place: str) -> Iterator[tuple[str, object]]:
    for section, table in sections.items():
        if not isinstance(table, Mapping):
            if section in _SECTIONS:
                raise UsageError(f"{place}: {section} must be a section, written [{section}]")
            home, _, name = _nearest_setting(section).partition(".")
            raise UsageError(
                f"{place}: {section} is outside any section; did you mean {name} under [{home}]?"
            )
        if section not in _SECTIONS:
            nearest = _nearest(section, _SECTIONS)
            raise UsageError(f"{place}: unknown section [{section}]; did you mean [{nearest}]?")
        for name, value in table.items():
            key = f"{section}.{name}"
            if key not in _TYPES:
                raise UsageError(
                    f"{place}: unknown key {key}; did you mean {_nearest_setting(name, section)}?"
                )
            if key in _TABLES:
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


def _read_toml(path: Path) -> dict[str, Any]:
    from openworld.flows.formats.encodings import read_text  # here: it loads every format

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


def _from_variables(environment: Mapping[str, str]) -> Iterator[tuple[str, object]]:
    keys = {_variable(key): key for key in _TYPES}
    for variable, text in sorted(environment.items()):
        if not variable.startswith(_PREFIX) or not text.strip():
            continue
        name = variable.upper().replace("__", "_")
        if table := next((key for key in _TABLES if name.startswith(f"{_variable(key)}_")), None):
            entry = name.removeprefix(f"{_variable(table)}_").lower().replace("_", ".")
            yield table, {entry: text.rstrip("\r\n")}
        elif keys.get(name) in _TABLES:
            raise UsageError(f"{variable} is a table: set each entry by itself, as {name}_NAME")
        elif keys.get(name) == "embedding.prefix":  # its last space counts
            yield keys[name], text.rstrip("\r\n")
        elif name in keys:
            yield keys[name], _convert(keys[name], _readings(text.strip()), variable)
        elif not {"PORT", "SERVICE"}.isdisjoint(name.split("_")):
            continue  # Kubernetes sets OPENWORLD_STORE_PORT and the like for a service named openworld-store
        elif _is_in_a_section(name):
            raise UsageError(f"unknown setting {variable}; did you mean {_nearest(name, keys)}?")
        elif close := difflib.get_close_matches(name, keys, 1, _TYPO_SIMILARITY):
            logging.getLogger("openworld").warning("%s is ignored; did you mean %s?", variable, close[0])


def _variable(key: str) -> str:
    return _PREFIX + key.replace(".", "_").upper()


def _is_in_a_section(variable: str) -> bool:
    section, _, name = variable.removeprefix(_PREFIX).lower().partition("_")
    return section in _SECTIONS and bool(name)


def _readings(text: str) -> list[object]:
    """What a variable's text may mean, likeliest first. The setting's type picks one."""
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return [tomllib.loads(f"list = {text}")["list"], text]
        return [text]
    readings: list[object] = [text, text.lower()]
    for number in (int, float):
        with suppress(ValueError):
            readings.append(number(text))
    if text.lower() in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        readings.append(text.lower() in ("true", "yes", "on", "1"))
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
        case inspect.LiteralType(values=values):
            return " or ".join(f'"{value}"' for value in values)
        case inspect.IntType() | inspect.FloatType():
            limits = {"above": kind.gt, "at least": kind.ge, "below": kind.lt, "at most": kind.le}
            bounds = " and ".join(f"{word} {at:,.10g}" for word, at in limits.items() if at is not None)
            noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            return f"{noun} that is {bounds}" if bounds else noun
        case inspect.BoolType():
            return "true or false"
        case inspect.EnumType(cls=choices):
            return " or ".join(f'"{choice.value}"' for choice in choices)
        case inspect.VarTupleType(item_type=inspect.EnumType() | inspect.LiteralType() as item):
            return f"a list in which each is {_allowed(item)}"
        case inspect.VarTupleType():
            return 'a list of strings, such as ["a", "b"]'
        case _:
            return "a string"


def _nearest_setting(name: str, section: str | None = None) -> str:
    """The key may be right and its section wrong, so look in all, and prefer its own on a tie."""

    def closeness(key: str) -> tuple[float, bool]:
        home, _, known = key.partition(".")
        return _similarity(name, known), home == section

    return max(_TYPES, key=closeness)


def _nearest(name: str, known: Iterable[str]) -> str:
    return max(known, key=lambda each: _similarity(name, each))


def _similarity(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one[:100].lower(), other.lower()).ratio()
