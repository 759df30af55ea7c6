"""Ids, times, counts and long texts, as every interface in text spells them."""

from datetime import UTC, datetime

_SHORT_ID = 8  # hex digits: 2,000 gaps share a prefix once in 2,000 stores, and the error then names both
_MAX_CHARACTERS = 400  # of one text in a table. JSON has it whole


def short(id_: str) -> str:
    return id_[:_SHORT_ID]


def moment(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def context_label(context: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in sorted(context.items())) or "(default)"


def clip(text: str, length: int = _MAX_CHARACTERS) -> str:
    """Put a text on one line of at most `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 3]}..."
