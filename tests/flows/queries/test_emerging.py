from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from openworld.flows.queries.emerging import EmergingTopics
from openworld.flows.store import open_memory_store
from openworld.flows.store.read import samples
from openworld.schemas.base import digest
from openworld.schemas.commands import ForgetUser, Receipt
from openworld.schemas.config import Config
from openworld.schemas.time import DAY, utc
from openworld.schemas.update import Forgotten, Revised
from openworld.schemas.vector import coarse, unit
from tests.flows.store.rows import CONTEXT, START, accepted, context, update
from tests.operators.world import HEALTHY, centre


@pytest.fixture
def store():
    with closing(open_memory_store(Config().store)) as store:
        yield store


@pytest.fixture
def parking(store):
    """Of 400 requests in four days, every fourth from the 200th is for parking. Ann's are unscored."""
    rng, outcomes = np.random.default_rng(0), []
    for number in range(1, 401):
        new = number >= 200 and number % 4 == 0
        topic, ann = "parking" if new else rng.choice(HEALTHY), number == 400
        text = f"reserve {topic} for {'Priya' if ann else 'me'}"
        failed = None if ann else new and number < 220
        made = accepted(number, day=number / 100, text=text, failed=failed, user_id="ann" if ann else None)
        outcomes.append(replace(made, direction=coarse(centre(topic) + 0.5 * unit(rng.normal(size=96)))))
    store.write([update(1, outcomes=outcomes, context=context(4, outcome_count=400))])


def change(store, **fields):
    store.write([update(2, context=context(4, outcome_count=400), **fields)])


def test_a_topic_has_its_title_examples_start_volume_and_success_rate(store, parking):
    [topic] = EmergingTopics(store, Config()).listed()
    assert "parking" in topic.title
    assert set(topic.examples) == {"reserve parking for me", "reserve parking for Priya"}
    assert (topic.started_at, topic.outcome_count, topic.estimated) == (utc(START + 2 * DAY), 51, False)
    assert (topic.scored_count, topic.success_rate) == (50, 0.9)
    assert EmergingTopics(store, Config()).listed() == [topic]


def test_a_late_score_counts_and_an_inferred_failure_does_not(store, parking):
    change(store, revisions=[Revised(200, False), Revised(400, True, inferred=True)])
    [topic] = EmergingTopics(store, Config()).listed()
    assert (topic.scored_count, topic.success_rate) == (50, 0.92)


def test_words_and_the_context_choose_among_topics(store, parking):
    topics = EmergingTopics(store, Config())
    assert [len(topics.listed(CONTEXT, words)) for words in ("PARK", "acme priya", "weather")] == [1, 1, 0]
    assert topics.listed("another") == []


def test_nothing_that_is_kept_outlives_a_forgotten_user(store, parking):
    topics = EmergingTopics(store, Config())
    assert topics.listed(words="priya")
    number = store.queue(ForgetUser(context_hash=CONTEXT, digests=(digest("ann"),), until=0))
    change(store, forgotten=[Forgotten((digest("ann"),), 400, ())], receipts=[Receipt(number, None)])
    assert (topics.listed(words="priya"), topics.listed()[0].outcome_count) == ([], 50)


def test_a_large_context_is_sampled_and_says_so(store, parking, monkeypatch):
    monkeypatch.setattr(samples, "LATEST", 100)
    monkeypatch.setattr(samples, "EARLIER", 150)
    [topic] = EmergingTopics(store, Config()).listed()
    assert topic.estimated
    assert topic.outcome_count == pytest.approx(51, rel=0.25)
