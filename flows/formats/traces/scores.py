"""The scores beside a record's text, and those that travel apart: a record with an id and no text."""

from collections.abc import Iterator

from openworld.flows.formats.columns import plain_name
from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.jsonl import as_bytes, load_json, to_record
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.traces.requests import REQUEST_KEYS
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of
from openworld.flows.formats.values import is_nothing
from openworld.operators.signals.scores import Scales, is_unreadable, judge_score
from openworld.schemas.base import derive_id
from openworld.schemas.config import FailureConfig
from openworld.schemas.errors import BadRecordError
from openworld.schemas.records import LateScore, Record

_IDS = (
    "outcomeid",
    "traceid",
    "id",
    "requestid",
    "runid",
    "instanceid",
    "trialname",
    "taskid",
    "sampleid",
    "uuid",
)
_VERDICTS = ("success", "outcome", "score", "reward", "rating", "feedback")
_NO_SCORES = ("text", "id", "input", "output", "prompt", "query", "question", "answer", "response")
_HOLDERS = (
    *("scores", "score", "metrics", "metadata", "meta", "info", "evaluation", "evaluations", "eval"),
    *("feedback", "result", "reward", "reward_info", "verdict"),
)
_AS_GIVEN = FailureConfig()


def _outcome_id(document: Fields) -> str | None:
    return name_of({plain_name(key): value for key, value in document.items()}, *_IDS)


def matches(document: Fields) -> bool:
    given = (key for key, value in document.items() if value is not None)
    if any(str(key).lower().replace("_", "") in REQUEST_KEYS for key in given):
        return False
    return _outcome_id(document) is not None and (
        first(document, *_VERDICTS) is not None or read_verdict(document, _AS_GIVEN) is not None
    )


def verdict_of(outcome_id: str | None, success: bool, reading: Reading) -> LateScore:
    """Return a benchmark's verdict. Each report names the same tasks, so its source tells them apart."""
    if outcome_id is None:
        raise BadRecordError("a verdict needs the id of its run")
    id_ = derive_id(outcome_id, success, valid_text(reading.origin.source))
    return LateScore(id=id_, outcome_id=outcome_id, origin=reading.origin, success=success)


def read(document: Fields, reading: Reading) -> Iterator[Record]:
    outcome_id = _outcome_id(document)
    if outcome_id is None:
        raise BadRecordError("a score needs the id of its outcome or its trace")
    # The outcome record's own checks, so that a score is refused in the same words.
    native = {key: document[key] for key in ("outcome", "context") if isinstance(document.get(key), dict)}
    checked = make_outcome(to_record(load_json(as_bytes({"text": "score", **native}).decode())), b"", reading)
    failure = reading.config.failure
    name = name_of(document, "name") if "score" in document else None
    if isinstance(success := document.get("success"), bool):
        name = None
    elif name:
        success = judge_score(
            name, document["score"], failure, label_of(document), reading.scales, evaluation=True
        )
    else:
        success = read_verdict(document, failure, reading.scales)
    score = checked.outcome if checked.outcome and checked.outcome.value is not None else None
    if success is None and score is None:
        raise BadRecordError("text is missing, and there is no verdict to make this a score: see [failure]")
    context_hash = checked.context_hash if checked.context else None
    yield LateScore(
        id=derive_id(
            outcome_id, context_hash, name, success, score, as_bytes(first(document, "time", "timestamp"))
        ),
        outcome_id=outcome_id,
        origin=checked.origin,
        name=name or "",
        success=success,
        outcome=score,
        context=checked.context or None,
        context_hash=context_hash,
    )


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
