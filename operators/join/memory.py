"""What the join remembers of the outcomes and scores that have passed: digests, and no text."""

from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct, field

from openworld.operators.join.sessions import LastRun
from openworld.operators.state import seen
from openworld.schemas.outcome import Score
from openworld.schemas.records import LateScore

Verdict: TypeAlias = tuple[bool | None, Score | None]
_OBJECTIONS = 32  # names of failing scores kept per outcome
digest = lru_cache(maxsize=16)(seen.digest)  # each outcome's ids are looked up several times in a row


class _Generation(Struct):
    contexts: list[str] = []
    numbers: dict[str, int] = {}  # each context's place in `contexts`
    outcomes: dict[int, int] = {}  # twice its context's number, plus 1 if it has a verdict or an error
    shadowed: set[int] = set()  # of context and id, where another context has used the id since
    responses: dict[int, str] = {}  # the outcome that a model's response belongs to
    objections: dict[int, list[str]] = {}  # the names of the scores that fail an outcome
    scores: set[int] = set()
    sessions: dict[int, LastRun] = {}
    requests: dict[int, int] = {}  # by context and id: twice its digest, plus 1 if the id has had another
    verdicts: dict[int, Verdict] = {}  # that scores gave, by context and id


class Memory(Struct):
    """Two generations, of which the older is dropped whole: no entry needs an age or a place in a queue."""

    young: _Generation = field(default_factory=_Generation)
    old: _Generation = field(default_factory=_Generation)

    def age(self, capacity: int) -> None:
        """Forget all but the last `capacity` entries of each kind, once twice as many are held."""
        young = self.young
        if max(len(young.outcomes), len(young.shadowed), len(young.scores), len(young.responses)) >= capacity:
            self.young, self.old = _Generation(), young

    def remember(self, outcome_id: str, context_hash: str, *, judged: bool) -> None:
        young = self.young
        if (last := self.recall(outcome_id)) and last[0] != context_hash:
            young.shadowed.add(digest(last[0] + outcome_id))
        number = young.numbers.setdefault(context_hash, len(young.contexts))
        if number == len(young.contexts):
            young.contexts.append(context_hash)
        young.outcomes[digest(outcome_id)] = 2 * number + judged

    def recall(self, outcome_id: str) -> tuple[str, bool] | None:
        """Return the context that last had this id, and whether the outcome has a verdict or an error."""
        key = digest(outcome_id)
        for generation in (self.young, self.old):
            if (entry := generation.outcomes.get(key)) is not None:
                return generation.contexts[entry // 2], bool(entry % 2)
        return None

    def has(self, outcome_id: str, context_hash: str) -> bool:
        if (last := self.recall(outcome_id)) and last[0] == context_hash:
            return True
        key = digest(context_hash + outcome_id)
        return key in self.young.shadowed or key in self.old.shadowed

    def remember_response(self, response_id: str, outcome_id: str) -> None:
        self.young.responses[digest(response_id)] = outcome_id

    def outcome_of(self, response_id: str) -> str | None:
        key = digest(response_id)
        return self.young.responses.get(key) or self.old.responses.get(key)

    def last_run(self, session: str) -> LastRun | None:
        key = digest(session)
        return self.young.sessions.get(key) or self.old.sessions.get(key)

    def remember_run(self, session: str, run: LastRun) -> None:
        self.young.sessions[digest(session)] = run

    def note_request(self, outcome_id: str, context_hash: str, request: int, *, anew: bool) -> bool:
        """Return whether the id has passed to another outcome, which its earlier scores do not judge."""
        key = digest(context_hash + outcome_id)
        last = self._request(key)
        is_reused = anew and last is not None and last // 2 != request
        self.young.requests[key] = 2 * request + (is_reused or (last or 0) % 2)
        if is_reused:
            for generation in (self.young, self.old):
                generation.verdicts.pop(key, None)
                generation.objections.pop(key, None)
        return is_reused

    def _request(self, key: int) -> int | None:
        return self.young.requests.get(key, self.old.requests.get(key))

    def add_score(self, score: LateScore) -> bool:
        """Remember a score, and return whether it is new: it is again, once another outcome has the id."""
        known = self.recall(score.outcome_id)
        request = known and self._request(digest((score.context_hash or known[0]) + score.outcome_id))
        key = digest(f"{score.id} {request}" if request and request % 2 else score.id)
        new = key not in self.young.scores and key not in self.old.scores
        self.young.scores.add(key)
        return new

    def verdict(self, outcome_id: str, context_hash: str) -> Verdict | None:
        key = digest(context_hash + outcome_id)
        return self.young.verdicts.get(key) or self.old.verdicts.get(key)

    def judge(self, score: LateScore, outcome_id: str, context_hash: str) -> bool | None:
        """An outcome fails while any of its named scores does. A score with no name overrules them all."""
        key = digest(context_hash + outcome_id)
        earlier = [*self.old.objections.pop(key, ()), *self.young.objections.pop(key, ())]
        names = [name for name in earlier if score.name and name != score.name][-_OBJECTIONS:]
        if score.success is False:
            names.append(score.name)
        if names:
            self.young.objections[key] = names
        success = False if names else score.success
        self.young.verdicts[key] = success, score.outcome
        return success
