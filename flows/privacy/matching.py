"""Rules, and the places in a text that they find.

Tool results are long, and Python's patterns are slow to search with. So a rule is tried only at its words,
all of which one pass over the text finds, or around a match of its clue, which is a much simpler pattern.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

from openworld.flows.formats.encodings import valid_text

# Each level of JSON inside JSON doubles the backslashes. `\x00` is how a reject shows UTF-16.
_ESCAPE = re.compile(r'\\{1,8}+(?:u([0-9a-fA-F]{4})|([nrt"/])|x00)|%(?:25)?([2-7][0-9a-fA-F]|0[9aAdD])')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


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
    clue: str = ""  # in place of words
    reach: int = 0  # characters around a word or a clue in which a match lies. With 0, it starts there
    overlaps: bool = False  # a match may start inside one that failed the check. For bounded patterns

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        """Compiling all rules would slow every start, and most runs need few of them."""
        return re.compile(self.pattern)

    def find(self, text: str, places: list[tuple[int, int]]) -> Iterator[Hit]:
        done = 0  # nothing is read twice, which keeps the time linear
        for start, end in self._stretches(places) if self.reach else places:
            while start >= done and (
                match := self._compiled.search(text, start, end)
                if self.reach
                else self._compiled.match(text, start)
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


class Finder:
    def __init__(self, *rules: Rule) -> None:
        self._rules = rules
        by_word, by_clue = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for number, rule in enumerate(rules):
            for word in rule.words:
                by_word[word.lower()].append(number)
            by_clue[rule.clue].append(number)
        self._words, self._rules_by_word = AhoCorasick(by_word), list(by_word.values())
        self._clues = [(re.compile(clue), numbers) for clue, numbers in by_clue.items() if clue]

    def find(self, text: str) -> list[Hit]:
        """Return the hits in the order of their rules."""
        # A dotted I is the one letter whose lower case is longer.
        lowered = text.lower() if text.isascii() else valid_text(text).replace("İ", "I").lower()
        places: dict[int, list[tuple[int, int]]] = {}
        for word, start, end in self._words.find_matches_as_indexes(lowered, overlapping=True):
            for number in self._rules_by_word[word]:
                places.setdefault(number, []).append((start, end))
        for clue, numbers in self._clues:
            if first := clue.search(text):
                spans = [each.span() for each in clue.finditer(text, first.start())]
                places |= dict.fromkeys(numbers, spans)
        if not places:
            return []
        return [hit for each in sorted(places) for hit in self._rules[each].find(text, sorted(places[each]))]


class Unescaped:
    """Text as it reads once its JSON and URL escapes are undone, and the way back to the original."""

    def __init__(self, original: str) -> None:
        self._places: list[int] = []  # of each escape, in `text`
        self._shifts = [0]  # how much longer the original is, after that many escapes
        self.text = _ESCAPE.sub(self._undo, original)

    def in_original(self, place: int) -> int:
        return place + self._shifts[bisect_left(self._places, place)]

    def _undo(self, escape: re.Match[str]) -> str:
        code, letter = escape[1] or escape[3], escape[2] or ""
        plain = chr(int(code, 16)) if code else _CONTROLS.get(letter, letter)
        self._places.append(escape.start() - self._shifts[-1])
        self._shifts.append(self._shifts[-1] + len(escape[0]) - len(plain))
        return plain
