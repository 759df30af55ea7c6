"""Secrets that their name gives away, such as `password: x`, a header, or a pair of a name and a value."""

import re

from openworld.flows.privacy.matching import Rule, value_of

_PASSWORD_WORDS = (
    *("password", "passwd", "passphrase", "passcode", "pwd", "secret"),
    *("requirepass", "masterauth", "storepass"),
    *("passwort", "kennwort", "wachtwoord", "lösenord", "passord", "adgangskode", "salasana", "jelszó"),
    *("contraseña", "contrasena", "clave", "senha", "palavra-passe", "mot de passe", "mot_de_passe", "mdp"),
    *("parola", "parolă", "şifre", "sifre", "hasło", "haslo", "heslo", "lozinka", "kata sandi", "mật khẩu"),
    *("пароль", "парола", "лозинка", "κωδικός", "κωδικός πρόσβασης", "סיסמה", "סיסמא", "पासवर्ड", "รหัสผ่าน"),
    *("كلمة المرور", "كلمة السر", "رمز عبور"),
    *("密码", "密碼", "口令", "密钥", "パスワード", "暗証番号", "비밀번호"),
)
_IS = r"(?:is|was|ist|lautet|es|est|é|è|er|är|on|to|je|jest|là|adalah|это|είναι|هي|היא|[-–—])"
_IS_UNSPACED = r"(?:是|为|為|は|는|은|คือ)"
# Keys that look something up, and are no secret.
_NO_SECRET_KEYS = (
    *("primary", "foreign", "sort", "partition", "cache", "object", "s3", "issue", "project", "row"),
    *("public", "pub", "host", "idempotency", "routing", "hash", "range", "unique", "lookup", "file"),
)
_OTHER_KEY = "".join(rf"(?<!{word})(?<!{word}[_-])" for word in _NO_SECRET_KEYS)
_STRONG_KEY = "|".join(
    rf"(?<={word})|(?<={word}[ _-])" for word in ("api", "access", "account", "secret", "private", "license")
)
_NAME = (  # a name is matched from its last word
    rf"(?:(?P<password>(?:{'|'.join(sorted(_PASSWORD_WORDS, key=len, reverse=True))}))"
    r"(?:[_-]?(?:confirmation|\d))?"
    r"|(?P<short>(?<=[a-z][_.-])(?:pass|pw)|(?<=ssh)pass|(?<=[\"'])pass(?=[\"']))"
    r"|(?P<code>(?<![a-z])(?:pin|cvv|cvc|otp)2?(?:[ _-]?code)?)"
    rf"|(?P<weak>(?<![a-z])auth|(?!{_STRONG_KEY})(?:(?<=[a-z0-9][_-])|(?-i:(?<=[a-z])(?=K))){_OTHER_KEY}key)"
    rf"|(?:{_STRONG_KEY}|(?<=[?&]))key(?:_base)?|key-data|(?<=[?&])sig"
    r"|token|credentials?|signature|authorization|cookie|(?<=j)sessionid|(?<=php)sessid)"
)
_NAME_STARTS = (
    *_PASSWORD_WORDS,
    *("pass", "pw", "pin", "cvv", "cvc", "otp"),
    *("auth", "key", "sig", "token", "credential", "cookie", "sessionid", "sessid"),
)

_PLAIN = r"[^\s\"'`&,;<>()\[\]{}\u3000-\u9fff，；]"
# Punctuation inside a value belongs to it, unless another `name=` follows.
_BARE_VALUE = rf"{_PLAIN}++(?:[&,;()\[\]{{}}]{{1,3}}+(?![\w.-]{{1,40}}+[=:]){_PLAIN}++)*+"
VALUE = rf"(?:\"([^\"\n]{{1,4096}}+)\"|'([^'\n]{{1,4096}}+)'|`([^`\n]{{1,512}}+)`|[\"'`]?({_BARE_VALUE}))"
_CLOSE = r"(?:[\"'`]\]?|\*\*|__)?"  # the name may be quoted, an index or bold
_ASSIGNED = (  # the value may be on the next line
    rf"{_NAME}{_CLOSE}(?:: (?:str|string)(?= =))?"
    rf"(?P<sign>[ \t]{{0,80}}+(?:=>?|:=?|：|＝|\|(?= )|{_IS_UNSPACED}[:：]?)| {_IS} ?:?(?=\s))"
    rf"(?:(?:\*\*|__)(?=\s))?(?P<gap>\s{{0,80}}+){VALUE}"
)
# As in {"name": "DB_PASSWORD", "value": "x"}, YAML, XML attributes, and a form's field with its text.
_PAIRED = (
    rf"{_NAME}[\"'\]]{{0,3}}+[\s,]{{1,80}}+(?:\"type\": ?\"\w{{1,20}}\", ?)?"
    r"(?:--|[\"'])?(?:parameter)?(?:value|text)"
    rf"(?:\": ?\{{\s{{0,80}}+\"string_?value)?[\"']?(?P<sign> ?[:=]|(?<=--value))(?P<gap> ?){VALUE}"
)
_PAIRED_BACKWARDS = (
    r"value[\"']? ?(?P<sign>[:=])(?P<gap> ?)[\"'](?=[^\"'\n]{1,512}+[\"'][\s,]{1,80}+"
    r"[\"']?(?:name|key)[\"']? ?[:=] ?"
    rf"[\"'][\w.-]{{0,60}}?{_NAME}[\"'])([^\"'\n]++)"
)
_LISTED = rf"{_NAME}[\"'],(?P<sign>)(?P<gap> ?)[\"']([^\"'\n]{{1,4096}}+)[\"']"  # as in ["X-Api-Key", "x"]
# After a space: an option, a line of a .netrc or SQL, or a sentence.
_SPACED = rf"{_NAME}(?P<sign>)(?P<gap>[ \t]{{1,80}}+)(?!-){VALUE}"
_IN_PROSE = (
    rf"(?:{'|'.join(_PASSWORD_WORDS)})[^\x00-\x7f]{{0,6}}+(?:[ ,:]{{1,2}}+[^\W\d_]{{1,12}}+(?=[ ,:])){{0,4}}+"
    r"[ ,:]{0,3}+(?<![!-9;-~])[\"']?([\w!#$%&*+@^~.?-]{8,64}?)[.?]?(?=[\s\"',;)]|[^\x00-\x7f]|$)"
)
_ELEMENT = rf"{_NAME}(?: [^<>]{{0,200}}+)?>\s{{0,16}}+([^<>\n]{{1,4096}}+)\s{{0,16}}+</"
_SCHEME = (
    r"(?a)(?:\b(?:bearer|basic)|authorization[\"':=, ]{1,5}"
    r"(?:basic|token|bot|api-?key|key|ssws|negotiate|ntlm))"
    r"\s{1,4}([\w.~+/:!-]{8,}+=*+)"
)
_COOKIE = r"[\w.%-]{1,100}+=(?:\"[^\s\";]++\"|[^\s;\"']*+)"
_COOKIES = (
    rf"cookies?(?:[\"']?\]? ?[:=,] ?| )[\"']?({_COOKIE}(?:; ?{_COOKIE})*+)"
    r"|cookies?[\"']? ?[:=] ?\[?\{([^{}]{1,4096}+)\}"
)

_CODE = re.compile(
    r"[A-Za-z_.]+[(\[]|\$\{?[A-Z_]+\}?$|\$[({]?$|\{\{|(?:self|os|settings|process|request|config)\.[A-Za-z_.]+$"
)
_FIELD = re.compile(r"[\w*-]+:\**$|[A-Z_]+=")
_BASE64 = re.compile(r"(?:[0-9A-Za-z+/=]{4}){3,}")
_NO_VALUE = re.compile(r"(?i)null|none|true|false|undefined|=+|\*+|\[\w+\]|secret-[0-9a-f]{16}")
_UNLIKE_A_WORD = re.compile(r"\d|[a-z][A-Z]|[@#$%^*+=]|!\w")
_LETTERS_AND_DIGITS = re.compile(r"(?a)(?=.*\d)(?=.*[A-Za-z])\S+")
_COOKIE_VALUE = re.compile(r"(?i)(?<!domain)(?<!path)(?<!samesite)[=:] ?[\"']?[\w%.+/:-]{6}")
_FIELD_NAME = re.compile(r"[a-z]+\d?|[a-z\d]*_[a-z\d_]*|.* .*")
_SHORT_CODE = re.compile(r"(?=.*\d)\w{3,8}")
# Letters and digits: with a sign, shuffled, or in both cases. Two capitalised words are a name in a program.
_CHOSEN_PASSWORD = re.compile(
    r"(?a)(?=.*\d)(?:(?=.*[A-Za-z])(?=.+[!#$%^&*]|.*@[^.]*$)|(?:\d*[a-z]+\d){3}"
    r"|(?=.*[a-z])(?=.*[A-Z])(?!(?:.*[A-Z][a-z]{4}){2}))"
)
_OPTION = re.compile(r"(?<![\w-])--?[a-z-]{0,40}\Z", re.IGNORECASE)
_SETTING = re.compile(r"(?:[A-Za-z]_[A-Za-z_]{0,40}|(?:login|user|with) \S{0,40} ?)\Z", re.IGNORECASE)
_PASSWORD_LENGTH, _TOKEN_LENGTH = 6, 8  # shorter values are mostly counts and words


def is_value(text: str) -> bool:
    """Whether it is a real value: no blank, no variable, and not hidden already."""
    return not (_NO_VALUE.fullmatch(text) or (text.startswith("$") and _CODE.match(text)))


def _is_token(value: str) -> bool:
    return len(value) >= _TOKEN_LENGTH and bool(_UNLIKE_A_WORD.search(value))


def _suits_its_name(match: re.Match[str], *, assigned: bool) -> bool:
    """Prose says "password: too short" and "the token is expired", so a bare word needs more to go on."""
    value = value_of(match)
    if not is_value(value):
        return False
    if match["code"]:
        return bool(_SHORT_CODE.fullmatch(value))
    if assigned and match["password"] and match[0][-1] in "\"'":
        return True
    is_code = _CODE.match(value + match.string[match.end() : match.end() + 1]) or _CODE.match(value)
    if is_code and not (match["password"] and _CHOSEN_PASSWORD.match(value.replace("(", "!"))):
        return False
    if match["password"] or match["short"]:
        if len(value) < _PASSWORD_LENGTH:
            return assigned and bool(match["password"])
        return assigned or bool(_UNLIKE_A_WORD.search(value))
    if match["weak"]:
        in_capitals = assigned and match["weak"].isupper() and len(value) >= 2 * _TOKEN_LENGTH
        return in_capitals or (len(value) >= _TOKEN_LENGTH and bool(_LETTERS_AND_DIGITS.fullmatch(value)))
    if match[0][:9].lower() == "signature" and (value.isalpha() or "(" in value) and not assigned:
        return False
    return _is_token(value) or (assigned and len(value) >= 2 * _TOKEN_LENGTH)


def _is_assigned(match: re.Match[str]) -> bool:
    sign = match["sign"].strip()
    if "\n" in match["gap"]:  # the next line may be another field, after an empty one
        return not _FIELD.match(value_of(match)) and _suits_its_name(match, assigned=False)
    is_word = sign.isalpha() and sign.isascii() and sign != "is"
    if is_word and not _LETTERS_AND_DIGITS.fullmatch(value_of(match)):
        return False  # "to" and "on" are English words too
    before = match.string[max(0, match.start() - 1) : match.start()]
    is_setting = sign == ":" and (match[0][-1] in "\"'" or before == "_")
    return _suits_its_name(match, assigned="=" in sign or is_setting)


def _is_paired(match: re.Match[str]) -> bool:
    return _suits_its_name(match, assigned=True)


def _follows(pattern: re.Pattern[str], match: re.Match[str]) -> bool:
    return bool(pattern.search(match.string, max(0, match.start() - 50), match.start()))


def _is_listed(match: re.Match[str]) -> bool:
    """It may as well be a list of fields' names, such as ["password", "address_1"]."""
    if _follows(_OPTION, match):
        return _suits_its_name(match, assigned=True)
    is_last = match.string.startswith((")", "]"), match.end())
    return is_last and not _FIELD_NAME.fullmatch(value_of(match)) and _suits_its_name(match, assigned=False)


def _is_spaced(match: re.Match[str]) -> bool:
    value = value_of(match)
    if match["code"]:
        return value.isdecimal() and len(value) >= 3 + (match["code"].lower() == "pin")
    if _follows(_OPTION, match):
        return _suits_its_name(match, assigned=match[0][-1] in "\"'")
    if match["password"] == "PASSWORD" and match[0][-1] == "'":
        return is_value(value)
    is_setting = _follows(_SETTING, match) or match[0].startswith(("requirepass", "masterauth"))
    return (
        is_setting and bool(_LETTERS_AND_DIGITS.fullmatch(value)) and _suits_its_name(match, assigned=False)
    )


def _is_in_element(match: re.Match[str]) -> bool:
    opening = match.string.rfind("<", max(0, match.start() - 40), match.start())
    is_tag = opening >= 0 and re.fullmatch(r"[\w:.-]*", match.string[opening + 1 : match.start()])
    return bool(is_tag) and _suits_its_name(match, assigned=bool(match["password"]))


def _is_credential(match: re.Match[str]) -> bool:
    """The word "basic" is an everyday one, so by itself it must be followed by base64."""
    if match[0][:5].lower() == "basic":
        return _is_token(match[1]) and bool(_BASE64.fullmatch(match[1]))
    return _is_token(match[1]) or len(match[1]) >= 2 * _TOKEN_LENGTH


NAMED = (
    Rule(_NAME_STARTS, f"(?i){_ASSIGNED}", _is_assigned),
    Rule(_NAME_STARTS, f"(?i){_PAIRED}", _is_paired),
    Rule(_NAME_STARTS, f"(?i){_LISTED}", _is_listed),
    Rule(_NAME_STARTS, f"(?i){_SPACED}", _is_spaced),
    Rule(_NAME_STARTS, f"(?i){_ELEMENT}", _is_in_element),
    Rule(_PASSWORD_WORDS, f"(?i){_IN_PROSE}", lambda match: _CHOSEN_PASSWORD.match(match[1]), overlaps=True),
    Rule(["value"], f"(?i){_PAIRED_BACKWARDS}", _is_paired),
    Rule(["cookie"], f"(?i){_COOKIES}", lambda match: _COOKIE_VALUE.search(value_of(match))),
    Rule(["bearer", "basic", "authorization"], f"(?i){_SCHEME}", _is_credential),
)
