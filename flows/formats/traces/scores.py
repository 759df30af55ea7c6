"""The scores beside a record's text, and those that travel apart: a record with an id and no text."""

from collections.abc import Iterator

from openworld.flows.formats.columns import plain_name
from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.jsonl import as_bytes, to_record
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.traces.requests import REQUEST_KEYS
from openworld.flows.formats.traces.values import Fields, fields_of, first, merged, name_of, objects_of
from openworld.flows.formats.values import is_nothing
from openworld.operators.signals.scores import Scales, is_unreadable, judge_score
from openworld.schemas.base import derive_id
from openworld.schemas.config import FailureConfig
from openworld.schemas.errors import BadRecordError
from openworld.schemas.records import LateScore, Record

_IDS = "outcomeid traceid id requestid runid instanceid trialname taskid sampleid uuid".split()  # noqa: SIM905
_VERDICTS = ("success", "outcome", "score", "reward", "rating", "feedback")
_NO_SCORES = ("text", "id", "input", "output", "prompt", "query", "question", "answer", "response")
_HOLDERS = (
    *("scores", "score", "metrics", "metadata", "meta", "info", "evaluation", "evaluations", "eval"),
    *("feedback", "result", "reward", "reward_info", "verdict"),
)
_AS_GIVEN = FailureConfig()


def matches(document: Fields) -> bool:
    if any(str(key).lower().replace("_", "") in REQUEST_KEYS for key in merged(document)):
        return False
    has_verdict = first(document, *_VERDICTS) is not None or read_verdict(document, _AS_GIVEN) is not None
    return has_verdict and _outcome_id(document) is not None


def read(document: Fields, reading: Reading) -> Iterator[Record]:
    outcome_id, failure, scales = _outcome_id(document), reading.config.failure, reading.scales
    assert outcome_id
    # The outcome record's own checks, so that a score is refused in the same words.
    native = {key: document[key] for key in ("outcome", "context") if isinstance(document.get(key), dict)}
    checked = make_outcome(to_record({"text": "score", **native}), b"", reading)
    name = name_of(document, "name") if "score" in document else None
    if isinstance(success := document.get("success"), bool):
        name = None
    elif name:
        success = judge_score(name, document["score"], failure, _label(document), scales, evaluation=True)
    else:
        success = read_verdict(document, failure, scales)
    score = checked.outcome if checked.outcome and checked.outcome.value is not None else None
    if success is None and score is None:
        raise BadRecordError("text is missing, and there is no verdict to make this a score: see [failure]")
    context_hash = checked.context_hash if checked.context else None
    time = as_bytes(first(document, "time", "timestamp"))
    yield LateScore(
        id=derive_id(outcome_id, context_hash, name, success, score, time),
        outcome_id=outcome_id,
        origin=checked.origin,
        name=name or "",
        success=success,
        outcome=score,
        context=checked.context or None,
        context_hash=context_hash,
    )


def late_score(outcome_id: str, name: str, success: bool, reading: Reading, *identity: object) -> LateScore:
    """`identity` tells it apart from the outcome's other scores of this name."""
    id_ = derive_id(outcome_id, *identity, name, success)
    return LateScore(id=id_, outcome_id=outcome_id, origin=reading.origin, name=name, success=success)


def benchmark_verdict(outcome_id: str | None, success: bool, reading: Reading) -> LateScore:
    """Each report of a benchmark names the same tasks, so its source tells them apart."""
    if outcome_id is None:
        raise BadRecordError("a verdict needs the id of its run")
    return late_score(outcome_id, "", success, reading, valid_text(reading.origin.source))


def read_verdict(fields: Fields, failure: FailureConfig, scales: Scales | None = None) -> bool | None:
    """Return a record's own `success` or, without one, False if any of its scores fails."""
    said = judge_score("success", fields.get("success"), _AS_GIVEN)
    if said is not None and failure.score is None:
        return said
    verdicts = {judge_score(name, value, failure, label, scales) for name, value, label in _scores(fields)}
    return said if verdicts <= {None} else False not in verdicts


def check_scores(fields: Fields, failure: FailureConfig) -> None:
    """Raise `BadRecordError` for a score such as "#DIV/0!", which would leave its outcome unscored unseen."""
    for name, value in fields.items():
        if isinstance(value, str) and is_unreadable(name, value, failure) and not is_nothing(value):
            raise BadRecordError(f"{name}: expected a number, or a verdict such as pass or fail")


def _outcome_id(document: Fields) -> str | None:
    return name_of({plain_name(key): value for key, value in document.items()}, *_IDS)


def _label(score: Fields) -> object:
    """Return what a score itself says of its number."""
    own = (score[key] for key in ("success", "passed") if isinstance(score.get(key), bool))
    return next(own, score.get("label"))


def _scores(fields: Fields) -> Iterator[tuple[str, object, object]]:
    """Yield the name, value and label of all that may be a score, at the top or one level down."""
    for key, value in fields.items():
        if not isinstance(value, dict | list) and key not in _NO_SCORES:
            yield str(key), value, None
    for holder in filter(fields.get, _HOLDERS):
        held = fields_of(fields[holder])
        is_one_score = _label(held) is not None
        listed = objects_of(fields[holder]) or ([held] if is_one_score else [])
        if holder == "scores":
            listed += ({"name": key, **each} for key, each in held.items() if isinstance(each, dict))
        for score in listed:
            yield name_of(score, "name", "key") or holder, first(score, "value", "score"), _label(score)
        for key, value in held.items():
            if not isinstance(value, dict | list) and not (is_one_score and key in ("value", "score")):
                yield holder if key in ("value", "rating") else str(key), value, None
