"""Text that can be encoded and stored, whatever it was made from."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def valid_text(text: str) -> str:
    """Replace each lone surrogate: half of an emoji that a logger cut, or a stray byte in a file name."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
