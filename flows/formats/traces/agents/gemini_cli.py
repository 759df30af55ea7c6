"""Gemini CLI's sessions: one document, or a log that writes a message again whenever it changes."""

import re

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.content import parts_of, text_of
from openworld.flows.formats.traces.run import Run, Session
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of

_FILES = "--- Content from referenced files ---"  # follows what was typed


def matches(document: Fields) -> bool:
    return document.keys() >= {"sessionId", "projectHash", "messages"}


def starts(line: Fields) -> bool:
    return line.keys() >= {"sessionId", "projectHash"} and "messages" not in line


def read(document: Fields, reading: Reading) -> list[Run]:
    take(document, session := Session())
    return session.runs


def take(line: Fields, session: Session) -> None:
    if "projectHash" in line:
        session.about |= {"session_id": line.get("sessionId"), "subagent": line.get("kind") == "subagent"}
    if not session.about.get("subagent"):
        for message in objects_of((fields_of(line, "$set") or line).get("messages")) or [line]:
            _take_message(message, session)


def _take_message(message: Fields, session: Session) -> None:
    kind, id_, run = message.get("type"), name_of(message, "id"), session.run
    text = text_of(message.get("displayContent") or message.get("content"))
    new = bool(text) and session.is_new(name_of(session.about, "session_id"), id_)
    if kind == "user" and new and not re.fullmatch(r"/[a-z]+(?: \S+){0,2}", text):  # /quit is no request
        session.typed(text.partition(_FILES)[0], id=id_, timestamp=message.get("timestamp"))
    elif kind == "error" and new:
        run.error, session.ended = text, True
    elif kind == "info" and new and text.startswith("Request cancelled"):
        session.interrupted()
    elif kind == "gemini":
        run.assistant(text if new else None)
        run.about |= {"model": message.get("model"), "ended_at": message.get("timestamp")}
        if message.get("tokens") and session.is_new("tokens", id_):
            run.count(message["tokens"])
        for call in objects_of(message.get("toolCalls")):
            _take_call(call, (id_, name_of(call, "id")), session)
        session.ended = bool(text) and not message.get("toolCalls")


def _take_call(call: Fields, key: tuple[str | None, ...], session: Session) -> None:
    if session.is_new("call", *key):
        session.run.call(call.get("name"), call.get("args"), call.get("id"))
    if (status := call.get("status")) in ("success", "error", "cancelled") and session.is_new("result", *key):
        part = fields_of(parts_of(call.get("result") or None)[0].get("functionResponse"))
        response = fields_of(part, "response")
        output = first(response, "output", "error") or response or first(call, "result", "resultDisplay")
        # A command that exits with an error code is still a success to Gemini CLI.
        failed = status == "error" or (None if call.get("name") == "run_shell_command" else False)
        session.run.result(output, call.get("id"), failed=failed)
        if status == "cancelled":
            session.interrupted()
