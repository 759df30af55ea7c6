"""The person's next turn, which often lies in the session's next run, and what it says of the run before."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.common.seen import digest
from openworld.operators.signals import people, wording
from openworld.operators.signals.answers import offers_human
from openworld.operators.signals.run import in_order
from openworld.schemas.outcome import Correction, Outcome
from openworld.schemas.records import NextTurn
from openworld.schemas.signals import RunSignal
from openworld.schemas.time import HOUR, Seconds

_PAUSE = 12 * HOUR  # after which the same request is a habit, and no second try


class LastRun(Struct, array_like=True):
    """A session's latest run, with none of its text."""

    outcome_id: str
    time: Seconds
    read: bool  # for signals
    request: int | None  # a digest of the turn that it answered, if that could be said again
    offered: bool  # its answer offers a human
    questioned: bool  # its answer asks about the request
    corrected: str | None  # the earlier outcome that it is a revision of


class Heard(NamedTuple):
    outcome: Outcome | None  # None if the turn only reacts, and so is no request
    turns: list[NextTurn]
    last: LastRun | None


def hear(outcome: Outcome, said: str | None, last: LastRun | None, *, traced: bool) -> Heard:
    """`said` is the person's new turn, if the run began with one. Only a trace may be no outcome."""
    is_next = last is None or outcome.time >= last.time
    if said is None or not is_next:
        return Heard(
            outcome, [], _as_last(outcome, None, last.corrected if last else None) if is_next else last
        )
    idle = traced and not (outcome.error or outcome.steps)
    if last is None:
        return _alone(outcome, said, idle=idle)

    again = last.request and last.request == _request(said) and 0 < outcome.time - last.time < _PAUSE
    frustrated = last.read and bool(again or people.is_frustrated(said, offered=last.offered))
    turns = [NextTurn(outcome.context_hash, last.outcome_id, frustrated=True)] if frustrated else []
    if last.corrected and wording.accepts(said):
        turns.append(NextTurn(outcome.context_hash, last.corrected, correction=Correction(accepted=True)))
    if (idle and wording.only_thanks(said)) or (traced and not outcome.error and people.only_complains(said)):
        return Heard(None, turns, replace(last, corrected=None))

    corrected = None
    if not outcome.correction and wording.redirects(said, questioned=last.questioned):
        corrected, correction = last.corrected or last.outcome_id, Correction(said, outcome.response)
        turns.append(NextTurn(outcome.context_hash, corrected, correction=correction))
        outcome = replace(outcome, correction=correction)
    return Heard(outcome, turns, _as_last(outcome, said, corrected))


def _alone(outcome: Outcome, said: str, *, idle: bool) -> Heard:
    """No earlier run is known. If the prompt holds the earlier request, the turn is about that."""
    if said != outcome.text:
        if idle and wording.only_thanks(said) and not outcome.correction:
            return Heard(None, [], None)
        if outcome.signals is not None and people.is_frustrated(said):
            outcome = replace(outcome, signals=in_order((*outcome.signals, RunSignal.USER_FRUSTRATED)))
    return Heard(outcome, [], _as_last(outcome, said, None))


def _as_last(outcome: Outcome, said: str | None, corrected: str | None) -> LastRun:
    answer = outcome.response or ""
    request = _request(said) if said and answer else None
    read, offered, questioned = (
        outcome.signals is not None,
        offers_human(answer),
        wording.wants_detail(answer),
    )
    return LastRun(outcome.id, outcome.time, read, request, offered, questioned, corrected)


def _request(said: str) -> int | None:
    words = people.wording_of(said)
    return digest(words) if words else None
