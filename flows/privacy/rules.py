"""What counts as an e-mail address, a phone number, a card number or a secret.

Each pattern takes linear time: it is bounded in length, or can start only where a run of its
characters starts and never gives any back.

Phone numbers are not left to `phonenumbers`. Its matcher misses most numbers that another
figure follows, as in "+44 20 7946 0958 24 hours a day", and needs the country of any without a plus.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Hit(NamedTuple):
    start: int
    end: int
    kind: str


@dataclass(frozen=True)
class Rule:
    kind: str
    clue: re.Pattern[str]  # a cheap test of the lower-cased text, which ordinary requests fail
    pattern: re.Pattern[str]  # its last group, if it has any, is the part to hide
    check: Callable[[re.Match[str]], bool] = lambda _: True
    overlaps: bool = False  # a match may start inside one that failed the check. For bounded patterns

    def find(self, text: str) -> Iterator[Hit]:
        position = 0
        while match := self.pattern.search(text, position):
            if passed := self.check(match):
                yield Hit(*match.span(match.lastindex or 0), self.kind)
            position = match.start() + 1 if self.overlaps and not passed else match.end()


# Latin, Greek and Cyrillic. In a script without spaces, `\w` would take the sentence for the address.
_LETTERS = r"A-Za-z\u00c0-\u024f\u0370-\u04ff"
_LOCAL = rf"[{_LETTERS}0-9_.+'-]"
_EMAIL = rf"(?<!{_LOCAL})['.]*+({_LOCAL}++[@＠](?:[{_LETTERS}0-9-]++\.)+[{_LETTERS}]{{2,}}+)"
_NOT_MAIL = re.compile(r"git@.*|.*@\dx\.(?:png|jpe?g|gif|svg|webp)", re.IGNORECASE)

# A number that is part of a word, a UUID, a version or a decimal is none of ours.
_START = r"(?<![0-9A-Za-z_])(?<![0-9A-Za-z]-)(?<!\d\.)"
_END = r"(?![0-9A-Za-z_]|[.-]\d)"
_GAP = r"[ \u00a0\u202f\u2010-\u2013.-]"
_CARD = rf"{_START}(?:\d{{13,19}}|\d{{4}}(?:(?:{_GAP}\d{{4}}){{3}}|{_GAP}\d{{6}}{_GAP}\d{{4,5}})){_END}"
_ISSUED = re.compile(  # the networks' prefixes and lengths, which keep out timestamps and most ids
    r"4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7]|35|6\d)\d{14}|62\d{15,17}|3[47]\d{13}|3[0689]\d{12}"
)

_PHONE_END = rf"(?:(?=x\d)|{_END})"
_INTERNATIONAL = rf"(?<![0-9A-Za-z+])\(?\+[1-9](?:(?:{_GAP}|[()/]){{0,3}}\d){{7,14}}(?!\d)"
_AMERICAN = rf"{_START}(?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|\d{{3}}{_GAP})\d{{3}}{_GAP}\d{{4}}{_PHONE_END}"
_NATIONAL = rf"{_START}(?:\(0\d{{1,4}}\)|0\d{{1,4}})(?:{_GAP}\d{{2,8}}){{1,4}}{_PHONE_END}"
_PHONE_WORDS = (
    r"(?:tele)?phone|tel|mobile|cell|fax|whatsapp|sms|call|(?:text|reach|ring|contact) (?:me|us)|my number"
    r"|t[eé]l[eé](?:fono?|phone)|handy|m[oó]vil|电话|手机|電話"
)
_NAMED_PHONE = (
    rf"(?i)(?<![a-z])(?:{_PHONE_WORDS})(?:[\s\"':=._#：-]|number|no|is|me|us|back|at|on|to){{0,12}}+"
    rf"(\(?\d(?:(?:{_GAP}|[()]){{0,2}}\d){{6,14}}){_PHONE_END}"
)
_DATE_OR_ADDRESS = re.compile(
    r"(?:\d{4}([.-])\d\d?\1\d\d?|\d\d?([.-])\d\d?\2\d{4}|\d{1,3}(?:\.\d{1,3}){3}$|\+?\d+\.\d+$)(?!\d)"
)
_REFERENCE = re.compile(
    r"(?i)\b(?:order|invoice|ticket|tracking|ref|reference|sku|part|serial|case|booking|isbn|id)"
    r"(?:[\s\"':=._#]|number|no|id|is){0,8}$"
)
_REFERENCE_REACH = 30  # characters before a number in which a word may say that it is no phone's

_KEY_FAMILIES = (
    r"sk-(?=[\w-]{0,80}[0-9A-Z])[\w-]{16,}+",  # OpenAI, Anthropic, Langfuse and others
    r"(?:[spr]k_(?:live|test)|whsec)_[\w+/=]{10,}+",  # Stripe, and webhook secrets
    r"gh[pousr]_[0-9A-Za-z]{20,}+|github_pat_\w{20,}+|glpat-[\w-]{20,}+",
    r"(?:xox[a-z]|xapp)-[\w-]{10,}+",  # Slack
    r"(?:AKIA|ASIA)[0-9A-Z]{16,}+",  # AWS
    r"AIza[\w-]{30,}+|ya29\.[\w.-]{20,}+|GOCSPX-[\w-]{20,}+",  # Google
    r"(?:hf_|npm_|gsk_|r8_|xai-|pplx-|shp(?:at|ss|ca)_|dop_v1_|dapi|lsv2_(?:pt|sk)_)[0-9A-Za-z]{28,}+\w*+",
    r"pypi-AgE[\w-]{20,}+|SG\.[\w-]{16,}+\.[\w-]{16,}+|SK[0-9a-f]{32}",  # PyPI, SendGrid, Twilio
    r"eyJ[\w-]{8,}+(?:\.[\w-]*+){2,4}",  # JSON web tokens
)
_KEY = rf"(?a)(?<![\w-])(?:{'|'.join(_KEY_FAMILIES)})"
_SLACK_HOOK = r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,}+)"
# A key that was cut short has no last line, so its body is told by its long runs of base64.
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----|(?:\s*+[\w+/=]{16,}+)*+)"
)
_AUTHORIZATION = r"(?ai)\b(?:bearer|basic|authorization[\"':= ]{1,5}token)\s{1,4}([\w.~+/-]{8,}+=*+)"
_URL_PASSWORD = r"://[^\s:/?#\"]{0,256}+:([^\s/?#\"]{1,256})@"
_SECRET_NAMES = (
    r"(?P<password>pass(?:word|wd|phrase|code)|pwd|secret)"
    r"|token|(?:api|access|account|secret|private|license)[ _-]?key|credentials?|signature|[?&](?:key|sig)"
)
_ASSIGNED = (
    rf"(?i)(?:{_SECRET_NAMES})[\"']?(?P<sign> {{0,3}}(?:=>?|:)| is:?(?= )) {{0,3}}"
    r"(?:\"([^\"\n]{1,512}+)\"|'([^'\n]{1,512}+)'|[\"']?([^\s\"'&,;<>()\[\]{}]++))"
)
_BASE64 = re.compile(r"(?:[0-9A-Za-z+/=]{4}){3,}")
_NO_VALUE = frozenset({"null", "none", "true", "false", "undefined"})
_UNLIKE_A_WORD = re.compile(r"\d|[a-z][A-Z]|[@#$%^*+=]|!\w")
_PASSWORD_LENGTH, _TOKEN_LENGTH = 6, 8  # shorter values are mostly counts and words


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdecimal()]


def _is_card(match: re.Match[str]) -> bool:
    digits = _digits(match[0])
    luhn = sum(digits[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return luhn % 10 == 0 and bool(_ISSUED.fullmatch("".join(map(str, digits))))


def _is_no_date(match: re.Match[str]) -> bool:
    return not _DATE_OR_ADDRESS.match(match[match.lastindex or 0])


def _is_no_reference(match: re.Match[str]) -> bool:
    return not _REFERENCE.search(match.string, max(0, match.start() - _REFERENCE_REACH), match.start())


def _is_national(match: re.Match[str]) -> bool:
    return 10 <= len(_digits(match[0])) <= 13 and _is_no_date(match) and _is_no_reference(match)


def _is_token(match: re.Match[str]) -> bool:
    value = match[match.lastindex or 0]
    return len(value) >= _TOKEN_LENGTH and bool(_UNLIKE_A_WORD.search(value))


def _is_basic_or_bearer(match: re.Match[str]) -> bool:
    """The word "basic" is an everyday one, so what follows it must be base64."""
    return _is_token(match) and (match[0][:5].lower() != "basic" or bool(_BASE64.fullmatch(match[1])))


def _is_assigned_secret(match: re.Match[str]) -> bool:
    """Prose says "password: too short" and "the token is expired", so a bare word needs more to go on."""
    value = match[match.lastindex or 0]
    if value.lower() in _NO_VALUE or value == "[secret]":
        return False
    assigned = "=" in match["sign"] or (match[0][-1] in "\"'" and "is" not in match["sign"].lower())
    if match["password"]:
        return assigned or (len(value) >= _PASSWORD_LENGTH and bool(_UNLIKE_A_WORD.search(value)))
    return _is_token(match) or (assigned and len(value) >= 2 * _TOKEN_LENGTH)


_AT = re.compile("[@＠]")
_NUMBER = re.compile(r"\d(?:\D{0,3}\d){6}")
_LONG_WORD = re.compile(r"[a-z0-9_.+/-]{15}")
_SECRET_WORD = re.compile("pass|pwd|secret|token|key|credential|sig|bearer|basic|slack")

URL_PASSWORD = Rule("secret", _AT, re.compile(_URL_PASSWORD))
EMAIL = Rule("email", _AT, re.compile(_EMAIL), lambda match: not _NOT_MAIL.fullmatch(match[1]))
CARD = Rule("card", _NUMBER, re.compile(_CARD), _is_card, overlaps=True)

# Where two hits start together, the earlier rule names the placeholder. Neighbours share a clue.
RULES = (
    Rule("secret", _LONG_WORD, re.compile(_KEY)),
    Rule("secret", _SECRET_WORD, re.compile(_PRIVATE_KEY)),
    Rule("secret", _SECRET_WORD, re.compile(_SLACK_HOOK)),
    Rule("secret", _SECRET_WORD, re.compile(_AUTHORIZATION), _is_basic_or_bearer),
    Rule("secret", _SECRET_WORD, re.compile(_ASSIGNED), _is_assigned_secret),
    URL_PASSWORD,
    EMAIL,
    CARD,
    Rule("phone", _NUMBER, re.compile(_INTERNATIONAL), _is_no_date),
    Rule("phone", _NUMBER, re.compile(_AMERICAN), _is_no_reference),
    Rule("phone", _NUMBER, re.compile(_NATIONAL), _is_national, overlaps=True),
    Rule("phone", _NUMBER, re.compile(_NAMED_PHONE), _is_no_date),
)
