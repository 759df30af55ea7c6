"""A sparse random projection of words and character n-grams. It matches spelling, not meaning."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from openworld.schemas.vector import Matrix

DIMENSIONS = 512  # chance similarity is about 1 / sqrt of this
_SLOTS = 4  # per feature, so that no single collision makes two words alike
_GRAM_SIZES = (3, 4, 5)  # parts of a word, which forgive inflection and typing slips
_COMMON_WEIGHT = 0.4  # less loses how a request is put; more lets filler hide its subject

# With no corpus to count, these stand in for a low inverse document frequency.
_COMMON = frozenset(
    """a about after again all also am an and any anything are as at be because been before being but by
    can could d did do does doing don for from get give go going got had has have he hello help her here
    hey hi him his how i id if im in into is it its just kindly know let like ll m may me might much must
    my need no not now of ok on one or our out please possible re really s she should so some something
    still t tell than thank thanks that the their them then there these they this those to too trying up
    us ve very want wanted was way we were what whats when where which while who why will with would you
    your""".split()  # noqa: SIM905
)
_COMMON_UNSPACED = regex.compile(r"[\p{Hiragana}的了是我你您请請帮幫吗嗎呢怎么麼要想在有一个個]+")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_WORD = regex.compile(rf"(?V1)([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+|\p{{So}})")
_ACCENTS = regex.compile("[\u0300-\u036f\u064b-\u0652]")


class ProjectionEncoder:
    def encode(self, texts: Sequence[str]) -> Matrix:
        vectors = np.zeros((len(texts), DIMENSIONS))
        for vector, text in zip(vectors, texts, strict=True):
            for word, count in Counter(list(_words(text)) or text.split()).items():
                slots, values = _project(word)
                vector[slots] += values * count**0.5
        return vectors.astype(np.float32)


def _words(text: str) -> Iterator[str]:
    folded = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFC", folded)):
        if word:
            yield word
        else:  # no spaces mark the words, so single characters and pairs stand in for them
            yield from unspaced
            yield from map("".join, pairwise(unspaced))


@lru_cache(maxsize=20_000)
def _project(word: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the places and values of a word's share in a vector."""
    padded = f"<{word}>"
    features = [padded[at : at + size] for size in _GRAM_SIZES for at in range(len(padded) - size + 1)]
    features.append(f" {word}")
    vector = _scatter(features) / len(features) ** 0.5
    slots = np.flatnonzero(vector)
    return slots, vector[slots] * _weight(word)


def _weight(word: str) -> float:
    if word in _COMMON or _COMMON_UNSPACED.fullmatch(word):
        return _COMMON_WEIGHT
    return min(1.0, 0.4 + 0.15 * len(word))  # in any language, short words are the common ones


def _scatter(features: list[str]) -> NDArray[np.float64]:
    digests = b"".join(blake2b(feature.encode(), digest_size=2 * _SLOTS).digest() for feature in features)
    draws = np.frombuffer(digests, dtype="<u2").astype(np.intp)
    signs = (draws & 1) * 2.0 - 1.0
    return np.bincount((draws >> 1) % DIMENSIONS, signs, DIMENSIONS).astype(np.float64)
