"""Secrets that their place in a command gives away. The command may be a line, or a list of arguments."""

import re

from openworld.flows.privacy.matching import Rule, WordRules
from openworld.flows.privacy.secrets.named import is_value

_SPACE = r"(?:[ \t]{1,8}+|[\"'], ?(?=[\"']))"
_ARGUMENT = r"(?:\"([^\"\n]{1,256}+)\"|'([^'\n]{1,256}+)'|([^\s\"'`]{3,256}+))"
_REST = r"(?:\\\n|\n(?= ++-)|[^\n|;&]){0,300}?"  # of the same command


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
    ("redis-cli", "valkey-cli"): rf"(?:{_option('a|-pass')}|{_REST} (?i:auth) {_ARGUMENT})",
    ("sqlcmd", "bcp ", "zip ", "mosquitto_", "ipmitool"): _option("P"),
    ("ldap",): rf"[a-z]{{3,8}}+{_option('w')}",
    ("curl", "http "): _after_user("[a-zA-Z]{0,4}u|U|-user|-proxy-user|a|-auth", ":"),
    ("curl ",): rf"{_REST}(?<= )-b [\"']?([\w.-]{{1,100}}+=[^\"'\s]++(?:(?<=;) [^\"'\s]++)*+)",
    ("smbclient",): _after_user("U", "%"),
    ("openssl",): rf"(?:{_REST} [\"']?pass:([^\s\"']{{1,256}}+)|{_option('k(?= )')})",
    ("htpasswd",): rf" -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}}(?: [^\s|;&>]{{1,200}}+){{1,2}} {_ARGUMENT}",
    ("echo", "printf"): (
        rf" (?:-n )?{_ARGUMENT} ?\|"
        rf"(?= ?(?:sudo -S|(?:sudo )?chpasswd)|{_REST}--(?:password-stdin|with-token))"
    ),
    ("identified ",): r"(?i:(?:with \w{1,40} )?by) [\"']([^\"'\n]{1,256}+)",  # SQL
    ("auth",): r"(?: ?= ?)?\( ?[\"'][^\"'\n]{0,100}+[\"'], ?[\"']([^\"'\n]{1,256}+)[\"'] ?\)",  # HTTP clients
}


def _is_given(match: re.Match[str]) -> bool:
    return is_value(match[match.lastindex or 0])


IN_COMMANDS: list[WordRules] = [
    (words, [Rule("secret", re.compile(f"(?i:{'|'.join(words)}){rest}"), _is_given)])
    for words, rest in _COMMANDS.items()
]
