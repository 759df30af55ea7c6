"""A gap's description. Each sentence says only what was counted."""

from collections import Counter
from collections.abc import Sequence

from openworld.operators.common.shares import percent
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.window import Counts
from openworld.operators.solutions.faults import Fault
from openworld.schemas.gap import BaselineSource, Category, Cause, CauseKind, Kind

OUTAGE_TITLE = "failures across all topics"

_RUNS = {
    Kind.TOPIC: 'requests like "{}"',
    Kind.ERROR: 'runs that met "{}"',
    Kind.TOOL: 'runs that called "{}"',
    Kind.ATTRIBUTE: 'runs with "{}"',
    Kind.OUTAGE: "requests of all kinds",
}
_HEADLINES = {
    Category.NOVEL_DOMAIN: "The agent often fails on {}",
    Category.RECURRING_FAILURE: "The agent often fails on {}",
    Category.REGRESSION: "The agent has begun to fail on {}",
    Category.NEGATIVE_IMPACT: "A learning makes the agent worse on {}",
    Category.INJECTION_FAILURE: "The agent ignores the learning injected for {}",
    Category.EXTRACTION_FAILURE: "The agent cannot learn from its outcomes on {}",
}
_AGAINST = {
    BaselineSource.MEASURED: "against {} in the rest of the context.",
    BaselineSource.CAP: "against the {} at which gaps.max_baseline caps the baseline.",
    BaselineSource.STAND_IN: "and next to nothing else succeeds either, so it is ranked by count.",
}


def subject_title(gap: TrackedGap, fault: Fault) -> str:
    """An error that is confined to a tool, and is on most of the failures, names the gap with it."""
    names_both = fault.tool and fault.error and 2 * fault.failures >= len(gap.latest_failures)
    if names_both and gap.story.kind in (Kind.TOOL, Kind.ERROR):
        return f"{fault.tool}: {fault.error}"
    return gap.story.subject or OUTAGE_TITLE


def runs_of(gap: TrackedGap) -> str:
    runs = _RUNS[gap.story.kind].format(gap.story.subject or gap.title)
    return f"{runs} and those merged with them" if gap.story.is_mixed else runs


def describe(
    gap: TrackedGap, counts: Counts, baseline: float, source: BaselineSource, outside: float | None
) -> str:
    """`outside` is the rate of the runs in no gap, where the gap does not stand out from the whole rest."""
    runs = runs_of(gap)
    if gap.size == 0:
        return f"No failure of {runs} is left in this gap."
    if gap.evidence.failures == 0:
        return f"{gap.unscored} unscored {runs} are unlike any known to be handled."
    headline = _HEADLINES[gap.category] if gap.confirmed_at is not None else "The agent has failed on {}"
    if gap.confirmed_at is not None and not gap.is_open:
        headline = "The agent failed on {}"
    if counts.total == 0:
        return f"{headline.format(runs)}. It has no outcome in the current window."
    others = other_gaps(gap, baseline, outside)
    return (
        f"{headline.format(runs)}: {counts.failures:,} of {counts.total:,} outcomes in the window failed "
        f"({percent(counts.rate)}), {_AGAINST[source].format(percent(baseline))}{others}{before_onset(gap)}"
    )


def other_gaps(gap: TrackedGap, baseline: float, outside: float | None) -> str:
    """Say how other gaps bear on its two rates."""
    said = ""
    if outside is not None and outside < baseline and percent(outside) != percent(baseline):
        said = f" That includes other gaps: outside them, {percent(outside)} failed."
    return said + (
        " Such runs that belong to another gap are not counted here." if gap.story.overlaps else ""
    )


def remarks(gap: TrackedGap, causes: Sequence[Cause]) -> str:
    return _goes_with(gap, causes) + _one_user(gap)


def _goes_with(gap: TrackedGap, causes: Sequence[Cause]) -> str:
    for cause in causes:
        if cause.kind is CauseKind.SIGNAL and any(each.inferred for each in gap.latest_failures):
            continue  # the description has said it
        if cause.kind is CauseKind.SIGNAL and gap.story.kind in (Kind.ERROR, Kind.TOOL):
            continue  # only a symptom of its error or its broken tool
        if 2 * cause.share >= 1 and gap.story.subject not in (cause.value, f"{cause.kind}={cause.value}"):
            share = f"{percent(cause.share)} of its latest failures"
            return f' It goes with the {cause.kind} "{cause.value}", which is in {share}.'
    return ""


def _one_user(gap: TrackedGap) -> str:
    failures = gap.latest_failures
    most = max(Counter(each.user_id for each in failures if each.user_id is not None).values(), default=0)
    if most > 1 and 2 * most > len(failures):
        return f" One user is behind {most} of its latest {len(failures)} failures."
    return ""


def before_onset(gap: TrackedGap) -> str:
    before = gap.story.before
    if before is None or gap.regressed or gap.onset:
        return ""
    if gap.story.kind is Kind.ERROR:
        return f" Before its onset, {before.failures:,} of {before.total:,} runs failed with this error."
    return f" Before its onset, {before.failures:,} of {before.total:,} failed ({percent(before.rate)})."
