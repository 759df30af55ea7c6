"""What the join remembers of the outcomes that have passed, as digests, and the scores that came early."""

from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias
from zlib import crc32

from msgspec import Struct, field

from openworld.operators.join.sessions import LastRun
from openworld.schemas import base
from openworld.schemas.outcome import Outcome, Score
from openworld.schemas.records import LateScore

Verdict: TypeAlias = tuple[bool | None, Score | None]
_OBJECTIONS = 32  # names of failing scores kept per outcome
digest = lru_cache(maxsize=16)(base.digest)  # a trace's id is looked up several times in a row


class _Generation(Struct, forbid_unknown_fields=True):
    contexts: list[str] = []
    numbers: dict[str, int] = {}  # each context's place in `contexts`
    outcomes: dict[int, int] = {}  # by id: twice its context's number, plus 1 if it has a verdict or an error
    responses: dict[int, str] = {}  # the outcome that a model's response belongs to
    scores: set[int] = set()
    sessions: dict[int, LastRun] = {}
    # The rest are by context and id.
    shadowed: set[int] = set()  # another context has used the id since
    objections: dict[int, list[str]] = {}  # the names of the scores that fail it
    requests: dict[int, int] = {}  # twice its request's digest, plus 1 if the id has had another request
    verdicts: dict[int, Verdict] = {}  # that scores gave


class Memory(Struct, forbid_unknown_fields=True):
    """Two generations, of which the older is dropped whole: no entry needs an age or a place in a queue."""

    young: _Generation = field(default_factory=_Generation)
    old: _Generation = field(default_factory=_Generation)

    def age(self, capacity: int) -> None:
        """Drop the old generation once the young one has `capacity` entries of any kind."""
        young = self.young
        if max(len(young.outcomes), len(young.shadowed), len(young.scores), len(young.responses)) >= capacity:
            self.young, self.old = _Generation(), young

    def remember(self, outcome_id: str, context_hash: str, *, judged: bool) -> None:
        young, key = self.young, digest(outcome_id)
        if (last := self._recall(key)) and last[0] != context_hash:
            young.shadowed.add(digest(last[0] + outcome_id))
        number = young.numbers.setdefault(context_hash, len(young.contexts))
        if number == len(young.contexts):
            young.contexts.append(context_hash)
        young.outcomes[key] = 2 * number + judged

    def recall(self, outcome_id: str) -> tuple[str, bool] | None:
        """Return the context that last had this id, and whether the outcome has a verdict or an error."""
        return self._recall(digest(outcome_id))

    def has(self, outcome_id: str, context_hash: str) -> bool:
        key, (last, _) = digest(context_hash + outcome_id), self.recall(outcome_id) or (None, False)
        return last == context_hash or key in self.young.shadowed or key in self.old.shadowed

    def remember_response(self, response_id: str, outcome_id: str) -> None:
        self.young.responses[digest(response_id)] = outcome_id

    def outcome_of(self, response_id: str) -> str | None:
        return self.young.responses.get(key := digest(response_id)) or self.old.responses.get(key)

    def remember_run(self, context_hash: str, session_id: str | None, run: LastRun) -> None:
        if session_id:
            self.young.sessions[digest(context_hash + session_id)] = run

    def last_run(self, context_hash: str, session_id: str | None) -> LastRun | None:
        key = digest(context_hash + (session_id or ""))
        return self.young.sessions.get(key) or self.old.sessions.get(key)

    def note_request(self, outcome: Outcome) -> bool:
        """Return whether the outcome reuses the id of a different request, whose scores are then dropped."""
        request = crc32(f"{outcome.release} {outcome.text}".encode(errors="replace"))
        last = self._request(key := digest(outcome.context_hash + outcome.id))
        is_reused = not outcome.replaces and last is not None and last // 2 != request
        self.young.requests[key] = 2 * request + (is_reused or (last or 0) % 2)
        for generation in (self.young, self.old) if is_reused else ():
            generation.verdicts.pop(key, None)
            generation.objections.pop(key, None)
        return is_reused

    def add_score(self, score: LateScore) -> bool:
        """Return whether the score is new. A repeat counts as new once another outcome has reused the id."""
        known = self.recall(score.outcome_id)
        request = known and self._request(digest((score.context_hash or known[0]) + score.outcome_id))
        key = digest(f"{score.id} {request}" if request and request % 2 else score.id)
        is_new = key not in self.young.scores and key not in self.old.scores
        self.young.scores.add(key)
        return is_new

    def verdict(self, outcome_id: str, context_hash: str) -> Verdict | None:
        return self.young.verdicts.get(key := digest(context_hash + outcome_id)) or self.old.verdicts.get(key)

    def judge(self, score: LateScore, outcome_id: str, context_hash: str) -> Verdict:
        """An outcome fails while any of its named scores does. A score with no name overrules them all."""
        key = digest(context_hash + outcome_id)
        earlier = [*self.old.objections.pop(key, ()), *self.young.objections.pop(key, ())]
        names = [name for name in earlier if score.name and name != score.name][-_OBJECTIONS:]
        if score.success is False:
            names.append(score.name)
        if names:
            self.young.objections[key] = names
        verdict = self.young.verdicts[key] = False if names else score.success, score.outcome
        return verdict

    def _recall(self, key: int) -> tuple[str, bool] | None:
        generation = self.young if key in self.young.outcomes else self.old
        entry = generation.outcomes.get(key)
        return None if entry is None else (generation.contexts[entry // 2], bool(entry % 2))

    def _request(self, key: int) -> int | None:
        return self.young.requests.get(key, self.old.requests.get(key))


class WaitingScores:
    def __init__(self, scores: Iterable[LateScore]) -> None:
        self.by_age: OrderedDict[str, LateScore] = OrderedDict()
        self._by_outcome: dict[str, dict[str, LateScore]] = {}
        for score in scores:
            self.add(score)

    def add(self, score: LateScore) -> None:
        self.by_age[score.id] = self._by_outcome.setdefault(score.outcome_id, {})[score.id] = score

    def claim(self, outcome_id: str, context_hash: str | None = None) -> list[LateScore]:
        """Remove and return an outcome's scores, oldest first. One that names another context stays."""
        if outcome_id not in self._by_outcome:
            return []
        scores = list(self._by_outcome[outcome_id].values())
        return [self.remove(score) for score in scores if score.context_hash in (None, context_hash)]

    def remove(self, score: LateScore) -> LateScore:
        del self.by_age[score.id], self._by_outcome[score.outcome_id][score.id]
        if not self._by_outcome[score.outcome_id]:
            del self._by_outcome[score.outcome_id]
        return score
