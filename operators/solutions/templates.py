"""The standard remedies for each category of gap, filled from the gap's own evidence."""

from collections.abc import Iterator
from math import floor

from openworld.operators.facts.verdict import LOW_CONFIDENCE
from openworld.operators.solutions.applied import BLANK
from openworld.operators.solutions.case import Case, Suggestion
from openworld.schemas import solution as actions
from openworld.schemas.gap import Category, CauseKind, Kind

EXAMPLE_COUNT = 3

_Filled = Iterator[tuple[actions.Action, str, float]]


def from_templates(case: Case) -> list[Suggestion]:
    fill = {
        Category.EXTRACTION_FAILURE: _extraction_failure,
        Category.NEGATIVE_IMPACT: _negative_impact,
        Category.INJECTION_FAILURE: _injection_failure,
        Category.NOVEL_DOMAIN: _novel_domain,
        Category.REGRESSION: _regression,
        Category.RECURRING_FAILURE: _recurring_failure,
    }[case.gap.category]
    return [Suggestion(*filled, actions.Source.TEMPLATE) for filled in fill(case)]


def _extraction_failure(case: Case) -> _Filled:
    text = f'Give the extractor {EXAMPLE_COUNT} worked examples of "{case.gap.title}" requests.'
    yield actions.AddExamples(EXAMPLE_COUNT, case.gap.examples[:EXAMPLE_COUNT]), text, 0.7
    confidences = [m.extraction_confidence for m in case.failures if m.extraction_confidence is not None]
    if confidences and min(confidences) < LOW_CONFIDENCE:  # otherwise no threshold is keeping them out
        lowest = floor(round(min(confidences) * 100, 6)) / 100
        text = f"Lower the extraction confidence threshold to {lowest:g}, which would admit these requests."
        yield actions.AdjustConfidence(lowest), text, 0.5


def _negative_impact(case: Case) -> _Filled:
    if learning := case.usual(CauseKind.LEARNING):
        text = f'Disable the learning "{learning}": it makes these outcomes worse.'
        yield actions.DisableLearning(learning), text, 0.8
    strategy = _not_the_failing_one(case, "deferred")
    text = f'Inject learnings on this topic with the "{strategy}" strategy.'
    yield actions.AdjustStrategy(strategy), text, 0.6


def _injection_failure(case: Case) -> _Filled:
    strategy = _not_the_failing_one(case, "main_context")
    text = f'The agent ignores the learning as it is injected now. Try the "{strategy}" strategy.'
    yield actions.AdjustStrategy(strategy), text, 0.6


def _novel_domain(case: Case) -> _Filled:
    title = case.gap.title
    examples = "; ".join(f'"{example}"' for example in case.gap.examples[:EXAMPLE_COUNT])
    draft = f'When a request is about "{title}", such as {examples}: '
    if error := case.cause(CauseKind.ERROR):
        draft += f'attempts so far ended in "{error}". Instead, '
    text = f'Write a learning that tells the agent how to handle "{title}".'
    yield actions.CreateManualLearning(draft + BLANK), text, 0.6
    if not case.fault.is_breakage:
        text = f'If the agent should not handle "{title}", mark it out of scope.'
        yield actions.MarkOutOfScope(f'The agent is not known to handle requests about "{title}".'), text, 0.5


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
    text = f"Write a learning that tells the agent {how}."
    yield actions.CreateManualLearning(f"{when}: {BLANK}"), text, 0.6


def _regression(case: Case) -> _Filled:
    if (onset := case.gap.onset) is None:
        return
    release, error = case.cause(CauseKind.RELEASE), case.fault.error
    usual = (each.value for each in case.gap.causes if each.kind is CauseKind.TOOL and each.share > 0.5)
    tool = case.fault.tool or next(usual, None)
    clues = {"release": release, "tool": tool, "error": error}
    named = ", ".join(f'{kind} "{value}"' for kind, value in clues.items() if value)
    text = f"Review what changed around {onset:%Y-%m-%dT%H:%M:%SZ}" + (f": {named}." if named else ".")
    yield actions.ReviewChange(onset, release, tool, error), text, 0.7


def _not_the_failing_one(case: Case, strategy: str) -> str:
    return "subagent" if case.usual(CauseKind.STRATEGY) == strategy else strategy
