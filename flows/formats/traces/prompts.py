"""Each call of a model repeats the prompt before it, so only the messages that it adds are read."""

import re
from functools import lru_cache
from typing import Any

from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, list_of

EVALUATIONS = ("evaluations", "annotations", "trace.evaluations", "trace.annotations")  # OpenInference's
_NUMBERED = re.compile(
    rf"(gen_ai\.(?:prompt|completion)|llm\.(?:in|out)put_messages|{'|'.join(EVALUATIONS)})\.(\d+)(\..*|)"
)
_KEY_LENGTH = 150
_OPEN_TRACES = 64  # whose last prompts are remembered


class Prompt:
    """The last prompt of one trace, in each of the forms that it takes on the way to a run."""

    def __init__(self) -> None:
        self.run = Run()
        self.was_read = False  # from the span in hand
        self._messages: list[object] = []  # that `run` holds
        self._json, self._decoded = "", list[object]()
        self._items: dict[tuple[str, int], tuple[Fields, object]] = {}  # each as flat keys, and nested

    def lists(self, attributes: Fields) -> dict[str, list[object]]:
        """Return the lists that are spread over numbered keys, such as `gen_ai.prompt.0.role`."""
        items: dict[tuple[str, int], dict[str, object]] = {}
        for key, value in attributes.items():
            if len(key) <= _KEY_LENGTH and (place := _place(key)):
                items.setdefault(place[0], {})[place[1]] = value
        lists: dict[str, list[object]] = {}
        for item, flat in sorted(items.items()):
            if (known := self._items.get(item)) is None or known[0] != flat:
                known = self._items[item] = flat, _nested(flat)["item"]
            lists.setdefault(item[0], []).append(known[1])
        return lists

    def decoded(self, given: object) -> object:
        """Return a list of messages that is written as JSON. Any other value is returned as it is."""
        if not (isinstance(given, str) and given.startswith("[{") and given.endswith("]")):
            return given
        extends = self._decoded and given.startswith(f"{self._json[:-1]},")
        added = list_of(f"[{given[len(self._json) :]}") if extends else None
        self._json, self._decoded = given, self._decoded + added if added else list_of(given)
        return self._decoded or given

    def read(self, given: object) -> Run:
        messages, known = given if isinstance(given, list) else [given], self._messages
        extends = messages[: len(known)] == known
        self.run = read_messages(messages[len(known) :], self.run) if extends else read_messages(messages)
        self._messages, self.was_read = messages, True
        return self.run


def prompt_of(trace_id: str | None, recent: dict[str | None, Prompt]) -> Prompt:
    prompt = recent[trace_id] = recent.pop(trace_id) if trace_id in recent else Prompt()
    if len(recent) > _OPEN_TRACES:
        del recent[next(iter(recent))]
    prompt.was_read = False
    return prompt


@lru_cache(maxsize=4_096)
def _place(key: str) -> tuple[tuple[str, int], str] | None:
    found = _NUMBERED.fullmatch(key)
    return ((found[1], int(found[2])), f"item{found[3]}") if found else None


def _nested(flat: Fields) -> Any:
    tree: dict[str, object] = {}
    branches: dict[str, dict[str, object]] = {}
    for path, value in flat.items():
        name, dot, rest = path.partition(".")
        if dot:
            branches.setdefault(name, {})[rest] = value
        else:
            tree[name] = value
    for name, branch in branches.items():
        tree[name] = _nested(branch)
    return [tree[key] for key in sorted(tree, key=int)] if all(map(str.isdecimal, tree)) else tree
