"""The three-word phrases of a text, without its names, numbers and addresses."""

import re

from openworld.operators.text.words import GENERAL_WORDS

MAX_PHRASES = 40  # half from each end, where an answer says how it went
_ENDS = 300  # characters that are read at each end
_TOKEN = re.compile(r"[^\s,.!?;:]+(?:[.:][^\s,.!?;:]+)*|[,.!?;:\n]")


def phrases(text: str) -> list[str]:
    if len(text) > 2 * _ENDS:
        text = f"{text[:_ENDS].rpartition(' ')[0]}\n{text[-_ENDS:].partition(' ')[2]}"
    found: list[str] = []
    first = second = ""
    for token in _TOKEN.findall(text.replace("’", "'")):
        word = token.lower()
        if not (
            word.replace("'", "").isalpha() and (word == token or word.partition("'")[0] in GENERAL_WORDS)
        ):
            first = second = ""
            continue
        if first:
            found.append(f"{first} {second} {word}")
        first, second = second, word
    half = MAX_PHRASES // 2
    return found if len(found) <= MAX_PHRASES else found[:half] + found[-half:]
