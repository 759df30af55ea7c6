"""Limits the number of contexts, and notices a `context` or a `session_id` that hides every gap."""

import json
from collections.abc import Mapping

from msgspec import Struct, field

from openworld.operators.join.stubs import Stub
from openworld.operators.state.seen import digest
from openworld.operators.text.words import shorten
from openworld.schemas.gap import MIN_SESSIONS

# Each pair is for the end of a run, and for its middle, where more input may still show that all is well.
_MANY_CONTEXTS = 30, 1_000
_FEW_RECORDS = 10, 2  # per context, on average
_MANY_RECORDS = 20, 200  # of a context with too few sessions
_NAME_LENGTH = 80


class _Sessions(Struct, array_like=True):
    records: int = 0
    digests: list[int] = []


class ContextsState(Struct):
    records: int = 0
    sessions: dict[str, _Sessions | None] = field(default_factory=dict)  # by context. None once it has enough
    values: dict[str, set[int]] = field(default_factory=dict)  # the digests of each key's values


class Contexts:
    def __init__(self, state: ContextsState, limit: int) -> None:
        self.state = state
        self._limit = limit
        self._narrow: dict[str, Mapping[str, str]] = {}  # this run's contexts with too few sessions
        self._warnings: dict[str, str] = {}  # a run gives one of each kind
        self._given = 0
        self._has_read = False

    def has_no_room(self, context_hash: str) -> bool:
        return len(self.state.sessions) >= self._limit and context_hash not in self.state.sessions

    def refusal(self, outcome: Stub) -> str | None:
        """Count an outcome, or return why its context cannot be added."""
        state, self._has_read = self.state, True
        if outcome.context_hash not in state.sessions:
            if self.has_no_room(outcome.context_hash):
                cause = f"the state has {self._limit:,} contexts, the most that limits.contexts allows"
                remedy = f"{self._remedy()}. Otherwise raise the limit"
                self._warnings.setdefault(
                    "limit", f"Outcomes of new contexts are rejected: {cause}. {remedy}."
                )
                return f"{cause}. {remedy}"
            state.sessions[outcome.context_hash] = _Sessions()
            for key, value in outcome.context.items():
                state.values.setdefault(key, set()).add(digest(value))
        state.records += 1
        self._count_session(outcome)
        self._review_contexts(running=True)
        return None

    def review(self) -> None:
        """Call this at the end of a run."""
        if self._has_read:
            self._review_contexts(running=False)
        for context_hash in self._narrow:
            self._review_sessions(context_hash, running=False)

    def warnings(self) -> tuple[str, ...]:
        """Return those that have come up since the last call."""
        new, self._given = tuple(self._warnings.values())[self._given :], len(self._warnings)
        return new

    def _count_session(self, outcome: Stub) -> None:
        context_hash = outcome.context_hash
        if (sessions := self.state.sessions[context_hash]) is None:
            return
        sessions.records += 1
        if (session := digest(outcome.session_id or outcome.id)) not in sessions.digests:
            sessions.digests.append(session)
        if len(sessions.digests) >= MIN_SESSIONS:
            self.state.sessions[context_hash] = None
        elif outcome.session_id and sessions.records >= min(_MANY_RECORDS):
            self._narrow[context_hash] = outcome.context
            self._review_sessions(context_hash, running=True)

    def _review_sessions(self, context_hash: str, *, running: bool) -> None:
        sessions = self.state.sessions[context_hash]
        if "sessions" in self._warnings or not sessions or sessions.records < _MANY_RECORDS[running]:
            return
        context = self._narrow[context_hash]
        where = f" of the context {_quoted(context)}" if context else ""
        have = "the same session_id" if len(sessions.digests) == 1 else "only two values of session_id"
        self._warnings["sessions"] = (
            f"The last {sessions.records:,} records{where} have {have}, and a gap needs failures from "
            f"{MIN_SESSIONS} sessions. Give each conversation its own session_id, or leave the field out."
        )

    def _review_contexts(self, *, running: bool) -> None:
        count, records = len(self.state.sessions), self.state.records
        sparse = count >= _MANY_CONTEXTS[running] and records < _FEW_RECORDS[running] * count
        if sparse and "contexts" not in self._warnings:
            self._warnings["contexts"] = (
                f"{records:,} records are spread over {count:,} contexts, and a gap is found only within "
                f"one. {self._remedy()}. The limit is {self._limit:,} contexts (limits.contexts)."
            )

    def _remedy(self) -> str:
        counts = {key: len(values) for key, values in self.state.values.items()}
        key = max(counts, key=counts.__getitem__, default="")
        if counts.get(key, 0) < 2:
            return "To have fewer, choose the keys that matter with context.keys, and use another --state"
        others = sorted(each for each, count in counts.items() if 2 * count <= counts[key])
        return (
            f"The key {_quoted(key)} has {counts[key]:,} values: if it is an id, "
            f"set context.keys = {_quoted(others)} and use another --state"
        )


def _quoted(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), _NAME_LENGTH)
