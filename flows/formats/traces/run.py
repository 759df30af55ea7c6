"""What every reader of a transcript yields: a run's turns and steps, and what the log says beside them."""

from typing import Any

from msgspec.structs import replace

from openworld.flows.formats.runs import arguments_text
from openworld.flows.formats.traces.content import WITHHELD, text_of, typed_text
from openworld.flows.formats.traces.results import read_result
from openworld.flows.formats.traces.values import fields_of, first, short_name
from openworld.operators.signals.conversation import follows_up
from openworld.operators.signals.people import is_frustrated
from openworld.schemas.outcome import MAX_STEPS, Role, Step, Turn
from openworld.schemas.signals import RunSignal

_REMEMBERED_KEYS = 100_000
_TOKEN_PARTS = """input_tokens output_tokens cache_read_input_tokens cache_creation_input_tokens prompt_tokens
    completion_tokens total_prompt_tokens total_completion_tokens input output total_input_tokens
    total_output_tokens tokens_sent tokens_received reasoning read write""".split()  # noqa: SIM905


class Run:
    """`about` holds the id, time, model, verdict and the like, by the names that `to_outcome` reads."""

    def __init__(self, /, **about: Any) -> None:
        self.about = about
        self.turns: list[Turn] = []
        self.steps: list[Step] = []
        self.tokens = 0
        self.agent: str | None = None  # the name of the agent that makes the next calls
        self.error: str | None = None  # an API's error, until the agent speaks or calls again
        self.stop_reasons: list[str] = []
        self.stop_reason: str | None = None  # of the model's last message, if nothing came after it
        self.answered: list[int] = []  # the steps whose results are the last thing to have come
        self.working = False  # a result has come since the person last spoke
        self._waiting: dict[int, str | None] = {}  # the ids of calls with no result yet, by their steps

    def user(self, content: object) -> None:
        if text := typed_text(text_of(content)):
            self._say(Role.USER, text)
            self.working = False

    def assistant(self, content: object, *, keep_empty: bool = False) -> None:
        if (text := text_of(content)) != WITHHELD and (text or keep_empty):
            self._say(Role.ASSISTANT, text)
            self.error = None

    def stop(self, reason: str | None) -> None:
        if reason:
            self.stop_reason = reason
            self.stop_reasons.append(reason)

    def call(self, tool: object, arguments: object = None, id_: object = None) -> None:
        if name := short_name(tool):
            has_spoken = self.turns and self.turns[-1].steps_before == len(self.steps)
            if self.answered or has_spoken:  # a new round, so earlier calls with no id get no result
                self._waiting = {place: each for place, each in self._waiting.items() if each}
            self._waiting[len(self.steps)] = short_name(id_)
            self._add(Step(name, arguments_text(arguments), agent=self.agent))
            self.error, self.stop_reason, self.answered = None, None, []

    def result(self, content: object, id_: object = None, tool: object = None, **flags: Any) -> None:
        """Give a call its result. `flags` are `failed`, `code` and `error`, as for `read_result`."""
        place = self._place_of(short_name(id_), short_name(tool))
        step = Step(short_name(tool), agent=self.agent) if place is None else self.steps[place]
        text, error = read_result(content, step.arguments, **flags)
        if place is None and (error or step.tool):
            place = len(self.steps)
            self._add(step)
        if place is not None:
            self._waiting.pop(place, None)
            self.steps[place] = replace(step, error=error, result=text)
            self.answered.append(place)
        self.stop_reason, self.working = None, True

    def count(self, usage: object) -> None:
        """Add the tokens of one call of a model, or of all."""
        given = fields_of(usage)
        total = first(given, "total_tokens", "totalTokens", "totalTokenCount", "total_token_count", "total")
        parts = [total] if total else map(given.get, _TOKEN_PARTS)
        self.tokens += sum(part for part in parts if type(part) is int)

    def last_said(self, role: Role) -> str | None:
        """Return the last turn, if it is this speaker's and no step has come since."""
        last = self.turns[-1] if self.turns else None
        return last.text if last and (last.role, last.steps_before) == (role, len(self.steps)) else None

    def note(self, signal: RunSignal) -> None:
        self.about["signals"] = [signal]

    def _say(self, role: Role, text: str) -> None:
        self.turns.append(Turn(role, text, len(self.steps)))
        self.stop_reason, self.answered = None, []

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        if len(self.steps) > MAX_STEPS:  # the middle of a long run is not stored
            middle = -MAX_STEPS // 2 - 1
            self.steps[middle] = replace(self.steps[middle], result=None)
            self._waiting.pop(len(self.steps) - MAX_STEPS - 1, None)

    def _place_of(self, id_: str | None, tool: str | None) -> int | None:
        """A result names its call by id or by tool. Otherwise results come in the calls' order."""
        for place, call in self._waiting.items():
            if call == id_ if call and id_ else tool in (None, self.steps[place].tool):
                return place
        return None


class Session:
    """A coding agent's session, as one run for each request that a person typed."""

    def __init__(self, **about: Any) -> None:
        self.about = about  # the fields that each new run starts with
        self.run = Run()  # events before the first request go here, and are dropped
        self.runs: list[Run] = []
        self.requests = 0
        self.ended = False  # the agent has ended its turn
        self._seen: set[object] = set()

    def typed(self, content: object, *, anew: bool = False, **about: Any) -> None:
        """A turn that only reacts belongs to the request before it, unless it starts `anew`."""
        if not (text := typed_text(text_of(content))):
            return
        if anew or not self.run.about.get("question") or not follows_up(text):
            if is_frustrated(text):
                self.run.note(RunSignal.USER_FRUSTRATED)
            self.requests += 1
            self.run = Run(**{"id": f"{self.about.get('session_id')}:{self.requests}", **self.about, **about})
            self.run.about["question"] = text
            self.runs.append(self.run)
        self.run.about.pop("response", None)
        self.run.user(text)
        self.ended = False

    def interrupted(self) -> None:
        self.run.note(RunSignal.USER_FRUSTRATED)
        self.ended = True

    def is_new(self, *key: str | None) -> bool:
        """Logs write some things twice. What has no id is new."""
        if len(self._seen) > _REMEMBERED_KEYS:
            self._seen.clear()
        known = all(key) and key in self._seen
        self._seen.add(key)
        return not known
