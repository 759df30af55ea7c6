"""Which fields of a record are redacted, and what is put in the place of each hit."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias, TypeVar

import regex
from msgspec.structs import replace

from openworld.flows.privacy.bounds import Bounds, named_value
from openworld.flows.privacy.matching import Finder, Hit, Unescaped
from openworld.flows.privacy.pseudonyms import PASSING_SALTS, pseudonym
from openworld.flows.privacy.rules import IN_IDS, IN_TEXT, ONLY_EMAILS, ONLY_SECRETS
from openworld.flows.privacy.secrets.forms import URL_PASSWORD
from openworld.operators.state.seen import digest
from openworld.schemas.base import derive_id
from openworld.schemas.config import PrivacyConfig
from openworld.schemas.outcome import Learning, Outcome, Reject
from openworld.schemas.records import LateScore, Record, Span
from openworld.schemas.salts import Salts

# A user's own pattern may backtrack without end. Past this, the whole text is hidden instead.
_PATTERN_SECONDS = 1.0
_REMEMBERED_NAMES = 4_096  # users, contexts and tools recur, so each is looked at once
_NAME_LENGTH = 200  # a longer one is not remembered, which bounds that memory
_OWN_KIND = "redacted"
_URL_PASSWORDS = Finder(URL_PASSWORD)
_NOBODYS_ID = ("secret", "card", "iban", "ssn")

_Part = TypeVar("_Part", Outcome, Span)
_Hashed = TypeVar("_Hashed", Outcome, LateScore)
_Spelling: TypeAlias = Callable[[str, str], str]  # from a hit's kind and text, what to put in its place


def _placeholder(kind: str, _: str) -> str:
    return f"[{kind}]"


def _remembering(redact: Callable[[str], str]) -> Callable[[str], str]:
    remembered = lru_cache(_REMEMBERED_NAMES)(redact)
    return lambda name: remembered(name) if len(name) <= _NAME_LENGTH else redact(name)


def _rehashed(new: _Hashed, old: _Hashed) -> _Hashed:
    """A trace's context is hashed after redaction, so an outcome's and a score's must be too."""
    return new if new.context == old.context else replace(new, context_hash=derive_id(new.context))


class Redactor:
    def __init__(self, config: PrivacyConfig, salts: Salts = PASSING_SALTS) -> None:
        self._pseudonym = partial(pseudonym, salts)
        self._unsalted = salts.unsalted
        self._enabled = config.redact
        self._patterns = [regex.compile(pattern) for pattern in config.patterns]
        # For a value that tells things apart, such as a user's id: a pseudonym for each hit.
        self.name = _remembering(partial(self._redact, finder=IN_IDS, spell=self._pseudonym))
        text, name = (self.text, _remembering(self._attribute)) if config.redact else (str, str)
        self._bounds = Bounds(text, name, keep_content=config.keep_content)

    def record(self, record: Record) -> Record:
        record = self._bounds.record(record)
        if not self._enabled:
            return record
        match record:
            case Outcome():
                return _rehashed(self._outcome(record), record)
            case Span():
                return self._with_shared_fields(
                    record,
                    trace_id=self._id(record.trace_id),
                    said=record.said and self.text(record.said),
                    tool=record.tool and self.name(record.tool),
                    tool_calls=tuple(map(self.name, record.tool_calls)),
                )
            case LateScore():
                return _rehashed(self._score(record), record)
            case Reject():
                kept = self._redact(record.record, IN_TEXT, self._pseudonym_of_people)
                return replace(record, cause=self.text(record.cause), record=kept)

    def text(self, text: str) -> str:
        """Return free text with a placeholder, such as [email], for each hit."""
        return self._redact(text, IN_TEXT, _placeholder)

    def secrets(self, text: str) -> str:
        """Like `text`, for secrets alone."""
        return self._redact(text, ONLY_SECRETS, _placeholder)

    def context_value(self, key: str, value: str) -> str:
        """A value that named a context before the upgrade stays, or that context would end."""
        if self._unsalted and digest(value) in self._unsalted:
            return value
        return named_value(self.name, key, value)

    def _attribute(self, value: str) -> str:
        """Nobody looks it up, so it is searched for the numbers of cards and accounts too."""
        return self._redact(value, IN_TEXT, self._pseudonym)

    def _pseudonym_of_people(self, kind: str, value: str) -> str:
        """Any of these may be the user's id, by which `forget` has to find a reject."""
        return (_placeholder if kind in _NOBODYS_ID else self._pseudonym)(kind, value)

    def _id(self, id_: str) -> str:
        """People look outcomes up by id, so only an address in one is changed."""
        return _rewrite(id_, ONLY_EMAILS.find(id_), self._pseudonym) if "@" in id_ else id_

    def _outcome(self, outcome: Outcome) -> Outcome:
        if fragment := outcome.fragment:
            implication = fragment.implication and self.text(fragment.implication)
            related = tuple(map(self.text, fragment.related))
            fragment = replace(fragment, implication=implication, related=related)
        if learning := outcome.learning:
            learning = Learning(*(each and self.name(each) for each in (learning.id, learning.category)))
        return self._with_shared_fields(
            outcome,
            id=self._id(outcome.id),
            replaces=outcome.replaces and self._id(outcome.replaces),
            tools=outcome.tools and tuple(map(self.name, outcome.tools)),
            strategy=outcome.strategy and self.name(outcome.strategy),
            learning=learning,
            fragment=fragment,
        )

    def _score(self, score: LateScore) -> LateScore:
        outcome_id, name = self._id(score.outcome_id), self.name(score.name)
        return replace(score, outcome_id=outcome_id, name=name, context=self._context(score.context))

    def _with_shared_fields(self, part: _Part, **own: Any) -> _Part:
        if correction := part.correction:
            text, response = (each and self.text(each) for each in (correction.text, correction.response))
            correction = replace(correction, text=text, response=response)
        return replace(
            part,
            correction=correction,
            text=part.text and self.text(part.text),
            error=part.error and self.text(part.error),
            url=part.url and self.text(part.url),
            release=part.release and self._id(part.release),
            user_id=part.user_id and self.name(part.user_id),
            session_id=part.session_id and self.name(part.session_id),
            context=self._context(part.context),
            **own,
        )

    def _context(self, context: dict[str, str] | None) -> dict[str, str] | None:
        return context and {key: self.context_value(key, value) for key, value in context.items()}

    def _redact(self, original: str, finder: Finder, spell: _Spelling) -> str:
        if "%" in original:  # undoing the escapes in a password would blur where it ends
            original = _rewrite(original, _URL_PASSWORDS.find(original), spell)
        view = Unescaped(original) if "\\" in original or "%" in original else None
        text = view.text if view else original
        hits = finder.find(text) + self._own_hits(text) if self._patterns else finder.find(text)
        return _rewrite(original, hits, spell, view) if hits else original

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


def _rewrite(original: str, hits: list[Hit], spell: _Spelling, view: Unescaped | None = None) -> str:
    """The hits are places in `view`, if there is one. Those that overlap are hidden as one."""
    merged: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: hit.start):
        if merged and hit.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, hit.end))
        else:
            merged.append(hit)
    pieces, done = [], 0
    for start, end, kind in merged:
        value = (view.text if view else original)[start:end]
        if view:
            start, end = view.in_original(start), view.in_original(end)
        pieces += [original[done:start], spell(kind, value)]
        done = end
    return "".join([*pieces, original[done:]])
