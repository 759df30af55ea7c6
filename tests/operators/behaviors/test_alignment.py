import pytest

from openworld.operators.behaviors.alignment import Row, align, mistaken_step, parting
from openworld.schemas.behavior import Condition, Trait
from openworld.schemas.outcome import Step

REFUNDS = Condition(Trait.CALLS, "refund")
SKIPS = (REFUNDS, Condition(Trait.CALLS, "check", negated=True))
UNTESTED = (Condition(Trait.CALLS, "pytest", negated=True),)


def steps(*calls):
    return [Step(*call.split(" ", 1)) for call in calls]


@pytest.mark.parametrize(
    ("failure", "success", "conditions", "row"),
    [
        (steps("greet", "find", "refund"), steps("find", "check", "refund"), SKIPS, Row(None, 1)),
        (steps("find", "ask"), steps("find", "refund"), (), Row(1, 1)),
        (steps("greet", "find"), steps("find", "refund"), (Condition(Trait.ENDS, "find"),), Row(None, 1)),
        (
            steps('ship {"country": "FR"}', 'ship {"country": "DE"}'),
            steps('ship {"country": "FR"}', 'ship {"country": "IT"}'),
            (Condition(Trait.ARGUMENT, "ship", "country=DE"),),
            Row(1, 1),
        ),
        (
            steps('bash {"command": "git commit -a"}'),
            steps('bash {"command": "pytest -q"}', 'bash {"command": "git commit -a"}'),
            UNTESTED,
            Row(None, 0),
        ),
    ],
)
def test_runs_part_at_the_mistake_and_not_at_an_earlier_difference(failure, success, conditions, row):
    rows, mistake = align(failure, success), conditions[-1] if conditions else None
    assert rows[parting(rows, failure, success, mistake, mistaken_step(failure, conditions))] == row


def test_runs_that_make_the_same_calls_do_not_part():
    same = steps("find", "refund")
    assert parting(align(same, same), same, same, None, None) is None
