"""From runs, through detection and the store, to a warning before a step."""

import json
from contextlib import closing

import pytest

from openworld.flows.store import open_store
from openworld.schemas.advice import StepQuestion
from openworld.schemas.commands import (
    ApplySolution,
    DismissGap,
    MergeGaps,
    RenameGap,
    ReopenGap,
    ResolveGap,
    WithdrawSolution,
)
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import UsageError
from tests.flows.stored_world import StoredWorld
from tests.operators.world import HEALTHY

CHECK, REFUND = {"tool": "check_policy"}, {"tool": "issue_refund"}
FIX = "Call check_policy before issue_refund."


def ship(country):
    return {"tool": "ship", "arguments": json.dumps({"country": country, "to": "[email]"})}


@pytest.fixture
def world(tmp_path):
    with closing(open_store(StoreConfig(), tmp_path, create=True)) as store:
        yield StoredWorld(store)


def teach(world, *pairs, rounds=18):
    """On every topic, the first steps of each pair work and the second fail."""
    for number in range(rounds):
        for good, bad in pairs:
            for success in (True, True, False, True):
                world.send(HEALTHY[number % len(HEALTHY)], success=success, steps=good if success else bad)
        world.succeed(HEALTHY[number % len(HEALTHY)], 2, steps=[{"tool": "search"}])


def ask(world, planned, *steps, topic="weather"):
    question = StepQuestion(embedding=tuple(world.near(topic).tolist()), planned=planned, steps=steps)
    return world.adviser.advise_on_step(question).warnings


def fixes(*arguments, **options):
    return [each.fix for each in ask(*arguments, **options)]


def test_a_warning_follows_what_people_decide(world):
    assert ask(world, REFUND) == ()
    teach(world, ([CHECK, REFUND], [REFUND]))
    [gap] = world.confirmed
    [warning] = ask(world, REFUND)
    assert (warning.gap_id, warning.title, warning.fix) == (gap.id, gap.title, FIX)
    assert ask(world, REFUND, CHECK) == ask(world, CHECK) == ()

    world.command(RenameGap, gap_id=gap.id, title="Unchecked refunds")
    assert ask(world, REFUND)[0].title == "Unchecked refunds"
    solution = {"gap_id": gap.id, "solution_id": gap.solutions[0].id}
    world.command(ApplySolution, **solution, instructions="Ask a person first.")
    assert fixes(world, REFUND) == ["Ask a person first."]
    world.command(WithdrawSolution, **solution)
    assert fixes(world, REFUND) == [FIX]
    for silence in (DismissGap, ResolveGap):
        world.command(silence, gap_id=gap.id)
        assert ask(world, REFUND) == ()
        world.command(ReopenGap, gap_id=gap.id)
        assert fixes(world, REFUND) == [FIX]


def test_merged_gaps_each_keep_their_warning(world):
    teach(world, ([CHECK, REFUND], [REFUND]), ([ship("FR")], [ship("DE")]))
    one, other = world.confirmed
    before = fixes(world, REFUND), fixes(world, ship("DE"))
    assert before[0] == [FIX]
    assert "country=DE" in before[1][0]
    world.command(MergeGaps, gap_id=one.id, other_id=other.id)
    assert len(world.confirmed) == 1
    assert (fixes(world, REFUND), fixes(world, ship("DE"))) == before


def test_a_step_is_read_and_redacted_as_an_outcomes_is(world):
    teach(world, ([ship("FR")], [ship("DE")]))
    # Unredacted, the address is so long that the arguments would be cut short, and be no JSON.
    arguments = {"to": f"{'a' * 60}@example.com " * 10, "country": "DE"}
    assert ask(world, {"type": "function", "function": {"name": "ship", "arguments": json.dumps(arguments)}})
    assert ask(world, {"name": "ship", "input": arguments})
    assert not ask(world, {"name": "ship", "input": arguments | {"country": "FR"}})


def test_a_call_that_belongs_after_another_is_warned_of_at_the_answer(world):
    mail = {"tool": "send_mail"}
    teach(world, ([REFUND, mail, CHECK], [REFUND, CHECK]), ([REFUND, mail], [REFUND]))
    assert ask(world, REFUND) == ask(world, "answer", REFUND, mail) == ()
    assert fixes(world, "answer", REFUND) == ["Call send_mail after issue_refund."]


def test_a_behaviour_that_harms_one_topic_is_warned_of_only_there(world):
    for number in range(40):
        for topic in HEALTHY[:4]:
            steps = [ship("DE" if number % 2 else "FR")]
            world.send(topic, success=not (topic == "weather" and number % 2), steps=steps)
    [gap] = world.confirmed
    assert gap.behavior.on_topic
    assert ask(world, ship("DE"), topic="weather")
    assert not ask(world, ship("DE"), topic="music")
    world.command(ApplySolution, gap_id=gap.id, solution_id=gap.solutions[0].id, instructions="Ask first.")
    [learning] = world.ask("music").applied  # every request gets it, so it must say when it holds
    assert learning.draft == (
        'When a run calls ship with country=DE, on requests like "please help with weather": Ask first.'
    )
    # With no model here, a text can be asked about only while no embedding is needed.
    assert not world.adviser.advise_on_step(StepQuestion(text="rain?", planned=ship("FR"))).warnings


@pytest.mark.parametrize(
    ("planned", "steps", "cause"),
    [
        ({"call": "issue_refund"}, (), "the planned step names no tool"),
        (REFUND, (CHECK, {"call": "check_policy"}), "step 2 names no tool"),
    ],
)
def test_a_step_that_cannot_be_read_is_refused(world, planned, steps, cause):
    with pytest.raises(UsageError, match=cause):
        ask(world, planned, *steps)
