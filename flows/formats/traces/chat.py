"""Chat transcripts: a list of messages, with a verdict beside it. Each is one run."""

from collections.abc import Iterator

from msgspec.structs import replace

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.runs import read_steps, read_turns
from openworld.flows.formats.traces.calls import opened_call
from openworld.flows.formats.traces.conclusion import ANSWERS
from openworld.flows.formats.traces.messages import is_conversation, read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, decoded, fields_of, first, merged, objects_of
from openworld.operators.signals.conversation import current_request, follows_up
from openworld.schemas.outcome import Role

_USUAL_KEYS = (
    *("messages", "traj", "trajectory", "conversation", "conversations", "transcript", "chat", "history"),
    *("chat_history", "chat_messages", "turns", "dialog", "dialogue", "input", "prompt", "contents"),
)
_HOLDERS = ("request", "body", "input", "inputs", "data", "conversation", "transcript", "payload", "episode")


def matches(document: Fields) -> bool:
    return _find(opened_call(document))[0] is not None


def read(given: Fields, reading: Reading) -> Iterator[Run]:
    opened = opened_call(given)
    messages, holder = _find(opened)
    run = Run()
    run.about |= merged(holder, opened)
    if any("steps_before" in turn for turn in objects_of(messages)[:1]):  # they are turns already
        run.steps += read_steps(opened.get("steps")) or ()
        run.turns += read_turns(messages, len(run.steps))
    else:
        read_messages(messages, run)
    # A logged call has the model's last answer beside the messages that it was sent.
    answer = first(run.about, *ANSWERS)
    read_messages(fields_of(answer).get("choices") or answer, run)
    if opened is not given and "choices" in opened:
        _drop_history(run)
    run.count(run.about.get("usage"))
    yield run


def _find(document: Fields) -> tuple[object, Fields]:
    """Return the messages, and the object that holds them, which may also hold the verdict."""
    holders = [held for held in map(document.get, _HOLDERS) if type(held) is dict]
    for fields in (document, *holders):
        for key in filter(fields.get, _USUAL_KEYS):
            if is_conversation(messages := decoded(fields[key])):
                return messages, fields
    return next(filter(is_conversation, document.values()), None), document


def _drop_history(run: Run) -> None:
    """One call's reply is to the last request."""
    request = (
        current_request([t for t in run.turns if t.role is not Role.USER or not follows_up(t.text)]) or ""
    )
    asked = [
        n for n, turn in enumerate(run.turns) if turn.role is Role.USER and request.startswith(turn.text)
    ]
    if asked:
        dropped = run.turns[asked[-1]].steps_before
        run.turns = [
            replace(turn, steps_before=turn.steps_before - dropped) for turn in run.turns[asked[-1] :]
        ]
        run.steps = run.steps[dropped:]
