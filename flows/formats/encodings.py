"""Bytes to text, in the encoding that the user gives or that chardet finds."""

import codecs
import logging
import re
from functools import lru_cache

from openworld.schemas.errors import UsageError

_NOT_ASCII = bytes(range(128, 256))
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name, "replace")
        codecs.getincrementaldecoder(name)("replace").decode(b"\xff\xfe\0\0")
    except (LookupError, ValueError):
        raise UsageError(f"input.encoding: {name!r} is no text encoding. Try cp1251 or shift_jis") from None
    return codecs.lookup(name).name


def encoding_of(start: bytes) -> str:
    """chardet takes UTF-8 with one cut line for a code page, which garbles all text and defeats redaction."""
    valid = start.decode(errors="ignore").encode()
    in_characters, stray = len(valid) - len(valid.translate(None, _NOT_ASCII)), len(start) - len(valid)
    if in_characters >= 2 * stray and b"\0" not in start[:4]:  # zeros there mean UTF-16 or UTF-32
        return "utf-8"
    import chardet  # slow to load

    found = chardet.detect(start, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    return (found["encoding"] or "utf-8").lower()


@lru_cache(maxsize=256)  # once for a topic, not for each of its messages
def report_guess(source: str, encoding: str, remedy: str = "give --encoding") -> None:
    if not encoding.startswith("utf"):
        logging.getLogger("openworld").warning(
            "Text in %s is not UTF-8, so it is read as %s. If that is wrong, %s.", source, encoding, remedy
        )


def read_text(content: bytes, source: str, given: str | None = None, remedy: str = "save it as UTF-8") -> str:
    """Decode a small file, with line feeds for its line endings. Raise `UnicodeError` if it is damaged."""
    encoding = given or encoding_of(content)
    if not given:
        report_guess(source, encoding, remedy)
    return re.sub(r"\r\n?", "\n", content.decode(encoding).removeprefix("\ufeff"))


class Transcoder:
    """Gives UTF-8 with line feeds. UTF-8 itself passes unchecked, so a bad byte spoils only its record."""

    def __init__(self, head: bytes, given: str | None, *, is_cut: bool) -> None:
        sample = head.rstrip(_NOT_ASCII) if is_cut else head  # half a character would pass for a code page
        self.encoding = (check_encoding(given) if given else encoding_of(sample)).removesuffix("-sig")
        self._decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        self._line_end = b"\n"
        head = self.feed(head).removeprefix(codecs.BOM_UTF8)
        # Old Mac files end lines with a carriage return, and may have a line feed inside a cell.
        if head.count(b"\r") > 2 * head.count(b"\n") + head.endswith(b"\r"):
            self._line_end = b"\r"
        self.head = head.replace(self._line_end, b"\n")

    def feed(self, chunk: bytes) -> bytes:
        text = chunk if self.encoding == "utf-8" else valid_text(self._decoder.decode(chunk)).encode()
        return text if self._line_end == b"\n" else text.replace(self._line_end, b"\n")


def valid_text(text: str) -> str:
    """Replace each lone surrogate: half of an emoji that a logger cut, or a stray byte in a file name."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
