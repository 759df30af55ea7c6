"""The standard remedies for each category of gap, filled from the gap's own evidence."""

from collections.abc import Iterator
from math import floor

from openworld.operators.facts.verdict import LOW_CONFIDENCE
from openworld.operators.solutions.applied import BLANK
from openworld.operators.solutions.case import Case, Suggestion
from openworld.schemas.gap import Category, CauseKind, Kind
from openworld.schemas.solution import (
    Action,
    AddExamples,
    AdjustConfidence,
    AdjustStrategy,
    CreateManualLearning,
    DisableLearning,
    MarkOutOfScope,
    ReviewChange,
    Source,
)

EXAMPLE_COUNT = 3

_Filled = Iterator[tuple[Action, str, float]]


def from_templates(case: Case) -> list[Suggestion]:
    fill = {
        Category.EXTRACTION_FAILURE: _extraction_failure,
        Category.NEGATIVE_IMPACT: _negative_impact,
        Category.INJECTION_FAILURE: _injection_failure,
        Category.NOVEL_DOMAIN: _novel_domain,
        Category.REGRESSION: _regression,
        Category.RECURRING_FAILURE: _recurring_failure,
    }[case.gap.category]
    return [Suggestion(*filled, Source.TEMPLATE) for filled in fill(case)]


def _extraction_failure(case: Case) -> _Filled:
    yield (
        AddExamples(EXAMPLE_COUNT, case.gap.examples[:EXAMPLE_COUNT]),
        f'Give the extractor {EXAMPLE_COUNT} worked examples of "{case.gap.title}" requests.',
        0.7,
    )
    confidences = [m.extraction_confidence for m in case.failures if m.extraction_confidence is not None]
    if confidences and min(confidences) < LOW_CONFIDENCE:  # otherwise no threshold is keeping them out
        threshold = floor(round(min(confidences) * 100, 6)) / 100
        yield (
            AdjustConfidence(threshold),
            f"Lower the extraction confidence threshold to {threshold:g}, which would admit these requests.",
            0.5,
        )


def _negative_impact(case: Case) -> _Filled:
    if learning := case.usual(CauseKind.LEARNING):
        yield (
            DisableLearning(learning),
            f'Disable the learning "{learning}": it makes these outcomes worse.',
            0.8,
        )
    strategy = _not_the_failing_one(case, "deferred")
    yield AdjustStrategy(strategy), f'Inject learnings on this topic with the "{strategy}" strategy.', 0.6


def _injection_failure(case: Case) -> _Filled:
    strategy = _not_the_failing_one(case, "main_context")
    yield (
        AdjustStrategy(strategy),
        f'The agent ignores the learning as it is injected now. Try the "{strategy}" strategy.',
        0.6,
    )


def _novel_domain(case: Case) -> _Filled:
    gap = case.gap
    examples = "; ".join(f'"{example}"' for example in gap.examples[:EXAMPLE_COUNT])
    draft = f'When a request is about "{gap.title}", such as {examples}: '
    if error := case.cause(CauseKind.ERROR):
        draft += f'attempts so far ended in "{error}". Instead, '
    yield (
        CreateManualLearning(draft + BLANK),
        f'Write a learning that tells the agent how to handle "{gap.title}".',
        0.6,
    )
    if not case.fault.is_breakage:
        yield (
            MarkOutOfScope(f'The agent is not known to handle requests about "{gap.title}".'),
            f'If the agent should not handle "{gap.title}", mark it out of scope.',
            0.5,
        )


def _recurring_failure(case: Case) -> _Filled:
    """It was always there, so there is no change to review."""
    gap, (error, tool, *_) = case.gap, case.fault
    if gap.kind is Kind.BEHAVIOR:
        return
    if gap.kind is Kind.ATTRIBUTE:
        when, how = f'In a run with "{gap.subject}"', f'what to do differently with "{gap.subject}"'
    elif error:
        when, how = f'When a step gives "{error}"', f'how to avoid or get past "{error}"'
    else:
        when, how = f'When using "{tool or gap.subject}"', f'when and how to use "{tool or gap.subject}"'
    draft = f"{when}: {BLANK}"
    yield CreateManualLearning(draft), f"Write a learning that tells the agent {how}.", 0.6


def _regression(case: Case) -> _Filled:
    if case.gap.onset is None:
        return
    release, error = case.cause(CauseKind.RELEASE), case.fault.error
    usual = (each.value for each in case.gap.causes if each.kind is CauseKind.TOOL and each.share > 0.5)
    tool = case.fault.tool or next(usual, None)
    clues = {"release": release, "tool": tool, "error": error}
    named = ", ".join(f'{kind} "{value}"' for kind, value in clues.items() if value)
    yield (
        ReviewChange(case.gap.onset, release, tool, error),
        f"Review what changed around {case.gap.onset:%Y-%m-%dT%H:%M:%SZ}" + (f": {named}." if named else "."),
        0.7,
    )


def _not_the_failing_one(case: Case, strategy: str) -> str:
    return "subagent" if case.usual(CauseKind.STRATEGY) == strategy else strategy
