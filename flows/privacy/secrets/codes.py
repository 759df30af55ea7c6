"""One-time codes, which the words around them give away."""

import re
from itertools import product
from string import digits

from openworld.flows.privacy.matching import Rule

_PURPOSES = (
    *("verification", "verify", "validation", "security", "one-time", "one time", "one_time", "onetime"),
    *("login", "log-in", "sign-in", "sign in", "signin", "auth", "authentication", "authenticator", "sms"),
    *("2fa", "mfa", "factor", "access", "activation", "recovery", "backup", "reset", "digit"),
)
_NOUNS = ("code", "passcode", "password", "pin")
_OTHER_NAMES = (
    *("otp", "totp", "2fa", "passcode", "bestätigungscode", "verifizierungscode", "sicherheitscode"),
    *("código de verificación", "código de verificação", "código de seguridad", "código de segurança"),
    *("code de vérification", "code de sécurité", "codice di verifica", "verificatiecode", "doğrulama kodu"),
    *("код подтверждения", "код из смс", "رمز التحقق"),
    *("验证码", "驗證碼", "認証コード", "確認コード", "인증번호"),
)
_NAME = rf"(?:(?:{'|'.join(_PURPOSES)})[ _-]?(?:{'|'.join(_NOUNS)})|{'|'.join(_OTHER_NAMES)})"
_NAME_STARTS = (*_PURPOSES, *_OTHER_NAMES)
# These may also name the code of a booking or a voucher, so only six digits count.
_VAGUE_NAMES = [f"{word} code" for word in ("my", "the", "your", "a", "this", "confirmation", "entered")]

_SIX_DIGITS = r"(?:\d{3}[ -]?\d{3}|\d\d \d\d \d\d)"
_LONG_CODE = rf"\d{{4}}[ -]\d{{4}}|\d{{6,8}}|(?:[a-z]-)?{_SIX_DIGITS}"
_CODE = rf"{_LONG_CODE}|\d{{4,5}}|(?-i:(?=[A-Z]{{0,7}}\d)[0-9A-Z]{{6,8}})"
_SIGNS = r"(?:[\s,:=：#*\"'`(是为為は는은-]|is\b|was\b){0,8}+"
_WORDS = r"(?:m|,?(?: [^\W\d_]{1,16}+(?:'[a-z]{1,2})?,?){0,7}?)"  # Turkish says "my" with an m
_END = r"(?![0-9a-z_]|[.,:/-]\d)"
_OF_A_PROGRAM = re.compile(r"(?i)\b(?:return|print|output|give|yield|produce|line|exit|error|status|count)")

ONE_TIME_CODES = (
    Rule(_NAME_STARTS, rf"(?i){_NAME}(?:{_WORDS}(?=:| is\b| was\b))?{_SIGNS}({_CODE}){_END}"),
    # A short number that merely comes some words later may be a year or a count.
    Rule(_NAME_STARTS, rf"(?i){_NAME}{_WORDS}{_SIGNS}({_LONG_CODE}){_END}"),
    Rule(
        _VAGUE_NAMES,
        rf"(?i)\b\w+ code{_WORDS}{_SIGNS}({_SIX_DIGITS}){_END}",
        lambda match: not _OF_A_PROGRAM.search(match[0]),
    ),
    Rule(
        list(map("".join, product(digits, (" is ", " as ", "** is ")))),
        rf"(?i)(?<![\w.-])({_CODE})\**+ [ia]s (?:(?:your|my|the){_WORDS} {_NAME}|your(?: \w+)? code)",
        reach=120,
    ),
)
