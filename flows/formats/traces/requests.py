"""Finding what the person wanted in a step's input, and what the agent answered in its output."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress

from openworld.flows.formats.encodings import valid_text
from openworld.flows.formats.traces.calls import joined_stream
from openworld.flows.formats.traces.content import WITHHELD, without_placeholders
from openworld.flows.formats.traces.messages import is_conversation, read_messages
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, decoded
from openworld.operators.signals import people
from openworld.operators.signals.conversation import current_request, last_answer
from openworld.schemas.records import Witness

# The names that programs give to the request, likeliest first, in lower case and with no underscores.
REQUEST_KEYS = (
    *("question", "query", "userinput", "userquery", "usermessage", "userprompt", "querystr", "input"),
    *("messages", "message", "newmessage", "prompt", "request", "task", "instruction", "utterance"),
    *("text", "content", "contents", "parts", "inputs", "inputvalue", "q", "kwargs", "args", "body"),
)
_DEPTH = 6  # of JSON wrapping
REQUEST_CHARACTERS = 16_000  # far more than a model embeds. A trace's text waits in state
_PHRASE_WORDS = 3  # a nameless argument with fewer is a parameter, such as a topic or an id
# The names that programs give to the answer, likeliest first.
_ANSWER_KEYS = (
    *("answer", "final_answer", "final_output", "final_result", "response", "output", "outputs", "result"),
    *("messages", "choices", "candidates", "message", "content", "text", "completion"),
)

_Read = Callable[[object], Run]
_SPEAKER = re.compile(r"^(system|developer|user|human|assistant|ai|tool): ", re.IGNORECASE | re.MULTILINE)
_STRING = r"""('(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""
_LANGCHAIN = re.compile(rf"\b(Human|AI|System)Message\(content={_STRING}")
_LANGCHAIN_OPENS = re.compile(r"(?:\{'\w+': )?\[?(?:Human|AI|System)Message\(")
_NAMELESS = re.compile(rf"content={_STRING} additional_kwargs=")


def request_in(given: object, witness: Witness, read: _Read = read_messages) -> tuple[str | None, Witness]:
    """Return the request in a step's input, and how reliable it is. `read` reads its messages."""
    text, named = _unwrap(given, _DEPTH, read)
    text = (without_placeholders(text) or "")[:REQUEST_CHARACTERS]
    if not text:
        return None, Witness.STEP
    if not people.carries_request(text):
        return text, Witness.GREETING
    return text, witness if named or len(text.split()) >= _PHRASE_WORDS else max(witness, Witness.STEP)


def unwrapped(given: object) -> object:
    """Return the request in a value such as {"question": "..."}. Any other is returned as it is."""
    if not isinstance(decoded(given), dict):
        return given
    text, named = _unwrap(given, _DEPTH, read_messages)
    return text if text and named else given


def answer_in(output: object, depth: int = _DEPTH) -> str | None:
    """Return the answer in an output that is text, messages, or an object such as {"answer": "..."}."""
    value = joined_stream(output) or decoded(output)
    if isinstance(value, str):
        return None if value == WITHHELD else value.strip() or None
    if is_conversation(value if isinstance(value, list) else [value]):
        run = read_messages(value)
        return last_answer(run.turns, len(run.steps))
    if isinstance(value, dict) and depth:
        return next(filter(None, (answer_in(value.get(key), depth - 1) for key in _ANSWER_KEYS)), None)
    return None


def _unwrap(given: object, depth: int, read: _Read) -> tuple[str | None, bool]:
    """Return the text, and whether its key or its role marks it as the request."""
    value = decoded(given)
    if isinstance(value, str):
        if messages := _printed_messages(value):
            return current_request(read(messages).turns), True
        cut_short = value.startswith(('{"', '[{"')) and '":' in value[:80]  # by an attribute's length limit
        return None if cut_short else without_placeholders(value), True
    if depth == 0:
        return None, False
    if is_conversation(value if isinstance(value, list) else [value]):
        return current_request(read(value).turns), True
    if isinstance(value, dict):
        return _unwrap_fields(value, depth - 1, read)
    if isinstance(value, list):
        texts = filter(None, (_unwrap(item, depth - 1, read_messages)[0] for item in value))
        return max(texts, key=lambda text: len(text.split()), default=None), False
    return (given, True) if isinstance(given, str) else (None, False)


def _unwrap_fields(fields: Fields, depth: int, read: _Read) -> tuple[str | None, bool]:
    named = {str(key).lower().replace("_", ""): value for key, value in fields.items()}
    for key in REQUEST_KEYS:
        if key in named and (found := _unwrap(named.pop(key), depth, read))[0]:
            return found
    others = [value for key, value in named.items() if not key.startswith(("system", "instructions"))]
    return (_unwrap(others[0], depth, read)[0], False) if len(others) == 1 else (None, False)


def _printed_messages(text: str) -> list[Fields]:
    """Some instrumentations print "system: ...\\nuser: ..." or LangChain's messages into one string."""
    if _SPEAKER.match(text):
        _, *pieces = _SPEAKER.split(text)
        said = list(zip(pieces[::2], pieces[1::2], strict=True))
    elif _LANGCHAIN_OPENS.match(text):
        said = [(role, _unquoted(content)) for role, content in _LANGCHAIN.findall(text)]
    else:
        said = [("user", _unquoted(found[1]))] if (found := _NAMELESS.match(text)) else []
    # "System: Windows 11" opens a person's report, and is no prompt unless a user speaks after it.
    if not any(role.lower() in ("user", "human") for role, _ in said):
        return []
    return [{"role": role, "content": content} for role, content in said]


def _unquoted(literal: str) -> str:
    with suppress(ValueError, SyntaxError):
        return valid_text(str(ast.literal_eval(literal)))
    return literal[1:-1]
