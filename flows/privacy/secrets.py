"""What counts as a secret: a key of a known family, or a value that its name or place gives away."""

import re

from openworld.flows.privacy.matching import Rule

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
# A password may hold the signs that end a host's name, unless what comes before them is a port.
_URL_PASSWORD = r"://[^\s:/?#\"\[]{0,256}+:([^\s/?#\"]{1,256}(?=@)|(?!\d{1,5}[/?#]|[/\\{$])[^\s\"]{1,256}?(?=@[^\s@/]*+(?!@)))@"
_SECRET_NAMES = (
    r"(?P<password>pass(?:word|wd|phrase|code)|pwd|secret)|(?P<short>(?<=[a-z]_)(?:pass|pw))"
    r"|token|(?:api|access|account|secret|private|license)[ _-]?key|credentials?|signature|[?&](?:key|sig)"
)
_PLAIN = r"[^\s\"'`&,;<>()\[\]{}]"
# Punctuation inside a value belongs to it, unless another `name=` follows.
_BARE_VALUE = rf"{_PLAIN}++(?:[&,;()\[\]{{}}]{{1,3}}+(?![\w.-]{{1,40}}+[=:]){_PLAIN}++)*+"
_VALUE = rf"(?:\"([^\"\n]{{1,512}}+)\"|'([^'\n]{{1,512}}+)'|`([^`\n]{{1,512}}+)`|[\"'`]?({_BARE_VALUE}))"
_ASSIGNED = (  # the name may be bold, and the value on the next line
    rf"(?i)(?:{_SECRET_NAMES})(?:[\"'`]|\*\*|__)?(?P<sign>[ \t]{{0,3}}(?:=>?|:=?|：)| is:?(?=\s))"
    rf"(?:(?:\*\*|__)(?=\s))?(?P<gap>\s{{0,16}}+){_VALUE}"
)
_OPTION = (
    rf"(?i)(?<![\w-])--(?:[a-z]{{1,20}}-){{0,3}}(?:{_SECRET_NAMES})(?P<sign>)(?P<gap> {{1,3}})(?!-){_VALUE}"
)
_ELEMENT = (
    rf"(?i)<[\w:.-]{{0,40}}?(?:{_SECRET_NAMES})(?: [^<>]{{0,200}}+)?>"
    r"\s{0,16}+([^<>\n]{1,512}+)\s{0,16}+</"
)
_LOGIN_OPTION = (
    r"\b(?:curl\b[^\n]{0,200}? (?:-u ?|--user[ =])[\"']?[^\s:]{1,100}+:"
    r"|(?:mysql|mariadb)[^\n]{0,200}? -p[\"']?)([^\s\"']{4,256}+)"
)
_CODE = re.compile(r"[A-Za-z_.]+[(\[]|\$[A-Z_]+$")  # a call, a look-up or a variable
_FIELD = re.compile(r"[\w*-]+:\**$|[A-Z_]+=")
_BASE64 = re.compile(r"(?:[0-9A-Za-z+/=]{4}){3,}")
_NO_VALUE = frozenset({"null", "none", "true", "false", "undefined"})
_UNLIKE_A_WORD = re.compile(r"\d|[a-z][A-Z]|[@#$%^*+=]|!\w")
_PASSWORD_LENGTH, _TOKEN_LENGTH = 6, 8  # shorter values are mostly counts and words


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
    if "\n" in match["gap"]:  # the next line may be another field, after an empty one
        if _FIELD.match(value):
            return False
        assigned = False
    if assigned and match["password"]:
        return True
    if _CODE.match(value) or (match[0][:9].lower() == "signature" and value.isalpha() and not assigned):
        return False
    if match["password"] or match["short"]:
        return len(value) >= _PASSWORD_LENGTH and (assigned or bool(_UNLIKE_A_WORD.search(value)))
    return _is_token(match) or (assigned and len(value) >= 2 * _TOKEN_LENGTH)


def _is_element_secret(match: re.Match[str]) -> bool:
    return match[match.lastindex or 0] != "[secret]" and (bool(match["password"]) or _is_token(match))


_LONG_WORD = re.compile(r"[a-z0-9_.+/-]{15}")
_SECRET_WORD = re.compile(
    "pass|pwd|_pw|secret|token|key|credential|sig|bearer|basic|slack|curl|mysql|mariadb"
)

URL_PASSWORD = Rule("secret", re.compile("@"), re.compile(_URL_PASSWORD))
SECRETS = (
    Rule("secret", _LONG_WORD, re.compile(_KEY)),
    Rule("secret", _SECRET_WORD, re.compile(_PRIVATE_KEY)),
    Rule("secret", _SECRET_WORD, re.compile(_SLACK_HOOK)),
    Rule("secret", _SECRET_WORD, re.compile(_AUTHORIZATION), _is_basic_or_bearer),
    Rule("secret", _SECRET_WORD, re.compile(_ASSIGNED), _is_assigned_secret),
    Rule("secret", _SECRET_WORD, re.compile(_OPTION), _is_assigned_secret),
    Rule("secret", _SECRET_WORD, re.compile(_ELEMENT), _is_element_secret),
    Rule("secret", _SECRET_WORD, re.compile(_LOGIN_OPTION)),
    URL_PASSWORD,
)
