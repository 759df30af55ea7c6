import numpy as np

from openworld.operators.history.outcomes import History, HistoryState
from openworld.schemas.config import Config, LimitsConfig
from openworld.schemas.vector import unit
from tests.operators.world import member


def test_a_centres_likeness_stays_true_as_rows_come_go_and_are_projected_again():
    rng, history = (
        np.random.default_rng(0),
        History(HistoryState(), Config(limits=LimitsConfig(recent_outcomes=100))),
    )
    centre = unit(rng.normal(size=8))
    for number, vector in enumerate(unit(3 + rng.normal(size=(300, 8)))):
        history.make_room()
        history.refit_likeness()
        history.add(
            member(number, success=True), vector, history.point_of(vector), 0, scope=0, nearest=0, nearness=0
        )
        alike = history.likeness_to(centre)
        assert np.array_equal(alike, history.points @ centre)
        alike[:] = 0  # a caller may change it
    assert history.state.successes_one_in > 1
    assert history.likeness.discounts.any()
