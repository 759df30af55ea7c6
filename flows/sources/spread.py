"""Stops a first run whose `context` or `session_id` would hide its gaps, before it takes any record."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field

from openworld.flows.formats.columns import parse_map
from openworld.operators.facts.verdict import judge
from openworld.operators.signals.run import failing_signals
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError
from openworld.schemas.gap import MIN_SESSIONS
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import LateScore, Record

_COUNTED = 50_000  # outcomes, which bounds the memory
_SMALL = 100  # outcomes. A context with fewer seldom shows a gap, and one conversation seldom has more
_MANY_VALUES = 8  # of a key. With fewer, it hardly names a person or a request
# A key is known by its last word before any `id` or `name`, so `app_user_id` names a user.
_LAST_WORD = re.compile(r"([A-Z]?[a-z]+|[A-Z]+?)(?:[ ._-]?(?i:id|name))?$")
# What contexts are meant for, however small each is.
_PARTITION = re.compile(
    r"tenant|org|team|workspace|project|agent|app(?:lication)?$|service|env|type|hash", re.IGNORECASE
)
# What they are not meant for, however large each is.
_PERSONAL = re.compile(r"(?:user|session|conversation|thread|request|trace)(?:id|name)?", re.IGNORECASE)


@dataclass
class _Context:
    keys: dict[str, str]
    outcomes: int = 0
    failures: int = 0
    sessions: defaultdict[str | int, int] = field(default_factory=lambda: defaultdict(int))  # their outcomes

    @property
    def crowded(self) -> int:
        """The outcomes in sessions that are too few for a gap, or in one that is most of the context."""
        if len(self.sessions) < MIN_SESSIONS:
            return self.outcomes
        largest = max(self.sessions.values())
        return largest if 2 * largest > self.outcomes else 0


class Spread:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._failing = failing_signals(config.failure)
        self._contexts: dict[str, _Context] = {}
        self._others: dict[str, _Context] = {}  # of the outcomes that only a score could fail, by id
        self._failed: set[str] = set()  # the ids that scores fail
        self._counted = 0

    def count(self, records: list[Record]) -> list[Record]:
        """Return the records, so that a stream can pass through."""
        for record in records:
            if isinstance(record, Outcome) and self._counted < _COUNTED:
                self._count_outcome(record)
            elif isinstance(record, LateScore) and record.success is False and len(self._failed) < _COUNTED:
                self._failed.add(record.outcome_id)
        return records

    def _count_outcome(self, outcome: Outcome) -> None:
        self._counted += 1
        if (context := self._contexts.get(outcome.context_hash)) is None:
            context = self._contexts[outcome.context_hash] = _Context(outcome.context)
        context.outcomes += 1
        if judge(outcome, self._failing).failed:
            context.failures += 1
        else:
            self._others[outcome.id] = context
        # A transcript's session is a real one.
        context.sessions[(not outcome.turns and outcome.session_id) or self._counted] += 1

    def check(self) -> None:
        """Raise `UsageError` if the log has failures enough for a gap, and its fields would hide one."""
        for outcome_id in self._failed & self._others.keys():
            self._others[outcome_id].failures += 1
        contexts, needed = self._contexts.values(), self._config.response.surface_threshold
        failures = sum(context.failures for context in contexts)
        if failures < needed:
            return
        small = [each for each in contexts if each.outcomes < _SMALL and each.failures < needed]
        if self._config.context.keys is None:
            self._check_keys(needed, are_small=2 * sum(each.failures for each in small) > failures)
        narrow = [each for each in contexts if each.crowded >= _SMALL]
        is_chosen = "session_id" in parse_map(self._config.input.map)
        if not is_chosen and 2 * sum(each.failures for each in narrow) > failures:
            largest = max(narrow, key=lambda each: each.outcomes)
            have = "only two values of session_id" if len(largest.sessions) == 2 else "the same session_id"
            raise UsageError(
                f"{largest.crowded:,} records have {have}, and a gap needs failures from {MIN_SESSIONS} "
                "sessions. If the field does not name a conversation, ignore it with --map session_id= "
                "and, if it does, name its column, as in --map session_id=session_id"
            )

    def _check_keys(self, needed: int, *, are_small: bool) -> None:
        values = defaultdict[str, set[str]](set)
        for context in self._contexts.values():
            for key, value in context.keys.items():
                values[key].add(value)
        many = {key: _last_word(key) for key in values if len(values[key]) >= _MANY_VALUES}
        ids = [
            key
            for key, word in many.items()
            if _PERSONAL.fullmatch(word) or (are_small and not _PARTITION.match(word))
        ]
        if ids:
            key = max(ids, key=lambda key: len(values[key]))
            without, every = _json(sorted(values.keys() - ids)), _json(sorted(values))
            raise UsageError(
                f"the context key {_json(key)} has {len(values[key]):,} values, which spreads "
                f"{self._counted:,} records over {len(self._contexts):,} contexts. A gap needs {needed} "
                f"failures within one. To leave the key out, set context.keys = "
                f"{without}. To keep it, set context.keys = {every}"
            )


def _last_word(key: str) -> str:
    found = _LAST_WORD.search(key[-100:])
    return found[1] if found else key


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
