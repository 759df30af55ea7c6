"""The fix for a behaviour gap, as a learning that needs nothing filled in."""

from openworld.operators.solutions.case import Case, Suggestion
from openworld.operators.text.shares import percent
from openworld.schemas.solution import CreateManualLearning, Source


def from_behavior(case: Case) -> list[Suggestion]:
    gap, behavior = case.gap, case.gap.behavior
    if behavior is None or behavior.fix is None:
        return []
    own, learning, when = percent(gap.failure_rate), behavior.fix, f"When a run {gap.subject}"
    if behavior.on_topic:
        learning = f'For requests like "{gap.examples[0]}": {learning}'
        when += f', on requests like "{gap.examples[0]}"'
    if behavior.like_runs:
        like = percent(behavior.like_failures / behavior.like_runs)
        reason, confidence = (
            f"These runs fail {own} of the time, and like runs without the behaviour {like}.",
            0.79,
        )
    else:
        reason, confidence = (
            f"These runs fail {own} of the time. No like runs show that this would help.",
            0.5,
        )
    text = f"{learning} {reason}"
    return [
        Suggestion(
            CreateManualLearning(learning, when=f"{when}: "), text, confidence, Source.PATTERN_ANALYSIS
        )
    ]
