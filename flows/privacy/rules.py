"""What counts as an e-mail address, a phone number or the number of an account, and the lists of all rules.

Each pattern takes linear time: it is bounded in length, or can start only where a run of its
characters starts and never gives any back.

Phone numbers are not left to `phonenumbers`. Its matcher misses most numbers that another
figure follows, as in "+44 20 7946 0958 24 hours a day", and needs the country of any without a plus.
"""

import re
from functools import partial

from openworld.flows.privacy.matching import Finder, Rule, value_of
from openworld.flows.privacy.secrets import codes, commands, forms, named

# Latin, Greek and Cyrillic. In a script without spaces, `\w` would take the sentence for the address.
_LETTERS = r"A-Za-z\u00c0-\u024f\u0370-\u04ff"
_LOCAL = rf"[{_LETTERS}0-9_.+'-]"
_EMAIL = rf"(?<!{_LOCAL})['.]*+({_LOCAL}++[@＠](?:[{_LETTERS}0-9-]++\.)+[{_LETTERS}]{{2,}}+)"
_NOT_MAIL = re.compile(r"git@.*|.*@v?\d+\.\d.*|.*@\dx\.(?:png|jpe?g|gif|svg|webp)", re.IGNORECASE)

# A number that is part of a UUID, a version or a decimal is none of ours. `_stands_apart` judges letters.
_START = r"(?<![0-9_])(?<!\d[.-])"
_END = r"(?![0-9_]|[.-]\d)"
_REACH = 40  # characters beside a number in which a word may say what it is
_WHOLE_TEXT = 2**30
_TOUCHES_BEFORE = re.compile(r"(?a)\w+(?=-?\Z)")
_TOUCHES_AFTER = re.compile(r"(?a)(?!(?:x|ext)\d)\w+")
# Hexadecimal, mixed with digits or in capitals, it is part of a hash or of a code such as INV-415-555-0132.
_PLAIN_WORD = re.compile(r"(?![a-fA-F]+$)[A-Za-z][a-z]+|VISA|AMEX|MASTERCARD|CARD|cc|CC|TEL|PHONE|FAX")
_GAP = r"[ \u00a0\u202f\u2010-\u2013.-]"
_CARD = rf"{_START}(?:\d{{13,19}}|\d{{4}}(?:(?:{_GAP}\d{{4}}){{3}}|{_GAP}\d{{6}}{_GAP}\d{{4,5}})){_END}"
_ISSUED = re.compile(  # the networks' prefixes and lengths, which keep out timestamps and most ids
    r"4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7]|35|6\d)\d{14}|62\d{15,17}|3[47]\d{13}|3[0689]\d{12}"
)
_IBAN = r"(?a)[A-Z](?<![0-9A-Za-z].)[A-Z]\d\d(?: ?[0-9A-Z]{4}){2,7}(?: ?[0-9A-Z]{1,3})?(?![0-9A-Za-z])"
_SSN = rf"{_START}(?!000|666|9)\d{{3}}-(?!00)\d\d-(?!0000)\d{{4}}{_END}"  # US social security

_INTERNATIONAL = rf"(?<![0-9+])\(?\+[1-9](?:(?:{_GAP}|[()/]){{0,3}}\d){{7,14}}(?!\d)"
_AMERICAN = rf"{_START}(?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|\d{{3}}{_GAP})\d{{3}}{_GAP}\d{{4}}{_END}"
_NATIONAL = rf"{_START}(?:\(0\d{{1,4}}\)|0\d{{1,4}})(?:{_GAP}\d{{2,8}}){{1,4}}{_END}"
_PHONE_WORDS = (
    *("telephone", "phone", "tel", "mobile", "cell", "fax", "whatsapp", "sms", "call", "my number"),
    *(f"{verb} {whom}" for verb in ("text", "reach", "ring", "contact") for whom in ("me", "us")),
    *("telefono", "telefon", "teléfono", "téléphone", "handy", "movil", "móvil", "电话", "手机", "電話"),
)
_NAMED_PHONE = (
    rf"(?i)(?<![a-z])(?:{'|'.join(_PHONE_WORDS)})(?:[\s\"':=._#：-]|number|no|is|me|us|back|at|on|to){{0,12}}+"
    rf"(\(?\d(?:(?:{_GAP}|[()]){{0,2}}\d){{6,14}}){_END}"
)
_DATE_OR_ADDRESS = re.compile(
    r"(?:\d{4}([.-])\d\d?\1\d\d?|\d\d?([.-])\d\d?\2\d{4}|\d{1,3}(?:\.\d{1,3}){3}$|\+?\d+\.\d+$)(?!\d)"
)
_REFERENCE = re.compile(
    r"(?i)\b(?:order|invoice|ticket|tracking|ref|reference|sku|part|serial|case|booking|isbn|id)"
    r"(?:[\s\"':=._#-]|number|no|id|is){0,8}$"
)
# Three figures in a row: no area code starts with 0 or 1, and few phone numbers are so round.
_FIGURES = re.compile(r"[01]\d\d \d{3} \d{4}|\d\d0 \d\d0 \d\d00")


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdecimal()]


def _stands_apart(match: re.Match[str]) -> bool:
    """A number may touch a word, where a space was left out, but not the rest of an id."""
    start, end = match.span(match.lastindex or 0)
    before = _TOUCHES_BEFORE.search(match.string, max(0, start - _REACH), start)
    after = _TOUCHES_AFTER.match(match.string, end, end + _REACH)
    if before and not _is_no_reference(match):
        return False
    return all(_PLAIN_WORD.fullmatch(word[0]) for word in (before, after) if word)


def _is_card(match: re.Match[str]) -> bool:
    digits = _digits(match[0])
    luhn = sum(digits[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return luhn % 10 == 0 and bool(_ISSUED.fullmatch("".join(map(str, digits)))) and _stands_apart(match)


def _is_no_date(match: re.Match[str]) -> bool:
    return not _DATE_OR_ADDRESS.match(value_of(match))


def _is_no_reference(match: re.Match[str]) -> bool:
    return not _REFERENCE.search(match.string, max(0, match.start() - _REACH), match.start())


def _is_international(match: re.Match[str]) -> bool:
    before = _TOUCHES_BEFORE.search(match.string, max(0, match.start() - _REACH), match.start())
    touches = before and before.end() == match.start() and match[0].startswith("+")
    return _is_no_date(match) and not (before and touches and not _PLAIN_WORD.fullmatch(before[0]))


def _is_no_id(match: re.Match[str]) -> bool:
    return _stands_apart(match) and _is_no_reference(match)


def _is_national(match: re.Match[str]) -> bool:
    return 10 <= len(_digits(match[0])) <= 13 and _is_no_date(match) and _is_no_id(match)


def _is_named_phone(match: re.Match[str]) -> bool:
    after = _TOUCHES_AFTER.match(match.string, match.end(), match.end() + _REACH)
    return _is_no_date(match) and (not after or bool(_PLAIN_WORD.fullmatch(after[0])))


def _is_iban(match: re.Match[str]) -> bool:
    plain = match[0].replace(" ", "")
    return len(plain) >= 15 and int("".join(str(int(each, 36)) for each in plain[4:] + plain[:4])) % 97 == 1


# Each has at least seven digits, with at most three other characters between two of them.
_number = partial(Rule, (), clue=rb"0(?<!00)(?:[^0]{0,3}+0){6,}+", reach=3)
_EMAILS = Rule("@＠", _EMAIL, lambda match: not _NOT_MAIL.fullmatch(match[1]), "email", reach=_WHOLE_TEXT)
_PHONES = (
    _number(_INTERNATIONAL, _is_international, "phone"),
    _number(_AMERICAN, lambda match: _is_no_id(match) and not _FIGURES.fullmatch(match[0]), "phone"),
    _number(_NATIONAL, _is_national, "phone", overlaps=True),
    Rule(_PHONE_WORDS, _NAMED_PHONE, _is_named_phone, "phone"),
)
_ACCOUNTS = (
    _number(_IBAN, _is_iban, "iban", reach=_REACH),
    _number(_CARD, _is_card, "card", overlaps=True),
    _number(_SSN, _is_no_id, "ssn"),
)

_SECRETS = (*forms.BY_FORM, *named.NAMED, *commands.IN_COMMANDS, *codes.ONE_TIME_CODES)

ONLY_SECRETS, ONLY_EMAILS, ONLY_URL_PASSWORDS = Finder(*_SECRETS), Finder(_EMAILS), Finder(forms.URL_PASSWORD)
# Where two hits start together, the earlier rule names the placeholder.
IN_TEXT = Finder(*_SECRETS, forms.LIKELY_KEYS, _EMAILS, *_ACCOUNTS, *_PHONES)
# An id may look like a key. It is often a long number too, and one in ten of those passes a card's check.
IN_IDS = Finder(*_SECRETS, _EMAILS, *_PHONES)
