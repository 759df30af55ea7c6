"""Choose a strategy by Thompson sampling, topic by topic, within what the advice allows."""

import random
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from threading import Lock
from typing import Literal, TypeAlias

from openworld.client.results import Advice

# Outcomes that the rest of the context is worth on a new topic. More is slower to find that it differs.
_PRIOR_WEIGHT = 8.0
_MEMORY = 500.0  # outcomes per strategy and topic. Past that, old ones fade, so that a change is followed
_MAX_TOPICS = 10_000

# A context's hash, then a gap's or a cluster's id. None in its place is the rest of the context.
_Topic: TypeAlias = tuple[str | None, str | None]


@dataclass(frozen=True)
class Choice:
    strategy: str
    learnings: tuple[str, ...]  # those offered, less any that are disabled on this topic
    reason: Literal["preferred", "explored", "sampled"]
    topic: _Topic


@dataclass(frozen=True)
class _Score:
    successes: float = 0.0
    failures: float = 0.0

    def after(self, success: bool) -> "_Score":
        keep = min(1.0, (_MEMORY - 1) / max(1.0, self.successes + self.failures))
        return _Score(keep * self.successes + success, keep * self.failures + (not success))


class StrategyChooser:
    """It learns in memory, and is safe to share between threads."""

    def __init__(self, strategies: Iterable[str], *, seed: int | None = None) -> None:
        self._strategies = () if isinstance(strategies, str) else tuple(dict.fromkeys(strategies))
        if not self._strategies:
            raise ValueError("give a list of at least one strategy")
        self._random = random.Random(seed)
        self._topics: OrderedDict[_Topic, dict[str, _Score]] = OrderedDict()
        self._last_context: str | None = None
        self._lock = Lock()

    def choose(self, advice: Advice, learnings: Iterable[str] = ()) -> Choice:
        """`learnings` are the ids of those that the agent would inject."""
        allowed = tuple(each for each in learnings if each not in advice.disabled_learnings)
        with self._lock:
            topic = self._topic_of(advice)
            if advice.preferred_strategy is not None and advice.preferred_strategy in self._strategies:
                return Choice(advice.preferred_strategy, allowed, "preferred", topic)
            best = max(self._strategies, key=lambda strategy: self._sample(topic, strategy))
            others = [strategy for strategy in self._strategies if strategy != best]
            if self._random.random() < advice.exploration_probability and others:
                return Choice(self._random.choice(others), allowed, "explored", topic)
            return Choice(best, allowed, "sampled", topic)

    def learn(self, choice: Choice, *, success: bool) -> None:
        with self._lock:
            scores = self._scores(choice.topic)
            scores[choice.strategy] = scores.get(choice.strategy, _Score()).after(success)

    def _topic_of(self, advice: Advice) -> _Topic:
        # Neutral advice names no context. An outage must not cost the agent what it has learnt.
        context = self._last_context = advice.context_hash or self._last_context
        topic, cluster = (context, advice.gap_id or advice.cluster_id), (context, advice.cluster_id)
        if topic not in self._topics and advice.cluster_id and cluster in self._topics:
            earlier = dict(self._topics[cluster])  # the cluster has become a gap
            self._scores(topic).update(earlier)
        return topic

    def _sample(self, topic: _Topic, strategy: str) -> float:
        own = self._topics.get(topic, {}).get(strategy, _Score())
        rest = self._topics.get((topic[0], None), {}).get(strategy, _Score()) if topic[1] else _Score()
        weight = _PRIOR_WEIGHT / max(_PRIOR_WEIGHT, rest.successes + rest.failures)
        return self._random.betavariate(
            1 + own.successes + weight * rest.successes, 1 + own.failures + weight * rest.failures
        )

    def _scores(self, topic: _Topic) -> dict[str, _Score]:
        scores = self._topics.setdefault(topic, {})
        self._topics.move_to_end(topic)
        if len(self._topics) > _MAX_TOPICS:
            self._topics.popitem(last=False)
        return scores
