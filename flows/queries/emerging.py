"""Emerging topics, worked out from the stored outcomes on request, so that they cost the job nothing."""

import time
from collections import Counter
from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np

from openworld.flows.store import Reader, Store, UnknownIdError
from openworld.flows.store.read.samples import BriefRun, Sampled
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
from openworld.schemas.vector import Vector, from_coarse, in_order, unit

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


class _Kept(NamedTuple):
    found: list[Emerged]
    history: tuple[str, int]  # changes with a rewind or a forgotten user, which nothing kept may outlive
    revision: int
    outcome_count: int
    made: float


class EmergingTopics:
    """Safe to share between threads."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._kept: dict[str, _Kept] = {}  # the least recently used comes first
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
                contexts = [each for each in reader.contexts() if context_hash in (None, each.context_hash)]
                busiest = sorted(contexts, key=lambda each: -each.outcome_count)[:MOST_CONTEXTS]
                found = [each for context in busiest for each in self._current(reader, context, forgetting)]
        return sorted(found, key=lambda each: (-each.evidence, each.topic.id))

    def _current(self, reader: Reader, context: Context, forgetting: int) -> list[Emerged]:
        stored, kept = (
            reader.vectors.edition(context.context_hash),
            self._kept.pop(context.context_hash, None),
        )
        generation, revision = stored[1] if stored else ("", 0)
        if kept is None or kept.history != (generation, forgetting):
            due = True
        else:
            grown = context.outcome_count > (1 + _GROWTH) * kept.outcome_count
            due = grown or (revision != kept.revision and time.monotonic() > kept.made + _SECONDS)
        if kept is None or due:
            found = _work_out(reader, context, self._config)
            kept = _Kept(found, (generation, forgetting), revision, context.outcome_count, time.monotonic())
        if len(self._kept) >= 2 * MOST_CONTEXTS:
            del self._kept[next(iter(self._kept))]
        self._kept[context.context_hash] = kept
        return kept.found


def _work_out(reader: Reader, context: Context, config: Config) -> list[Emerged]:
    clock = context.clock.timestamp()
    # Of the time before retention, only gaps' failures are left, beside which every other topic looks new.
    sample = reader.samples.of(context, clock - config.store.retention_days * DAY)
    if not sample:
        return []
    sessions: dict[str | int, int] = {}
    requests = Requests(
        times=np.array([each.time for each in sample]),
        vectors=unit(in_order(from_coarse([each.direction for each in sample]))),
        sessions=np.array(
            [sessions.setdefault(each.session_id or each.number, each.number) for each in sample]
        ),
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
    weighed = [(asked[each.number], each.weight) for each in members]
    scored = [(each.failed, weight) for each, weight in weighed if each.failed is not None]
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
        gap_id=_gap_of([each for each, _ in weighed]),
    )
    return Emerged(
        described,
        topic.evidence,
        centre,
        [" ".join(words_of(text)) for text in texts[:_SEARCHED]],
        [each.number for each in members],
    )


def _gists(earlier: list[str], typical: list[str]) -> tuple[list[str], list[str]]:
    """Strip the template that a context's requests share, as admission does."""
    boilerplate = Boilerplate()
    for text in earlier:
        boilerplate.strip(text)

    def gist(text: str) -> str:
        return shorten(boilerplate.strip(text, learn=False), TEXT_LENGTH)

    return list(map(gist, earlier)), list(map(gist, typical))


def _gap_of(requests: Sequence[BriefRun]) -> str | None:
    [(gap_id, count)] = Counter(each.gap_id for each in requests).most_common(1)
    return gap_id if 2 * count > len(requests) else None
