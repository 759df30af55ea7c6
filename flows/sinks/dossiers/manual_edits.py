"""Rewriting a page around what a person has written in it.

A page's front matter has a checksum of each line that openworld wrote. Any other line is a person's,
and stays at the end of its section.
"""

from collections import Counter
from hashlib import blake2b

import regex

from openworld.flows.sinks.dossiers.pages import Page

_DIGITS = 6  # per line: one line of a person's in 100,000 is mistaken, on a page with 160 of ours
_OUR_KEYS = ("name", "id", "context", "occurrences", "checksums")
_FRONT = regex.compile(r"\A\ufeff?---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", regex.DOTALL)
_TOP, _END = "top", "end"  # places for a person's lines, beside our sections' headings


class Existing:
    """A file as it stands."""

    def __init__(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        front = _FRONT.match(text)
        self.fields: dict[str, str] = {}
        self._extra_keys: list[str] = []
        for line in (front[1] or "").splitlines() if front else ():
            key, _, value = line.partition(":")
            if key in _OUR_KEYS:
                self.fields[key] = value.strip().strip("\"'")
            else:
                self._extra_keys.append(line)
        self._notes = _manual_lines(text[front.end() :] if front else text, self.fields.get("checksums", ""))

    def is_ours(self, name: str) -> bool:
        """A copy under another name belongs to the person who made it."""
        return "checksums" in self.fields and self.fields.get("name") == name

    def is_current(self, page: Page) -> bool:
        return self.fields == _fields(page)

    def rewritten(self, page: Page) -> str:
        front = [f"{k}: {v}" if k == "occurrences" else f'{k}: "{v}"' for k, v in _fields(page).items()]
        notes, blocks = dict(self._notes), []
        for section in regex.split(r"\n(?=## )", page.body):
            place = section.partition("\n")[0] if section.startswith("## ") else _TOP
            blocks += [section.strip("\n"), notes.pop(place, "")]
        return _file([*front, *self._extra_keys], [*blocks, *notes.values()])

    def remainder(self) -> str:
        """Return only what a person wrote, or nothing."""
        return _file(self._extra_keys, list(self._notes.values())) if self._notes or self._extra_keys else ""


def _fields(page: Page) -> dict[str, str]:
    pattern = page.pattern
    return {
        "name": page.name,
        **({"id": pattern.id, "occurrences": str(pattern.occurrences)} if pattern else {}),
        "context": page.context_hash,
        "checksums": "".join(_checksum(line) for line in page.body.split("\n") if line.strip()),
    }


def _manual_lines(body: str, checksums: str) -> dict[str, str]:
    ours = Counter(checksums[start : start + _DIGITS] for start in range(0, len(checksums), _DIGITS))
    notes: dict[str, list[str]] = {}
    place, after_ours = _TOP if ours else _END, True
    for line in body.split("\n"):
        if line.strip() and ours[checksum := _checksum(line)]:
            ours[checksum] -= 1
            place, after_ours = line.rstrip() if line.startswith("## ") else place, True
        elif line.strip() or not after_ours:
            notes.setdefault(place, []).append(line)
            after_ours = False
    return {place: "\n".join(lines).strip("\n") for place, lines in notes.items()}


def _checksum(line: str) -> str:
    return blake2b(line.rstrip().encode(errors="replace"), digest_size=_DIGITS // 2).hexdigest()


def _file(front: list[str], blocks: list[str]) -> str:
    head = "\n".join(["---", *front, "---", ""]) if front else ""
    return head + "\n\n".join(filter(None, blocks)) + "\n"
