"""Solutions that a gap's own evidence points to. They rank above the general templates."""

from collections.abc import Iterator
from operator import truediv

from openworld.operators.solutions.case import Case, Contrast, Suggestion
from openworld.operators.solutions.faults import CONFINED
from openworld.operators.text.shares import percent
from openworld.schemas.gap import CauseKind, Kind
from openworld.schemas.signals import RunSignal
from openworld.schemas.solution import (
    Action,
    AdjustStrategy,
    DisableLearning,
    FixError,
    FixTool,
    ReviewRelease,
    Source,
    UseAttribute,
)

_Found = Iterator[tuple[Action, str, float]]  # with the share of the failures that it accounts for


def from_findings(case: Case) -> list[Suggestion]:
    found = [*_fault(case), *(each for contrast in case.contrasts for each in _change(contrast, case))]
    # Below what has cured a similar gap, which starts at 0.8.
    return [
        Suggestion(action, text, 0.72 + 0.07 * share, Source.PATTERN_ANALYSIS)
        for action, text, share in found
    ]


def _fault(case: Case) -> _Found:
    gap, (error, tool, count, raised), since = case.gap, case.fault, case.fault_since
    when = f" since {since:%Y-%m-%dT%H:%M:%SZ}" if since else ""
    dated = when and f", seen{when}"
    if error is None:
        if tool and gap.kind is not Kind.BEHAVIOR:
            own, rest = percent(gap.failure_rate), percent(gap.baseline_rate)
            text = f"{own} of the runs that call it fail, against {rest}"
            advice = f'Check what the tool "{tool}" returns and how the agent uses it'
            yield (
                FixTool(tool, None, since),
                f"{advice}: {text} of the rest." + (when and f" It has been failing{when}."),
                1,
            )
        else:
            yield from _loop(case)
        return
    share = 1 if gap.kind in (Kind.TOOL, Kind.ERROR) else count / len(case.failures)
    seen = f"{percent(count / len(case.failures))} of the failures"
    if tool is None:
        yield FixError(error, since), f'Fix the error "{error}"{dated}: it is in {seen}.', share
    else:
        link = "returned" if raised else "goes with"
        advice = f'Fix the tool "{tool}" or how the agent calls it'
        yield FixTool(tool, error, since), f'{advice}: it {link} "{error}" in {seen}{dated}.', share


def _loop(case: Case) -> _Found:
    """A run's record does not say which call was repeated, so a tool is named only if no other stands out."""
    causes = case.gap.causes
    loops = next((c.share for c in causes if (c.kind, c.value) == (CauseKind.SIGNAL, RunSignal.LOOPED)), 0.0)
    tools = [cause for cause in causes if cause.kind is CauseKind.TOOL]
    if len(tools) == 1 and min(loops, tools[0].share) >= CONFINED:
        tool = tools[0]
        text = (
            f'Check what the tool "{tool.value}" returns, and limit repeats: {percent(loops)} of the '
            f"failures repeat a call to no effect, and {percent(tool.share)} call this tool."
        )
        yield FixTool(tool.value, None, case.gap.onset), text, loops


def _change(contrast: Contrast, case: Case) -> _Found:
    (kind, worse), better = contrast.worse, contrast.better and contrast.better[1]
    runs = "like requests" if case.gap.kind is Kind.TOPIC else "runs"
    if case.gap.kind is Kind.TOOL:
        runs += f' that called "{case.gap.subject}"'
    elif case.gap.behavior:
        runs = "such runs"
    failed = "failed with this error" if case.gap.kind is Kind.ERROR else "failed"
    bad, good = _rate(*contrast.worse_counts), _rate(*contrast.better_counts)
    share = 1 - truediv(*contrast.better_counts) / truediv(*contrast.worse_counts)
    if kind is CauseKind.RELEASE:
        text = f'Look at the release "{worse}": {bad} of {runs} {failed} in it, against {good} in "{better}".'
        yield ReviewRelease(worse), text, share
    elif better is None:
        text = f'Disable the learning "{worse}": {bad} of {runs} {failed} with it, against {good} without.'
        yield DisableLearning(worse), text, share
    else:
        is_strategy = kind is CauseKind.STRATEGY
        advice = f'Try the strategy "{better}"' if is_strategy else f'Try "{better}"'
        text = f'{advice}: {good} of {runs} {failed} with it, against {bad} with "{worse}".'
        yield AdjustStrategy(better) if is_strategy else UseAttribute(better), text, 0.9 * share


def _rate(failures: int, runs: int) -> str:
    return f"{percent(failures / runs)} ({failures:,} of {runs:,})"
