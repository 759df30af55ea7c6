"""A gap's description. Each sentence says only what was counted."""

from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.window import Counts
from openworld.schemas.gap import BaselineSource, Category, Kind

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
    BaselineSource.MEASURED: "against {:.0%} in the rest of the context.",
    BaselineSource.CAP: "against the {:.0%} at which gaps.max_baseline caps the baseline.",
    BaselineSource.STAND_IN: "and next to nothing else succeeds either, so it is ranked by count.",
}


def describe(gap: TrackedGap, counts: Counts, baseline: float, source: BaselineSource) -> str:
    story = gap.story
    runs = _RUNS[story.kind].format(story.subject or gap.title)
    if gap.evidence.failures == 0:
        return f"{gap.unscored} unscored {runs} are unlike any known to be handled."
    headline = _HEADLINES[gap.category] if gap.confirmed_at is not None else "The agent has failed on {}"
    if gap.confirmed_at is not None and not gap.is_open:
        headline = "The agent failed on {}"
    if counts.total == 0:
        return f"{headline.format(runs)}. It has no outcome in the current window."
    return (
        f"{headline.format(runs)}: {counts.failures:,} of {counts.total:,} outcomes in the window failed "
        f"({counts.rate:.0%}), {_AGAINST[source].format(baseline)}{_before(gap)}"
    )


def _before(gap: TrackedGap) -> str:
    before = gap.story.before
    if before is None or gap.regressed:
        return ""
    if gap.story.kind is Kind.ERROR:
        return f" Before its onset, {before.failures:,} of {before.total:,} runs failed with this error."
    return f" Before its onset, {before.failures:,} of {before.total:,} failed ({before.rate:.0%})."
