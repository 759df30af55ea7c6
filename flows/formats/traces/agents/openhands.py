"""OpenHands' events, of the application and of its SDK: as a trajectory, or in an evaluation's output."""

import re
from collections.abc import Iterator

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.content import task_in, text_of
from openworld.flows.formats.traces.run import Run, Session
from openworld.flows.formats.traces.values import Fields, fields_of, first, list_of, merged, name_of

# Actions that are no call of a tool.
_OWN_ACTIONS = ("system", "recall", "change_agent_state", "condensation", "condensation_request", "null")
_BOOKKEEPING = re.compile("thought|kind|confirmation_state|security_risk|impl_source|translated_ipython_code")
_NUDGE = "Please continue"  # how an evaluation answers in the person's name


def starts(event: Fields) -> bool:
    keys = event.keys()
    of_application = keys >= {"action", "args"} or keys >= {"observation", "extras"}
    of_sdk = str(event.get("kind")).endswith("Event")
    return keys >= {"id", "source", "timestamp"} and (of_application or of_sdk)


def matches(document: Fields) -> bool:
    evaluated = document.keys() >= {"instance_id", "instruction", "history"}
    return evaluated or any(map(starts, _events(document)[:1]))


def read(document: Fields, reading: Reading) -> Iterator[Run]:
    """An evaluation's instance is one run, however often the harness spoke."""
    session, events = Session(), _events(document)
    session.typed(task_in(document.get("instruction")))
    for event in events:
        if _said(event, "user") is None or not session.runs:
            take(event, session)
    run, result = session.run, fields_of(document, "test_result")
    report = fields_of(document.get("report") or result.get("report")) or result
    model = fields_of(first(fields_of(document, "metadata"), "llm_config", "llm")).get("model")
    found = {"model": model, "release": model, "success": report.get("resolved")}
    found["timestamp"] = events[0].get("timestamp") if events else None
    run.about = {**merged(run.about, found, document), "id": first(document, "instance_id", "id")}
    yield run


def take(event: Fields, session: Session) -> None:
    if event.get("source") == "agent":
        session.run.about["ended_at"] = event.get("timestamp")
    if (typed := _said(event, "user")) is not None:
        if not (typed.startswith(_NUDGE) and session.requests):
            session.typed(task_in(typed), id=event.get("timestamp"), timestamp=event.get("timestamp"))
    elif (answer := _said(event, "agent")) is not None:
        session.run.assistant(answer)
        session.ended = True
    elif "action" not in event and "tool_call" not in event:
        _take_observation(event, session)
    elif event.get("source") == "agent" and name_of(event, "action") not in _OWN_ACTIONS:
        _take_action(event, session)


def _take_action(event: Fields, session: Session) -> None:
    run, metadata = session.run, fields_of(event, "tool_call_metadata")
    given, reply = fields_of(first(event, "args", "action")), fields_of(metadata, "model_response")
    tool = name_of({**metadata, **event}, "tool_name", "function_name", "action")
    session.ended = tool == "finish"
    if session.ended:
        closing = {**given, **fields_of(given, "outputs")}
        run.assistant(first(closing, "final_thought", "message", "content", "thought"))
    else:
        run.assistant(None if tool == "think" else first({**given, **event}, "thought"))
        arguments = {key: value for key, value in given.items() if value and not _BOOKKEEPING.fullmatch(key)}
        run.call(tool, fields_of(event, "tool_call").get("arguments") or arguments, event.get("id"))
    if reply and session.is_new(name_of(reply, "id")):
        run.about["model"] = reply.get("model")
        run.count(reply.get("usage"))


def _take_observation(event: Fields, session: Session) -> None:
    run, extras = session.run, fields_of(event, "extras")
    kind = name_of(event, "kind", "observation")
    if kind in ("UserRejectObservation", "user_rejected"):
        session.interrupted()
    elif kind == "ConversationErrorEvent" or extras.get("agent_state") == "error":
        run.error = name_of({**extras, **event}, "detail", "reason", "code") or "the agent failed"
    elif kind in ("ObservationEvent", "AgentErrorEvent"):
        if event.get("tool_name") != "finish":
            run.result(event.get("observation"), event.get("action_id"), error=event.get("error"))
    elif event.get("observation") not in (None, "null", "recall", "agent_state_changed"):
        code = first({**extras, **fields_of(extras, "metadata")}, "exit_code")  # -1 while it runs
        failed = kind == "error" or extras.get("error") is True or None
        run.result(event.get("content"), event.get("cause"), failed=failed, code=None if code == -1 else code)


def _events(document: Fields) -> list[Fields]:
    """The first releases paired each action with its observation."""
    items = list_of(first(document, "history", "events", "trajectory"))
    events = (event for item in items for event in (item if isinstance(item, list) else [item]))
    return [event for event in events if isinstance(event, dict)]


def _said(event: Fields, source: str) -> str | None:
    if event.get("source") != source or (event.get("action") != "message" and "llm_message" not in event):
        return None
    return text_of(fields_of(first(event, "llm_message", "args")).get("content"))
