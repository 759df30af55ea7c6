"""Pick a few members to show: typical of their group, and unlike one another."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse

from openworld.operators.text.words import has_digit, words_of

MAX_EXAMPLES = 5
VARIETY = 1.0  # how much likeness to an example already picked counts against being typical


def pick_examples(texts: Sequence[str], typicality: Sequence[float]) -> tuple[str, ...]:
    """`typicality` is each text's similarity to its group's centre."""
    return tuple(texts[place] for place in pick_varied(list(map(wording, texts)), typicality, MAX_EXAMPLES))


@lru_cache(maxsize=4_096)  # a group that has grown is shown again, with mostly the same texts
def wording(text: str) -> frozenset[str]:
    """Return its words, without ids and figures."""
    return frozenset(filterfalse(has_digit, words_of(text)))


def pick_varied(wordings: Sequence[frozenset[str]], scores: Sequence[float], limit: int) -> list[int]:
    """Return the places of different wordings, by maximal marginal relevance. The first of equals wins."""
    places: dict[frozenset[str], int] = {}
    for place, words in enumerate(wordings):
        places.setdefault(words, place)
    picked: list[int] = []
    likeness = dict.fromkeys(places, 0.0)
    while likeness and len(picked) < limit:
        best = max(likeness, key=lambda words: scores[places[words]] - VARIETY * likeness[words])
        picked.append(places[best])
        del likeness[best]
        for words, so_far in likeness.items():
            shared = len(words & best)
            likeness[words] = max(so_far, shared / (len(words) + len(best) - shared))
    return picked
