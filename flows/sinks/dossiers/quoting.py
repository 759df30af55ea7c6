"""Other people's words as data in Markdown: they stay on their line, and can open nothing."""

import regex

from openworld.operators.text.words import shorten

_NAME_LENGTH = 120
# Controls, and characters that hide text or reorder it. The two joiners are part of some scripts' spelling.
_UNSEEN = regex.compile(r"[[\p{Cc}\p{Cf}\p{Cs}\p{Co}]--[\u200c\u200d]]", regex.V1)
# A backslash would do for a renderer, but an agent reads the source.
_LOOKALIKES = str.maketrans("[]<>`{}", "()‹›'()")
_QUOTES = str.maketrans('"“”„‟＂', "''''''")
_ACTIVE = regex.compile(r"[\\*#~|$]|(?<![\p{L}\d])_|_(?![\p{L}\d])|:(?=//)|(?<=(?i:www))\.|(?<=[-%=])[-%=]")


def inert(text: str) -> str:
    """For a line of ours that holds others' words, already between quotation marks."""
    return str(_ACTIVE.sub(r"\\\g<0>", _flat(text)))


def quoted(text: str) -> str:
    return f'"{inert(text.translate(_QUOTES))}"'


def person(user_id: str) -> str:
    return f"user {quoted(shorten(user_id, _NAME_LENGTH))}"


def code(name: str) -> str:
    return f"`{_flat(shorten(name, _NAME_LENGTH)) or '?'}`"


def _flat(text: str) -> str:
    return " ".join(_UNSEEN.sub(" ", text).split()).translate(_LOOKALIKES)
