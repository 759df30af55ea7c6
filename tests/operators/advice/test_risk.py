import pytest

from openworld.operators.learning.risk import MIN_OUTCOMES
from openworld.schemas.base import digest
from openworld.schemas.commands import ForgetUser
from tests.operators.advice.test_placing import Advised
from tests.operators.world import World, centre


def risk(world, topic):
    return world.ask(vector=centre(topic)).risk


def test_risk_is_null_until_enough_outcomes_are_scored():
    world = Advised().routine(MIN_OUTCOMES - 1)
    world.send("taxes", 10)
    assert risk(world, "taxes") is None
    world.succeed("weather")
    assert 0 < risk(world, "taxes") < 0.2


def test_an_unscored_outcome_teaches_nothing_until_its_score_comes():
    world = Advised().routine()
    before = risk(world, "taxes")
    last = world.send("taxes", 20).number
    assert (risk(world, "taxes"), world.changes.risk) == (before, None)
    for number in range(last - 19, last + 1):
        world.rescore(number, False)
    assert risk(world, "taxes") > 0.5 > risk(world, "weather")


def test_a_corrected_verdict_is_taken_back():
    world = Advised().routine()
    last = world.fail("taxes", 20).number
    assert risk(world, "taxes") > 0.5
    for number in range(last - 19, last + 1):
        world.rescore(number, True)
    assert risk(world, "taxes") < 0.1


@pytest.mark.parametrize("batch", [1, 7, 500])
def test_the_weights_are_the_same_however_batched_and_resumed(batch):
    world = Advised().routine(100, failure_rate=0.3)
    world.rescore(world.fail("taxes").number, True)
    replay = World()
    for start in range(0, len(world.work), batch):
        replay.resume()
        update = replay.take(world.work[start : start + batch])
    assert update.vectors.risk == world.changes.risk is not None


def test_forgetting_leaves_no_average_of_a_few_requests():
    world = Advised()
    vector = world.near("invoices")
    world.fail("invoices", vector=vector, user_id="ann")
    assert vector.tobytes() in world.detector.snapshot()
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert vector.tobytes() not in world.detector.snapshot()


def test_forgetting_keeps_what_a_busy_context_has_learned():
    world = Advised().routine(failure_rate=0.3)
    before = risk(world, "weather")
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    world.resume()
    world.send("weather")
    assert risk(world, "weather") == pytest.approx(before, abs=0.05)  # the verdicts that waited are learned
