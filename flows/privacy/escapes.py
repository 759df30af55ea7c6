"""Text as it reads once its JSON and URL escapes are undone, and the way back to the original."""

import re
from bisect import bisect_left

# Each level of JSON inside JSON doubles the backslashes. `\x00` is how a reject shows UTF-16.
_ESCAPE = re.compile(r'\\{1,8}+(?:u([0-9a-fA-F]{4})|([nrt"/])|x00)|%(?:25)?([2-7][0-9a-fA-F]|0[9aAdD])')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Unescaped:
    def __init__(self, original: str) -> None:
        self._places: list[int] = []  # of each escape, in `text`
        self._shifts = [0]  # how much longer the original is, after that many escapes
        self.text = _ESCAPE.sub(self._undo, original) if "\\" in original or "%" in original else original

    def in_original(self, place: int) -> int:
        return place + self._shifts[bisect_left(self._places, place)]

    def _undo(self, escape: re.Match[str]) -> str:
        code, letter = escape[1] or escape[3], escape[2] or ""
        plain = chr(int(code, 16)) if code else _CONTROLS.get(letter, letter)
        self._places.append(escape.start() - self._shifts[-1])
        self._shifts.append(self._shifts[-1] + len(escape[0]) - len(plain))
        return plain
