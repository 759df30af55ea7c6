"""Bytes to text: by a byte-order mark, by the user's setting, as UTF-8, or else as chardet guesses."""

import codecs
import json
import logging
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from openworld.flows.formats.text import valid_text
from openworld.schemas.errors import UsageError

_PHRASE = re.compile(rb'[^"\x01-\x1f,;]+')  # chardet takes text with control characters for binary data
_SAMPLE_PHRASES = 1000
# What damage leaves of UTF-8's byte-order mark, accents, curly quotes and emoji.
_DAMAGE = re.compile(rb"(?<![A-Za-z\x80-\xff])[\xc3\xfe\xff]+(?![A-Za-z\x80-\xff])|\xe2[\x80\x82]|\xf0\x9f")
# Words in other scripts are runs of bytes above ASCII. With no run, chardet may still read "à" as Cyrillic.
_RUN = re.compile(rb"(?:[\x80-\xff].?){3}")
_LATIN = ("cp1250", "cp1252", "cp1254", "cp1257", "cp1258")
_WESTERN = "Windows-1252"
# On a few words chardet's scores are near to chance, so another encoding must beat the commonest by this.
_MARGIN = 0.03


def check_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name, "replace")
        codecs.getincrementaldecoder(name)("replace").decode(b"\xff\xfe\0\0")
    except (LookupError, ValueError):
        raise UsageError(f"input.encoding: {name!r} is no text encoding. Try cp1251 or shift_jis") from None
    return codecs.lookup(name).name


def guess_encoding(contents: Iterable[bytes]) -> str | None:
    """Return None for UTF-8, even if damaged, which chardet would take for a Windows code page."""
    phrases = (each for content in contents if not content.isascii() for each in _PHRASE.findall(content))
    sample = list(islice((each for each in phrases if not each.isascii()), _SAMPLE_PHRASES))
    if 10 * sum(map(_is_mostly_utf8, sample)) >= len(sample):  # valid UTF-8 seldom comes about by chance
        return None

    import chardet  # most runs never get here

    text, era = b"\n".join(sample), chardet.EncodingEra.MODERN_WEB
    among = None if any(map(_RUN.search, sample)) else _LATIN
    guesses = chardet.detect_all(
        text, ignore_threshold=True, encoding_era=era, prefer_superset=True, include_encodings=among
    )
    best = max(guesses, key=lambda guess: guess["confidence"] + _MARGIN * (guess["encoding"] == _WESTERN))
    return best["encoding"] and best["encoding"].lower()


def _is_mostly_utf8(phrase: bytes) -> bool:
    valid = phrase.decode(errors="ignore")
    continuation_bytes, bad_bytes = len(valid.encode()) - len(valid), len(phrase) - len(valid.encode())
    return continuation_bytes >= 2 * bad_bytes or _DAMAGE.sub(b"", phrase).isascii()


@lru_cache(maxsize=256)  # once for a topic, not for each of its messages
def report_guess(source: str, encoding: str, remedy: str = "give --encoding") -> None:
    logging.getLogger("openworld").warning(
        "%s is not UTF-8, so it is read as %s. If that is wrong, %s.", source, encoding, remedy
    )


def read_text(
    content: bytes, source: str, encoding: str | None = None, remedy: str = "save it as UTF-8"
) -> str:
    """Decode a small file, with line feeds for its line endings. Raise `UnicodeError` if it is damaged."""
    encoding = _unicode_form(content) or encoding
    if not encoding and (encoding := guess_encoding([content])):
        report_guess(source, encoding, remedy)
    return re.sub(r"\r\n?", "\n", content.decode(encoding or "utf-8"))


def _unicode_form(head: bytes) -> str | None:
    """Go by a mark, or by the zero bytes of UTF-16 and UTF-32. A rotated log may also start with zeros."""
    form = json.detect_encoding(head)
    if form.endswith(("-le", "-be")) and not re.match(r"[\t\n\r -~]{4}", head[:16].decode(form, "replace")):
        return None
    return None if form == "utf-8" else form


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
