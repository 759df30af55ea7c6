"""Claude Code's session logs, which have a line per message, as one transcript per request that was typed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from openworld.flows.formats.frames import Frame, too_long
from openworld.flows.formats.jsonl import as_bytes, load_json
from openworld.flows.formats.lines import LineFramer
from openworld.flows.formats.traces.runs import only_reacts
from openworld.flows.formats.traces.turns import Role, read_turns
from openworld.flows.formats.traces.values import Fields, fields_of, name_of, objects_of, word_set
from openworld.operators.signals.people import is_frustrated
from openworld.schemas.errors import BadRecordError
from openworld.schemas.signals import RunSignal

# A session may start with these, and some files hold nothing else.
_OWN_TYPES = word_set(
    "file-history-snapshot queue-operation custom-title ai-title last-prompt permission-mode agent-setting"
)
_MESSAGE_START = re.compile(r'\{\s*"parentUuid":\s*(?:null|"[^"]*"),\s*"(?:isSidechain|logicalParentUuid)"')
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
_NO_MODEL = "<synthetic>"  # the tool wrote this answer itself
_ERROR_CHARACTERS = 2_000  # of a tool's output, which may be a whole build log


def is_claude_code(lines: Iterable[str]) -> bool:
    """The last of the lines may be cut off, as one that holds a picture is."""
    for line in lines:
        if _MESSAGE_START.match(line):
            return True
        fields = fields_of(line) if line.startswith("{") else {}
        if fields.get("text") is not None:
            return False
        if fields.keys() >= {"type", "uuid", "sessionId"} and not {"parentUuid", "cwd"}.isdisjoint(fields):
            return True
        if name_of(fields, "type") in _OWN_TYPES or fields.keys() >= {"type", "summary", "leafUuid"}:
            return True
    return False


class _Request:
    """What was typed, and all that followed until the next request."""

    def __init__(self, position: int, line: Fields, text: str, *, command: bool) -> None:
        self.position = position
        self.session = line.get("sessionId")
        self.command = command
        self.answered = self.ended = False
        self.size = 0
        self.messages: list[Fields] = []
        self.fields: dict[str, Any] = {
            **{key: line.get(key) for key in ("uuid", "timestamp", "sessionId", "cwd", "gitBranch")},
            "release": line.get("version"),
            "question": text,
        }
        self.add({"role": "user", "content": text})

    def add(self, message: Fields) -> None:
        self.messages.append(message)
        self.size += len(as_bytes(message))
        self.ended = False

    def note_frustration(self) -> None:
        self.fields["signals"] = [RunSignal.USER_FRUSTRATED]
        self.ended = True

    def take_answer(self, line: Fields, message: Fields) -> None:
        if line.get("isApiErrorMessage"):
            self.fields["error"] = _text(message)[:_ERROR_CHARACTERS] or "API error"
            self.answered = self.ended = True
        elif message.get("model") != _NO_MODEL:
            parts = [part for part in _parts(message) if "thinking" not in str(part.get("type"))]
            self.add({"role": "assistant", "content": parts, "stop_reason": message.get("stop_reason")})
            self.fields |= {"model": message.get("model"), "error": None}
            self.answered, self.ended = True, bool(parts) and message.get("stop_reason") == "end_turn"

    def take_result(self, part: Fields) -> None:
        """Only its flag makes a result an error: a file that was read may well start with "Error:"."""
        text, failed = _text(part), part.get("is_error") is True
        if failed and text.startswith((_DECLINED, _INTERRUPTED)):
            self.note_frustration()
            return
        text = re.sub(r"</?tool_use_error>", "", text[:_ERROR_CHARACTERS]) if failed else ""
        text = re.sub(r"\A(Exit code \d+)\n+", r"\1: ", text)
        self.add(
            {"role": "tool", "tool_call_id": part.get("tool_use_id"), "content": text, "is_error": failed}
        )

    def frames(self) -> list[Frame]:
        """A command such as /clear, which no model answers, is no request."""
        if self.command and not self.answered:
            return []
        return [Frame(self.position, as_bytes(self.fields | {"messages": self.messages}))]


class RequestFramer:
    """A frame has the position of its request's line."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lines = LineFramer(limit, too_long("line", limit, "document_bytes"))
        self._request: _Request | None = None
        self._broken: list[Frame] = []  # lines within the open request. They follow it, so positions rise

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        for line in self._lines.feed(chunk):
            yield from self._take(line)

    def leftover(self) -> Iterator[Frame]:
        for line in self._lines.leftover():
            yield from self._take(line)
        yield from self._close()

    def answered(self) -> list[Frame]:
        """Return the open request if the agent has ended its turn. Later lines may still add to it."""
        return self._request.frames() if self._request and self._request.ended else []

    def _close(self) -> list[Frame]:
        frames = [*(self._request.frames() if self._request else ()), *self._broken]
        self._request, self._broken = None, []
        return frames

    def _take(self, frame: Frame) -> Iterator[Frame]:
        try:
            line = None if frame.fault else load_json(frame.content.decode(errors="replace"))
        except BadRecordError:
            line = None
        if isinstance(line, dict) and "type" in line:
            yield from self._take_line(frame.position, line)
        elif self._request:  # the parser says what is wrong with it
            self._broken.append(frame)
            self._request.size += len(frame.content)
        else:
            yield frame
        if self._request and self._request.size > self._limit:
            fault = too_long("request's run", self._limit, "document_bytes")
            yield Frame(self._request.position, as_bytes(self._request.fields), fault)
            self._request = None
            yield from self._close()

    def _take_line(self, position: int, line: Fields) -> Iterator[Frame]:
        if any(line.get(flag) for flag in _NOT_THE_PERSON):
            return
        kind, message = line["type"], fields_of(line.get("message"))
        attachment = fields_of(line.get("attachment"))
        if attachment.get("type") == "queued_command" and attachment.get("commandMode") in (None, "prompt"):
            kind, message = "user", {"content": attachment.get("prompt")}  # typed while the agent worked
        results = [part for part in _parts(message) if part.get("type") == "tool_result"]
        request = self._request
        if kind == "user" and not results:
            yield from self._take_typed(position, line, _text(message))
        elif request is None:
            return
        elif kind == "assistant":
            request.take_answer(line, message)
        elif kind == "user":
            for result in results:
                request.take_result(result)
            if _text(message).startswith(_INTERRUPTED):
                request.note_frustration()
        elif line.get("subtype") == "turn_duration":
            request.ended = True

    def _take_typed(self, position: int, line: Fields, given: str) -> Iterator[Frame]:
        request = self._request if self._request and self._request.session == line.get("sessionId") else None
        if request and request.command and not request.answered:
            request = None
            if given.startswith("<local-command-std"):  # the tool itself has answered
                yield from self._close()
        if given.startswith(_INTERRUPTED):
            if request:
                request.note_frustration()
            return
        origin = fields_of(line.get("origin")).get("kind")
        if origin not in (None, "human") or given.startswith("<task-notification>"):
            return
        text = _OWN_TAGS.sub("", given).strip()
        if command := text.startswith("<command-"):
            text = " ".join(_COMMAND.findall(text)).strip()
        if not any(turn.role is Role.USER for turn in read_turns({"role": "user", "content": text})):
            return
        if request and not command and only_reacts(text):
            request.add({"role": "user", "content": text})
        else:
            if request and is_frustrated(text):
                request.note_frustration()
            yield from self._close()
            self._request = _Request(position, line, text, command=command)


def _parts(message: Fields) -> list[Fields]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects_of(content)


def _text(message: Fields) -> str:
    return "\n".join(text for part in _parts(message) if isinstance(text := part.get("text"), str)).strip()
