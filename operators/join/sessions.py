"""The person's next turn, which often lies in the session's next run, and what it says of the run before."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.signals import people
from openworld.operators.signals.answers import offers_human
from openworld.operators.signals.run import frustrated
from openworld.schemas.base import digest
from openworld.schemas.outcome import Correction, Outcome
from openworld.schemas.records import NextTurn
from openworld.schemas.time import HOUR, Seconds

_PAUSE = 12 * HOUR  # after which the same request is a habit, and no second try


class LastRun(Struct, array_like=True, forbid_unknown_fields=True):
    """A session's latest run, with none of its text."""

    outcome_id: str
    time: Seconds
    has_signals: bool  # the log records enough of it to infer a failure
    request: int | None  # a digest of the turn that it answered, if that could be said again
    offers_human: bool
    asks_back: bool  # its answer is a question about the request
    corrected: str | None  # the earlier outcome that it is a revision of


def is_only_feedback(trace: Outcome, said: str, last: LastRun | None, *, scored: bool) -> bool:
    """Tell whether a trace only thanks or complains, and so is no request."""
    if trace.error or (last and trace.time < last.time):
        return False
    thanks = not trace.steps and people.only_thanks(said)
    if last:
        return thanks or people.only_complains(said)
    # With no session, only its prompt shows an earlier request, and its scores would have nowhere to go.
    return thanks and said != trace.text and not (trace.correction or scored)


def feedback(outcome: Outcome, said: str, last: LastRun) -> Iterator[NextTurn]:
    again = last.request and last.request == _request(said) and 0 < outcome.time - last.time < _PAUSE
    if last.has_signals and (again or people.is_frustrated(said, offered=last.offers_human)):
        yield NextTurn(outcome.context_hash, last.outcome_id, frustrated=True)
    if last.corrected and people.accepts(said):
        yield NextTurn(outcome.context_hash, last.corrected, correction=Correction(accepted=True))


def follow(run: Outcome, said: str | None, last: LastRun | None) -> tuple[list[NextTurn], Outcome, LastRun]:
    """Return what a new run says of earlier ones, the run with any correction, and the session's latest.

    `said` is the person's new turn, if the run began with one.
    """
    if last and run.time < last.time:
        return [], run, last
    turns = list(feedback(run, said, last)) if said and last else []
    corrected = last.corrected if last and not said else None
    if said and last and not run.correction and people.redirects(said, questioned=last.asks_back):
        corrected = last.corrected or last.outcome_id
        run = replace(run, correction=Correction(said, run.response))
        turns.append(NextTurn(run.context_hash, corrected, correction=run.correction))
    elif said and not last and said != run.text and run.signals is not None and people.is_frustrated(said):
        run = frustrated(run)  # its prompt holds an earlier request, which the turn is about
    answer, has_signals = run.response or "", run.signals is not None
    request = _request(said) if said and answer else None
    offers, asks_back = offers_human(answer), people.wants_detail(answer)
    return turns, run, LastRun(run.id, run.time, has_signals, request, offers, asks_back, corrected)


def _request(said: str) -> int | None:
    return digest(words) if (words := people.wording_of(said)) else None
