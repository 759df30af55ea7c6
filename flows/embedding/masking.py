"""Hides what differs between two reports of one problem: ids, numbers, dates, addresses and paths.

Each pattern starts only where a run of its characters starts, and is possessive or bounded, so the
time is linear in the text's length.
"""

import re

# A plain digit reads as any amount or id. The words "number" and "id" would draw unrelated requests
# together, and toward those that really are about a number or an id.
_ANY = "1"
_STAND_INS = {"url": "url", "email": "email", "date": "date", "time": "1:00"}

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?"
_ZONE = r"(?:z| ?utc| ?gmt|[+-]\d\d:?\d\d)?"
_SEGMENT = r"[\w.@%+~=-]"
_FLAGS = re.ASCII | re.IGNORECASE  # ASCII, so that a match ends where Chinese or Japanese resumes

# Tried in order.
_SPANS = re.compile(
    "|".join(
        [
            r"(?P<url>\b(?:[a-z][a-z0-9]{1,9}://|www\.)[!#-&(-;=?-~]*[\w/=#&%-])",
            r"(?P<email>(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+)",
            rf"(?P<date>\b{_YEAR}[-/.]\d\d?[-/.]\d\d?(?:[t ]{_CLOCK}{_ZONE})?(?![\w/-])"
            rf"|\b\d\d?[-/.]\d\d?[-/.]{_YEAR}\b|\b\d\d?/\d\d?/\d\d\b"
            rf"|\b{_MONTH}\.? {_DAY}(?:,? {_YEAR})?\b(?![:.,]\d)"
            rf"|\b{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?\b|\b{_MONTH} {_YEAR}\b)",
            rf"(?P<time>\b{_CLOCK}(?: ?[ap]m)?{_ZONE}(?![\w:])|\b\d\d? ?[ap]m\b)",
            rf"(?P<path>(?<![\w.@%+~=/\\-])(?:[a-z]:)?{_SEGMENT}*+(?:[/\\]{{1,2}}{_SEGMENT}++)++[/\\]?)",
            r"(?P<token>(?<!\w)\w++(?:(?:[.:-]|(?<=\d),(?=\d))\w++)*+)",
        ]
    ),
    _FLAGS,
)
_MAY_VARY = re.compile(r"[0-9@/\\]|www\.|[a-f]{7}", _FLAGS)
_NUMBER = re.compile(r"\d[\d.,:-]*+(?:st|nd|rd|th)?", _FLAGS)
_QUANTITY = re.compile(
    r"\d[\d.,]*+(ms|s|secs?|mins?|h|hrs?|[kmgt]i?b|kg|[kcm]m|lbs?|px|usd|eur|gbp|x)", _FLAGS
)
_HASH = re.compile(r"[0-9a-f]{7,}", _FLAGS)
_TICKET = re.compile(r"(?!UTF|GPT|SHA)[A-Z]{3,}-\d")
_VERSION = re.compile(r"v\d+(?:\.\d+)+", _FLAGS)
_PRODUCT_VERSION = re.compile(r"([a-z]{3,}+)-?\d\d?(?:\.\d+)+", _FLAGS)
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{0,7}$", _FLAGS)
_FILE_TYPE = re.compile(r"\.[a-z]{2,4}$", _FLAGS)
_DIGIT_RUNS = re.compile(r"[0-9]+")
_RUN_OF_NUMBERS = re.compile(  # lists, phone and card numbers
    rf"(?:\({_ANY}\)|\b{_ANY})(?:[ ,/-]{{1,2}}(?:\({_ANY}\)|{_ANY}\b(?!:)))+"
)

# Names that look like ids, but say what a request is about.
_NAME = re.compile(
    r"40[13][a-z]|457b|[1-5]xx|(?:sha|aes|rsa|utf|iso|rfc|ipv|base|win|u?int|float|fp|arm|amd|md|cp|[hx])-?"
    r"\d{1,5}(?:-\d\d?)?|x86[_-]64|\d{3,4}p|(?:1099|1040|1098)(?:-[a-z]{1,4})?",
    _FLAGS,
)
_HEX_WORDS = ("acceded", "defaced", "effaced")
_HTTP_STATUS = re.compile(r"30[12478]|4(?:0\d|1[0-8]|2[2-9]|31|51|99)|5(?:0[0-8]|2[0-9])")
_STATUS_BEFORE = re.compile(
    r"(?:[-=]>|\b(?:http\S{0,5}|status|code|error|err|returns?|returned|returning|"
    r"(?:fail|respond)\w{0,3} with|gets?|getting|got|throws?|throwing|gives?|giving|an?))[ :=(\"']{1,4}$",
    _FLAGS,
)
_STATUS_AFTER = re.compile(
    r"\([kb]\)"  # 401(k) is no status, but means as much
    r"|[ :(-]{1,3}(?:errors?|status|response|bad |unauthori|forbidden|not found|too many|internal|service un"
    r"|gateway|conflict|rate.limit)",
    _FLAGS,
)
_CODE_BEFORE = re.compile(r"\b(?:error|errno|(?:error|exit|status)[ _]code|sqlstate)[ :=#]{1,3}$", _FLAGS)
_CUE_CHARACTERS = 24  # how far back a cue such as "status code" is sought
_LONGEST_CODE = 10


def mask(text: str) -> str:
    """Replace each varying part with a stand-in for its kind.

    >>> mask("Refund order A-77812 from 2026-03-14, the API returns 429")
    'Refund order 1 from date, the API returns 429'
    """
    if _MAY_VARY.search(text):
        text = _RUN_OF_NUMBERS.sub(_ANY, _SPANS.sub(_replace, text))
    return " ".join(text.split())


def _replace(span: re.Match[str]) -> str:
    match span.lastgroup:
        case "token":
            return span[0] if _is_code(span) else _mask_token(span[0])
        case "path":
            return _mask_path(span[0])
        case kind:
            return _STAND_INS[str(kind)]


def _is_code(span: re.Match[str]) -> bool:
    """Tell an error's code, which names the problem, from a number that only varies."""
    token, text, start = span[0], span.string, span.start()
    if len(token) > _LONGEST_CODE or token.isalpha():
        return False
    cue = (text, max(0, start - _CUE_CHARACTERS), start)
    if _HTTP_STATUS.fullmatch(token.removesuffix("s")):
        return bool(_STATUS_BEFORE.search(*cue) or _STATUS_AFTER.match(text, span.end()))
    return bool(_CODE_BEFORE.search(*cue))


def _mask_path(path: str) -> str:
    stem = path.rstrip(".")
    rooted = stem.startswith(("/", "\\", "~", ".")) or stem[1:2] == ":"
    separators = stem.count("/") + stem.count("\\")
    if _EXTENSION.search(stem) or separators > 2 or (separators > 1 and (rooted or _DIGIT_RUNS.search(stem))):
        return "path" + path[len(stem) :]
    return "/".join(map(_mask_token, stem.split("/"))) + path[len(stem) :]  # and/or, CI/CD, 3/4


def _mask_token(token: str) -> str:
    if (_HASH.fullmatch(token) and token.lower() not in _HEX_WORDS) or _TICKET.fullmatch(token):
        return _ANY
    runs = _DIGIT_RUNS.findall(token)
    if not runs or _NAME.fullmatch(token):
        return token
    if _NUMBER.fullmatch(token) or _VERSION.fullmatch(token):
        return _ANY
    if product := _PRODUCT_VERSION.fullmatch(token):
        return product[1]
    if quantity := _QUANTITY.fullmatch(token):
        return f"{_ANY} {quantity[1]}"
    if len(runs) == 1 and len(runs[0]) == 1:  # S3, EC2, k8s, 2FA, oauth2
        return token
    extension = _FILE_TYPE.search(token)
    return f"file{extension[0]}" if extension else _ANY
