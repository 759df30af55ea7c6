"""A record with an id and a verdict, and no text: the score of an outcome that travels apart."""

from collections.abc import Iterator

from openworld.flows.formats.columns import plain_name
from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.jsonl import as_bytes, load_json, to_record
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.traces.requests import REQUEST_KEYS
from openworld.flows.formats.traces.values import Fields, first, name_of
from openworld.flows.formats.traces.verdicts import label_of, read_verdict
from openworld.operators.signals.scores import judge_score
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


def _outcome_id(document: Fields) -> str | None:
    return name_of({plain_name(key): value for key, value in document.items()}, *_IDS)


def matches(document: Fields) -> bool:
    given = (key for key, value in document.items() if value is not None)
    if any(str(key).lower().replace("_", "") in REQUEST_KEYS for key in given):
        return False
    return _outcome_id(document) is not None and (
        first(document, *_VERDICTS) is not None or read_verdict(document, FailureConfig()) is not None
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
