"""Each call of a model repeats the prompt before it, so only the messages that it adds are read."""

from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import list_of

_OPEN_TRACES = 64  # whose last prompts are remembered


class Prompt:
    """One span's prompt. `last` has the one before in each trace: as JSON, as messages and as a run."""

    def __init__(self, last: dict[str, tuple[str, list[object], Run]], trace_id: str) -> None:
        self._last, self._trace_id, self._text = last, trace_id, ""
        self._messages: list[object] = []  # that `_text` holds
        self.run = Run()

    def decoded(self, given: object) -> object:
        """Return a list of messages that is written as JSON. Any other value is returned as it is."""
        text, known, _ = self._last.get(self._trace_id, ("", [], None))
        self._text = (
            given if isinstance(given, str) and given.startswith("[{") and given.endswith("]") else ""
        )
        extends = text and self._text.startswith(f"{text[:-1]},")
        added = list_of(f"[{self._text[len(text) :]}") if extends else None
        self._messages = known + added if added else list_of(self._text)
        return self._messages or given

    def read(self, given: object) -> Run:
        messages = given if isinstance(given, list) else [given]
        _, known, run = self._last.pop(self._trace_id, ("", [], None))
        extends = run is not None and messages[: len(known)] == known
        self.run = read_messages(messages[len(known) :], run) if extends else read_messages(messages)
        self._last[self._trace_id] = self._text if given is self._messages else "", messages, self.run
        if len(self._last) > _OPEN_TRACES:
            del self._last[next(iter(self._last))]
        return self.run
