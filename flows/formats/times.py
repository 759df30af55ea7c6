"""Event times as people write them. A spelling that can be read two ways is refused."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from openworld.schemas.errors import BadRecordError
from openworld.schemas.time import DAY, Seconds

DateOrder: TypeAlias = Literal["auto", "day-first", "month-first"]

# 10**11 is the year 5138 in seconds and 1973 in milliseconds, so a number's size gives its unit.
_UNIT_BOUNDARY = 10**11
_UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_LONGEST_SPELLING = 100  # characters
_DEFAULTS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC)  # no part in common
_HINT = "use ISO 8601, such as 2026-03-14T09:30:00Z, or epoch seconds"
_ORDER_HINT = "give --date-order day-first or month-first, or use ISO 8601"

_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?", re.ASCII)
_COMPACT_DATE = re.compile(r"(?:19|20)\d{6}(?:\d{6})?", re.ASCII)
_NAME_AFTER_OFFSET = re.compile(
    r"(:\d\d.*[+-][\d:]+)(?: ?\(.*\)| ?\[.*\]| [A-Z]{2,5})$"
)  # dateutil refuses it
_NAME_BEFORE_OFFSET = re.compile(r"\b(?:GMT|UTC)(?=[+-]\d)", re.IGNORECASE)  # dateutil puts GMT+1 in the west
_ACCESS_LOG_COLON = re.compile(r"(?<=/\d{4}):")
_YEAR_FIRST = re.compile(r"\d{4}[./ -](\d\d?)[./ -]\d", re.ASCII)
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./ -])(\d\d?)\2\d{4}(?!\d)", re.ASCII)
_SHORT_YEAR = re.compile(r"\d\d?([./-])\d\d?\1\d\d(?!\d)", re.ASCII)
_ENOUGH_DATES = 100  # that show their order. More would find a source that mixes both further on
_ENOUGH_OTHERS = 10_000  # times of other spellings, after which an ambiguous one is an exception


class AmbiguousDateError(BadRecordError):
    """The day may come first, or the month."""


def find_date_order(times: Iterable[object]) -> tuple[DateOrder, bool]:
    """Return the order that a source's dates agree on, and whether most of its times need one."""
    seen: Counter[DateOrder | None] = Counter()
    for time in filter(None, times):
        seen[_order_of(time) if isinstance(time, str) else None] += 1
        if seen["day-first"] + seen["month-first"] >= _ENOUGH_DATES or seen[None] >= _ENOUGH_OTHERS:
            break
    shown = [order for order in seen if order and order != "auto"]
    return shown[0] if len(shown) == 1 else "auto", 2 * seen[None] < seen.total()


def _order_of(text: str) -> DateOrder | None:
    """Return the order that a date such as 14/03/2025 shows: "auto" if it fits both, None for any other."""
    if _SHORT_YEAR.match(text):  # the year may even come first
        return "auto"
    date = _YEAR_LAST.search(text[:_LONGEST_SPELLING])
    if date is None or date[2] == ".":
        return None
    return "day-first" if int(date[1]) > 12 else "month-first" if int(date[3]) > 12 else "auto"


def parse_time(value: str | int | float | None, *, now: Seconds, order: DateOrder = "auto") -> Seconds | None:
    """Return epoch seconds, or None for a blank. Raise `BadRecordError` for a time that cannot be right."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    try:
        seconds = _from_text(value.strip(), order) if isinstance(value, str) else _from_epoch(value)
    except (ValueError, ArithmeticError):
        raise BadRecordError(f"time {_shown(value)} is not a date: {_HINT}") from None
    if seconds < 0:
        raise BadRecordError(f"time {_shown(value)} is before 1970")
    if seconds > now + DAY:
        raise BadRecordError(f"time {_shown(value)} is more than a day in the future")
    return seconds


def _shown(value: str | int | float) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_SPELLING else f"{text[:_LONGEST_SPELLING]}..."


def _from_epoch(number: int | float) -> Seconds:
    for per_second in _UNITS_PER_SECOND:
        if abs(number) < _UNIT_BOUNDARY * per_second:
            return round(number / per_second, 6)
    raise ValueError(number)


def _from_text(text: str, order: DateOrder) -> Seconds:
    if len(text) > _LONGEST_SPELLING:
        raise ValueError(text)
    if _COMPACT_DATE.fullmatch(text):
        text = f"{text[:8]}T{text[8:] or '00'}"
    elif number := _NUMBER.fullmatch(text):
        return _from_epoch(float(text) if number.lastindex else int(text))
    moment = _from_spelling(text, order)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _from_spelling(text: str, order: DateOrder) -> datetime:
    """dateutil guesses a date's order and any part that is missing, so those are checked here."""
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    short, date = _SHORT_YEAR.match(text), _YEAR_LAST.search(text)
    if order == "auto" and _order_of(text) == "auto" and not (date and int(date[1]) == int(date[3])):
        problem = "needs a four-digit year" if short else "is ambiguous, day or month first"
        raise AmbiguousDateError(f"time {_shown(text)} {problem}: {_ORDER_HINT}")
    if (year_first := _YEAR_FIRST.match(text)) and int(year_first[1]) > 12:
        raise ValueError(text)

    from dateutil.parser import parse  # slow to import, and most logs never get here

    plain = _NAME_BEFORE_OFFSET.sub("", _NAME_AFTER_OFFSET.sub(r"\1", _ACCESS_LOG_COLON.sub(" ", text)))
    dotted = order == "auto" and date is not None and date[2] == "."
    day_first = bool(short or date) and (dotted or order == "day-first")
    first, second = (parse(plain, default=each, dayfirst=day_first, tzinfos=_offset) for each in _DEFAULTS)
    if first != second or not (short or f"{first.year:04}" in plain):
        raise BadRecordError(f"time {_shown(text)} needs a day, a month and a four-digit year: {_HINT}")
    return first


def _offset(name: str | None, offset: int | None) -> int:
    if offset is None and name:
        raise BadRecordError(f"time has the zone {name!r}, and zone names are ambiguous: write its offset")
    return offset or 0
