"""Applies today's redaction to what an earlier release stored, whatever its shape."""

import re
from itertools import filterfalse
from typing import Any

from openworld.flows.privacy.redactor import Redactor, new_salt, pseudonym_pattern
from openworld.flows.store import Store
from openworld.schemas.base import digest
from openworld.schemas.commands import ForgetUser
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.knowledge import Salts

_ID = re.compile(r"(?a)[\w.:/@+#-]*")  # it may look like a card's number, and others may refer to it
_WORD = re.compile(r"[0-9A-Za-z]{6,}+")
_COMMON = re.compile(r"[a-z]+|\d{6}|[0-9a-f]{16}")  # as likely to mean something else in another text
_IDENTIFYING = frozenset(
    {"context", "id", "outcome_id", "trace_id", "user_id", "session_id", "actor", "source"}
)


class StoredText:
    """Redacts each string in plain data, and notes the pseudonyms that it meets.

    A title may hold a secret without the words that gave it away. So a word that was hidden once is hidden
    wherever it comes later, and the data must be passed through twice.
    """

    def __init__(self, privacy: PrivacyConfig) -> None:
        self.pseudonyms: set[int] = set()  # their digests, and those of the values of contexts
        self._pseudonym = pseudonym_pattern(privacy)
        self._hidden_words: set[str] = set()
        self._enabled = privacy.redact
        self._redactor = Redactor(PrivacyConfig())  # a user's own pattern could match any inner value

    def rewrite(self, plain: Any, name: object = None) -> Any:
        """`name` is that of the field or column which holds it."""
        if isinstance(plain, str):
            self.pseudonyms.update(map(digest, self._pseudonym.findall(plain)))
            if name == "context":
                self.pseudonyms.add(digest(plain))
            return self._text(plain) if self._enabled and name not in _IDENTIFYING else plain
        if isinstance(plain, list | tuple):
            return type(plain)(self.rewrite(each, name) for each in plain)
        if not isinstance(plain, dict):
            return plain
        result: dict[Any, Any] = {}
        for key, value in plain.items():
            if name == "attributes" and isinstance(value, str):  # a name may give its value away
                result[key] = self.rewrite(f"{key}={value}").partition("=")[2]
                continue
            new_key, new = self.rewrite(key), self.rewrite(value, name if name == "context" else key)
            is_count = new_key in result and isinstance(new, int | float)  # two keys have become one
            result[new_key] = result[new_key] + new if is_count else new
        return result

    def _text(self, text: str) -> str:
        new = self._redactor.secrets(text) if _ID.fullmatch(text) else self._redactor.text(text)
        if new != text:
            gone = set(_WORD.findall(text.lower())).difference(_WORD.findall(new.lower()))
            self._hidden_words.update(filterfalse(_COMMON.fullmatch, gone))
        return _WORD.sub(self._unless_hidden, new) if self._hidden_words else new

    def _unless_hidden(self, word: re.Match[str]) -> str:
        return "[secret]" if word[0].lower() in self._hidden_words else word[0]


def salts_of(store: Store, privacy: PrivacyConfig, offered: Salts | None = None) -> Salts:
    """Return a store's salts. One that has none is new, or an earlier release's and due for redaction."""
    if salts := store.salts():
        return salts
    stored = StoredText(privacy)
    forgets = [each for each in store.commands_after(0) if isinstance(each, ForgetUser)]
    forgotten = {user for each in forgets for user in each.digests}

    def make() -> Salts:
        return offered or Salts(new_salt(), unsalted=frozenset(stored.pseudonyms | forgotten))

    return store.first_salts(stored.rewrite, make)
