"""Emerging topics, worked out from the stored outcomes on request, so that they cost the job nothing."""

import time
from collections import Counter
from collections.abc import Sequence
from heapq import nlargest
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from openworld.flows.store import Reader, Store, UnknownIdError
from openworld.flows.store.read.samples import Sampled
from openworld.flows.store.read.search import Query, context_words, words_of
from openworld.operators.admission.boilerplate import Boilerplate
from openworld.operators.facts.member import TEXT_LENGTH
from openworld.operators.novelty.emerging import Requests, Topic, find_emerging
from openworld.operators.text.examples import pick_examples
from openworld.operators.text.titles import make_title
from openworld.operators.text.words import shorten
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config
from openworld.schemas.novelty import EmergingTopic
from openworld.schemas.time import DAY, utc
from openworld.schemas.update import Context
from openworld.schemas.vector import Vector, from_coarse, unit

MOST_CONTEXTS = 100  # the busiest are looked at, unless one is named
# A context's topics are worked out again once it has grown by this share, or by less after this long.
_GROWTH, _SECONDS = 0.05, 60
_TYPICAL = 100  # requests of a topic, which its title and examples come from
_OTHERS = 200  # earlier requests, which a title sets it apart from
_SEARCHED = 1_000  # requests of a topic, whose words are kept for a search


class Emerged(NamedTuple):
    topic: EmergingTopic
    evidence: float
    centre: Vector
    words: list[str]  # of each request
    numbers: list[int]


class _Moment(NamedTuple):
    history: tuple[str, int]  # changes with a rewind or a forgotten user, which nothing kept may outlive
    revision: int
    outcome_count: int
    time: float

    def outdates(self, earlier: "_Moment") -> bool:
        has_grown = self.outcome_count > (1 + _GROWTH) * earlier.outcome_count
        has_aged = self.revision != earlier.revision and self.time > earlier.time + _SECONDS
        return has_grown or has_aged or self.history != earlier.history


class EmergingTopics:
    """Safe to share between threads."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._kept: LRUCache[str, tuple[_Moment, list[Emerged]]] = LRUCache(2 * MOST_CONTEXTS)
        self._lock = Lock()

    def listed(self, context_hash: str | None = None, words: str = "") -> list[EmergingTopic]:
        """Most notable first."""
        query = Query(words)
        return [
            topic
            for topic, _, _, requests, _ in self.found(context_hash)
            if query.is_in([topic.title, *context_words(topic.context)], [topic.id, topic.context_hash])
            or query.is_in_one_of(requests, topic.context)
        ]

    def outcomes(self, id_: str, context_hash: str | None) -> tuple[str, list[int]]:
        """Return a topic's context, and the numbers of its outcomes."""
        for each in self.found(context_hash):
            if each.topic.id == id_:
                return each.topic.context_hash, each.numbers
        raise UnknownIdError(f"no emerging topic has the id {id_!r}: an id can change as its topic grows")

    def found(self, context_hash: str | None) -> list[Emerged]:
        with self._lock:
            forgetting = self._store.last_forgetting()
            with self._store.reading() as reader:
                busiest = nlargest(MOST_CONTEXTS, reader.contexts(context_hash), lambda c: c.outcome_count)
                found = [each for context in busiest for each in self._current(reader, context, forgetting)]
        return sorted(found, key=lambda each: (-each.evidence, each.topic.id))

    def _current(self, reader: Reader, context: Context, forgetting: int) -> list[Emerged]:
        key, stored = context.context_hash, reader.vectors.edition(context.context_hash)
        generation, revision = stored[1] if stored else ("", 0)
        now = _Moment((generation, forgetting), revision, context.outcome_count, time.monotonic())
        if key not in self._kept or now.outdates(self._kept[key][0]):
            self._kept[key] = now, _work_out(reader, context, self._config)
        return self._kept[key][1]


def _work_out(reader: Reader, context: Context, config: Config) -> list[Emerged]:
    clock = context.clock.timestamp()
    # Of the time before retention, only gaps' failures are left, beside which every other topic looks new.
    sample = reader.samples.of(context, clock - config.store.retention_days * DAY)
    if not sample:
        return []
    firsts: dict[str | int, int] = {}  # a session goes by the number of its first outcome
    sessions = [firsts.setdefault(each.session_id or each.number, each.number) for each in sample]
    requests = Requests(
        times=np.array([each.time for each in sample]),
        vectors=unit(from_coarse([each.direction for each in sample])),
        sessions=np.array(sessions),
        novelty=np.array([each.novelty for each in sample]),
    )
    return [
        _described(reader, context, sample, topic, unit(requests.vectors[topic.rows].sum(axis=0)))
        for topic in find_emerging(requests, clock - config.gaps.window_seconds)
    ]


def _described(
    reader: Reader, context: Context, sample: Sequence[Sampled], topic: Topic, centre: Vector
) -> Emerged:
    members, start = [sample[row] for row in topic.rows], int(topic.rows.min())
    earlier = sample[: start : 1 + start // _OTHERS]
    asked = reader.samples.numbered(context.context_hash, [each.number for each in (*members, *earlier)])
    texts = [asked[each.number].text for each in members]
    others, typical = _gists([asked[each.number].text for each in earlier], texts[:_TYPICAL])
    verdicts = [(asked[each.number].failed, each.weight) for each in members]
    scored = [(failed, weight) for failed, weight in verdicts if failed is not None]
    [(gap_id, held)] = Counter(asked[each.number].gap_id for each in members).most_common(1)
    scored_count = sum(weight for _, weight in scored)
    successes = sum(weight for failed, weight in scored if not failed)
    described = EmergingTopic(
        id=derive_id("emerging", context.context_hash, sample[start].number),
        context_hash=context.context_hash,
        context=context.context,
        title=make_title(typical, others),
        examples=pick_examples(typical, np.linspace(1, 0.5, len(typical)).tolist()),
        started_at=utc(sample[start].time),
        last_seen=utc(max(each.time for each in members)),
        outcome_count=round(sum(each.weight for each in members)),
        scored_count=round(scored_count),
        success_rate=round(successes / scored_count, 4) if scored else None,
        estimated=any(each.weight > 1 for each in members),
        gap_id=gap_id if 2 * held > len(members) else None,
    )
    words = [" ".join(words_of(text)) for text in texts[:_SEARCHED]]
    return Emerged(described, topic.evidence, centre, words, [each.number for each in members])


def _gists(earlier: list[str], typical: list[str]) -> tuple[list[str], list[str]]:
    """Strip the template that a context's requests share, as admission does."""
    boilerplate = Boilerplate()
    for text in earlier:
        boilerplate.strip(text)

    def gist(text: str) -> str:
        return shorten(boilerplate.strip(text, learn=False), TEXT_LENGTH)

    return list(map(gist, earlier)), list(map(gist, typical))
