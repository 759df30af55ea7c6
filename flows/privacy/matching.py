"""A rule, and the places in a text that it finds.

Tool results are long, and Python's patterns are slow to search with. So a rule is tried only where one of
its words starts, or around a match of its clue, which is a much simpler pattern.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeAlias

_Check: TypeAlias = Callable[[re.Match[str]], bool]


class Hit(NamedTuple):
    start: int
    end: int
    kind: str


@dataclass(frozen=True)
class Rule:
    kind: str
    pattern: re.Pattern[str]  # its last group, if it has any, is the part to hide
    check: _Check = lambda _: True
    overlaps: bool = False  # a match may start inside one that failed the check. For bounded patterns

    def hit(self, match: re.Match[str]) -> Hit:
        return Hit(*match.span(match.lastindex or 0), self.kind)

    def search(self, text: str, start: int, end: int) -> Iterator[Hit]:
        while match := self.pattern.search(text, start, end):
            if passed := self.check(match):
                yield self.hit(match)
            start = match.start() + 1 if self.overlaps and not passed else match.end()

    def match(self, text: str, starts: list[int]) -> Iterator[Hit]:
        done = 0  # nothing is read twice, which keeps the time linear
        for start in starts:
            if start >= done and (match := self.pattern.match(text, start)):
                if passed := self.check(match):
                    yield self.hit(match)
                done = start + 1 if self.overlaps and not passed else match.end()


WordRules: TypeAlias = tuple[Sequence[str], Sequence[Rule]]


class AtWords:
    """Groups of rules, each with the words that its matches start with, in any letter case."""

    def __init__(self, groups: Sequence[WordRules]) -> None:
        words = sorted({word.lower() for each, _ in groups for word in each}, reverse=True)  # longer first
        self._rules = [rules for _, rules in groups]
        self._groups_of = {
            word: [at for at, (each, _) in enumerate(groups) if word.startswith(tuple(map(str.lower, each)))]
            for word in words
        }
        # Branching on the first letter makes it several times as quick as a flat list.
        branches = (
            f"{re.escape(first)}(?:{'|'.join(re.escape(word[1:]) for word in same)})"
            for first, same in groupby(words, lambda word: word[0])
        )
        self._any_word = re.compile("|".join(branches))

    def find(self, text: str) -> Iterator[Hit]:
        lowered = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
        starts: dict[int, list[int]] = {}
        start = -1
        while word := self._any_word.search(lowered, start + 1):
            start = word.start()
            for group in self._groups_of[word[0]]:
                starts.setdefault(group, []).append(start)
        for group, its_starts in starts.items():
            for rule in self._rules[group]:
                yield from rule.match(text, its_starts)


class AroundClues:
    """Rules whose matches lie within `reach` characters of a match of `clue`."""

    def __init__(self, clue: str, reach: int, *rules: Rule) -> None:
        self._clue, self._reach, self._rules = re.compile(clue), reach, rules

    def find(self, text: str) -> Iterator[Hit]:
        stretches: list[list[int]] = []
        for clue in self._clue.finditer(text):
            start, end = max(0, clue.start() - self._reach), clue.end() + self._reach
            if stretches and start <= stretches[-1][1]:
                stretches[-1][1] = end
            else:
                stretches.append([start, end])
        for start, end in stretches:
            for rule in self._rules:
                yield from rule.search(text, start, end)


Finder: TypeAlias = AtWords | AroundClues
