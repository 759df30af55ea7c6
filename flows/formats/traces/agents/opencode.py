"""What `opencode export` writes: a session, and its messages with their parts."""

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.results import error_text
from openworld.flows.formats.traces.run import Run, Session
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of


def matches(document: Fields) -> bool:
    messages = objects_of(document.get("messages"))[:1]
    return "info" in document and any(message.keys() >= {"info", "parts"} for message in messages)


def read(document: Fields, reading: Reading) -> list[Run]:
    about = fields_of(document["info"])
    session = Session(session_id=about.get("id"), release=about.get("version"), cwd=about.get("directory"))
    for message in objects_of(document.get("messages")):
        info, time = fields_of(message, "info"), fields_of(message, "info", "time")
        parts = [p for p in objects_of(message.get("parts")) if not (p.get("synthetic") or p.get("ignored"))]
        if info.get("role") == "user":
            session.typed(parts, id=info.get("id"), timestamp=time.get("created"))
        elif info.get("summary") is not True:  # of the conversation, when it is compacted
            session.run.about |= {"model": info.get("modelID"), "provider": info.get("providerID")}
            session.run.about["ended_at"] = time.get("completed")
            _take_answer(info, parts, session)
    return session.runs


def _take_answer(info: Fields, parts: list[Fields], session: Session) -> None:
    run, tokens = session.run, fields_of(info, "tokens")
    run.agent = name_of(info, "agent", "mode")
    run.count({**tokens, **fields_of(tokens, "cache")})
    for part in parts:
        run.assistant([part])
        if part.get("type") == "tool":
            state = fields_of(part, "state")
            run.call(part.get("tool"), state.get("input"), part.get("callID"))
            code, invalid = fields_of(state, "metadata").get("exit"), part.get("tool") == "invalid"
            failed = None if code else invalid or state.get("status") == "error"
            run.result(first(state, "output", "error"), part.get("callID"), failed=failed, code=code)
    run.stop(name_of(info, "finish"))
    if (error := fields_of(info, "error")).get("name") == "MessageAbortedError":
        session.interrupted()
    elif error:
        run.error = error_text(error)
