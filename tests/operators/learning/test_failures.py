import numpy as np
import pytest
from msgspec.structs import replace

from openworld.operators.learning.failures import FailureModel
from openworld.operators.learning.features import features_of
from openworld.schemas.outcome import Role, Step, Turn
from tests.operators.learning.runs import made_up

UNSEEN = [run for run, _ in made_up(200, seed=1)]
CARELESS = np.array([run.tools == ("quick_refund",) for run in UNSEEN])


def probabilities(verdicts):
    model = FailureModel.learn(verdicts)
    return np.array([model.probability(run) for run in UNSEEN])


def test_a_run_gets_the_failure_rate_of_what_it_did():
    found = probabilities(made_up(500))
    assert (found[~CARELESS].mean(), found[CARELESS].mean()) == pytest.approx((0.05, 0.9), abs=0.06)


def test_the_reasons_name_what_the_run_did():
    model = FailureModel.learn(made_up(300))
    assert "quick_refund" in model.reasons(UNSEEN[CARELESS.argmax()])[0]


@pytest.mark.parametrize("seed", range(5))
def test_verdicts_that_owe_nothing_to_the_run_give_the_overall_rate_and_no_reasons(seed):
    verdicts = made_up(300, seed + 2, rates=(0.3, 0.3))
    model = FailureModel.learn(verdicts)
    assert not model.beats_overall_rate
    assert model.reasons(UNSEEN[0]) == []
    assert probabilities(verdicts).mean() == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("verdicts", [made_up(29), made_up(99, rates=(0, 0)), made_up(99, rates=(1, 1))])
def test_there_is_no_model_until_it_can_be_calibrated(verdicts):
    assert FailureModel.learn(verdicts) is None


def test_the_order_of_the_verdicts_has_no_say():
    verdicts = made_up(100)
    assert (probabilities(verdicts) == probabilities(sorted(verdicts, key=lambda each: each[1]))).all()


def test_a_huge_run_has_a_bounded_number_of_features():
    text = " ".join(f"w{n}" for n in range(20_000))
    steps = tuple(Step(f"tool{n}", text, result=text) for n in range(100))
    run = replace(UNSEEN[0], text=text, response=text, steps=steps, turns=(Turn(Role.USER, text),) * 60)
    assert len(features_of(run)) < 3_000
