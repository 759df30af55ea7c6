"""Claude Code's session logs, which have a line for each message."""

import re

from openworld.flows.formats.traces.content import parts_of, text_of
from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.run import Run, Session
from openworld.flows.formats.traces.values import Fields, fields_of, name_of
from openworld.schemas.outcome import Role

# A session may start with these, and some files hold nothing else.
_OWN_TYPES = re.compile(
    "file-history-snapshot|queue-operation|custom-title|ai-title|last-prompt|permission-mode|agent-setting"
)
# A subagent's lines, and what the tool writes in the person's name.
_NOT_THE_PERSON = ("isSidechain", "isMeta", "isCompactSummary", "isVisibleInTranscriptOnly")
_OWN_TAGS = re.compile(
    r"<(system-reminder|ide_\w+|local-command-\w+|bash-\w+|task-notification|teammate-message|tick|goal"
    r"|[\w-]+-hook|user-memory-input|command-message)\b[^<>]*+>.*?(?:</\1>|\Z)",
    re.DOTALL,
)
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*+(?:<(?!/?command-)[^<]*+)*+)")
_INTERRUPTED = "[Request interrupted by user"
_DECLINED = "The user doesn't want to "  # how a result starts when the person turns a call down
_NOTICE = "<task-notification>"
_NO_MODEL = "<synthetic>"  # the tool wrote this answer itself


def starts(line: Fields) -> bool:
    keys = line.keys()
    if keys >= {"type", "uuid", "sessionId", "cwd"} or keys >= {"type", "summary", "leafUuid"}:
        return True
    linked = "parentUuid" in keys and not keys.isdisjoint(("isSidechain", "logicalParentUuid", "sessionId"))
    return linked or bool(_OWN_TYPES.fullmatch(name_of(line, "type") or ""))


def take(line: Fields, session: Session) -> None:
    kind, message = name_of(line, "type"), fields_of(line, "message")
    if any(map(line.get, _NOT_THE_PERSON)) or not session.is_new(name_of(line, "uuid"), kind):
        return
    attachment = fields_of(line, "attachment")
    if attachment.get("type") == "queued_command" and attachment.get("commandMode") in (None, "prompt"):
        kind, message = "user", {"content": attachment.get("prompt")}  # typed while the agent worked
    results = [part for part in parts_of(message.get("content")) if part.get("type") == "tool_result"]
    if kind == "assistant":
        _take_answer(line, message, session)
    elif kind == "user":
        for result in results:
            _take_result(result, session)
        if (text := text_of(message.get("content"))).startswith(_INTERRUPTED):
            session.interrupted()
        elif not results:
            _take_typed(line, text, session)
    elif line.get("subtype") == "turn_duration":
        session.ended = True


def _take_answer(line: Fields, message: Fields, session: Session) -> None:
    run = session.run
    if line.get("isApiErrorMessage"):
        run.error, session.ended = text_of(message.get("content")) or "API error", True
    elif message.get("model") != _NO_MODEL:
        read_messages({**message, "role": "assistant", "type": None}, run)
        run.about |= {"model": message.get("model"), "ended_at": line.get("timestamp")}
        session.ended = message.get("stop_reason") == "end_turn" and bool(text_of(message.get("content")))
        if session.is_new("usage", name_of(message, "id")):  # each part of a message has a line
            run.count(message.get("usage"))
    else:
        return
    run.about.pop("command", None)


def _take_result(part: Fields, session: Session) -> None:
    """Only its flag makes a result an error: a file that was read may well start with "Error:"."""
    text = re.sub(r"</?tool_use_error>", "", text_of(part.get("content")))
    failed = part.get("is_error") is True
    declined = failed and text.startswith((_DECLINED, _INTERRUPTED))
    session.run.result(text, part.get("tool_use_id"), failed=failed and not declined)
    session.ended = False
    if declined:
        session.interrupted()


def _take_typed(line: Fields, given: str, session: Session) -> None:
    run = session.run
    if given.startswith("<local-command-std") and run.about.get("command"):  # the tool itself has answered
        session.run = Run()
    if fields_of(line, "origin").get("kind") not in (None, "human") or given.startswith(_NOTICE):
        # The reply to a notice is no answer to the person, who has had one.
        run.about["response"] = run.about.get("response") or run.last_said(Role.ASSISTANT)
        return
    text = _OWN_TAGS.sub("", given).strip()
    if command := text.startswith("<command-"):
        text = " ".join(_COMMAND.findall(text))
    fork = fields_of(line, "forkedFrom")  # a copied request keeps its first id, and so is a repeat
    is_other_file = run.about.get("file_session") != line.get("sessionId")
    session.typed(
        text,
        anew=command or bool(run.about.get("command")) or is_other_file,
        id=fork.get("messageUuid") or line.get("uuid"),
        session_id=fork.get("sessionId") or line.get("sessionId"),
        file_session=line.get("sessionId"),
        release=line.get("version"),
        command=command,
        **{key: line.get(key) for key in ("timestamp", "cwd", "gitBranch")},
    )
