from openworld.operators.novelty.placing import judge_novelty
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.vector import unit


def known(novel_at, *, calibrated=True):
    fingerprints, novel = VectorTable([1], unit([[1, 0, 0]])), VectorTable([2], unit([novel_at]))
    vector = unit([1, 0.7, 0])
    return judge_novelty(vector, fingerprints.nearest(vector), 0.3, novel, calibrated=calibrated)[0]


def test_a_request_beside_a_novel_one_is_novel_though_a_fingerprint_is_in_reach():
    assert (known([1, 0.8, 0]), known([0, 0, 1])) == (False, True)


def test_a_threshold_that_a_person_set_applies_to_the_plain_distance():
    assert known([1, 0.8, 0], calibrated=False)
