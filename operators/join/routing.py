"""A whole outcome goes straight to its context. The join gets only a stub of it, and sends a ruling after."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias
from zlib import crc32

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from openworld.operators.join.memory import Verdict
from openworld.operators.join.sessions import LastRun, NewRun, link_turn, summarise
from openworld.operators.signals.run import as_configured
from openworld.schemas.commands import Command
from openworld.schemas.config import FailureConfig
from openworld.schemas.outcome import Outcome, Reject, refusal
from openworld.schemas.records import FromFiles, NextTurn, Preview
from openworld.schemas.time import Seconds
from openworld.schemas.update import Resync
from openworld.schemas.work import Input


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
    run: NewRun | None  # if it may follow on from its session's last run


class Ruling(Struct, gc=False):
    ticket: int
    context_hash: str
    barred: bool = False  # its user is forgotten
    verdict: Verdict | None = None  # of the scores that waited for it
    follows: bool = False  # it is a new run of its session
    last: LastRun | None = None  # the run before it
    refusal: str | None = None  # why its context cannot be added


Arrival: TypeAlias = FromFiles | Stub | Command | Resync
Joined: TypeAlias = Input | Preview | Ruling | Reject
Ticketed: TypeAlias = dict[int, Outcome]
Ordered: TypeAlias = list[Input | Preview | Ruling]  # as the join let them go
ForContext: TypeAlias = tuple[str, Ticketed | Ordered]


class Split(NamedTuple):
    to_contexts: list[ForContext]
    to_join: list[Arrival]


def split(batch: Iterable[Arrival], tickets: Iterator[int], failure: FailureConfig) -> Split:
    """Take the whole outcomes out of a batch, and leave a stub in the place of each."""
    outcomes, rest = defaultdict[str, Ticketed](dict), list(batch)
    for place, record in enumerate(rest):
        if isinstance(record, Outcome):
            ticket = next(tickets)
            outcome = outcomes[record.context_hash][ticket] = as_configured(record, failure)
            rest[place] = stub_of(outcome, ticket, failure, run_of(outcome))
    return Split(list(outcomes.items()), rest)


def said_in(outcome: Outcome) -> str | None:
    """Return the person's new turn in a whole outcome. A dialogue holds its own feedback."""
    return None if outcome.dialogue else outcome.text


def run_of(outcome: Outcome) -> NewRun | None:
    has_session = outcome.signals is not None and outcome.session_id
    return summarise(outcome, said_in(outcome)) if has_session else None


def stub_of(outcome: Outcome, ticket: int, failure: FailureConfig, run: NewRun | None) -> Stub:
    assumed = outcome.success and failure.assume_success  # no verdict: a late span's error may overturn it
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
        run,
    )


def ruled(outcome: Outcome, said: str | None, ruling: Ruling) -> list[Outcome | NextTurn | Reject]:
    """Return the outcome as ruled, after what its person's turn says of the session's run before it."""
    if ruling.barred:
        return []
    if ruling.refusal:
        fields = to_builtins(outcome) | {"embedding": outcome.ready_vector.tolist() or None}
        return [refusal(outcome.origin, outcome.id, ruling.refusal, fields)]
    turns, outcome = link_turn(outcome, said, ruling.last) if ruling.follows and said else ([], outcome)
    if ruling.verdict:
        outcome = replace(outcome, success=ruling.verdict[0], outcome=ruling.verdict[1])
    return [*turns, outcome]


def by_context(joined: Iterable[Joined]) -> list[ForContext | Reject]:
    ordered, rejects = defaultdict[str, Ordered](list), []
    for item in joined:
        if isinstance(item, Reject):
            rejects.append(item)
        else:
            ordered[item.context_hash].append(item)
    return [*ordered.items(), *rejects]


class Merger:
    """Pairs one context's outcomes with their rulings, in the join's order. Either may arrive first.

    It has no snapshot: an outcome and its ruling belong to one epoch, so nothing is left at the end of it.
    """

    def __init__(self) -> None:
        self._outcomes: Ticketed = {}
        self._ordered: Ordered = []

    def __bool__(self) -> bool:
        return bool(self._outcomes or self._ordered)

    def take(self, arrivals: Iterable[Ticketed | Ordered]) -> list[Input | Preview | Reject]:
        """Return the items up to the first ruling whose outcome has not come."""
        for arrival in arrivals:
            if isinstance(arrival, dict):
                self._outcomes |= arrival
            else:
                self._ordered += arrival
        due, taken = list[Input | Preview | Reject](), 0
        for item in self._ordered:
            if not isinstance(item, Ruling):
                due.append(item)
            elif outcome := self._outcomes.pop(item.ticket, None):
                due += ruled(outcome, said_in(outcome), item)
            else:
                break
            taken += 1
        del self._ordered[:taken]
        self._outcomes = self._outcomes or {}  # an emptied dict keeps its largest size
        return due
