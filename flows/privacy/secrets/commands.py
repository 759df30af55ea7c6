"""Secrets that their place in a command gives away. The command may be a line, or a list of arguments."""

import re

from openworld.flows.privacy.matching import Rule, value_of
from openworld.flows.privacy.secrets.named import is_value

_SPACE = r"(?:[ \t]{1,8}+|[\"'], ?(?=[\"']))"
_ARGUMENT = r"(?:\"([^\"\n]{1,256}+)\"|'([^'\n]{1,256}+)'|([^\s\"'`]{3,256}+))"
_REST = r"(?:\\\n|\n(?= ++-)|[^\n|;&]){0,300}?"  # of the same command
_PIPED_TO = r" {0,8}(?:(?:sudo|chroot|ssh|docker|kubectl) [^\n|]{0,80}?)?(?:/[a-z/]{1,20}/)?"
_TO_CHPASSWD = (
    r"(?<![\w.-])[\w.-]{1,32}+:(?! |%s)([^\n|]{1,256}?)"
    rf"(?=(?:\n[^\n|]{{0,256}}?){{0,8}}[\"']? {{0,8}}\|{_PIPED_TO}chpasswd)"
)
# Redis's AUTH, with or without a user: as typed, as MONITOR prints it, as a call, and as it is sent.
_AUTH = (
    r"(?i:auth)(?:(?:[ (]|\", ?|\" )(?P<user>[\"']?[\w.@-]{1,64}[\"']?,? (?=\S++(?:$|[\r\n])|[\"']))?"
    rf"|(?:\r\n\$\d+\r\n[^\r]++(?=\r\n\$))?\r\n\$\d+\r\n)(?![-=:(]){_ARGUMENT}"
)
_REDIS_PROMPT = re.compile(
    r"(?:(?:\d\]?|redis|valkey)> |(?:redis|valkey)-cli\b.* |HELLO \d |\] \"|\$4\r\n)\Z"
)
_LINE_START = re.compile(r"(?:^|[\n\"'`>]) *\Z")
_LINE_END = re.compile(r" *(?:$|[\r\n\"'`;)])")
_SAID_OF_AUTH = re.compile(r"(?i)(?:fail|err|requir|succe|den|inval|login|plain|cram-|x?oauth|command|<)\S*")
_CHOSEN = re.compile(r"(?!x?oauth)(?=.*[a-z])(?=.*\d)[^/(){}\[\]]{6,}")


def _option(letters: str) -> str:
    return rf"{_REST}(?<=[\s\"'])-(?:{letters})(?:=|{_SPACE})?+(?!-){_ARGUMENT}"


def _after_user(options: str, sign: str) -> str:
    user = rf"[\"']?[^\s{sign}]{{1,100}}+{sign}"
    return rf"{_REST}(?<=[\s\"'])-(?:{options})(?:=|{_SPACE})?+{user}([^\s\"']{{3,256}}+)"


# By the word that starts the match, what follows it up to the secret.
_COMMANDS = {
    ("login", "mongo", "rabbitmqadmin"): rf"\w{{0,8}}+{_option('p')}",  # docker login, az login and the like
    ("sshpass",): rf"{_SPACE}(?:-v )?[\"']?-p{_SPACE}?+{_ARGUMENT}",
    ("mysql", "mariadb", "7z"): rf"{_REST}(?<=[\s\"'])-p(?![\"'],){_ARGUMENT}",  # after a space is a database
    ("redis-cli", "valkey-cli"): _option("a|-pass"),
    ("acl setuser ",): rf"{_REST}(?<= )>([^\s\"']{{1,256}}+)",
    ("sqlcmd", "bcp ", "zip ", "mosquitto_", "ipmitool"): _option("P"),
    ("ldap",): rf"[a-z]{{3,8}}+{_option('w')}",
    ("curl", "http "): _after_user("[a-zA-Z]{0,4}u|U|-user|-proxy-user|a|-auth", ":"),
    ("curl ",): rf"{_REST}(?<= )-b [\"']?([\w.-]{{1,100}}+=[^\"'\s]++(?:(?<=;) [^\"'\s]++)*+)",
    ("smbclient",): _after_user("U", "%"),
    ("openssl",): rf"(?:{_REST} [\"']?pass:([^\s\"']{{1,256}}+)|{_option('k(?= )')})",
    ("htpasswd",): rf" -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}}(?: [^\s|;&>]{{1,200}}+){{1,2}} {_ARGUMENT}",
    ("echo", "printf"): (
        rf" (?:-[ne]{{1,2}} |'[%s:\\n\n]{{2,12}}' (?:\S++ (?!\|))?)?{_ARGUMENT} {{0,8}}\|"
        rf"(?= ?sudo -S|{_PIPED_TO}(?:ch|smb)?passwd\b|{_REST}--(?:password-stdin|with-token))"
    ),
    ("passwd",): rf"(?: [\w-]{{1,32}}){{0,3}} ?<<< ?{_ARGUMENT}",
    ("chpasswd",): r"(?: [\w-]{1,32}){0,3} ?<<-? ?[\"']?\w{1,20}[\"']?\n((?:\n?[^\n:]{1,40}+:[^\n]++)++)",
    ("identified ",): r"(?i:(?:with \w{1,40} )?by) [\"']([^\"'\n]{1,256}+)",  # SQL
    ("auth",): r"(?: ?= ?)?\( ?[\"'][^\"'\n]{0,100}+[\"'], ?[\"']([^\"'\n]{1,256}+)[\"'] ?\)",  # HTTP clients
}


def _is_given(match: re.Match[str]) -> bool:
    return is_value(value_of(match))


def _is_sent_to_auth(match: re.Match[str]) -> bool:
    """Logs and people also say "AUTH failed" and "auth service", so a plain word needs more to go on."""
    value, before = value_of(match), match.string[max(0, match.start() - 100) : match.start()]
    if not is_value(value) or _SAID_OF_AUTH.fullmatch(value) or before[-1:].isalnum():
        return False
    if _REDIS_PROMPT.search(before):
        return True
    is_line = _LINE_START.search(before) and _LINE_END.match(match.string, match.end())
    if not match[0].startswith("AUTH"):
        is_call = before.endswith(".") and match[0][4] == "(" and match[0][-1] in "\"'"
        return bool(is_call or (is_line and _CHOSEN.fullmatch(value)))
    return bool(_CHOSEN.fullmatch(value) or (is_line and match["user"] in (None, "default ")))


IN_COMMANDS = (
    *(Rule(words, f"(?i:{'|'.join(words)}){rest}", _is_given) for words, rest in _COMMANDS.items()),
    Rule(["chpasswd"], _TO_CHPASSWD, _is_given, reach=1_000),
    Rule(["auth"], _AUTH, _is_sent_to_auth),
    Rule(["auth "], rf"\bAUTH {_ARGUMENT}", lambda match: _CHOSEN.fullmatch(value_of(match))),
)
