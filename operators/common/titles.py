"""A gap's title: the phrase from its requests that best sets them apart from the other traffic."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from math import log

import regex

from openworld.operators.common.member import shorten
from openworld.operators.common.words import ASCII_WORD, COMMON_WORDS, DIGIT, UNSPACED, WORD

MAX_WORDS = 5
CHARACTER = 0.5  # of a word, for scripts written without spaces
WORD_COST = 0.12  # of the best word's weight, paid per word. Higher gives shorter titles
ONCE = 0.9  # taken off each word's count: a word that is used once is not what the requests share
MAX_LENGTH = 60  # characters

_BREAK = regex.compile(r"[^\s/&]")  # between two words, anything else ends a phrase


def word_set(text: str) -> set[str]:
    text = text.casefold().replace("’", "'")
    return set((ASCII_WORD if text.isascii() else WORD).findall(text))


def make_title(texts: Sequence[str], others: Sequence[str]) -> str:
    """`texts` are the gap's requests, most typical first, and `others` a sample of the rest."""
    weights = _weights(texts, others)
    cost = WORD_COST * max(weights.values(), default=0.0)
    best, title = 0.0, texts[0]
    for text in dict.fromkeys(texts):
        for phrase, words, length in _phrases(text, weights):
            score = sum(weights.get(word, 0.0) for word in dict.fromkeys(words)) - cost * length
            score *= 0.5 if length < 2 else 1.0  # one word seldom says enough
            if score > best:
                best, title = score, phrase
    return shorten(" ".join(title.split()), MAX_LENGTH)


def _weights(texts: Sequence[str], others: Sequence[str]) -> dict[str, float]:
    """Weigh each word by how often the gap uses it, and how much more than the rest does."""
    inside, outside = _counts(texts), _counts(others)
    weights = {}
    for word, count in inside.items():
        if word not in COMMON_WORDS and not _varies(word, count / len(texts)):
            share, elsewhere = count / len(texts), outside[word] / max(len(others), 1)
            usual = (count - ONCE) / len(texts)
            weights[word] = max(0.0, usual * log((share + 0.05) / (elsewhere + 0.05)))
    return weights


def _varies(word: str, share: float) -> bool:
    """A word with a digit is an id or a figure, unless most requests share it."""
    return bool(DIGIT.search(word)) and share < 0.6


def _counts(texts: Iterable[str]) -> Counter[str]:
    return Counter(chain.from_iterable(map(word_set, texts)))


def _phrases(text: str, weights: dict[str, float]) -> Iterator[tuple[str, list[str], float]]:
    """Yield each run of words that starts and ends on an informative one, with its words and length."""
    matches = list(WORD.finditer(text))
    words = [match[0].casefold().replace("’", "'") for match in matches]
    for start in (n for n, word in enumerate(words) if weights.get(word)):
        length = 0.0
        for end in range(start, len(words)):
            length += CHARACTER if UNSPACED.match(words[end]) else 1
            broken = end > start and _BREAK.search(text, matches[end - 1].end(), matches[end].start())
            if length > MAX_WORDS or broken or (words[end] not in weights and DIGIT.search(words[end])):
                break
            if weights.get(words[end]):
                yield text[matches[start].start() : matches[end].end()], words[start : end + 1], length
