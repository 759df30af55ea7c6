"""Values as people and spreadsheets write them. What cannot be read is returned as it is, to be refused."""

import re
import unicodedata
from contextlib import suppress

from openworld.flows.formats.jsonl import load_json
from openworld.schemas.errors import BadRecordError
from openworld.schemas.time import DAY

_TRUE = "true t yes y 1 1.0 on pass passed success succeeded successful ok wahr vrai verdadero ja oui"
_FALSE = "false f no n 0 0.0 off fail failed failure error falsch faux falso nein non"
_BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
# As databases, data frames and spreadsheets write an empty cell.
_NULLS = frozenset({"", "NULL", "null", "None", "NaN", "NaT", "N/A", "n/a", "#N/A", "<NA>", "\\N", "-"})
_NULLS_IN_ANY_CASE = frozenset(null.lower() for null in _NULLS - {"NaT"})
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_LIST_SEPARATOR = re.compile(r"[,;|\n]")
_CODE_NAMES = re.compile(r"[\w. -]+")
# Spreadsheets count days from the end of 1899. As epoch seconds, these would all be on 1 January 1970.
_SERIAL_DAYS = (32_874, 73_051)  # 1990 to 2100
_SERIAL_EPOCH = 25_569


def is_nothing(value: object, *, any_case: bool = True) -> bool:
    if not isinstance(value, str):
        return value is None
    return value.strip() in _NULLS or (any_case and value.strip().lower() in _NULLS_IN_ANY_CASE)


def to_bool(value: object) -> object:
    if isinstance(value, str):
        return _BOOLEANS.get(value.strip().lower().replace(",", "."), value)
    return bool(value) if isinstance(value, int | float) and value in (0, 1) else value


def to_number(value: object) -> object:
    """A comma is a decimal comma."""
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFKC", value).strip().replace("\u2212", "-")
    digits = text.removesuffix("%").rstrip()
    if not _NUMBER.fullmatch(digits):
        return value
    return float(digits.replace(",", ".")) / (1 if digits == text else 100)


def to_name(value: object) -> object:
    """A column of whole numbers with a hole in it comes out of a data frame as floats."""
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return value


def to_error(value: object) -> object:
    """Another tool's `error` may be an object or a flag."""
    if isinstance(value, dict):
        return value.get("message") or value.get("type") or ("error" if any(value.values()) else None)
    if value in (False, "0") or str(value).lower() in ("false", "no"):
        return None
    return "error" if value is True else to_name(value)


def to_structure(value: object) -> object:
    """Read an object or an array that a cell holds as JSON."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(BadRecordError):
            return load_json(value)
        with suppress(BadRecordError):
            return load_json(value.replace("'", '"'))  # as Python prints a list of names
    return value


def to_list(value: object) -> object:
    """Read a cell such as `search; refund`, `["search", "refund"]` or `find_order refund`.

    Spaces separate only names from code, which an underscore gives away: `Web Search` is one name.
    """
    value = to_structure(value)
    if isinstance(value, str) and not value.startswith(("{", "[")):
        if "_" in value and _CODE_NAMES.fullmatch(value):
            return value.split()
        return [item.strip() for item in _LIST_SEPARATOR.split(value)]
    return value


def to_cell_time(value: object) -> object:
    number = to_number(value)
    if isinstance(number, float) and _SERIAL_DAYS[0] <= number < _SERIAL_DAYS[1]:
        return round((number - _SERIAL_EPOCH) * DAY)
    return number if isinstance(value, str) and "," in value else value
