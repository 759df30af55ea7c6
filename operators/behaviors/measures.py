"""Measure what the agent did in one run. Ids, free text and personal values are left out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, islice
from typing import Any, TypeAlias

import msgspec

from openworld.operators.behaviors.phrases import phrases
from openworld.operators.behaviors.programs import programs
from openworld.schemas.behavior import Condition, Measure, Trait
from openworld.schemas.outcome import MAX_STEPS, Outcome, Role, Step

Measures: TypeAlias = Mapping[Measure, float]

STEPS = Measure(Trait.LENGTH, "", "steps")
MAX_TOOLS = 32
MAX_ORDERED = 12  # tools, whose every pair is a measure
MAX_VALUES = 48  # of arguments and results
NAME_LENGTH = 60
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
_ENDINGS = (
    "address",
    "code",
    "email",
    "key",
    "name",
    "number",
    "orderid",
    "path",
    "userid",
)  # as in fullname
_NOTHING = frozenset({"", "[]", "{}", "null", "None", '""'})
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def measures_of(outcome: Outcome) -> Measures:
    steps = outcome.steps or tuple(Step(tool) for tool in outcome.tools or ())
    is_recorded = bool(steps) or outcome.steps is not None or outcome.turns is not None
    found = measures_of_steps(steps) if is_recorded else {}
    if len(steps) >= MAX_STEPS:  # the middle of a long run is not kept, but its tools are
        unseen = (tool for tool in outcome.tools or () if all(tool != step.tool for step in steps))
        found |= {Measure(Trait.CALLS, t[:NAME_LENGTH]): 1 for t in islice(dict.fromkeys(unseen), MAX_TOOLS)}
    lengths = {"turns": len(outcome.turns or ()), "tokens": outcome.tokens, "seconds": outcome.seconds}
    found |= {Measure(Trait.LENGTH, "", name): length for name, length in lengths.items() if length}
    later = [turn.text for turn in outcome.turns or () if turn.role is Role.USER][1:]
    for trait, text in ((Trait.SAYS, outcome.response or ""), (Trait.HEARS, "\n".join(later))):
        found |= {Measure(trait, "", phrase): 1 for phrase in phrases(text)}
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
    called: list[str] = []
    for step in outcome.steps or map(Step, outcome.tools or ()):
        if step.tool:
            called += programs(_fields(step.arguments)) or [step.tool[:NAME_LENGTH]]
    return called


def meets(measures: Measures, conditions: Iterable[Condition]) -> bool:
    """A run that records no steps has not been seen to leave one out."""
    return all(
        STEPS in measures and not is_over if each.negated else is_over
        for each in conditions
        for is_over in [each.measure in measures and measures[each.measure] > each.above]
    )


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
    """A long text was cut short, most likely inside a string."""
    for whole in (text, text.rstrip("\\…") + '"}') if text and text[0] == "{" else ():
        with suppress(msgspec.DecodeError, RecursionError):
            return _decode(whole)
    return {}


def _label(key: str, value: object) -> str | None:
    if isinstance(value, bool):
        return f"{key}={str(value).lower()}" if len(key) <= NAME_LENGTH else None
    return (
        f"{key}={value}" if isinstance(value, str) and _LABEL.fullmatch(value) and _is_public(key) else None
    )


@lru_cache(maxsize=1024)
def _is_public(key: str) -> bool:
    """The last word of a key says what it holds: `user_tier` is no user, and `first_name` is a name."""
    last = _WORD_START.split(key.strip("_0123456789"))[-1].lower()
    is_name = len(key) <= NAME_LENGTH and key.replace("-", "_").isidentifier()
    is_private = any(word in _PRIVATE or word.endswith(_ENDINGS) for word in (last, last.removesuffix("s")))
    return is_name and not is_private
