"""Finding what the person wanted, in a conversation or in a step's input."""

from collections.abc import Sequence

from openworld.flows.formats.text import valid_text
from openworld.flows.formats.traces.printed import printed_messages
from openworld.flows.formats.traces.turns import Role, Turn, is_conversation, read_turns
from openworld.flows.formats.traces.values import Fields, decoded, without_placeholders
from openworld.operators.signals import people, wording
from openworld.schemas.outcome import Correction
from openworld.schemas.records import Witness

# The names that programs give to the request, likeliest first, in lower case and with no underscores.
REQUEST_KEYS = (
    *("question", "query", "userinput", "userquery", "usermessage", "userprompt", "querystr", "input"),
    *("messages", "message", "newmessage", "prompt", "request", "task", "instruction", "utterance"),
    *("text", "content", "contents", "parts", "inputs", "inputvalue", "q", "kwargs", "args", "body"),
)
_DEPTH = 6  # of JSON wrapping
_REQUEST_CHARACTERS = 16_000  # far more than a model embeds. A trace's text waits in state
_PHRASE_WORDS = 3  # a nameless argument with fewer is a parameter, such as a topic or an id
_FOLLOW_UPS = 3  # turns after a vague opening in which the request itself is looked for


def opening_request(turns: Sequence[Turn]) -> str | None:
    """Return the request that a whole conversation is about."""
    said = [turn.text for turn in turns if turn.role is Role.USER and turn.text]
    requests = (text for text in said if wording.carries_request(text))
    request = next(requests, None)
    if request is None:
        return said[0] if said else None
    if wording.is_vague(request):
        for _, later in zip(range(_FOLLOW_UPS), requests, strict=False):
            if wording.asks(later) and not wording.corrects(later):
                return f"{request}\n{later}"
    return request


def current_request(turns: Sequence[Turn]) -> str | None:
    """Return the request that one trace serves. Its model also sees the session's earlier requests."""
    request: list[str] = []
    latest = None
    questioned = False
    for turn in turns:
        if turn.role is Role.ASSISTANT and turn.text:
            questioned = wording.wants_detail(turn.text)
        elif turn.role is Role.USER and turn.text:
            latest = turn.text
            if wording.carries_request(latest) and not (request and people.only_reacts(latest)):
                continues = wording.corrects(latest) or (questioned and not wording.asks(latest))
                request = [*request[:1], latest] if continues else [latest]
    return "\n".join(request) or latest


def find_correction(turns: Sequence[Turn]) -> Correction | None:
    """Return the first time that the person said an answer was wrong and got another."""
    spoken = [turn for turn in turns if turn.text and turn.role in (Role.USER, Role.ASSISTANT)]
    for index in range(1, len(spoken) - 1):
        before, turn, after = spoken[index - 1 : index + 2]
        if (before.role, turn.role, after.role) != (Role.ASSISTANT, Role.USER, Role.ASSISTANT):
            continue
        if wording.redirects(turn.text, questioned=wording.wants_detail(before.text)):
            end = next((i for i in range(index + 1, len(spoken)) if spoken[i].role is Role.USER), len(spoken))
            reply = spoken[end].text if end < len(spoken) else ""
            accepted = False if wording.corrects(reply) else wording.accepts(reply) or None
            return Correction(turn.text, spoken[end - 1].text, accepted)
    return None


def latest_turn(
    turns: Sequence[Turn], *, is_prompt: bool
) -> tuple[str | None, Correction | None, str | None]:
    """Return what the person has just said, any correction that it accepts, and the request corrected."""
    said = [place for place, turn in enumerate(turns) if turn.role is Role.USER and turn.text]
    # An agent's span may hold all its messages. A model's prompt that goes on is in the middle of the work.
    if not said or (is_prompt and any(turn.role is Role.TOOL for turn in turns[said[-1] :])):
        return None, None, None
    turns = turns[: said[-1] + 1]
    arc = find_correction(turns[said[-3] :]) if len(said) > 2 and wording.accepts(turns[-1].text) else None
    request = current_request(turns[: said[-2]]) if arc and wording.only_thanks(turns[-1].text) else None
    return turns[-1].text[:_REQUEST_CHARACTERS], arc if request else None, request


def witnessed(given: object, witness: Witness, heard: list[Turn] | None = None) -> tuple[str | None, Witness]:
    """Return the request in a step's input, and how far to believe it. `heard` gets its turns."""
    text, named = _unwrap(given, _DEPTH, [] if heard is None else heard)
    text = valid_text((without_placeholders(text) or "")[:_REQUEST_CHARACTERS])
    if not text:
        return None, Witness.STEP
    if not wording.carries_request(text):
        return text, Witness.GREETING
    return text, witness if named or len(text.split()) >= _PHRASE_WORDS else max(witness, Witness.STEP)


def unwrapped(given: object) -> object:
    """Return the request in a value such as {"question": "..."}. Any other is returned as it is."""
    if not isinstance(decoded(given), dict):
        return given
    text, named = _unwrap(given, _DEPTH, [])
    return valid_text(text) if text and named else given


def _unwrap(given: object, depth: int, heard: list[Turn]) -> tuple[str | None, bool]:
    """Return the text, and whether its place says that it is the request."""
    value = decoded(given)
    if isinstance(value, str):
        if messages := printed_messages(value):
            heard[:] = read_turns(messages)
            return current_request(heard), True
        cut_short = value.startswith(('{"', '[{"')) and '":' in value[:80]  # by an attribute's length limit
        return None if cut_short else without_placeholders(value), True
    if depth == 0:
        return None, False
    if is_conversation(value if isinstance(value, list) else [value]):
        heard[:] = read_turns(value)
        return current_request(heard), True
    if isinstance(value, dict):
        return _unwrap_fields(value, depth - 1, heard)
    if isinstance(value, list):
        found = (_unwrap(item, depth - 1, []) for item in value)
        return max(((text, False) for text, _ in found if text), key=_words, default=(None, False))
    return (given, True) if isinstance(given, str) else (None, False)


def _unwrap_fields(fields: Fields, depth: int, heard: list[Turn]) -> tuple[str | None, bool]:
    named = {str(key).lower().replace("_", ""): value for key, value in fields.items()}
    for key in REQUEST_KEYS:
        if key in named and (found := _unwrap(named.pop(key), depth, heard))[0]:
            return found
    others = [value for key, value in named.items() if not key.startswith(("system", "instructions"))]
    return (_unwrap(others[0], depth, heard)[0], False) if len(others) == 1 else (None, False)


def _words(found: tuple[str | None, bool]) -> int:
    return len((found[0] or "").split())
