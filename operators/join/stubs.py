"""A whole outcome skips the join, which gets only a small stub of it and sends back a ruling."""

from zlib import crc32

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from openworld.operators.join.memory import Verdict
from openworld.operators.join.sessions import LastRun, Run, link_turn, summarise
from openworld.schemas.config import FailureConfig
from openworld.schemas.outcome import Outcome, Reject, refusal
from openworld.schemas.records import NextTurn
from openworld.schemas.time import Seconds


class Stub(Struct, gc=False):
    """What the join must know of an outcome: no text and no vector. Nesting would slow its pickling."""

    ticket: int  # by which the ruling finds the outcome
    id: str
    context_hash: str
    context: dict[str, str]
    time: Seconds
    timed: bool
    replaces: str | None
    request: int  # a digest of its text and its release
    session_id: str | None
    user_id: str | None
    source: str
    position: int
    judged: bool  # it has a verdict or an error of its own
    erred: bool
    run: Run | None = None  # if it follows on from its session's last run


class Ruling(Struct, gc=False):
    ticket: int
    context_hash: str
    barred: bool = False  # its user is forgotten
    verdict: Verdict | None = None  # of the scores that waited for it
    follows: bool = False  # it is a new run of its session
    last: LastRun | None = None  # the run before it
    refusal: str | None = None  # why its context cannot be added


def stub_of(outcome: Outcome, ticket: int, failure: FailureConfig, *, traced: bool = False) -> Stub:
    """`outcome` has been through `as_configured`. The join follows the sessions of traces by itself."""
    # `assume_success` is no verdict: a late span's error may still overturn it.
    assumed = outcome.success and failure.assume_success
    follows = outcome.session_id and outcome.signals is not None and not traced
    return Stub(
        ticket,
        outcome.id,
        outcome.context_hash,
        outcome.context,
        outcome.time,
        outcome.timed,
        outcome.replaces,
        crc32(f"{outcome.release} {outcome.text}".encode(errors="replace")),
        outcome.session_id,
        outcome.user_id,
        outcome.origin.source,
        outcome.origin.position,
        (outcome.success is not None and not assumed) or bool(outcome.outcome or outcome.error),
        bool(outcome.error),
        summarise(outcome, _said(outcome)) if follows else None,
    )


def ruled(outcome: Outcome, ruling: Ruling) -> list[Outcome | NextTurn | Reject]:
    """Return the outcome as ruled, after what its person's turn says of the session's run before it."""
    if ruling.barred:
        return []
    if ruling.refusal:
        return [refusal(outcome.origin, outcome.id, ruling.refusal, to_builtins(outcome))]
    turns: list[NextTurn] = []
    if ruling.follows:
        linked, turns = link_turn(outcome, _said(outcome), ruling.last, traced=False)
        assert linked  # only traces are dropped
        outcome = linked
    if ruling.verdict:
        outcome = replace(outcome, success=ruling.verdict[0], outcome=ruling.verdict[1])
    return [*turns, outcome]


def _said(outcome: Outcome) -> str | None:
    return None if outcome.dialogue else outcome.text
