import numpy as np
import pytest

from openworld.operators.learning.risk import MIN_OUTCOMES, RiskModel, risk_of
from openworld.operators.state import snapshots
from openworld.schemas.vector import unit


class Traffic:
    """Requests on numbered topics. `shared` narrows the range of similarities, as some models do."""

    def __init__(self, length=96, shared=0.0):
        self.rng, self.model = np.random.default_rng(0), RiskModel()
        self.centres = unit(self.rng.normal(size=(20, length))) + shared * unit(np.ones(length))

    def near(self, topic):
        return unit(self.centres[topic] + 0.5 * unit(self.rng.normal(size=self.centres.shape[1])))

    def run(self, rates, rounds):
        for topic in self.rng.permutation(rounds * list(range(len(rates)))):
            self.model.learn(self.near(topic), bool(self.rng.random() < rates[topic]))
        return self

    def risk(self, topic):
        return np.mean([risk_of(self.near(topic), self.model.stored()) for _ in range(20)])


@pytest.mark.parametrize(("length", "shared"), [(8, 0), (96, 0), (96, 5), (3072, 0)])
def test_each_topics_risk_is_its_failure_rate(length, shared):
    rates = [0.05, 0.3, 0.8]
    traffic = Traffic(length, shared).run(rates, 600)
    assert [traffic.risk(topic) for topic in range(3)] == pytest.approx(rates, abs=0.1)


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.7])
def test_verdicts_that_owe_nothing_to_the_request_give_the_overall_rate(rate):
    traffic = Traffic().run([rate] * 20, 150)
    assert [traffic.risk(topic) for topic in range(20)] == pytest.approx([rate] * 20, abs=0.06)


def test_risk_follows_a_topic_that_breaks_and_is_fixed():
    healthy = [0.05] * 20
    traffic = Traffic().run(healthy, 200)
    assert traffic.risk(0) < 0.1
    traffic.run([0.9, *healthy[1:]], 30)
    assert traffic.risk(0) > 0.5
    assert np.mean([traffic.risk(topic) for topic in range(1, 20)]) < 0.1
    assert traffic.run(healthy, 40).risk(0) < 0.25


def test_one_failure_after_a_long_run_of_successes_changes_little():
    traffic = Traffic().run([0.0] * 4, 2000)
    traffic.model.learn(traffic.near(0), True)
    assert traffic.risk(0) < 0.02


@pytest.mark.parametrize("vector", [[1.0], [0.6, 0.8], [0.0, 0.0]])
def test_one_request_over_and_over_gets_its_rate(vector):
    model = RiskModel()
    for n in range(400):
        model.learn(unit(vector), n % 4 == 0)
    assert risk_of(unit(vector), model.stored()) == pytest.approx(0.25, abs=0.03)


def test_a_context_that_is_hardly_used_has_no_risk_and_holds_one_vector():
    model = Traffic(384).run([0.5], MIN_OUTCOMES - 1).model
    assert model.stored() is None
    assert len(snapshots.encode(model)) < 2_000


@pytest.mark.parametrize("length", [8, 384, 3072])
def test_the_weights_keep_the_length_with_which_releases_stored_them(length):
    assert Traffic(length).run([0.5], 40).model.weights.shape == (2, length + 2_049)


def test_the_state_stops_growing():
    traffic = Traffic(384)
    sizes = [len(snapshots.encode(traffic.run([0.5], 1).model)) for _ in range(1_300)]
    assert max(sizes[300:400]) == pytest.approx(max(sizes[-100:]), abs=40)
    assert min(sizes[-100:]) < 22_000


def test_reading_the_weights_and_resuming_change_nothing_that_is_learned():
    quiet, watched = Traffic(), Traffic()
    for _ in range(150):
        quiet.run([0.1, 0.9], 1)
        watched.run([0.1, 0.9], 1).model.stored()
        watched.model = snapshots.decode(snapshots.encode(watched.model), RiskModel)
    assert snapshots.encode(quiet.model) == snapshots.encode(watched.model)


def test_forgetting_keeps_the_lessons_of_an_unfinished_block_and_none_of_its_vectors():
    traffic = Traffic().run([0.5], 300)
    traffic.model.learn(vector := traffic.near(1), True)
    before = traffic.model.stored()
    assert vector.tobytes() in snapshots.encode(traffic.model)
    traffic.model.forget()
    assert vector.tobytes() not in snapshots.encode(traffic.model)
    assert risk_of(vector, traffic.model.stored()) > risk_of(vector, before)
