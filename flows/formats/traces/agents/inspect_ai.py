"""Inspect AI's logs. Each epoch of each sample is one outcome."""

from collections.abc import Iterator

from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.content import text_of
from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of
from openworld.operators.signals.scores import judge_score
from openworld.schemas.base import derive_id
from openworld.schemas.errors import BadRecordError
from openworld.schemas.signals import RunSignal

# Correct, incorrect, no answer and partly correct, with the values that Inspect gives them.
_GRADES = {"C": 1.0, "I": 0.0, "N": 0.0, "P": 0.5}
_ATTACHMENTS = ("attachment", "tc")  # a long text is stored once, and referred to as attachment://HASH


def matches(document: Fields) -> bool:
    """A log past limits.document_bytes comes as single samples, without its `eval`."""
    spec, samples = document.get("eval"), document.get("samples")
    if isinstance(spec, dict) and spec.keys() >= {"task", "run_id", "created"}:
        return True
    sample = samples[0] if isinstance(samples, list) and samples else None
    return isinstance(sample, dict) and sample.keys() >= {"id", "epoch", "input", "target"}


def read(document: Fields, reading: Reading) -> Iterator[Run]:
    spec, samples = fields_of(document, "eval"), objects_of(document.get("samples"))
    if not samples:
        raise BadRecordError("the Inspect AI log holds no samples")
    return (_run(sample, spec, reading) for sample in samples)


def _run(sample: Fields, spec: Fields, reading: Reading) -> Run:
    config, attachments = reading.config, fields_of(sample, "attachments")
    output = fields_of(sample, "output")
    given = _resolved(sample.get("input"), attachments)
    asked = objects_of([{"role": "user", "content": given}] if isinstance(given, str) else given)
    question = next((each.get("content") for each in reversed(asked) if each.get("role") == "user"), None)
    first_event = next(iter(objects_of(sample.get("events"))), {})
    metadata = {**fields_of(spec, "metadata"), **fields_of(sample, "metadata")}
    wanted = (*(config.context.keys or ()), *config.input.attributes)  # the rest may look like a verdict
    run = Run(
        part=f"sample {name_of(sample, 'id')}, epoch {name_of(sample, 'epoch')}",
        id=_id(sample, spec),
        time=first(sample, "started_at") or first_event.get("timestamp") or spec.get("created"),
        question=text_of(question),  # the dataset's own words, which a solver may put in a template
        release=name_of(fields_of(spec, "revision"), "commit"),
        model=name_of(spec, "model") or name_of(output, "model"),
        attributes={"task": name_of(spec, "task")},
        task=name_of(spec, "task"),
        metadata={key: metadata.get(key) for key in wanted},
        seconds=sample.get("total_time"),
    )
    if sample.get("invalidation"):  # a person has ruled that it says nothing of the agent
        return run
    verdicts = set(_verdicts(sample, reading))
    run.about |= {
        "success": None if verdicts <= {None} else False not in verdicts,
        "error": sample.get("error") or output.get("error"),
        "stop_reason": next(iter(objects_of(output.get("choices"))), {}).get("stop_reason"),
        "signals": [RunSignal.GAVE_UP] if sample.get("limit") else None,
    }
    for usage in fields_of(sample, "model_usage").values():
        run.count(usage)
    return read_messages(_resolved(objects_of(sample.get("messages")), attachments) or asked, run)


def _id(sample: Fields, spec: Fields) -> str:
    """A retry copies finished samples into a new run of the same task. Only those keep their `uuid`."""
    run = name_of(sample, "uuid") or name_of(spec, "run_id") or as_bytes(sample).decode()
    digest = derive_id(run, *(name_of(spec, key) for key in ("task_id", "task", "model")))
    names = name_of(spec, "task"), name_of(sample, "id"), name_of(sample, "epoch"), digest
    return "/".join(filter(None, names))


def _verdicts(sample: Fields, reading: Reading) -> Iterator[bool | None]:
    """A scorer gives one value, or several by name. The first logs had a single `score`."""
    for scorer, score in (fields_of(sample, "scores") or {"score": sample.get("score")}).items():
        given = fields_of(score).get("value")
        for name, value in given.items() if isinstance(given, dict) else [(scorer, given)]:
            grade = _GRADES.get(value, value) if isinstance(value, str) else value
            yield judge_score(name, grade, reading.config.failure, None, reading.scales, evaluation=True)


def _resolved(value: object, attachments: Fields) -> object:
    if isinstance(value, str):
        scheme, _, key = value[:100].partition("://")
        return attachments.get(key, value) if scheme in _ATTACHMENTS else value
    if isinstance(value, dict):
        return {key: _resolved(each, attachments) for key, each in value.items()}
    return [_resolved(each, attachments) for each in value] if isinstance(value, list) else value
