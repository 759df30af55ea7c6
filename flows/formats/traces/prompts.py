"""Each call of a model repeats the prompt before it, so only the messages that it adds are read."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any, TypeAlias

from openworld.flows.formats.traces.messages import read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, list_of

EVALUATIONS = ("evaluations", "annotations", "trace.evaluations", "trace.annotations")  # OpenInference's
_NUMBERED = re.compile(
    rf"(gen_ai\.(?:prompt|completion)|llm\.(?:in|out)put_messages|{'|'.join(EVALUATIONS)})\.(\d+)(\..*|)"
)
_KEY_LENGTH = 150
_OPEN_TRACES = 64  # whose last prompts are remembered

_Item: TypeAlias = tuple[str, int]  # a list's name, and a place in it


class Prompt:
    """The last prompt of one trace: as numbered keys or as JSON, as a list of messages, and as a run."""

    def __init__(self) -> None:
        self._items: dict[_Item, tuple[Fields, object]] = {}  # as keys, and nested
        self._json, self._decoded = "", list[object]()
        self._messages: list[object] = []  # that `run` holds
        self.run = Run()
        self.was_read = False  # from the current span

    def numbered_lists(self, attributes: Fields) -> dict[str, list[object]]:
        """Return the lists that are spread over numbered keys, such as `gen_ai.prompt.0.role`."""
        items, lists = defaultdict[_Item, dict[str, object]](dict), dict[str, list[object]]()
        for key, value in attributes.items():
            if len(key) <= _KEY_LENGTH and (place := _place(key)):
                items[place[0]][place[1]] = value
        for item, flat in sorted(items.items()):
            if item not in self._items or self._items[item][0] != flat:
                self._items[item] = flat, _nested(flat)["item"]
            lists.setdefault(item[0], []).append(self._items[item][1])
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
def _place(key: str) -> tuple[_Item, str] | None:
    """Return the item that a numbered key belongs to, and the key's path within it."""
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
