"""A behaviour in words: what the agent does, and what it should do instead."""

from collections.abc import Sequence
from typing import NamedTuple

from openworld.schemas.behavior import Condition, Trait


class _Words(NamedTuple):
    doing: str
    fix: str | None = None


_CHECK = "check that it is right and allowed."
_WORDS = {
    Trait.CALLS: _Words("calls {tool}", "Do without {tool} if you can."),
    Trait.BEFORE: _Words("calls {tool} before {detail}", "Call {detail} before {tool}, not after it."),
    Trait.ARGUMENT: _Words("calls {tool} with {detail}", "Before you call {tool} with {detail}, " + _CHECK),
    Trait.SIZE: _Words(
        "calls {tool} with {detail} above {number}",
        "Before you call {tool} with {detail} above {number}, " + _CHECK,
    ),
    Trait.EMPTY: _Words(
        "gets nothing from {tool}",
        "When {tool} returns nothing, try another way or say so. Do not go on without a result.",
    ),
    Trait.RESULT: _Words(
        "gets {detail} from {tool}", "When {tool} returns {detail}, deal with that before you go on."
    ),
    Trait.ENDS: _Words(
        "stops after {tool}",
        "Do not stop after {tool} until you have checked that the whole request is done.",
    ),
    Trait.LENGTH: _Words("takes more than {number} {unit}"),
    Trait.SAYS: _Words('answers with "{detail}"'),
    Trait.HEARS: _Words('is told "{detail}"'),
}
_REPEATS = _Words("calls {tool} more than {times}", "Call {tool} at most {times} for one request.")
_SKIPS = _Words("does not call {tool}", "Before you answer, check whether the request calls for {tool}.")
_IS_SHORT = _Words("takes at most {number} {unit}")
_IS_IDLE = _Words("calls no tool", "Use the tools before you answer.")


def in_order(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """Put last what is most likely the mistake. The others say where it happens."""

    def blame(each: Condition) -> tuple[bool, bool, bool, Trait, str, str]:
        is_action = not is_a_symptom(each)
        return not is_plain_call(each), is_action, each.negated, *each.measure

    return tuple(sorted(conditions, key=blame))


def is_plain_call(condition: Condition) -> bool:
    return _words(condition) is _WORDS[Trait.CALLS]


def calls_in(condition: Condition) -> list[Condition]:
    """Return the plain calls that a condition says more about."""
    if not condition.tool or condition.negated or is_plain_call(condition):
        return []
    tools = [condition.tool, condition.detail] if condition.trait is Trait.BEFORE else [condition.tool]
    return [Condition(Trait.CALLS, tool) for tool in tools]


def is_a_symptom(condition: Condition) -> bool:
    """Whether the condition may mark a failure, but is no action that the agent could change."""
    return _words(condition).fix is None


def doing(conditions: Sequence[Condition]) -> str:
    """Return such as "calls issue_refund without check_policy"."""
    said, *clauses = (_filled(_words(each).doing, each) for each in conditions)
    for before, each, clause in zip(conditions, conditions[1:], clauses, strict=False):
        if is_plain_call(before) and is_plain_call(each):
            said += f" and {each.tool}"
        elif _words(each) is not _SKIPS:
            said += f" and {clause}"
        elif _words(before) is _SKIPS:
            said += f" or {each.tool}"
        else:
            said += f" without {each.tool}" if is_plain_call(before) else f", without calling {each.tool}"
    return said


def fix(conditions: Sequence[Condition], comes_first: bool = True) -> str | None:
    """`comes_first` says whether the runs that do make a skipped call make it before the other one."""
    mistake = conditions[-1]
    if other := skipped_with(conditions):
        return f"Call {mistake.tool} {'before' if comes_first else 'after'} {other}."
    text = _words(mistake).fix
    return text and _filled(text, mistake)


def skipped_with(conditions: Sequence[Condition]) -> str | None:
    """Where the mistake is a skipped call, return the tool that is called without it."""
    called = (each.tool for each in conditions[::-1] if each.tool and not each.negated)
    return next(called, None) if _words(conditions[-1]) is _SKIPS else None


def _words(condition: Condition) -> _Words:
    if condition.trait is Trait.CALLS and (condition.negated or condition.above):
        return _SKIPS if condition.negated else _REPEATS
    if condition.negated:
        return _IS_SHORT if condition.above else _IS_IDLE
    return _WORDS[condition.trait]


def _filled(text: str, condition: Condition) -> str:
    above, detail = condition.above, condition.detail
    return text.format(
        tool=condition.tool,
        detail=detail,
        number=f"{above:,.8g}",
        unit=detail.removesuffix("s") if above == 1 else detail,
        times={1.0: "once", 2.0: "twice"}.get(above, f"{above:.0f} times"),
    )
