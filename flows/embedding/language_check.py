"""Notices traffic that an English model cannot read."""

import logging
import re
from collections.abc import Iterable

_ENOUGH_TEXTS = 10  # with fewer, or a smaller share, the odd foreign request would raise the warning
_ENOUGH_SHARE = 0.1
_NOT_LATIN = re.compile(r"[^\W\d\x00-\u02ff\u1e00-\u1eff]")
_LETTER = re.compile(r"[^\W\d_]")

_log = logging.getLogger(__name__)


class LanguageCheck:
    """Warns once when a fair share of the texts are mostly in scripts other than Latin."""

    def __init__(self) -> None:
        self._texts = 0
        self._foreign = 0
        self._warned = False

    def see(self, texts: Iterable[str]) -> None:
        if self._warned:
            return
        for text in texts:
            self._texts += 1
            self._foreign += _is_foreign(text)
        if self._foreign >= max(_ENOUGH_TEXTS, _ENOUGH_SHARE * self._texts):
            self._warned = True
            _log.warning(
                "Many requests are not in English, which the default model groups poorly. With a new "
                '--state, set embedding.backend = "sentence-transformers" and embedding.model = '
                '"sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"'
            )


def _is_foreign(text: str) -> bool:
    return not text.isascii() and 2 * len(_NOT_LATIN.findall(text)) > len(_LETTER.findall(text))
