"""The person's next turn, which often lies in the session's next run, and what it says of the run before."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.signals import people
from openworld.operators.signals.answers import offers_human
from openworld.operators.signals.run import in_order
from openworld.operators.state.seen import digest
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


class Run(Struct, gc=False):
    """All that it takes to keep track of a session, whichever run came before."""

    session: str
    as_last: LastRun
    redirects: tuple[bool, bool] | None  # unless and if the last answer was a question. None with no turn

    def after(self, last: LastRun | None) -> LastRun:
        """Return the session's latest run, now that this one has come."""
        if last is None:
            return self.as_last
        if self.as_last.time < last.time:
            return last
        if self.redirects is None:
            return replace(self.as_last, corrected=last.corrected)
        return replace(self.as_last, corrected=_first_try(last) if self.redirects[last.questioned] else None)


class LinkedTurn(NamedTuple):
    outcome: Outcome | None  # None if the turn only reacts, and so is no request
    turns: list[NextTurn]


def summarise(outcome: Outcome, said: str | None) -> Run:
    """`said` is the person's new turn, if the run began with one."""
    answer = outcome.response or ""
    as_last = LastRun(
        outcome.id,
        outcome.time,
        read=outcome.signals is not None,
        request=_request(said) if said and answer else None,
        offered=offers_human(answer),
        questioned=people.wants_detail(answer),
        corrected=None,
    )
    if said is None:
        return Run(session_of(outcome), as_last, None)
    at_all = _redirects(outcome, said, questioned=False)
    return Run(session_of(outcome), as_last, (at_all, at_all and _redirects(outcome, said, questioned=True)))


def session_of(outcome: Outcome) -> str:
    return outcome.context_hash + outcome.session_id if outcome.session_id else ""


def link_turn(outcome: Outcome, said: str | None, last: LastRun | None, *, traced: bool) -> LinkedTurn:
    """Read the person's turn as feedback on the run before. A trace that only gives feedback is dropped."""
    if said is None or (last and outcome.time < last.time):
        return LinkedTurn(outcome, [])
    idle = traced and not (outcome.error or outcome.steps)
    if last is None:
        return LinkedTurn(_alone(outcome, said, idle=idle), [])

    again = last.request and last.request == _request(said) and 0 < outcome.time - last.time < _PAUSE
    frustrated = last.read and bool(again or people.is_frustrated(said, offered=last.offered))
    turns = [NextTurn(outcome.context_hash, last.outcome_id, frustrated=True)] if frustrated else []
    if last.corrected and people.accepts(said):
        turns.append(NextTurn(outcome.context_hash, last.corrected, correction=Correction(accepted=True)))
    if (idle and people.only_thanks(said)) or (traced and not outcome.error and people.only_complains(said)):
        return LinkedTurn(None, turns)

    if _redirects(outcome, said, questioned=last.questioned):
        correction = Correction(said, outcome.response)
        turns.append(NextTurn(outcome.context_hash, _first_try(last), correction=correction))
        outcome = replace(outcome, correction=correction)
    return LinkedTurn(outcome, turns)


def _alone(outcome: Outcome, said: str, *, idle: bool) -> Outcome | None:
    """No earlier run is known. If the prompt holds the earlier request, the turn is about that."""
    if said != outcome.text:
        if idle and people.only_thanks(said) and not outcome.correction:
            return None
        if outcome.signals is not None and people.is_frustrated(said):
            return replace(outcome, signals=in_order((*outcome.signals, RunSignal.USER_FRUSTRATED)))
    return outcome


def _redirects(outcome: Outcome, said: str, *, questioned: bool) -> bool:
    return not outcome.correction and people.redirects(said, questioned=questioned)


def _first_try(last: LastRun) -> str:
    return last.corrected or last.outcome_id


def _request(said: str) -> int | None:
    words = people.wording_of(said)
    return digest(words) if words else None
