"""A title for a group of requests, in their own words.

It is the clause that best sets them apart from the other traffic. A broad group has no such clause, and
gets a few terms that its requests share, or else the opening of the most typical one.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, filterfalse, pairwise, takewhile
from math import log
from statistics import median
from typing import Any, NamedTuple

import regex

from openworld.operators.text.languages import language_of, languages_of
from openworld.operators.text.words import (
    ASCII_WORD,
    COMMON_WORDS,
    GENERAL_WORDS,
    LEAD_WORDS,
    LINK_WORDS,
    UNSPACED,
    WORD,
    fold,
    has_digit,
    words_of,
)

MAX_LENGTH = 70  # characters
SEARCHED = 2000  # characters of the most typical requests are searched for a clause. More cost time
KEY_WORDS = 3  # the words that a clause is scored on, and the terms that name a broad group
FLAW = 0.75  # of a clause's score is kept at each flaw, such as a cut or an id. Higher gives fragments
DETAIL = 0.87  # of it is kept at each word that few requests have. Lower gives short, vague titles
RARE = 0.05  # added to a word's shares before they are compared, so that a chance use counts for little
LANGUAGE_SAMPLE = 200  # of the latest requests
NEARLY = 0.6  # lower keeps a title for longer in a language that is no longer the commonest

_SENTENCE_END = regex.compile(
    r"(?<=[.?!:;]['\"’”)]?)(?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|e\.g)\.)\s+|(?<=[。？！؟।])|\n| … "
)
_PAUSE = re.compile(r"[,،]\s|[，、—]|\s[-–<]|\)\s")
_ID = regex.compile(r"\d{4}|\w@\w|\p{L}\d+\p{L}|\p{L}[_#-]?\d{3}")
_VERB_OR_ADVERB = re.compile(r"[^e]ed$|[^p]ly$")
_LABEL = re.compile(r"[a-z]|ii+|iv")
_QUOTATION_MARK = regex.compile(r"\"|\B'|'\B")
_BRACKETS = (("(", ")"), ("[", "]"), ("{", "}"), ("“", "”"), ("«", "»"))
_MARKS = frozenset("\"'").union(*_BRACKETS)
_FREE = COMMON_WORDS | LINK_WORDS
_BEFORE_CLAUSE = frozenset({"about", "and", "because", "but", "that", "to"})
_BEFORE_NOUN = frozenset({"a", "an", "my", "of", "the", "your"})
_OPENS_CLAUSE = frozenset("am can could good i i'm if im let tell there was we will would".split())  # noqa: SIM905


class _Clause(NamedTuple):
    text: str
    words: list[str]  # those that can tell a subject
    details: list[str]  # those that narrow it. A name or a figure is listed twice
    fit: float  # 1 for a whole sentence that asks something, and less for any other


@lru_cache(maxsize=1_024)  # one title after another is set against the same requests
def word_set(text: str) -> frozenset[str]:
    return frozenset(words_of(text))


def make_title(texts: Sequence[str], others: Sequence[str]) -> str:
    """`texts` are the group's requests, most typical first, and `others` a sample of the rest."""
    if languages := languages_of([*texts, *others])[1:] and languages_of(texts):
        # Against other languages, the commonest words of its own would seem to set it apart.
        texts = [text for text in texts if language_of(text) == languages[0]]
        others = [text for text in others if language_of(text) == languages[0]] or others
    return _choose(texts, others).replace('"', "'")  # it is shown inside double quotes


def still_fits(title: str, texts: Iterable[str]) -> bool:
    """Say whether one of a group's requests has at least half of the title's words that tell a subject.

    That request must be in the group's commonest language, or in one that is nearly as common.
    """
    texts = list(texts)
    counts = Counter(map(language_of, texts[-LANGUAGE_SAMPLE:]))
    counts.pop(None, 0)
    rare = {code for code, count in counts.items() if count < NEARLY * max(counts.values())}
    rare |= {None} if languages_of(texts[-LANGUAGE_SAMPLE:])[1:] else set()
    words = set(filter(_tells_subject, word_set(title)))
    return any(
        2 * len(words & word_set(text)) >= len(words) and language_of(text) not in rare for text in texts
    )


def _choose(texts: Sequence[str], others: Sequence[str]) -> str:
    counts = _counts(texts)
    weights = _weights(counts, len(texts), others)
    usual = {word for word, count in counts.items() if 2 * count >= len(texts)}

    def score(clause: _Clause) -> float:
        key = sorted((weights.get(word, 0.0) for word in set(clause.words)), reverse=True)[:KEY_WORDS]
        details = sum(1 - counts[word] / len(texts) for word in clause.details if word not in usual)
        return clause.fit * sum(key) * DETAIL**details

    distinct = list(dict.fromkeys(texts))
    typical = distinct[: bisect(list(accumulate(map(len, distinct))), SEARCHED) + 1]
    best = max(chain.from_iterable(map(_clauses, typical)), key=score, default=None)
    if best is None or weights.keys().isdisjoint(best.words):
        return _opening(texts[0])
    shared = usual.intersection(best.words, weights)
    # The longer the requests, the likelier it is that they share a word by chance.
    if len(shared) >= min(median(map(len, texts)) // MAX_LENGTH, 2, len(best.words)):
        return best.text
    return _terms(texts, counts, weights) or (best.text if shared else _opening(texts[0]))


def _counts(texts: Iterable[str]) -> Counter[str]:
    return Counter(chain.from_iterable(map(word_set, texts)))


def _weights(counts: Counter[str], size: int, others: Sequence[str]) -> dict[str, float]:
    """Weigh each shared word by how often the group uses it, and how much more than the rest does."""
    outside = _counts(others)
    weights = {}
    for word, count in counts.items():
        share, elsewhere = count / size, outside[word] / max(len(others), 1)
        if count >= min(2, size) and share > elsewhere and _tells_subject(word):
            weights[word] = share * log((share + RARE) / (elsewhere + RARE))
    return weights


def _tells_subject(word: str) -> bool:
    """Figures, ids and the letters of a formula or a list do not."""
    letters = word[0].isalpha() and not has_digit(word)
    return letters and word not in GENERAL_WORDS and not _LABEL.fullmatch(word)


def _sentences(text: str) -> Iterator[tuple[str, list[Any], list[str], int]]:
    """Yield each sentence, its words as matches and as folded text, and how many of them are a lead-in."""
    for sentence in _SENTENCE_END.split(text):
        matches = list((ASCII_WORD if sentence.isascii() else WORD).finditer(sentence))
        words = [fold(match[0]) for match in matches]
        yield sentence, matches, words, _lead(words)


@lru_cache(maxsize=1_024)  # a group that has grown is titled again, from mostly the same texts
def _clauses(text: str) -> list[_Clause]:
    """A request's question says best what it asks, and failing that its first sentence or "I need to"."""
    clauses, first = list[_Clause](), True
    for sentence, matches, words, lead in _sentences(text):
        if not GENERAL_WORDS.issuperset(words[lead:]):
            aside = 0 if "?" in sentence or lead > 1 else (not first) + ("?" in text)
            clauses += _parts(sentence, matches, words, aside)
            first = False
    return clauses


def _parts(sentence: str, matches: list[Any], words: list[str], aside: int) -> Iterator[_Clause]:
    """Yield each part of a sentence that can stand alone and is short enough, without its lead-in."""
    lead, last = _lead(words), len(words) - (words[-1] in ("please", "thanks"))
    pauses = {
        n for n, (a, b) in enumerate(pairwise(matches), 1) if _PAUSE.search(sentence, a.end(), b.start())
    }
    figures = {n for n, word in enumerate(words) if has_digit(word)}
    links = {n for n, word in enumerate(words) if word in LINK_WORDS} | figures
    cuts = (n for n in links if n and words[n] != "to" and words[n - 1] not in GENERAL_WORDS)
    ends = pauses | {n for n in cuts if sentence[matches[n - 1].end() : matches[n].start()] in (" ", " #")}
    ends = {n for n in ends if n < last} | (set() if sentence.endswith("…") else {last})
    for place in sorted({0, *pauses, *(n for n, word in enumerate(words, 1) if word in _BEFORE_CLAUSE)}):
        start = place + _lead(words[place:])
        is_object = start > lead and words[start - 1] == "to" and _BEFORE_NOUN.intersection(words[start:][:1])
        if is_object or (start and start in links):
            continue
        for end in sorted(n for n in ends if n > start and words[n - 1] not in _BEFORE_NOUN):
            quote = " ".join(sentence[matches[start].start() : matches[end - 1].end()].split())
            if len(quote) > MAX_LENGTH:
                break
            if _is_balanced(quote) and (end - start > 1 or (start, end) == (lead, last)):
                flaws = (
                    start > lead,
                    start > lead and place not in pauses,
                    end < last,
                    end - start < KEY_WORDS,
                    2 * bool(_ID.search(quote)),  # worse than a short phrase cut before it
                )
                told = [word for word in words[start:end] if word not in GENERAL_WORDS]
                names = [words[n] for n in range(start + 1, end) if n in figures or matches[n][0].istitle()]
                details = [word for word in words[start:end] + names if word not in _FREE]
                yield _Clause(quote, told, details, FLAW ** (aside + sum(flaws)))


def _lead(words: list[str]) -> int:
    """Count the words before what is asked. "I was charged twice" and "can I pay" have none."""
    lead = [] if words[:1] == ["if"] else list(takewhile(LEAD_WORDS.__contains__, words))
    while lead and lead[-1] in _OPENS_CLAUSE:
        lead.pop()
    return len(lead) + bool(lead and words[len(lead) : len(lead) + 1] in (["for"], ["about"]))


def _is_balanced(quote: str) -> bool:
    """Whether it closes each bracket and quotation that it opens."""
    if _MARKS.isdisjoint(quote):
        return True
    marks = len(_QUOTATION_MARK.findall(quote))
    return marks % 2 == 0 and all(quote.count(left) == quote.count(right) for left, right in _BRACKETS)


def _terms(texts: Sequence[str], counts: Counter[str], weights: dict[str, float]) -> str | None:
    """List the weightiest words, each with the neighbour that it mostly has: "demand curve, price"."""
    names = (word for word in weights if counts[word] > 2 and not _VERB_OR_ADVERB.search(word))
    # A single character of a script with no spaces seldom says anything alone.
    ranked = sorted(filterfalse(UNSPACED.match, names), key=lambda word: (-weights[word], word))
    terms: list[str] = []
    for word in ranked:
        term = _term(word, texts, counts[word])
        if _stems(term).isdisjoint(_stems(" ".join(terms))):
            terms.append(term)
        if len(terms) == KEY_WORDS:
            return title if len(title := ", ".join(terms)) <= MAX_LENGTH else None
    return None


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:6] for word in word_set(text)}


def _term(word: str, texts: Sequence[str], count: int) -> str:
    spellings: Counter[str] = Counter()
    pairs: Counter[str] = Counter()
    for text in (text for text in texts if word in fold(text)):
        words = (ASCII_WORD if text.isascii() else WORD).findall(text)
        spellings.update(each for each in words if fold(each) == word)
        found = (
            f"{a} {b}"
            for a, b in pairwise(words)
            if (a in spellings or b in spellings) and _tells_subject(fold(a)) and _tells_subject(fold(b))
        )
        pairs.update(pair for pair in dict.fromkeys(found) if pair in text)
    mostly = (pair for pair, times in pairs.most_common(1) if 2 * times > count)
    return next(mostly, max(spellings, key=spellings.__getitem__, default=word))


def _opening(text: str) -> str:
    """Return a request from its first sentence that has a subject, cut at a word if it is too long."""
    for sentence, matches, words, lead in _sentences(text):
        if any(map(_tells_subject, words[lead:])):
            text = text[text.index(sentence) + (matches[lead].start() if lead else 0) :]
            break
    text = " ".join(text.split())
    if len(text) <= MAX_LENGTH:
        return text
    fitting = [match for match in WORD.finditer(text) if match.end() < MAX_LENGTH]
    endings = [match for match in fitting if _tells_subject(fold(match[0]))] or fitting
    return text[: endings[-1].end() if endings else MAX_LENGTH - 1] + "…"
