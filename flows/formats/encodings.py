"""Bytes to text: by a byte-order mark, by the user's setting, as UTF-8, or else as chardet guesses."""

import codecs
import json
import logging
import re
from functools import lru_cache

from openworld.schemas.errors import UsageError

_ASCII = bytes(range(128))

_SURROGATE = re.compile("[\ud800-\udfff]")


def check_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name, "replace")
        codecs.getincrementaldecoder(name)("replace").decode(b"\xff\xfe\0\0")
    except (LookupError, ValueError):
        raise UsageError(f"input.encoding: {name!r} is no text encoding. Try cp1251 or shift_jis") from None
    return codecs.lookup(name).name


def encoding_of(content: bytes) -> str:
    """Text that is UTF-8 but for a few bytes is damaged UTF-8. Only other text is guessed at."""
    valid = content.decode(errors="ignore").encode()
    if len(valid.translate(None, _ASCII)) >= 2 * (len(content) - len(valid)):
        return "utf-8"
    import chardet  # most runs never get here

    guess = chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    return (guess["encoding"] or "utf-8").lower()


@lru_cache(maxsize=256)  # once for a topic, not for each of its messages
def report_guess(source: str, encoding: str, remedy: str = "give --encoding") -> None:
    logging.getLogger("openworld").warning(
        "Text in %s is not UTF-8, so it is read as %s. If that is wrong, %s.", source, encoding, remedy
    )


def read_text(
    content: bytes, source: str, encoding: str | None = None, remedy: str = "save it as UTF-8"
) -> str:
    """Decode a small file, with line feeds for its line endings. Raise `UnicodeError` if it is damaged."""
    declared = _unicode_form(content) or encoding
    name = declared or encoding_of(content)
    if not declared and name != "utf-8":
        report_guess(source, name, remedy)
    return re.sub(r"\r\n?", "\n", content.decode(name))


def _unicode_form(head: bytes) -> str | None:
    """Go by a mark, or by the zero bytes of UTF-16 and UTF-32. A rotated log may also start with zeros."""
    form = json.detect_encoding(head)
    return None if form == "utf-8" or head.startswith(bytes(4)) else form


class Transcoder:
    """Gives UTF-8 with line feeds. Undeclared bytes pass as they are, so a bad one spoils only its record."""

    def __init__(self, head: bytes, encoding: str | None) -> None:
        given = encoding and check_encoding(encoding)
        name = _unicode_form(head) or (f"{given}-le" if given in ("utf-16", "utf-32") else given)
        self.declared = name and name.removesuffix("-sig")
        self._decoder = None
        if self.declared and self.declared != "utf-8":
            self._decoder = codecs.getincrementaldecoder(self.declared)("replace")
        self._line_end = b"\n"
        head = self.feed(head.removeprefix(codecs.BOM_UTF8))
        # Old Mac files end lines with a carriage return, and may have a line feed inside a cell.
        if head.count(b"\r") > 2 * head.count(b"\n") + head.endswith(b"\r"):
            self._line_end = b"\r"
        self.head = head.replace(self._line_end, b"\n")

    def feed(self, chunk: bytes) -> bytes:
        text = valid_text(self._decoder.decode(chunk)).encode() if self._decoder else chunk
        return text if self._line_end == b"\n" else text.replace(self._line_end, b"\n")


def valid_text(text: str) -> str:
    """Replace each lone surrogate: half of an emoji that a logger cut, or a stray byte in a file name."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
