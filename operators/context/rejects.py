"""The rejects that only a context can make, because they depend on what it has seen."""

import msgspec

from openworld.schemas.outcome import Origin, Outcome, Reject, refusal
from openworld.schemas.records import Rescore
from openworld.schemas.work import Work

IMPORTED = -1  # the position of an origin that is a knowledge file


def wrong_length(outcome: Outcome, work: Work, length: int, first: Origin) -> Reject:
    assert work.vector is not None
    setter = f"an earlier outcome set ({first.source}:{first.position})"
    if first.position == IMPORTED:
        setter = f"an import set ({first.source})"
    found = "the model's embedding of its text" if work.embedded else "its embedding"
    remedy = "send it with an `embedding` of that length" if work.embedded else "embed it as the others are"
    cause = (
        f"{found} has length {len(work.vector)}, and this context's vectors have length {length}, "
        f"which {setter}: {remedy}, give it another `context`, or use another --state"
    )
    derived = {"embedding": None if work.embedded else work.vector.tolist()}
    return refusal(outcome.origin, outcome.id, cause, msgspec.to_builtins(outcome) | derived)


def too_late(score: Rescore) -> Reject:
    cause = (
        "the score came after its outcome had left the context's memory "
        "(limits.unscored_outcomes, limits.recent_outcomes, gaps.window_hours)"
    )
    fields = {"id": score.outcome_id, "success": score.success, "outcome": score.outcome}
    return refusal(score.origin, score.outcome_id, cause, fields)
