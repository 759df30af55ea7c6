import numpy as np
import pytest

from openworld.operators.novelty.emerging import Requests, find_emerging
from openworld.schemas.vector import unit
from tests.operators.world import HEALTHY, centre


def stream(*extra, count=600, spread=0.6, seed=0):
    """Steady topics, a request every 10 minutes, and each (topic, from, to, requests) among them."""
    rng = np.random.default_rng(seed)
    topics = rng.choice(HEALTHY, count).astype(object)
    for topic, first, last, size in extra:
        topics[first + rng.choice(last - first, size, replace=False)] = topic
    vectors = unit([centre(topic) + spread * unit(rng.normal(size=96)) for topic in topics])
    return topics, Requests(600.0 * np.arange(count), vectors, np.arange(count), rng.random(count))


def listed(topics, requests, since=0):
    return [(set(topics[each.rows]), len(each.rows)) for each in find_emerging(requests, since)]


@pytest.mark.parametrize("spread", [0, 0.6])
def test_new_topics_are_listed_with_the_most_notable_first(spread):
    made = stream(("bicycles", 500, 600, 12), ("parking", 250, 500, 60), spread=spread)
    assert listed(*made) == [({"parking"}, 60), ({"bicycles"}, pytest.approx(12, abs=1))]


def test_a_topic_that_takes_over_is_listed_once():
    assert listed(*stream(("parking", 300, 900, 500), count=900)) == [({"parking"}, 500)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spread", [0, 0.6])
def test_steady_traffic_has_none(spread, seed):
    assert listed(*stream(("rare", 0, 600, 15), spread=spread, seed=seed)) == []


def test_first_traffic_is_not_emerging():
    assert listed(*stream(("parking", 80, 600, 200))) == []
    assert listed(*stream(("parking", 40, 60, 20), count=60)) == []


def test_an_old_topic_that_grows_is_not_emerging():
    assert listed(*stream(("parking", 0, 300, 25), ("parking", 300, 600, 100))) == []


def test_a_topic_that_began_before_the_window_is_no_longer_emerging():
    assert listed(*stream(("parking", 250, 600, 100)), since=600 * 400) == []


def test_a_few_long_conversations_are_not_a_topic():
    topics, requests = stream(("parking", 500, 600, 40))
    sessions = np.where(topics == "parking", -1 - requests.sessions % 3, requests.sessions)
    assert listed(topics, requests._replace(sessions=sessions)) == []
