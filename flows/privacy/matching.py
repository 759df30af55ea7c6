"""A rule, and the places in a text that it finds."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Hit(NamedTuple):
    start: int
    end: int
    kind: str


@dataclass(frozen=True)
class Rule:
    kind: str
    clue: re.Pattern[str]  # a cheap test of the lower-cased text, which ordinary requests fail
    pattern: re.Pattern[str]  # its last group, if it has any, is the part to hide
    check: Callable[[re.Match[str]], bool] = lambda _: True
    overlaps: bool = False  # a match may start inside one that failed the check. For bounded patterns

    def find(self, text: str) -> Iterator[Hit]:
        position = 0
        while match := self.pattern.search(text, position):
            if passed := self.check(match):
                yield Hit(*match.span(match.lastindex or 0), self.kind)
            position = match.start() + 1 if self.overlaps and not passed else match.end()
