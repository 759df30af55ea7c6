"""Solutions that a gap's own evidence points to: what its failures share, and what like successes did."""

from collections.abc import Callable, Iterator
from operator import truediv

from openworld.operators.facts.member import shares
from openworld.operators.search.evidence import wilson
from openworld.operators.solutions.case import CONFINED, Case, Contrast, Suggestion
from openworld.operators.text.shares import percent
from openworld.schemas import solution as actions
from openworld.schemas.gap import Category, CauseKind, Kind
from openworld.schemas.signals import RunSignal

MIN_SUCCESSES = 3  # that did the same thing
MIN_CONTRAST = 0.3  # between its share of the successes and of the failures

# The action that tells an agent to use each kind of thing.
USE: dict[CauseKind, Callable[[str], actions.Action]] = {
    CauseKind.STRATEGY: actions.AdjustStrategy,
    CauseKind.LEARNING: actions.UseLearning,
    CauseKind.TOOL: actions.UseTool,
}


def from_behavior(case: Case) -> Iterator[Suggestion]:
    """The fix for a behaviour gap is a learning that needs nothing filled in."""
    gap, behavior = case.gap, case.gap.behavior
    if behavior is None or behavior.fix is None:
        return
    learning, when = behavior.fix, f"When a run {gap.subject}"
    if behavior.on_topic:
        learning = f'For requests like "{gap.examples[0]}": {learning}'
        when += f', on requests like "{gap.examples[0]}"'
    action = actions.CreateManualLearning(learning, when=f"{when}: ")
    text = f"{learning} These runs fail {percent(gap.failure_rate)} of the time"
    if behavior.like_runs:
        like = percent(behavior.like_failures / behavior.like_runs)
        yield Suggestion(action, f"{text}, and like runs without the behaviour {like}.", 0.79)
    else:
        yield Suggestion(action, f"{text}. No like runs show that this would help.", 0.5)


def from_failures(case: Case) -> Iterator[Suggestion]:
    if case.fault.error is not None:
        yield _fix_error(case.fault.error, case)
    elif case.fault.tool and case.gap.kind is not Kind.BEHAVIOR:
        yield _check_tool(case.fault.tool, case)
    else:
        yield from _limit_repeats(case)
    yield from (_change(contrast, case) for contrast in case.contrasts)


def from_successes(case: Case) -> Iterator[Suggestion]:
    """Name what the successes on similar requests used, or did without, and the failures did not."""
    failing, succeeding, total = shares(case.like_failures), shares(case.successes), len(case.successes)
    for (kind, value), share in succeeding.items():
        count, failing_share = round(share * total), failing.get((kind, value), 0.0)
        if kind in USE and count >= MIN_SUCCESSES and share - failing_share >= MIN_CONTRAST:
            text = (
                f'Use the {kind} "{value}": {count} of {total} similar successes did, '
                f"against {percent(failing_share)} of the failures."
            )
            yield Suggestion(USE[kind](value), text, _by_contrast(count, total, failing_share))

    learning = case.cause(CauseKind.LEARNING)
    if learning is None or case.gap.category is Category.NEGATIVE_IMPACT:  # whose template disables it
        return
    without = 1 - succeeding.get((CauseKind.LEARNING, learning), 0.0)
    failing_share = 1 - failing.get((CauseKind.LEARNING, learning), 0.0)
    if total >= MIN_SUCCESSES and without - failing_share >= MIN_CONTRAST:
        count = round(without * total)
        text = f'Disable the learning "{learning}": {count} of {total} similar successes did without it.'
        yield Suggestion(actions.DisableLearning(learning), text, _by_contrast(count, total, failing_share))


def by_share(share: float) -> float:
    """The confidence of a fix for this share of the failures. What cured a similar gap starts at 0.8."""
    return 0.72 + 0.07 * share


def _by_contrast(count: int, total: int, failing_share: float) -> float:
    """From 0.5 up, by the contrast that this many successes can vouch for."""
    return 0.5 + 0.35 * max(0.0, wilson(count, total)[0] - failing_share)


def _fix_error(error: str, case: Case) -> Suggestion:
    tool, since, share = case.fault.tool, case.fault_since, case.fault.failures / len(case.failures)
    seen = f"{percent(share)} of the failures"
    dated = f", seen since {since:%Y-%m-%dT%H:%M:%SZ}" if since else ""
    confidence = by_share(1 if case.gap.kind in (Kind.TOOL, Kind.ERROR) else share)
    if tool is None:
        text = f'Fix the error "{error}"{dated}: it is in {seen}.'
        return Suggestion(actions.FixError(error, since), text, confidence)
    link = "returned" if case.fault.raised else "goes with"
    text = f'Fix the tool "{tool}" or how the agent calls it: it {link} "{error}" in {seen}{dated}.'
    return Suggestion(actions.FixTool(tool, error, since), text, confidence)


def _check_tool(tool: str, case: Case) -> Suggestion:
    text = (
        f'Check what the tool "{tool}" returns and how the agent uses it: {percent(case.gap.failure_rate)} '
        f"of the runs that call it fail, against {percent(case.gap.baseline_rate)} of the rest."
    )
    if since := case.fault_since:
        text += f" It has been failing since {since:%Y-%m-%dT%H:%M:%SZ}."
    return Suggestion(actions.FixTool(tool, None, since), text, by_share(1))


def _limit_repeats(case: Case) -> Iterator[Suggestion]:
    """A run's record does not say which call was repeated, so a tool is named only if no other stands out."""
    causes = case.gap.causes
    loops = next((c.share for c in causes if (c.kind, c.value) == (CauseKind.SIGNAL, RunSignal.LOOPED)), 0.0)
    tools = [cause for cause in causes if cause.kind is CauseKind.TOOL]
    if len(tools) == 1 and min(loops, (tool := tools[0]).share) >= CONFINED:
        text = (
            f'Check what the tool "{tool.value}" returns, and limit repeats: {percent(loops)} of the '
            f"failures repeat a call to no effect, and {percent(tool.share)} call this tool."
        )
        yield Suggestion(actions.FixTool(tool.value, None, case.gap.onset), text, by_share(loops))


def _change(contrast: Contrast, case: Case) -> Suggestion:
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
        return Suggestion(actions.ReviewRelease(worse), text, by_share(share))
    if better is None:
        text = f'Disable the learning "{worse}": {bad} of {runs} {failed} with it, against {good} without.'
        return Suggestion(actions.DisableLearning(worse), text, by_share(share))
    text = f'"{better}": {good} of {runs} {failed} with it, against {bad} with "{worse}".'
    if kind is CauseKind.STRATEGY:
        return Suggestion(actions.AdjustStrategy(better), f"Try the strategy {text}", by_share(0.9 * share))
    return Suggestion(actions.UseAttribute(better), f"Try {text}", by_share(0.9 * share))


def _rate(failures: int, runs: int) -> str:
    return f"{percent(failures / runs)} ({failures:,} of {runs:,})"
