"""Pick a few members to show: typical of their group, and unlike one another."""

from collections.abc import Sequence

from openworld.operators.text.words import DIGIT, WORD

MAX_EXAMPLES = 5
VARIETY = 1.0  # how much likeness to an example already picked counts against being typical


def pick_examples(texts: Sequence[str], typicality: Sequence[float]) -> tuple[str, ...]:
    """`typicality` is each text's similarity to its group's centre."""
    candidates: dict[frozenset[str], tuple[float, str]] = {}
    for text, score in zip(texts, typicality, strict=True):
        words = frozenset(word for word in WORD.findall(text.casefold()) if not DIGIT.search(word))
        candidates.setdefault(words, (score, text))

    examples: list[str] = []
    likeness = dict.fromkeys(candidates, 0.0)
    while likeness and len(examples) < MAX_EXAMPLES:
        best = max(likeness, key=lambda words: candidates[words][0] - VARIETY * likeness[words])
        examples.append(candidates[best][1])
        del likeness[best]
        for words, so_far in likeness.items():
            likeness[words] = max(so_far, len(words & best) / len(words | best))
    return tuple(examples)
