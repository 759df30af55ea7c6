"""Codex CLI's rollout files. What is said comes twice: as an event, and as an item of OpenAI's Responses."""

from openworld.flows.formats.traces.content import parts_of, text_of
from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.results import error_text
from openworld.flows.formats.traces.run import Session
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of
from openworld.schemas.outcome import Role

_IDE_REQUEST = "## My request for Codex:"  # an editor puts the open files before it
_TURN_ID_LENGTH = 16  # shorter ones only count the turns of one session


def starts(line: Fields) -> bool:
    wrapped = "payload" in line and line.get("type") in ("session_meta", "response_item", "turn_context")
    return wrapped or line.get("record_type") == "state"  # the first releases wrote bare items


def take(line: Fields, session: Session) -> None:
    item, about = fields_of(line, "payload") or line, session.about
    kind = item.get("type") or line.get("type")
    if kind == "session_meta" or (kind is None and "instructions" in item):
        about.setdefault("subagent", "subagent" in fields_of(item, "source"))
        about |= {"session_id": item.get("id"), "timestamp": item.get("timestamp"), "cwd": item.get("cwd")}
        about |= {"release": item.get("cli_version"), "provider": item.get("model_provider")}
    elif about.get("subagent"):  # it was briefed by the agent, and its file repeats its parent's
        return
    elif kind in ("turn_context", "task_started", "turn_started"):
        about["model"] = item.get("model") or about.get("model")
        if len(turn := name_of(item, "turn_id") or "") >= _TURN_ID_LENGTH:
            about["id"] = turn  # a fork repeats it
    elif kind == "user_message" or item.get("role") == "user":
        _take_typed(first(item, "message", "content"), line.get("timestamp"), session)
    elif line.get("type") == "event_msg":
        _take_event(item, session)
    else:
        if text_of(item.get("content")) != session.run.last_said(Role.ASSISTANT):
            read_messages(item, session.run)
        session.run.about |= {"model": about.get("model"), "ended_at": line.get("timestamp")}


def _take_event(event: Fields, session: Session) -> None:
    kind, run, usage = event.get("type"), session.run, fields_of(event, "info")
    if kind == "agent_message" and text_of(event.get("message")) != run.last_said(Role.ASSISTANT):
        run.assistant(event.get("message"))
    elif usage and session.is_new(name_of(fields_of(usage, "total_token_usage"), "total_tokens")):
        run.count(usage.get("last_token_usage"))
    elif kind in ("task_complete", "turn_complete", "turn_aborted", "error"):
        session.about.pop("id", None)
        session.ended = True
        if kind == "error" or event.get("error"):
            run.error = error_text(event)
        elif event.get("reason") == "interrupted":
            session.interrupted()


def _take_typed(content: object, time: object, session: Session) -> None:
    """Codex's own notes are whole tags."""
    texts = (text_of([part]) for part in parts_of(content))
    text = "\n".join(each for each in texts if not (each.startswith("<") and each.endswith(">")))
    text = text.rpartition(_IDE_REQUEST)[2].strip()
    if session.ended or text != session.run.last_said(Role.USER):
        session.typed(text, timestamp=time or session.about.get("timestamp"))
