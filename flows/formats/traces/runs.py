"""What the agent did and answered, and with which model, in a conversation or in a step's output."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from openworld.flows.formats.runs import read_attributes
from openworld.flows.formats.text import valid_text
from openworld.flows.formats.traces.turns import Call, Role, Turn, is_conversation, read_turns
from openworld.flows.formats.traces.values import WITHHELD, Fields, decoded, first
from openworld.operators.signals import people, wording
from openworld.operators.signals.answers import offers_human, read_answer, stop_signals
from openworld.operators.signals.people import is_frustrated, wording_of
from openworld.schemas.config import Config
from openworld.schemas.outcome import Step
from openworld.schemas.signals import Answer, RunSignal

# The names that programs give to the answer, likeliest first.
_ANSWER_KEYS = (
    *("answer", "final_answer", "final_output", "final_result", "response", "output", "outputs", "result"),
    *("messages", "choices", "message", "content", "text", "completion"),
)
# The model that was asked for comes before the one that answered. A failed call names only the first,
# and where the two are spelt differently, one spelling would seem to fail every time.
_ATTRIBUTE_KEYS = {
    "model": (
        *("gen_ai.request.model", "llm.model_name", "ai.model.id", "langfuse.observation.model.name"),
        *("model", "model_name", "gen_ai.response.model"),
    ),
    "provider": (
        *("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider"),
        "provider",
    ),
    "prompt": (
        *("gen_ai.prompt.version", "llm.prompt_template.version", "langfuse.observation.prompt.version"),
        *("prompt_version", "promptVersion"),
    ),
}
_PROMPT_NAMES = ("gen_ai.prompt.name", "langfuse.observation.prompt.name", "prompt_name", "promptName")
_DEPTH = 4  # of JSON wrapping


def steps_of(turns: Sequence[Turn]) -> tuple[Step, ...]:
    """Return each call with the error of its result."""
    steps: list[Step] = []
    waiting: dict[int, Call] = {}  # the last calls that were made together, by their places among the steps
    calling = False
    for turn in turns:
        if turn.calls:
            waiting = waiting if calling else {}
            waiting.update(enumerate(turn.calls, len(steps)))
            steps += (Step(call.tool, call.arguments) for call in turn.calls)
        elif turn.role is Role.TOOL:
            if (place := _answered(waiting, turn)) is not None:
                del waiting[place]
                steps[place] = replace(steps[place], error=turn.error, result=turn.result)
            elif turn.error:
                steps.append(Step(turn.tool, error=turn.error))
        calling = bool(turn.calls)
    return tuple(steps)


def last_answer(turns: Sequence[Turn]) -> str | None:
    answers = (turn.text for turn in reversed(turns) if turn.role is Role.ASSISTANT)
    ending = list(takewhile(lambda turn: turn.role is Role.ASSISTANT, reversed(turns)))
    if ending and ending[0].silent and not any(turn.text or turn.calls for turn in ending):
        return ""
    return next((text for text in answers if text and text != WITHHELD), None)


def judged_answer(turns: Sequence[Turn], response: str | None) -> Answer | None:
    """Return the answer to judge a conversation by, which is not its closing "You're welcome"."""
    said = [place for place, turn in enumerate(turns) if turn.role is Role.USER and turn.text]
    closing = list(takewhile(lambda place: wording.only_thanks(turns[place].text), reversed(said)))
    answer = read_answer((last_answer(turns[: closing[-1]]) if closing else None) or response)
    discussed = bool(said) and all(turn.role is not Role.TOOL for turn in turns[said[-1] :])
    return answer and replace(answer, discussed=discussed and len(said) > 1)


def conversation_signals(turns: Sequence[Turn]) -> set[RunSignal]:
    """Return what a whole conversation shows, beyond its answer and its steps."""
    signals = stop_signals(turns[-1].finish_reason if turns else None)
    said: str | None = None
    request: str | None = None
    for turn in turns:
        if turn.role is Role.ASSISTANT and turn.text:
            said = turn.text
        elif turn.role is Role.USER and turn.text:
            before, request = request, wording_of(turn.text)
            if said and (
                (request and request == before) or is_frustrated(turn.text, offered=offers_human(said))
            ):
                signals.add(RunSignal.USER_FRUSTRATED)
    return signals


def only_reacts(text: str) -> bool:
    """Whether the turn agrees, thanks, corrects or complains, and so is about the request before it."""
    return wording.corrects(text) or people.only_reacts(text)


def answer_in(output: object, depth: int = _DEPTH) -> str | None:
    """Return the answer in an output that is text, messages, or an object such as {"answer": "..."}."""
    value = decoded(output)
    if isinstance(value, str):
        return None if value == WITHHELD else valid_text(value.strip()) or None
    if is_conversation(value if isinstance(value, list) else [value]):
        return last_answer(read_turns(value))
    if isinstance(value, dict) and depth:
        return next(filter(None, (answer_in(value.get(key), depth - 1) for key in _ANSWER_KEYS)), None)
    return None


def attributes_of(fields: Fields, config: Config, *, usual: bool = True) -> dict[str, str] | None:
    """Return the attributes that `input.attributes` names and, if `usual`, the model, provider and prompt."""
    found = {name: first(fields, *keys) for name, keys in _ATTRIBUTE_KEYS.items() if usual}
    if usual and isinstance(name := first(fields, *_PROMPT_NAMES), str):
        found["prompt"] = name if found["prompt"] is None else f"{name}:{found['prompt']}"
    return read_attributes(found | {key: fields[key] for key in config.input.attributes if key in fields})


def _answered(waiting: dict[int, Call], result: Turn) -> int | None:
    """A result names its call by id or by tool. Where it does neither, results come in the calls' order."""
    fitting = (
        place
        for place, call in waiting.items()
        if (call.id == result.call_id if call.id and result.call_id else result.tool in (None, call.tool))
    )
    return next(fitting, None)
