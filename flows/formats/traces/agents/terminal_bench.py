"""Terminal-Bench's `results.json`, of a whole run or of one trial."""

from collections.abc import Iterator

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, first, name_of, objects_of
from openworld.schemas.signals import RunSignal

_GAVE_UP = ("agent_timeout", "context_length_exceeded", "output_length_exceeded")


def matches(document: Fields) -> bool:
    return any(trial.keys() >= {"task_id", "instruction", "is_resolved"} for trial in _trials(document)[:1])


def read(document: Fields, reading: Reading) -> Iterator[Run]:
    for trial in _trials(document):
        mode = name_of(trial, "failure_mode")
        resolved, broke = trial.get("is_resolved"), mode not in (None, "unset", "none")
        run = Run(
            part=f"task {name_of(trial, 'task_id')}",
            id=first(trial, "trial_name", "id"),
            question=trial.get("instruction"),
            success=False if resolved is None and broke else resolved,  # as the benchmark counts it
            error=mode if broke and not resolved else None,
            timestamp=first(trial, "agent_started_at", "trial_started_at"),
            ended_at=first(trial, "agent_ended_at", "trial_ended_at"),
        )
        run.count(trial)
        if mode in _GAVE_UP:
            run.note(RunSignal.GAVE_UP)
        yield run


def _trials(document: Fields) -> list[Fields]:
    return objects_of(document.get("results")) or [document]
