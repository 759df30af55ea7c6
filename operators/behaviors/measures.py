"""Measure what the agent did in one run. Ids, free text and personal values are left out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, islice
from typing import Any, TypeAlias

import msgspec

from openworld.operators.text.words import GENERAL_WORDS
from openworld.schemas.behavior import Condition, Measure, Trait
from openworld.schemas.outcome import MAX_STEPS, Outcome, Role, Step

Measures: TypeAlias = Mapping[Measure, float]

STEPS = Measure(Trait.LENGTH, "", "steps")
MAX_TOOLS = 32
MAX_ORDERED = 12  # tools, whose every pair is a measure
MAX_VALUES = 48  # of arguments and results
NAME_LENGTH = 60
MAX_PHRASES = 40  # half from each end, where an answer says how it went
_ENDS = 300  # characters of a text that are read at each end
_LONGEST = 1000  # characters of a command that are read
_LARGEST = 1e8  # a larger number is an id or a time

_LABEL = re.compile(r"(?=.{1,24}$)[^\W\d_]+(?:[ _-][^\W\d_]+){0,2}\d?")  # as the members of an enum are
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|[^a-zA-Z]+")
_PRIVATE = frozenset(
    """account answer assignee author bcc birth body card cc city comment contact content customer cvv
    description dob employee file folder from guest iban id login member message
    note owner participant passenger passwd password patient person phone pin prompt query
    question recipient secret sender ssn street subject summary surname text thought title to token url user
    uuid zip""".split()  # noqa: SIM905
)
# A key may also run its words together, as `fullname` does.
_ENDINGS = ("address", "code", "email", "key", "name", "number", "orderid", "path", "userid")
_NOTHING = frozenset({"", "[]", "{}", "null", "None", '""'})
_TOKEN = re.compile(r"[^\s,.!?;:]+(?:[.:][^\s,.!?;:]+)*|[,.!?;:\n]")
_OF_A_SHELL = frozenset({"command", "cmd", "cwd", "description", "run_in_background", "timeout", "workdir"})
_QUOTED = re.compile(r"""<<.*|'[^']*'|"(?:\\.|[^"\\])*"|["'].*""", re.DOTALL)
_PROGRAM = re.compile(
    r"""(?:^|&&|\|\||;|\n)[\s(]*
    (?:(?:\w+=\S*|sudo|env|time|timeout\s+\S+|uv\s+run|npx|(?:ba|z)?sh\s+-l?c|python[\d.]*\s+-m)\s+)*
    (?:\S*/)?([a-z][\w.+-]{0,30})(?![^\s;&|)])""",
    re.VERBOSE,
)
_NO_PROGRAM = frozenset({"cd", "do", "done", "else", "export", "fi", "for", "if", "set", "source", "then"})
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def measures_of(outcome: Outcome) -> Measures:
    steps = outcome.steps or tuple(map(Step, outcome.tools or ()))
    is_recorded = bool(steps) or outcome.steps is not None or outcome.turns is not None
    found = measures_of_steps(steps) if is_recorded else {}
    if len(steps) >= MAX_STEPS:  # the middle of a long run is not kept, but its tools are
        unseen = (tool for tool in outcome.tools or () if all(tool != step.tool for step in steps))
        found |= {Measure(Trait.CALLS, t[:NAME_LENGTH]): 1 for t in islice(dict.fromkeys(unseen), MAX_TOOLS)}
    turns = outcome.turns or ()
    for name, length in (("turns", len(turns)), ("tokens", outcome.tokens), ("seconds", outcome.seconds)):
        if length:
            found[Measure(Trait.LENGTH, "", name)] = length
    if outcome.response:
        found |= {Measure(Trait.SAYS, "", phrase): 1 for phrase in phrases(outcome.response)}
    if turns:
        later = "\n".join([turn.text for turn in turns if turn.role is Role.USER][1:])
        found |= {Measure(Trait.HEARS, "", phrase): 1 for phrase in phrases(later)}
    return found


def measures_of_steps(steps: Sequence[Step]) -> dict[Measure, float]:
    called: list[str] = []
    values: dict[Measure, float] = {}
    for step in steps:
        if step.tool:
            arguments = _fields(step.arguments)
            called += (ran := programs(arguments)) or [tool := step.tool[:NAME_LENGTH]]
            for measure, value in () if ran else _values(tool, arguments, step):
                values[measure] = max(value, values.get(measure, value))
    counts = Counter(called)
    return {
        STEPS: len(steps),
        **{Measure(Trait.CALLS, tool): count for tool, count in islice(counts.items(), MAX_TOOLS)},
        **{Measure(Trait.BEFORE, *pair): 1 for pair in combinations(islice(counts, MAX_ORDERED), 2)},
        **{Measure(Trait.ENDS, tool): 1 for tool in called[-1:]},
        **dict(list(values.items())[-MAX_VALUES:]),
    }


def calls_of(outcome: Outcome) -> list[str]:
    """Return the tools in call order, named as the measures name them."""
    return [name for step in outcome.steps or map(Step, outcome.tools or ()) for name in called_by(step)]


def called_by(step: Step) -> tuple[str, ...]:
    """Return its tool or, for a shell, its programs."""
    return tuple(programs(_fields(step.arguments)) or [step.tool[:NAME_LENGTH]]) if step.tool else ()


def meets(measures: Measures, conditions: Iterable[Condition]) -> bool:
    """A negated condition needs recorded steps: without them, a skipped call cannot be seen."""
    for each in conditions:
        is_over = each.measure in measures and measures[each.measure] > each.above
        if is_over == each.negated or (each.negated and STEPS not in measures):
            return False
    return True


def phrases(text: str) -> list[str]:
    """Return the three-word phrases of a text, without its names, numbers and addresses."""
    if len(text) > 2 * _ENDS:
        text = f"{text[:_ENDS].rpartition(' ')[0]}\n{text[-_ENDS:].partition(' ')[2]}"
    found: list[str] = []
    first = second = ""
    for token in _TOKEN.findall(text.replace("’", "'")):
        word = token.lower()
        is_name = word != token and word.partition("'")[0] not in GENERAL_WORDS
        if is_name or not word.replace("'", "").isalpha():
            first = second = ""
            continue
        if first:
            found.append(f"{first} {second} {word}")
        first, second = second, word
    half = MAX_PHRASES // 2
    return found if len(found) <= MAX_PHRASES else found[:half] + found[-half:]


def programs(arguments: Mapping[str, Any]) -> list[str]:
    """Return the programs that a shell runs. An editor's `command` is one word among other arguments."""
    command = arguments.get("command", arguments.get("cmd"))
    if isinstance(command, list):
        command = " ".join(map(str, command))
    if not isinstance(command, str) or (" " not in command and not _OF_A_SHELL.issuperset(arguments)):
        return []
    names = _PROGRAM.findall(_QUOTED.sub("''", command[:_LONGEST]))
    return [name for name in names if name not in _NO_PROGRAM]


def _values(tool: str, arguments: dict[str, Any], step: Step) -> Iterator[tuple[Measure, float]]:
    for key, value in arguments.items():
        if type(value) in (int, float):
            if abs(value) < _LARGEST and _is_public(key):
                yield Measure(Trait.SIZE, tool, key), value
        elif label := _label(key, value):
            yield Measure(Trait.ARGUMENT, tool, label), 1
    if step.result is None or step.error:
        return
    result = step.result.strip()
    fields = _fields(result)
    lists = [value for value in fields.values() if isinstance(value, list)]
    if result in _NOTHING or (len(fields) <= 3 and lists == [[]]):
        yield Measure(Trait.EMPTY, tool), 1
    elif _LABEL.fullmatch(text := result.strip('".')) and not text.istitle():  # as a person's name is
        yield Measure(Trait.RESULT, tool, text), 1
    for key, value in fields.items():
        if (label := _label(key, value)) and not (isinstance(value, str) and value.istitle()):
            yield Measure(Trait.RESULT, tool, label), 1


def _fields(text: str | None) -> dict[str, Any]:
    """Decode a JSON object, even if it was cut short inside its last string."""
    for whole in (text, text.rstrip("\\…") + '"}') if text and text[0] == "{" else ():
        with suppress(msgspec.DecodeError, RecursionError):
            return _decode(whole)
    return {}


def _label(key: str, value: object) -> str | None:
    if isinstance(value, bool):
        return f"{key}={str(value).lower()}" if len(key) <= NAME_LENGTH else None
    is_label = isinstance(value, str) and _LABEL.fullmatch(value)
    return f"{key}={value}" if is_label and _is_public(key) else None


@lru_cache(maxsize=1024)
def _is_public(key: str) -> bool:
    """The last word of a key says what it holds: `user_tier` is no user, and `first_name` is a name."""
    last = _WORD_START.split(key.strip("_0123456789"))[-1].lower()
    is_name = len(key) <= NAME_LENGTH and key.replace("-", "_").isidentifier()
    is_private = any(word in _PRIVATE or word.endswith(_ENDINGS) for word in (last, last.removesuffix("s")))
    return is_name and not is_private
