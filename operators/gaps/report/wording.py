"""A gap's description. Each sentence says only what was counted."""

from collections import Counter
from collections.abc import Iterator, Sequence

from openworld.operators.gaps.ledger.figures import Figures
from openworld.operators.gaps.report import changes
from openworld.operators.gaps.report.causes import Causes
from openworld.operators.gaps.report.like_runs import LikeRuns
from openworld.operators.text.languages import languages_of
from openworld.operators.text.shares import percent
from openworld.schemas.gap import BaselineSource, Category, Cause, CauseKind, Kind, Status
from openworld.schemas.signals import RunSignal, VerdictSource

_RUNS = {
    Kind.TOPIC: 'requests like "{}"',
    Kind.ERROR: 'runs that met "{}"',
    Kind.TOOL: 'runs that called "{}"',
    Kind.ATTRIBUTE: 'runs with "{}"',
    Kind.BEHAVIOR: "runs in which it {}",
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
_DOINGS = {
    RunSignal.LOOPED: "loops on",
    RunSignal.UNRECOVERED_ERROR: "does not get past an error in",
    RunSignal.GAVE_UP: "gives up on",
    RunSignal.REFUSED: "refuses",
    RunSignal.USER_FRUSTRATED: "leaves the person frustrated in",
}
_OTHERS = {
    VerdictSource.GIVEN: "runs with no verdict that show a sign of failure",
    VerdictSource.INFERRED: "runs that were scored as failed",
}


def describe(figures: Figures, title: str, causes: Causes, outside: str | None) -> str:
    """`outside` is the failure rate outside all gaps, as a percentage."""
    gap = figures.gap
    runs = _RUNS[figures.rule.kind].format(figures.rule.subject or title)
    if figures.rule.within:
        runs += f', on requests like "{gap.detected_title}"'
    if len(gap.parts) > 1 and not figures.rule.topic:
        runs += " and those merged with them"
    if figures.rule.unscored and not figures.failure_count:
        count = figures.life.count
        sentences = [
            f"{count:,} {runs} have no verdict, and are unlike any that the agent is known to handle."
            if count
            else f"The {runs} were new and had no verdict. All that it holds have succeeded since."
        ]
    else:
        rates = _inferred if gap.source is VerdictSource.INFERRED else _given
        sentences = [
            *rates(figures, runs),
            *_qualifications(figures, outside),
            *([_beside(causes.like_runs)] if causes.like_runs and figures.counts.total else []),
            *_remarks(figures, causes.found),
        ]
        if gap.source is VerdictSource.INFERRED and figures.failures:
            sentences.append("This is inferred from the runs themselves.")
        if others := figures.other_failure_count:
            sentences.append(f"It also holds {_OTHERS[gap.source]}: {others:,}.")
    if gap.decision and gap.decision.imported:
        sentences.append("A person in another deployment dismissed this topic.")
    return " ".join(sentences)


def _given(figures: Figures, runs: str) -> Iterator[str]:
    gap, counts, baseline = figures.gap, figures.counts, figures.baseline
    if gap.status is Status.MONITORING or gap.confirmed_at is None:
        headline = f"The agent has failed on {runs}"
    else:
        headline = _HEADLINES[figures.category].format(runs) if gap.is_open else f"The agent failed on {runs}"
    if not counts.total:
        yield f"{headline}. It has no outcome in the current window."
        return
    if figures.window.only_failures and figures.rule.kind is Kind.ERROR:  # only failures can have met it
        total = figures.census.outside([], gap.source).total
        share = f"{counts.failures:,} of {total:,} runs in the window ({percent(counts.failures / total)})"
        yield f'{share} failed with "{figures.rule.subject}".'
        return
    usual = percent(baseline.rate)
    against = {
        BaselineSource.MEASURED: f"against {usual} in the rest of the context",
        BaselineSource.CAP: f"against the {usual} at which gaps.max_baseline caps the baseline",
        BaselineSource.STAND_IN: "and next to nothing else succeeds either, so it is ranked by count"
        if baseline.has_rest
        else "and there are no other scored outcomes to compare with, so it is ranked by count",
    }[baseline.source]
    failed = f"{counts.failures:,} of {counts.total:,} outcomes in the window failed ({percent(counts.rate)})"
    yield f"{headline}: {failed}, {against}."
    if figures.window.only_failures:
        yield "This log reports next to no successes, so the rates are of all runs."


def _inferred(figures: Figures, runs: str) -> Iterator[str]:
    counts, baseline, failures = figures.counts, figures.baseline, figures.failures
    if not failures:
        yield f"No inferred failure of {runs} is left in this gap."
        return
    recent = figures.window.members(figures.rated[figures.failed(figures.rated)]) or failures
    shown = Counter(signal for member in recent for signal in member.run_signals or ())
    usual = max(RunSignal, key=shown.__getitem__)
    doing = _DOINGS[usual] if shown[usual] == len(recent) else "shows signs of failure in"
    if not counts.total:
        yield f"The agent {doing} some {runs}, with no outcome in the current window."
    else:
        rate, rest = percent(counts.rate), percent(baseline.rate)
        yield f"The agent {doing} {counts.failures:,} of {counts.total:,} {runs} in the window ({rate})."
        if shown[usual] < len(recent):
            yield f"The commonest is {usual}, in {percent(shown[usual] / len(recent))} of them."
        yield {
            BaselineSource.MEASURED: f"Of the other runs with no verdict, {rest} show a sign of failure.",
            BaselineSource.CAP: f"gaps.max_baseline caps the baseline at {rest}.",
            BaselineSource.STAND_IN: "Nearly all other runs with no verdict do too, so it is ranked by count."
            if baseline.has_rest
            else "There are no other runs without a verdict to compare with, so it is ranked by count.",
        }[baseline.source]


def _beside(like_runs: LikeRuns) -> str:
    like = like_runs.counts
    if not like.total:
        return "There are too few like runs without this to compare with, so the requests may just be hard."
    counted = f"Of like runs without this, {like.failures:,} of {like.total:,} failed ({percent(like.rate)})"
    return f"{counted}." if like_runs.is_borne_out else f"{counted}, so the requests may just be hard."


def _qualifications(figures: Figures, outside: str | None) -> Iterator[str]:
    """Say what else bears on its rates."""
    gap, counts, baseline, window = figures.gap, figures.counts, figures.baseline, figures.window
    if not counts.total:
        return
    is_measured = gap.status is Status.CONFIRMED and baseline.source is BaselineSource.MEASURED
    if is_measured and counts.interval[0] <= baseline.rate and outside not in (None, percent(baseline.rate)):
        yield f"That includes other gaps: outside them, {outside} failed."
    if figures.estimate.total > 1.1 * counts.total:
        yield (
            "This context is so busy that some of its runs from before the gap was found were not kept. "
            f"With them, about {percent(figures.estimate.rate)} failed."
        )
    elif not figures.rule.is_about_requests and len(gap.parts) == 1:
        rows = figures.comparable.rows
        rows = rows[figures.matching[rows] & figures.rule.covers(window.time[rows])]
        if (window.part[rows] != figures.keys[0]).any():
            whole = figures.weighed(rows)
            yield f"With such runs that count in other gaps, {whole.failures:,} of {whole.total:,} failed."
    if not gap.regressed and gap.was_handled and (before := changes.before_onset(figures)):
        how = f"{'runs of any release ' * figures.rule.is_a_release}failed ({percent(before.rate)})"
        how = "runs failed with this error" if figures.rule.kind is Kind.ERROR else how
        yield f"Before its onset, {before.failures:,} of {before.total:,} {how}."
    if gap.is_open and 0 < (again := figures.since_relapse).total < figures.estimate.total:
        yield f"Since it came back, {again.failures:,} of {again.total:,} failed ({percent(again.rate)})."
    distinct, always = figures.requests
    if distinct == 1 and len(figures.rated) > 1:
        yield "They are all one request."
    elif 2 * distinct <= len(figures.rated):
        hopeless = f", of which {always:,} always failed" if always and figures.rule.topic else ""
        yield f"They are {distinct:,} distinct requests{hopeless}."


def _remarks(figures: Figures, causes: Sequence[Cause]) -> Iterator[str]:
    rule, failures = figures.rule, figures.failures
    # The description of an inferred gap has named its signal, and an error's or a tool's is only a symptom.
    symptomatic = figures.gap.source is VerdictSource.INFERRED or rule.kind in (Kind.ERROR, Kind.TOOL)
    for cause in causes:
        is_known = (cause.kind, cause.value) in rule.facts or (symptomatic and cause.kind is CauseKind.SIGNAL)
        if not is_known and 2 * cause.share >= 1:
            share = f"{percent(cause.share)} of its latest failures"
            yield f'It goes with the {cause.kind} "{cause.value}", which is in {share}.'
            break
    if rule.topic and len(languages := languages_of(member.text for member in failures)) > 1:
        yield f"Its latest failures are in several languages: {', '.join(languages)}."
    most = max(Counter(each.user_id for each in failures if each.user_id is not None).values(), default=0)
    if most > 1 and 2 * most > len(failures):
        yield f"One user is behind {most} of its latest {len(failures)} failures."
