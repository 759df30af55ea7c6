"""A coding agent's log, which has a record for each event, as one transcript for each request."""

import re
from collections.abc import Iterator
from itertools import islice

import msgspec

from openworld.flows.formats.documents import DocumentFramer
from openworld.flows.formats.frames import Frame, Frames, too_long
from openworld.flows.formats.jsonl import as_bytes, object_in
from openworld.flows.formats.traces.documents import SESSIONS
from openworld.flows.formats.traces.run import Run, Session
from openworld.schemas.errors import BadRecordError

_FIRST_EVENTS = 10  # among which a log has one of a kind that is known here
_FIRST_BYTES = 300
_FIRST_KEYS = re.compile(rb'"(\w+)":\s*"?([\w-]*)')


def session_format(head: bytes) -> str | None:
    """The head may end within an event, as one that holds a picture does. Its first keys then tell."""
    try:
        framer = DocumentFramer(len(head) + 1)
        events = [object_in(frame.content) for frame in islice(framer.feed(head), _FIRST_EVENTS)]
    except BadRecordError:
        return None
    if (cut := head[head.rfind(b"\n") + 1 :][:_FIRST_BYTES]).startswith(b'{"'):
        events.append({key.decode(): value.decode() for key, value in _FIRST_KEYS.findall(cut)})
    for event in events:
        if event.get("text") is not None and "parentUuid" not in event:
            return None
        if name := next((name for name, reader in SESSIONS.items() if reader.starts(event)), None):
            return name
    return None


class SessionFramer:
    """A frame has the position of its request's event."""

    def __init__(self, format: str, limit: int) -> None:
        self._reader, self._session, self._limit = SESSIONS[format], Session(), limit
        self._position = self._size = 0
        self._broken: list[Frame] = []  # within the open request. They follow it, so that positions rise

    def frames(self, events: Frames) -> Frames:
        for event in events:
            yield from self._take(event) if event else [None]
        yield from self._close(len(self._session.runs))

    def answered(self) -> list[Frame]:
        """Return the open request if the agent has ended its turn. Later events may still add to it."""
        return [frame for run in self._session.runs for frame in self._frames(run) if self._session.ended]

    def _take(self, frame: Frame) -> Iterator[Frame]:
        session = self._session
        run, held = session.run, (len(session.run.turns), len(session.run.steps))
        if event := {} if frame.fault else object_in(frame.content):
            self._reader.take(event, session)
        else:  # the parser says what is wrong with it
            self._broken.append(frame)
        if session.run is not run or not session.runs:
            yield from self._close(len(session.runs) - (session.run in session.runs), frame.position)
        elif not event or held != (len(run.turns), len(run.steps)):  # results are bounded already
            self._size += len(frame.content)
        if self._size > self._limit:
            yield Frame(self._position, as_bytes(run.about), too_long("request's run", self._limit))
            session.runs.clear()
            yield from self._close(0)
        if not session.runs:
            session.run = Run()

    def _close(self, count: int, next_position: int = 0) -> Iterator[Frame]:
        for _ in range(count):
            yield from self._frames(self._session.runs.pop(0))
            self._position += 1  # one event may hold several requests
        yield from self._broken
        self._position, self._size, self._broken = max(self._position, next_position), 0, []

    def _frames(self, run: Run) -> list[Frame]:
        """A command such as /clear, which no model answers, is no request."""
        if run.about.get("command"):
            return []
        parts = {name: getattr(run, name) for name in ("turns", "steps", "tokens", "error", "stop_reason")}
        return [Frame(self._position, as_bytes(run.about | msgspec.to_builtins(parts)))]
