"""The person's next turn, which often lies in the session's next run, and what it says of the run before."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.signals import people
from openworld.operators.signals.answers import offers_human
from openworld.operators.signals.run import frustrated
from openworld.operators.state.seen import digest
from openworld.schemas.outcome import Correction, Outcome
from openworld.schemas.records import NextTurn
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

    @property
    def first_try(self) -> str:
        return self.corrected or self.outcome_id


class NewRun(Struct, gc=False):
    """All that it takes to keep track of a session, whichever run came before."""

    as_last: LastRun
    redirects: tuple[bool, bool] | None  # by whether the last answer was a question. None with no new turn

    def after(self, last: LastRun | None) -> LastRun:
        """Return the session's latest run, now that this one has come."""
        if last is None or self.as_last.time < last.time:
            return last or self.as_last
        if self.redirects is None:
            return replace(self.as_last, corrected=last.corrected)
        return replace(self.as_last, corrected=last.first_try if self.redirects[last.questioned] else None)


def summarise(outcome: Outcome, said: str | None) -> NewRun:
    """`said` is the person's new turn, if the run began with one."""
    answer, is_read = outcome.response or "", outcome.signals is not None
    request = _request(said) if said and answer else None
    offered, questioned = offers_human(answer), people.wants_detail(answer)
    redirects = (_redirects(outcome, said, False), _redirects(outcome, said, True)) if said else None
    return NewRun(LastRun(outcome.id, outcome.time, is_read, request, offered, questioned, None), redirects)


def is_only_feedback(trace: Outcome, said: str, last: LastRun | None, *, scored: bool) -> bool:
    """Tell whether a trace only thanks or complains, and so is no request."""
    if trace.error or (last and trace.time < last.time):
        return False
    thanks = not trace.steps and people.only_thanks(said)
    if last:
        return thanks or people.only_complains(said)
    # Its prompt must hold the earlier request. With no run to give them to, its scores are its own.
    return thanks and said != trace.text and not (trace.correction or scored)


def feedback(outcome: Outcome, said: str, last: LastRun) -> Iterator[NextTurn]:
    again = last.request and last.request == _request(said) and 0 < outcome.time - last.time < _PAUSE
    if last.read and (again or people.is_frustrated(said, offered=last.offered)):
        yield NextTurn(outcome.context_hash, last.outcome_id, frustrated=True)
    if last.corrected and people.accepts(said):
        yield NextTurn(outcome.context_hash, last.corrected, correction=Correction(accepted=True))


def link_turn(outcome: Outcome, said: str, last: LastRun | None) -> tuple[list[NextTurn], Outcome]:
    """Return what the person's turn says of the run before, and the outcome with any correction."""
    if last is None:  # if the prompt holds an earlier request, the turn is about that
        complains = said != outcome.text and outcome.signals is not None and people.is_frustrated(said)
        return [], frustrated(outcome) if complains else outcome
    if outcome.time < last.time:
        return [], outcome
    turns = list(feedback(outcome, said, last))
    if _redirects(outcome, said, last.questioned):
        outcome = replace(outcome, correction=Correction(said, outcome.response))
        turns.append(NextTurn(outcome.context_hash, last.first_try, correction=outcome.correction))
    return turns, outcome


def _redirects(outcome: Outcome, said: str, questioned: bool) -> bool:
    return not outcome.correction and people.redirects(said, questioned=questioned)


def _request(said: str) -> int | None:
    return digest(words) if (words := people.wording_of(said)) else None
