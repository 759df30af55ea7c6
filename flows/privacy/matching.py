"""Rules, the places in a text that they find, and the text with those places hidden.

Tool results are long, and Python's patterns are slow to search with. So a rule is tried only at its words,
all of which one pass over the text finds, or around a match of its clue, which is a much simpler pattern.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from string import ascii_letters, digits
from typing import NamedTuple, TypeAlias

from ahocorasick_rs import AhoCorasick, Implementation

from openworld.flows.formats.encodings import valid_text

Spelling: TypeAlias = Callable[[str, str], str]  # from a hit's kind and text, what to put in its place

# Each level of JSON inside JSON doubles the backslashes. `\x00` is how a reject shows UTF-16.
_ESCAPE = re.compile(r'(\\\\{0,7}+(?:u[0-9a-fA-F]{4}|[nrt"/]|x00)|%(?:25)?(?:[2-7][0-9a-fA-F]|0[9aAdD]))')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "x00": ""}
# A text's shape has 0 for each digit, a for each ASCII letter, and - for each of _~-. A clue can then start
# with one fixed character, which Python finds many times faster than one of a set.
_SHAPE = bytes.maketrans(f"{digits}{ascii_letters}_~".encode(), b"0" * 10 + b"a" * 52 + b"--")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")


class Hit(NamedTuple):
    start: int
    end: int
    kind: str


@dataclass
class Rule:
    words: Iterable[str]  # in any letter case
    pattern: str  # its last group, if it has any, is the part to hide
    check: Callable[[re.Match[str]], object] = lambda _: True
    kind: str = "secret"
    clue: bytes = b""  # in place of words: a pattern that is sought in the text's shape
    reach: int = 0  # characters around a word or a clue in which a match lies. With 0, it starts there
    overlaps: bool = False  # a match may start inside one that failed the check. For bounded patterns

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        """Compiling all rules would slow every start, and most runs need few of them."""
        return re.compile(self.pattern)

    def find(self, text: str, places: list[tuple[int, int]]) -> Iterator[Hit]:
        done = 0  # nothing is read twice, which keeps the time linear
        for start, end in self._stretches(places) if self.reach else places:
            while start >= done and (
                match := self.compiled.search(text, start, end)
                if self.reach
                else self.compiled.match(text, start)
            ):
                if passed := self.check(match):
                    yield Hit(*match.span(match.lastindex or 0), self.kind)
                done = match.start() + 1 if self.overlaps and not passed else match.end()
                start = done if self.reach else start

    def _stretches(self, places: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        stretches: list[tuple[int, int]] = []
        for start, end in places:
            joins = stretches and start - self.reach <= stretches[-1][1]
            stretches.append((stretches.pop()[0] if joins else max(0, start - self.reach), end + self.reach))
        return stretches


def value_of(match: re.Match[str]) -> str:
    """Return the part of a rule's match that is to be hidden."""
    return match[match.lastindex or 0]


class Finder:
    def __init__(self, *rules: Rule) -> None:
        self._rules = rules
        by_word, by_clue = defaultdict[str, list[int]](list), defaultdict[bytes, list[int]](list)
        for number, rule in enumerate(rules):
            for word in rule.words:
                by_word[word.lower()].append(number)
            by_clue[rule.clue].append(number)
        self._words, self._rules_by_word = list(by_word), list(by_word.values())
        self._clues = [(re.compile(clue), numbers) for clue, numbers in by_clue.items() if clue]

    @cached_property
    def _automaton(self) -> AhoCorasick:
        return AhoCorasick(self._words, implementation=Implementation.DFA)

    def find(self, text: str) -> list[Hit]:
        """Return the hits in the order of their rules."""
        # A dotted I is the one letter whose lower case is longer.
        plain = text if text.isascii() else _OTHER_DIGIT.sub("0", valid_text(text).replace("İ", "I"))
        places: dict[int, list[tuple[int, int]]] = {}
        for word, start, end in self._automaton.find_matches_as_indexes(plain.lower(), overlapping=True):
            for number in self._rules_by_word[word]:
                rule = self._rules[number]
                if number in places or rule.reach or rule.compiled.match(text, start):
                    places.setdefault(number, []).append((start, end))
        shape = plain.encode("ascii", "replace").translate(_SHAPE)
        for clue, numbers in self._clues:
            if first := clue.search(shape):
                spans = [each.span() for each in clue.finditer(shape, first.start())]
                places |= dict.fromkeys(numbers, spans)
        if not places:
            return []
        return [hit for each in sorted(places) for hit in self._rules[each].find(text, sorted(places[each]))]


class Unescaped:
    """Text as it reads once its JSON and URL escapes are undone, and the way back to the original."""

    def __init__(self, original: str) -> None:
        self._written = _ESCAPE.split(original)  # every second piece is an escape
        self._plain = self._written.copy()
        self._plain[1::2] = map(_unescape, self._written[1::2])
        self.text = "".join(self._plain)

    def in_original(self, place: int) -> int:
        plain, written = self._escape_starts
        following = bisect_left(plain, place)
        return place + written[following] - plain[following]

    @cached_property
    def _escape_starts(self) -> list[list[int]]:
        return [list(accumulate(map(len, pieces)))[::2] for pieces in (self._plain, self._written)]


@lru_cache(maxsize=1_024)
def _unescape(escape: str) -> str:
    if escape[0] == "%":
        return chr(int(escape[-2:], 16))
    code = escape.lstrip("\\")
    return chr(int(code[1:], 16)) if code[0] == "u" else _CONTROLS.get(code, code)


def hide(original: str, hits: list[Hit], spell: Spelling, view: Unescaped | None = None) -> str:
    """The hits are places in `view`, if there is one. Those that overlap are hidden as one."""
    merged: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: hit.start):
        if merged and hit.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, hit.end))
        else:
            merged.append(hit)
    pieces, done = [], 0
    for start, end, kind in merged:
        value = (view.text if view else original)[start:end]
        if view:
            start, end = view.in_original(start), view.in_original(end)
        pieces += [original[done:start], spell(kind, value)]
        done = end
    return "".join([*pieces, original[done:]])
