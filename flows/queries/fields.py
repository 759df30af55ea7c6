"""What is told of a gap and of a run, as labels and values: for a terminal, a ticket or a coding agent.

All text from the logs goes through `quote`. A value of None is a field to leave out.
"""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, TypeAlias

from openworld.flows.queries.formatting import clip, context_label, counted, moment, short
from openworld.flows.store import StoredOutcome, gap_name
from openworld.operators.solutions.applied import is_out_of_scope
from openworld.operators.text.shares import percent
from openworld.schemas.gap import BaselineSource, Gap, Status, is_quiet
from openworld.schemas.novelty import Response
from openworld.schemas.outcome import Role, Turn
from openworld.schemas.signals import VERDICT_WORDS, VerdictSource

if TYPE_CHECKING:
    from openworld.flows.queries.outcomes import WholeRun

Fields: TypeAlias = Iterator[tuple[str, str | None]]
Quote: TypeAlias = Callable[[str], str]

MEANINGS = {
    Response.NONE: "Nothing has been done about these requests.",
    Response.MONITOR: "These requests are only counted: they are few, or their gap is closed.",
    Response.LOG_CLUSTER: "These requests recur. They are listed, and the agent is not asked to act.",
    Response.ADJUSTED_EXPLORATION: "The agent was asked to try another strategy on some of these requests.",
    Response.SURFACED_GAP: "These requests were confirmed as a gap.",
}


def status_name(gap: Gap) -> str:
    if gap.snooze:
        return "snoozed"
    if gap.status is Status.CONFIRMED and not gap.reopened and (gap.regressed or gap.escalated):
        return "regressed" if gap.regressed else "escalated"
    return gap.status


def verdict_name(run: StoredOutcome) -> str:
    return "failed (inferred)" if run.verdict_source is VerdictSource.INFERRED else VERDICT_WORDS[run.failed]


def gap_standing(gap: Gap, quote: Quote) -> Fields:
    """Its status, and what people have decided."""
    yield "Id", gap.id
    yield "Status", status_name(gap)
    yield "Reopened", "by a person" if gap.reopened else None
    yield "Split from", gap.split_from and f"gap {short(gap.split_from)}"
    yield "Detected as", gap.detected_title and quote(gap.detected_title)
    if gap.snooze:
        until, count = gap.snooze.until, gap.snooze.failure_count
        yield (
            "Until",
            " or ".join(end for end in (until and moment(until), count and f"{count:,} failures") if end),
        )
    if is_out_of_scope(gap):
        yield "Scope", "out of scope: the agent is advised not to handle this until the gap is reopened"
    yield "Fixed in", gap.resolved_in and quote(gap.resolved_in)


def gap_evidence(gap: Gap, quote: Quote) -> Fields:
    failures = f"{gap.failure_count:,} of {counted(gap.outcome_count, 'outcome')}"
    yield "Severity", gap.severity
    yield "Kind", gap.kind
    if gap.verdict_source is VerdictSource.INFERRED:
        yield "Verdicts", "inferred from the runs, so its counts and rates cover only runs with no verdict"
    yield "Category", gap.category
    yield "Context", quote(context_label(gap.context))
    yield "Failures", f"{failures}, from {counted(gap.session_count, 'session')}"
    if is_quiet(gap):
        yield "Rate", "none: it has no outcome in the window"
    elif gap.failure_count:
        low, high = map(percent, gap.failure_rate_interval)
        yield "Rate", f"{percent(gap.failure_rate)} (95% interval {low} to {high}) in the window"
        if gap.expected_rate is not None:
            yield "Expected", f"{percent(gap.expected_rate)} of its next outcomes fail"
        yield "Baseline", _baseline(gap)
        if saved := gap.avoidable_failures:
            yield "Avoidable", f"a fix would have saved about {counted(saved, 'failure')} in the window"
    if gap.negative_attribution_sum:
        yield "Attribution", f"{gap.negative_attribution_sum:.2f} in all, from learnings that did harm"
    if gap.low_confidence_count:
        yield "Extractions", f"{gap.low_confidence_count:,} of low confidence"
    if gap.onset:  # a log with no times has no dates to show
        yield "Onset", moment(gap.onset)
        yield "Confirmed", moment(gap.confirmed_at) if gap.confirmed_at else None
        yield "Seen", f"{moment(gap.first_seen)} to {moment(gap.last_seen)}"


def _baseline(gap: Gap) -> str:
    rate, is_inferred = percent(gap.baseline_rate), gap.verdict_source is VerdictSource.INFERRED
    rest = "of the other runs with no verdict" if is_inferred else "in the rest of the context"
    others = "other run with no verdict goes well" if is_inferred else "other run succeeds"
    return {
        BaselineSource.MEASURED: f"{rate} {rest}",
        BaselineSource.CAP: f"capped at {rate} by gaps.max_baseline: the other runs fail more often",
        BaselineSource.STAND_IN: f"none: next to no {others}, so this gap is ranked by count",
        None: f"{rate}, which may be a cap. It is measured again at this context's next outcome",
    }[gap.baseline_source]


def run_in_brief(run: StoredOutcome, failed_step: int | None, quote: Quote) -> Fields:
    step = run.steps[failed_step] if run.steps and failed_step is not None else None
    repeats = [(tool, len(list(calls))) for tool, calls in groupby(run.tools or ())]
    tools = ", ".join(tool if count == 1 else f"{tool} ({count} times)" for tool, count in repeats)
    texts = {
        "Request": run.text,
        "Signals": ", ".join(run.signals),
        "Release": run.release,
        "Attributes": run.attributes and context_label(run.attributes),
        "Tools": tools,
        "Failed step": step and f"{step.tool or '(no tool)'} {step.arguments or ''}".strip(),
        "Its error": step and step.error,
        "Error": not (step and step.error == run.error) and run.error,
        "Answer": "(empty)" if run.response == "" else run.response,
        "Trace": run.url,
    }
    yield from ((label, quote(str(text))) for label, text in texts.items() if text)


def run_facts(run: "WholeRun", quote: Quote) -> Fields:
    texts = {
        "Id": run.id,
        "Key": run.key,
        "Verdict": verdict_name(run),
        "Why": " ".join(run.reasons),
        "Reviewer's note": run.reviewed and run.reviews[-1].command.reason,
        "Gap": run.gap and f"{short(run.gap.id)} {gap_name(run.gap)} ({run.gap.status})",
        "Cluster": run.cluster_id and short(run.cluster_id),
        "Time": run.timed and moment(run.time),
        "Context": context_label(run.context),
        "Session": run.session_id,
        "User": run.user_id,
        "Release": run.release,
        "Attributes": run.attributes and context_label(run.attributes),
        "Learning": run.learning and run.learning.id,
        "Strategy": run.strategy,
        "Tokens": run.tokens and f"{run.tokens:,}",
        "Seconds": run.seconds and f"{run.seconds:,.1f}",
        "Trace": run.url,
        "Read from": run.read_from,
    }
    yield from ((label, quote(str(text))) for label, text in texts.items() if text)


def run_transcript(run: "WholeRun", quote: Quote) -> Iterator[tuple[str, str]]:
    for entry in run.transcript():
        if isinstance(entry, Turn):
            yield "Person" if entry.role is Role.USER else "Agent", quote(entry.text or "(empty)")
            continue
        place, step = entry
        parts = [
            quote(clip(f"{step.tool or '(no tool)'} {step.arguments or ''}")),
            step.result and step.result != step.error and f"-> {quote(clip(step.result))}",
            step.error and f"error: {quote(clip(step.error))}",
            place == run.blamed_step and "^ the step that its gap points to",
        ]
        yield f"Step {place + 1}", "\n".join(part for part in parts if isinstance(part, str) and part)
    if run.error and all(step.error != run.error for step in run.steps or ()):
        yield "Error", quote(run.error)
