"""Limits the number of contexts, and notices a `context` or a `session_id` that hides every gap."""

import json

from msgspec import Struct

from openworld.operators.text.words import shorten
from openworld.schemas.base import digest
from openworld.schemas.gap import MIN_SESSIONS
from openworld.schemas.outcome import Outcome

# Each pair is for the end of a run, and for its middle, where more input may still show that all is well.
_MANY_CONTEXTS = 30, 1_000
_FEW_RECORDS = 10, 2  # per context, on average
_MANY_RECORDS = 20, 200  # of a context with too few sessions
_NAME_LENGTH = 80


class _Sessions(Struct, array_like=True, forbid_unknown_fields=True):
    records: int = 0
    digests: list[int] = []


class ContextsState(Struct, forbid_unknown_fields=True):
    records: int = 0
    sessions: dict[str, _Sessions | None] = {}  # by context. None once it has enough
    values: dict[str, set[int]] = {}  # the digests of each key's values


class Contexts:
    def __init__(self, state: ContextsState, limit: int) -> None:
        self.state, self._limit, self._records_before = state, limit, state.records
        self._narrow: dict[str, dict[str, str]] = {}  # this run's contexts with too few sessions, by hash
        self._warnings: dict[str, str] = {}  # a run gives one of each kind
        self._given = 0

    def refusal(self, outcome: Outcome) -> str | None:
        """Count an outcome, or return why its context cannot be added."""
        state = self.state
        if is_new := outcome.context_hash not in state.sessions:
            if len(state.sessions) >= self._limit:
                cause = f"the state has {self._limit:,} contexts, the most that limits.contexts allows"
                cause += f". {self._remedy()}. Otherwise raise the limit"
                self._warnings.setdefault("limit", f"Outcomes of new contexts are rejected: {cause}.")
                return cause
            state.sessions[outcome.context_hash] = _Sessions()
            for key, value in outcome.context.items():
                state.values.setdefault(key, set()).add(digest(value))
        state.records += 1
        if sessions := state.sessions[outcome.context_hash]:
            self._count_session(outcome, sessions)
        if is_new:
            self._review_contexts(running=True)
        return None

    def review(self) -> None:
        """Call this at the end of a run."""
        if self.state.records > self._records_before:
            self._review_contexts(running=False)
        for context_hash in self._narrow:
            self._review_sessions(context_hash, running=False)

    def warnings(self) -> tuple[str, ...]:
        """Return those that have come up since the last call."""
        new, self._given = tuple(self._warnings.values())[self._given :], len(self._warnings)
        return new

    def _count_session(self, outcome: Outcome, sessions: _Sessions) -> None:
        sessions.records += 1
        if (session := digest(outcome.session_id or outcome.id)) not in sessions.digests:
            sessions.digests.append(session)
        if len(sessions.digests) >= MIN_SESSIONS:
            self.state.sessions[outcome.context_hash] = None
        elif outcome.session_id and sessions.records >= min(_MANY_RECORDS):
            self._narrow[outcome.context_hash] = outcome.context
            self._review_sessions(outcome.context_hash, running=True)

    def _review_sessions(self, context_hash: str, *, running: bool) -> None:
        sessions, context = self.state.sessions[context_hash], self._narrow[context_hash]
        if sessions and sessions.records >= _MANY_RECORDS[running] and "sessions" not in self._warnings:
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
