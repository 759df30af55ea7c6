"""The programs that a shell tool runs. They say more of a run than the tool's name does."""

import re
from collections.abc import Mapping
from typing import Any

_KEYS = ("command", "cmd")
_OF_A_SHELL = frozenset({*_KEYS, "cwd", "description", "run_in_background", "timeout", "workdir"})
_QUOTED = re.compile(r"""<<.*|'[^']*'|"(?:\\.|[^"\\])*"|["'].*""", re.DOTALL)
_PROGRAM = re.compile(
    r"""(?:^|&&|\|\||;|\n)[\s(]*
    (?:(?:\w+=\S*|sudo|env|time|timeout\s+\S+|uv\s+run|npx|(?:ba|z)?sh\s+-l?c|python[\d.]*\s+-m)\s+)*
    (?:\S*/)?([a-z][\w.+-]{0,30})(?![^\s;&|)])""",
    re.VERBOSE,
)
_NO_PROGRAM = frozenset({"cd", "do", "done", "else", "export", "fi", "for", "if", "set", "source", "then"})
_LONGEST = 1000  # characters of a command that are read


def programs(arguments: Mapping[str, Any]) -> list[str]:
    """Return none if the call is no shell's. An editor's `command` is one word among other arguments."""
    command = next((arguments[key] for key in _KEYS if key in arguments), None)
    if isinstance(command, list):
        command = " ".join(map(str, command))
    if not isinstance(command, str) or (" " not in command and not _OF_A_SHELL.issuperset(arguments)):
        return []
    return [
        name for name in _PROGRAM.findall(_QUOTED.sub("''", command[:_LONGEST])) if name not in _NO_PROGRAM
    ]
