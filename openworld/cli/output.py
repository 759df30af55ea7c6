"""All that the commands print goes through here, so that users' text reaches a terminal as text."""

import json
import os
import re
import sys

import msgspec

# Controls, line separators, marks that reorder a line, and halves of characters.
_HIDDEN = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_NOT_TEXT = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_NOT_TEXT_IN_JSON = re.compile(f"[{_HIDDEN}]")  # JSON escapes the others by itself
_ANSI = {"bold": "1", "dim": "2", "bold red": "1;31"}


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey."""
    return _NOT_TEXT.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def print_json(value: object) -> None:
    text = json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False)
    write(_NOT_TEXT_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text), "utf-8")


def write(text: str, encoding: str | None = None) -> None:
    """Print text that is already safe. Give the `encoding` of a document whose format fixes it."""
    sys.stdout.buffer.write(f"{text}\n".encode(encoding or sys.stdout.encoding, "replace"))
    sys.stdout.buffer.flush()


def say(line: str = "", style: str = "") -> None:
    """Print one line of the result, unbroken, so that a command in it can be copied."""
    line = printable(line).rstrip(" ")
    is_styled = style and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    write(f"\x1b[{_ANSI[style]}m{line}\x1b[0m" if is_styled else line)


def heading(title: str) -> None:
    say()
    say(title, "bold")


def note(line: str = "") -> None:
    """Print one line beside the result, on stderr."""
    print(printable(line), file=sys.stderr, flush=True)


def note_if_cut(which: str, shown: int, total: int | None) -> None:
    """`total` is None where there may be more, but they have not been counted."""
    if total is None or total > shown:
        note(f"These are the {which} {shown:,}{f' of {total:,}' if total else ''}. For more, raise --limit.")
