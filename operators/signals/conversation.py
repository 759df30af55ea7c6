"""What a run's turns show: the request, the answer, a correction, and how the person took it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, takewhile

from msgspec.structs import replace

from openworld.operators.signals import people
from openworld.operators.signals.answers import offers_human, read_answer
from openworld.schemas.outcome import Correction, Role, Turn
from openworld.schemas.signals import Answer

_FOLLOW_UPS = 3  # turns after a vague opening in which the request itself is looked for


def opening_request(turns: Sequence[Turn]) -> str | None:
    """Return the request that a whole conversation is about."""
    said = [turn.text for turn in turns if turn.role is Role.USER]
    requests = (text for text in said if people.carries_request(text))
    if (request := next(requests, None)) is None:
        return said[0] if said else None
    for later in islice(requests, _FOLLOW_UPS if people.is_vague(request) else 0):
        if people.asks(later) and not people.corrects(later):
            return f"{request}\n{later}"
    return request


def current_request(turns: Sequence[Turn]) -> str | None:
    """Return the request that one trace serves. Its model also sees the session's earlier requests."""
    request: list[str] = []
    latest, answer = None, ""
    for turn in turns:
        if turn.role is Role.ASSISTANT:
            answer = turn.text or answer
            continue
        latest = turn.text
        carries, reacts, corrects, asks = _intent(latest[: people.LOOKED_AT + 1])
        if carries and not (request and reacts):
            continues = corrects or (not asks and people.wants_detail(answer))
            request = [*request[:1], latest] if continues else [latest]
    return "\n".join(request) or latest


@lru_cache(maxsize=1024)  # each call of a model repeats the turns before it
def _intent(text: str) -> tuple[bool, bool, bool, bool]:
    return people.carries_request(text), people.only_reacts(text), people.corrects(text), people.asks(text)


def follows_up(text: str) -> bool:
    """Whether the turn agrees, thanks, corrects or complains, and so is about the request before it."""
    return people.corrects(text) or people.only_reacts(text)


def last_answer(turns: Sequence[Turn], step_count: int) -> str | None:
    """An answer is empty only if the agent said nothing at all after its last step."""
    ending = list(takewhile(lambda t: t.role is Role.ASSISTANT and t.steps_before >= step_count, turns[::-1]))
    if ending and not any(turn.text for turn in ending):
        return ""
    return next((turn.text for turn in reversed(turns) if turn.role is Role.ASSISTANT and turn.text), None)


def judged_answer(turns: Sequence[Turn], step_count: int, response: str | None) -> Answer | None:
    """Return the answer to judge a run by, which is not its closing "You're welcome"."""
    said = [place for place, turn in enumerate(turns) if turn.role is Role.USER]
    closing = list(takewhile(lambda place: people.only_thanks(turns[place].text), reversed(said)))
    earlier = last_answer(turns[: closing[-1]], turns[closing[-1]].steps_before) if closing else None
    answer = read_answer(earlier or response)
    discussed = len(said) > 1 and turns[said[-1]].steps_before >= step_count
    return replace(answer, discussed=True) if answer and discussed else answer


def shows_frustration(turns: Sequence[Turn]) -> bool:
    """Whether the person complained of an answer, or repeated a request and did not end satisfied."""
    answer: str | None = None
    request: list[str] | None = None
    asked_again, last = False, ""
    for turn in turns:
        if turn.role is Role.ASSISTANT:
            answer = turn.text or answer
            continue
        if answer and people.is_frustrated(turn.text, offered=offers_human(answer)):
            return True
        before, request, last = request, people.words_of(turn.text), turn.text
        if answer and request == before and people.wording_of(turn.text):
            asked_again, last = True, ""
    return asked_again and not people.is_pleased(last)


def find_correction(turns: Sequence[Turn]) -> Correction | None:
    """Return the first time that the person said an answer was wrong and got another."""
    spoken = [turn for turn in turns if turn.text]
    for index in range(1, len(spoken) - 1):
        before, turn, after = spoken[index - 1 : index + 2]
        if (before.role, turn.role, after.role) != (Role.ASSISTANT, Role.USER, Role.ASSISTANT):
            continue
        if people.redirects(turn.text, questioned=people.wants_detail(before.text)):
            end = next((i for i in range(index + 1, len(spoken)) if spoken[i].role is Role.USER), len(spoken))
            reply = spoken[end].text if end < len(spoken) else ""
            accepted = False if people.corrects(reply) else people.accepts(reply) or None
            return Correction(turn.text, spoken[end - 1].text, accepted)
    return None


def latest_turn(turns: Sequence[Turn]) -> tuple[str | None, Correction | None, str | None]:
    """Return what the person has just said, any correction that it accepts, and the request corrected."""
    said = [place for place, turn in enumerate(turns) if turn.role is Role.USER]
    if not said:
        return None, None, None
    turns = turns[: said[-1] + 1]
    arc = find_correction(turns[said[-3] :]) if len(said) > 2 and people.accepts(turns[-1].text) else None
    request = current_request(turns[: said[-2]]) if arc and people.only_thanks(turns[-1].text) else None
    return turns[-1].text, arc if request else None, request
