"""Carry out a person's command on a context."""

import msgspec

from openworld.operators.context.observer import Observer
from openworld.operators.context.rejects import IMPORTED
from openworld.operators.context.sharing import Exchange
from openworld.operators.gaps.forgetting import forget
from openworld.operators.gaps.triage import GapTriage
from openworld.operators.patterns import imported
from openworld.operators.state.users import User
from openworld.schemas import commands
from openworld.schemas.errors import OpenworldError
from openworld.schemas.knowledge import Delivery
from openworld.schemas.outcome import Origin
from openworld.schemas.pipeline import difference
from openworld.schemas.time import utc
from openworld.schemas.update import Forgotten


def carry_out(command: commands.Command, observer: Observer, exchange: Exchange) -> commands.Receipt:
    """The state may have moved on since the command was queued, so a command can be refused."""
    try:
        match command:
            case commands.ImportKnowledge():
                _import(command, observer, exchange)
            case commands.ScoreOutcome():
                observer.review(command)
            case commands.ForgetUser():
                _forget(command, observer, exchange)
            case _:
                return _triage(command, observer)
    except OpenworldError as error:
        return commands.Receipt(command.number, str(error))
    return commands.Receipt(command.number)


def _triage(command: commands.Command, observer: Observer) -> commands.Receipt:
    """Its time comes from its row and the context's clock, never from the wall clock, so a replay agrees."""
    gaps, novelty, journal = observer.gaps, observer.novelty, observer.gaps.ledger.journal
    given = command.requested_at.timestamp() if command.requested_at else journal.now
    is_old_log = given - journal.now > gaps.ledger.config.gaps.window_seconds
    try:
        with journal.commanded_at(journal.now if is_old_log else given):
            match command:
                case commands.GapCommand():
                    GapTriage(gaps, given).carry_out(command)
                case commands.MarkKnown():
                    novelty.mark_known(command.cluster_id)
                case commands.UnmarkKnown():
                    novelty.unmark_known(command.cluster_id)
                case commands.ResetNovelty():
                    novelty.clusterer.reset()
    finally:
        gaps.ledger.changed()
    gaps.lifecycle.wake_snoozed()
    return commands.Receipt(command.number, backdated_to=utc(journal.now) if is_old_log else None)


def _forget(command: commands.ForgetUser, observer: Observer, exchange: Exchange) -> None:
    state, user = observer.state, User(command.digests)
    exchange.forget(command)
    state.errors.forget(user)
    state.risk.forget()
    observer.novelty.forget(user)
    observer.patterns.forget(user)
    observer.settle_patterns()  # first, because solutions quote them
    forgotten = Forgotten(command.digests, state.totals.outcomes, forget(observer.gaps, user))
    observer.gaps.ledger.journal.changes.forgotten.append(forgotten)


def _import(command: commands.ImportKnowledge, observer: Observer, exchange: Exchange) -> None:
    state, files = observer.state, command.files
    state.exchange.idle_turns += 1
    if not command.payload:
        raise OpenworldError(f"the state is older than its import of {files}: import that again")
    delivery = msgspec.msgpack.decode(command.payload, type=Delivery)
    content = delivery.content
    if unlike := difference(content.pipeline, state.pipeline):
        raise OpenworldError(f"{files} was made with {unlike[0]}, and this context uses {unlike[1]}")
    if state.vector_length is None:
        state.vector_length, state.first_origin = content.vector_length, Origin(files, IMPORTED)
        state.context.update(content.context)
    if content.vector_length != state.vector_length:
        raise OpenworldError(
            f"the vectors in {files} have length {content.vector_length}, "
            f"and this context's have length {state.vector_length}"
        )
    state.lengths.settle(state.vector_length)
    reports, tombstones = state.exchange.reports, state.exchange.tombstones
    exchange.take(content.knowledge, delivery.recipient, state.turn)
    if forgotten := state.exchange.tombstones.keys() - tombstones.keys():
        observer.patterns.forget(User(forgotten))
    if observer.gaps.ledger.config.patterns.enabled:
        imported.adopt(reports, state.exchange.reports, observer.patterns.collection)
