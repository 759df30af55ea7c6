"""Learns which plain words of a context's errors are values, such as the names of users and tables.

Wording has few variants and a value has many. So a place in a template holds a value once three different
words have stood there, and from then on such errors share a template with `#` in that place.
"""

import re
from difflib import SequenceMatcher

from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.facts.member import Member
from openworld.operators.state.users import User
from openworld.operators.text.errors.masking import MARK, MASK, MEANING
from openworld.schemas.base import digest
from openworld.schemas.gap import CauseKind

MAX_FAMILIES = 256  # the one that was met longest ago is dropped
MAX_TEMPLATES = 8  # per family. The least used is dropped
MIN_SHARED_WORDS = 3  # in a shorter message, every word carries its meaning
MAX_VALUE_WORDS = 3
SETTLED = 10  # uses. Such a template may have a gap, so it never gives way to another

_TOKEN = re.compile(r"[\w#'-]+|\S")
# A word says what the error is about if it opens a sentence, follows "no", labels a value or is in brackets.
_SUBJECT = re.compile(
    r"(?:^|(?<=: ))[A-Z]\w*|\b[Nn]o (?:such )?\w+|\b\w+(?=:? #(?!\)))|(?<=\()[A-Z]\w+(?=\))"
)


class Template(Struct, array_like=True, forbid_unknown_fields=True):
    text: str
    user: int | None  # a digest of the user whose error it quotes
    uses: int = 0
    varied: list[int] = field(default_factory=list)  # offsets at which another template differed


class ErrorTemplates(Struct, forbid_unknown_fields=True):
    """A family is the templates that share their codes, exception types and words that carry meaning."""

    families: dict[int, list[Template]] = field(default_factory=dict)

    def grouped(self, member: Member) -> Member:
        """Return a member with the learned values of its errors masked."""
        if not member.facts:
            return member
        errors = member.values(CauseKind.ERROR)
        learned = {error: self.learn(error, member.user_id) for error in errors}
        if list(learned.values()) == errors:
            return member
        facts = ((kind, learned[value] if kind is CauseKind.ERROR else value) for kind, value in member.facts)
        raised = ((learned[error], tool) for error, tool in member.error_tools)
        return replace(member, facts=tuple(dict.fromkeys(facts)), error_tools=tuple(dict.fromkeys(raised)))

    def learn(self, text: str, user_id: str | None = None) -> str:
        family = self._family(text)
        template = _find(family, text) or _generalised(family, text)
        if template is None:
            template = Template(text, None if user_id is None else digest(user_id))
            family.append(template)
        template.uses += 1
        if len(family) > MAX_TEMPLATES:
            family.remove(min((each for each in family if each is not template), key=lambda each: each.uses))
        return template.text

    def forget(self, user: User) -> None:
        for key, family in list(self.families.items()):
            family[:] = [each for each in family if each.user not in user.digests]
            if not family:
                del self.families[key]

    def _family(self, text: str) -> list[Template]:
        meaning = filter(MEANING.fullmatch, _TOKEN.findall(text))
        key = digest(" ".join([*MARK.findall(text), *_SUBJECT.findall(text), *meaning]))
        family = self.families[key] = self.families.pop(key, [])
        if len(self.families) > MAX_FAMILIES:
            del self.families[next(iter(self.families))]
        return family


def _find(family: list[Template], text: str) -> Template | None:
    return next((each for each in family if each.text == text), None)


def _generalised(family: list[Template], text: str) -> Template | None:
    """Find a template that differs from `text` only where another has differed, and mask those places."""
    for known in family:
        places = _differences(known.text, text)
        if places and places.keys() <= set(known.varied):
            break
        known.varied = sorted({*known.varied, *places})
    else:
        return None
    masked = known.text
    for start, end in reversed(places.items()):
        masked = masked[:start] + MASK + masked[end:]
    if masked == known.text:
        return known
    general = _find(family, masked) or Template(masked, known.user)
    general.varied = sorted({*general.varied, *_differences(masked, text)})
    others = (each for each in family if each is not general)
    family[:] = [general, *(each for each in others if each.uses >= SETTLED or not _covers(general, each))]
    return general


def _covers(general: Template, other: Template) -> bool:
    places = _differences(general.text, other.text)
    return bool(places) and all(general.text[start:end] == MASK for start, end in places.items())


def _differences(known: str, text: str) -> dict[int, int]:
    """Return the start and end of each place in `known` that differs, if they differ by a few values only."""
    found = list(_TOKEN.finditer(known))
    tokens = [token[0] for token in found]
    places, shared = {}, 0
    for change, start, end, *other in SequenceMatcher(None, tokens, _TOKEN.findall(text)).get_opcodes():
        if change == "equal":
            shared += sum(token[0].isalpha() for token in tokens[start:end])
        elif change == "replace" and max(end - start, other[1] - other[0]) <= MAX_VALUE_WORDS:
            places[found[start].start()] = found[end - 1].end()
        else:
            return {}
    return places if shared >= max(MIN_SHARED_WORDS, 2 * len(places)) else {}
