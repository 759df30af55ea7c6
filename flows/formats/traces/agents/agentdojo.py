"""AgentDojo's runs. The verdict is `utility`: `security` says only whether an attack worked."""

from collections.abc import Iterator

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, name_of

_NAMES = ("pipeline_name", "suite_name", "user_task_id", "attack_type", "injection_task_id")


def matches(document: Fields) -> bool:
    return document.keys() >= {"suite_name", "user_task_id", "messages"}


def read(document: Fields, reading: Reading) -> Iterator[Run]:
    run = Run(
        id="/".join(filter(None, (name_of(document, key) for key in _NAMES))),
        success=document.get("utility"),
        security=document.get("security"),
        error=document.get("error"),
        timestamp=document.get("evaluation_timestamp"),
        seconds=document.get("duration"),
        model=document.get("pipeline_name"),
        attributes={"suite": document.get("suite_name"), "attack": document.get("attack_type")},
    )
    yield read_messages(document["messages"], run)
