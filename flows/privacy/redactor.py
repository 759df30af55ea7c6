"""Which rules apply to each kind of value, and what replaces a hit: a placeholder or a pseudonym."""

import re
from functools import lru_cache, partial
from secrets import token_hex

import regex

from openworld.flows.privacy.fields import Fields, Redact, named_value
from openworld.flows.privacy.matching import Finder, Hit, Spelling, Unescaped, hide
from openworld.flows.privacy.rules import IN_IDS, IN_TEXT, ONLY_EMAILS, ONLY_SECRETS, ONLY_URL_PASSWORDS
from openworld.schemas.base import derive_id, digest
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.knowledge import Salts

# A user's own pattern may backtrack without end. Past this, the whole text is hidden instead.
_PATTERN_SECONDS = 1.0
_OWN_KIND = "redacted"
_NEVER_AN_ID = ("secret", "card", "iban", "ssn")
# How many values are cached, and the length of the longest, which bounds that memory.
_NAMES = 4_096, 200  # users, contexts and tools recur
_TEXTS = 256, 3_000  # a trace's spans repeat one another


def new_salt() -> str:
    return token_hex(16)


# For work that keeps no state, such as a comparison. Its pseudonyms hold for as long as the process does.
PASSING_SALTS = Salts(new_salt())


def pseudonym(salts: Salts, kind: str, value: str) -> str:
    """An address or a phone number has one pseudonym, however it is spelt. An empty salt is none."""
    plain = value.casefold() if kind == "email" else re.sub(r"\D", "", value) if kind == "phone" else value
    unsalted = f"{kind}-{derive_id('pseudonym', plain.encode(errors='replace').hex())}"
    if not salts.own or digest(unsalted) in salts.unsalted:
        return unsalted
    return f"{kind}-{derive_id(salts.own, unsalted)}"


def pseudonym_pattern(privacy: PrivacyConfig) -> re.Pattern[str]:
    own_kinds = [name for each in privacy.patterns for name in regex.compile(each).groupindex]
    return re.compile(f"(?:{'|'.join(['email', 'phone', 'secret', 'redacted', *own_kinds])})-[0-9a-f]{{16}}")


def _placeholder(kind: str, _: str) -> str:
    return f"[{kind}]"


def _cached(redact: Redact, count: int, length: int) -> Redact:
    cached = lru_cache(count)(redact)
    return lambda value: cached(value) if len(value) <= length else redact(value)


class Redactor:
    """`text` puts a placeholder, such as [email], for each hit. `name` keeps ids apart, by pseudonyms."""

    def __init__(self, config: PrivacyConfig, salts: Salts = PASSING_SALTS) -> None:
        self._pseudonym = partial(pseudonym, salts)
        self._unsalted = salts.unsalted
        self._patterns = [regex.compile(pattern) for pattern in config.patterns]
        self.name = _cached(partial(self._redact, IN_IDS, self._pseudonym), *_NAMES)
        self.secrets = partial(self._redact, ONLY_SECRETS, _placeholder)
        fields = Fields(
            config.keep_content,
            text=_cached(partial(self._redact, IN_TEXT, _placeholder), *_TEXTS),
            name=self.name,
            # Nobody looks an attribute up, so it is searched for the numbers of cards and accounts too.
            attribute=_cached(partial(self._redact, IN_TEXT, self._pseudonym), *_NAMES),
            id=self._id,
            rejected=partial(self._redact, IN_TEXT, self._pseudonym_of_people),
            context=lambda context: {key: self._in_context(key, each) for key, each in context.items()},
        )
        self.knowledge = fields.part  # whatever `redact` says, since this is another deployment's text
        own = fields if config.redact else Fields(config.keep_content)
        self.text, self.record = own.text, own.record

    def _in_context(self, key: str, value: str) -> str:
        """A value that was stored before salts existed stays as it is, so that its context keeps its hash."""
        if self._unsalted and digest(value) in self._unsalted:
            return value
        return named_value(self.name, key, value)

    def _pseudonym_of_people(self, kind: str, value: str) -> str:
        """Any of these may be the user's id, by which `forget` has to find a reject."""
        return (_placeholder if kind in _NEVER_AN_ID else self._pseudonym)(kind, value)

    def _id(self, id_: str) -> str:
        """People look outcomes up by id, so only an address in one is changed."""
        return hide(id_, ONLY_EMAILS.find(id_), self._pseudonym) if "@" in id_ else id_

    def _redact(self, finder: Finder, spell: Spelling, original: str) -> str:
        if "%" in original:  # undoing the escapes in a password would blur where it ends
            original = hide(original, ONLY_URL_PASSWORDS.find(original), spell)
        view = Unescaped(original) if "\\" in original or "%" in original else None
        text = view.text if view else original
        hits = finder.find(text) + self._own_hits(text) if self._patterns else finder.find(text)
        return hide(original, hits, spell, view) if hits else original

    def _own_hits(self, text: str) -> list[Hit]:
        try:
            return [
                Hit(match.start(name or 0), match.end(name or 0), name or _OWN_KIND)
                for pattern in self._patterns
                for match in pattern.finditer(text, timeout=_PATTERN_SECONDS)
                if match[(name := match.lastgroup) or 0]
            ]
        except TimeoutError:
            return [Hit(0, len(text), _OWN_KIND)]
