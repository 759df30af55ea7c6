"""Finding the scores beside a record's text, and the verdict that they add up to."""

from collections.abc import Iterator

from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of
from openworld.flows.formats.values import is_nothing
from openworld.operators.signals.scores import Scales, is_unreadable, judge_score
from openworld.schemas.config import FailureConfig
from openworld.schemas.errors import BadRecordError

_NO_SCORES = ("text", "id", "input", "output", "prompt", "query", "question", "answer", "response")
_HOLDERS = (
    *("scores", "score", "metrics", "metadata", "meta", "info", "evaluation", "evaluations", "eval"),
    *("feedback", "result", "reward", "reward_info", "verdict"),
)
_AS_GIVEN = FailureConfig()


def read_verdict(fields: Fields, failure: FailureConfig, scales: Scales | None = None) -> bool | None:
    """One failure is enough."""
    said = judge_score("success", fields.get("success"), _AS_GIVEN)
    if said is not None and failure.score is None:
        return said
    verdicts = {
        judge_score(name, value, failure, label, scales) for name, value, label in _scores(fields)
    } - {None}
    return all(verdicts) if verdicts else said


def check_scores(fields: Fields, failure: FailureConfig) -> None:
    """Raise `BadRecordError` for a score such as "#DIV/0!", which would leave its outcome unscored unseen."""
    for name, value in fields.items():
        if isinstance(value, str) and is_unreadable(name, value, failure) and not is_nothing(value):
            raise BadRecordError(f"{name}: expected a number, or a verdict such as pass or fail")


def label_of(score: Fields) -> object:
    """Return what a score itself says of its number."""
    return next(
        (score[key] for key in ("success", "passed") if isinstance(score.get(key), bool)), score.get("label")
    )


def _scores(fields: Fields) -> Iterator[tuple[str, object, object]]:
    for key, value in fields.items():
        if not isinstance(value, dict | list) and key not in _NO_SCORES:
            yield str(key), value, None
    for holder in filter(fields.get, _HOLDERS):
        held = fields_of(fields[holder])
        listed = objects_of(fields[holder]) or ([held] if label_of(held) is not None else [])
        listed += (
            {"name": key, **each}
            for key, each in held.items()
            if isinstance(each, dict) and holder == "scores"
        )
        for score in listed:
            yield name_of(score, "name", "key") or holder, first(score, "value", "score"), label_of(score)
        for key, value in held.items():
            if not isinstance(value, dict | list) and not (
                key in ("value", "score") and label_of(held) is not None
            ):
                yield holder if key in ("value", "rating") else str(key), value, None
