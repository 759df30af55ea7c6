import json

import pytest

from openworld.schemas.base import digest
from openworld.schemas.commands import ApplySolution, DismissGap, ForgetUser
from openworld.schemas.events import GapStatusChanged
from openworld.schemas.gap import Kind, Status
from tests.operators.world import HEALTHY, World


def traffic(world, count, is_wrong, *, skips=0.2):
    with world.batch():
        vary(world, count, is_wrong, skips)
    return world


def vary(world, count, is_wrong, skips):
    """An agent that varies in every way. Runs fail 85% of the time where `is_wrong`, and else 5%."""
    rng = world.rng
    for _ in range(count):
        run = {
            "topic": str(rng.choice(HEALTHY)),
            "write": str(rng.choice(["refund", "ship", "book"])),
            "country": str(rng.choice(["DE", "FR", "JP", "BR", "IN"])),
            "amount": int(rng.integers(1, 101)) * 10,
            "model": str(rng.choice(["small", "large", "large", "large"])),
            "skips": rng.random() < skips,
            **{name: rng.random() < 0.2 for name in ("again", "empty", "early")},
            "guesses": rng.random() < 0.08,
        }
        arguments = json.dumps({"country": run["country"], "amount": run["amount"]})
        writes = [{"tool": run["write"], "arguments": arguments}] * (1 + run["again"])
        steps = [
            {"tool": "find", "result": "[]" if run["empty"] else "[7]"},
            *([] if run["skips"] else [{"tool": "check"}]),
            *([{"tool": "notify"}, *writes] if run["early"] else [*writes, {"tool": "notify"}]),
        ]
        world.send(
            run["topic"],
            success=bool(rng.random() > (0.85 if is_wrong(run) else 0.05)),
            steps=steps,
            tools=[each["tool"] for each in steps],
            attributes={"model": run["model"]},
            response="I had to guess." if run["guesses"] else "That is done.",
        )


def skips_the_check(run):
    return run["write"] == "refund" and run["skips"]


@pytest.mark.parametrize(
    ("is_wrong", "title", "fix"),
    [
        (skips_the_check, "Calls refund without check", "Call check before refund."),
        (
            lambda run: run["write"] == "ship" and run["country"] == "DE",
            "Calls ship with country=DE",
            "Before you call ship with country=DE",
        ),
        (
            lambda run: run["write"] == "book" and run["amount"] > 800,
            "Calls book with amount above 800",
            "Before you call book with amount above 800",
        ),
        (
            lambda run: run["write"] == "ship" and run["again"],
            "Calls ship more than once",
            "Call ship at most once",
        ),
        (
            lambda run: run["write"] == "book" and run["early"],
            "Calls notify before book",
            "Call book before notify",
        ),
        (lambda run: run["empty"], "Gets nothing from find", "When find returns nothing"),
        (
            lambda run: run["write"] == "ship" and run["model"] == "small",
            "Calls ship, with model=small",
            'Try "model=large"',
        ),
        (lambda run: run["guesses"], 'Answers with "had to guess"', None),
    ],
)
def test_a_wrong_action_is_one_gap_with_one_alert_and_its_fix(is_wrong, title, fix):
    world = traffic(World(), 700, is_wrong)
    (gap,) = world.confirmed
    assert (gap.kind, gap.title) == (Kind.BEHAVIOR, title)
    assert len({e.gap_id for e in world.of(GapStatusChanged) if e.new_status is Status.CONFIRMED}) == 1
    assert gap.failure_rate > 0.7 > 0.15 > gap.behavior.like_failures / gap.behavior.like_runs
    assert f"{gap.behavior.like_failures} of {gap.behavior.like_runs} failed" in gap.description
    assert gap.solutions[0].description.startswith(fix) if fix else not gap.solutions


def test_an_agent_that_varies_harmlessly_has_no_gap():
    assert traffic(World(), 900, lambda run: False).confirmed == []


def test_behaviours_can_be_switched_off():
    world = traffic(World(gaps={"behaviors": False}), 400, lambda run: run["empty"])
    assert world.confirmed == []


def test_a_behaviour_that_harms_on_one_topic_is_confined_to_it():
    (gap,) = traffic(World(), 1000, lambda run: run["topic"] == "maps" and run["skips"], skips=0.4).confirmed
    assert gap.behavior.on_topic
    assert "maps" in gap.title
    assert gap.title.endswith(": does not call check")
    assert gap.failure_rate > 0.7


def test_what_the_agent_does_on_a_failing_topic_is_no_gap_of_its_own():
    world = World()
    for _ in range(30):
        world.routine(8, tools=["find"], failure_rate=0.03)
        world.fail("tax", tools=["find", "find", "find"], response="I looked it up three times.")
    assert [gap.kind for gap in world.confirmed] == [Kind.TOPIC]


def test_the_argument_that_leads_to_an_error_is_named_and_what_follows_the_error_is_not():
    world = World()
    for n in range(600):
        country = str(world.rng.choice(["DE", "FR", "JP", "BR", "IN", "ES"]))
        call = {"tool": "set_address", "arguments": json.dumps({"country": country})}
        fails = n % 3 == 0 and country == "DE"
        steps = [call | {"error": "HTTP 422"}] * 2 if fails else [{"tool": "find"} if n % 3 else call]
        success = not fails and bool(world.rng.random() > 0.07)
        world.send(str(world.rng.choice(HEALTHY)), success=success, steps=steps, tools=[steps[0]["tool"]])
    (gap,) = world.confirmed
    assert gap.title == "Calls set_address with country=DE"


def test_several_broken_tools_are_not_one_gap_of_long_runs():
    world, broken = World(), ["pay", "rates", "ship"]
    with world.batch():
        for _ in range(1500):
            tools = ["plan", *(tool for tool in [*broken, "notes"] if world.rng.random() < 0.06)]
            rate = 0.03 if set(tools).isdisjoint(broken) else 0.7
            world.send(str(world.rng.choice(HEALTHY)), success=bool(world.rng.random() > rate), tools=tools)
    assert sorted(gap.subject for gap in world.confirmed) == broken


def test_forget_reaches_a_skipped_tool_that_only_one_user_called():
    world = World()
    with world.batch():
        for _ in range(25):
            world.routine(6, tools=["find", "anns_tool"], user_id="ann")
            world.routine(6, tools=["find"], user_id="bob", failure_rate=0.6)
            world.routine(1, tools=["anns_tool"], user_id="ann")
    assert "anns_tool" in world.confirmed[0].title
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert b"anns_tool" not in world.detector.snapshot()


def test_an_unscored_run_joins_the_gap_and_a_resume_changes_nothing():
    world = traffic(World(), 500, skips_the_check)
    (before,) = world.confirmed
    world.resume()
    world.fail("maps", tools=["refund"])
    world.fail("maps", tools=["check", "refund"])
    (gap,) = world.confirmed
    assert (gap.id, gap.failure_count) == (before.id, before.failure_count + 1)


def test_the_gap_is_resolved_when_the_agent_stops_and_comes_back_when_it_starts_again():
    world = traffic(World(), 500, skips_the_check)
    (gap,) = traffic(world, 500, skips_the_check, skips=0).confirmed
    assert gap.status is Status.RESOLVED
    (again,) = traffic(world, 400, skips_the_check).confirmed
    assert (again.id, again.status, again.regressed) == (gap.id, Status.CONFIRMED, True)


def test_a_dismissed_behaviour_stays_quiet():
    world = traffic(World(), 400, skips_the_check)
    world.command(DismissGap, gap_id=world.confirmed[0].id)
    assert [gap.status for gap in traffic(world, 500, skips_the_check).confirmed] == [Status.DISMISSED]


def test_the_fix_is_applied_as_it_stands():
    world = traffic(World(), 400, skips_the_check)
    (gap,) = world.confirmed
    world.command(ApplySolution, gap_id=gap.id, solution_id=gap.solutions[0].id)
    assert world.gaps[gap.id].solutions[0].applied_at
    assert world.gaps[gap.id].solutions[0].action.draft == "Call check before refund."


def test_a_phrase_that_mostly_marks_one_failing_topic_is_not_reported_in_its_place():
    world, refusal = World(), {"success": False, "response": "I cannot help with that."}
    with world.batch():
        for turn in range(120):
            world.routine(6, response="That is done.")
            world.send("signatures", **(refusal if turn % 8 else {"success": True, "response": "Sent."}))
            if turn % 3 == 0:
                world.send(HEALTHY[turn // 3 % len(HEALTHY)], **refusal)
    assert [gap.kind for gap in world.confirmed] == [Kind.TOPIC]


def test_not_handing_a_request_to_a_person_is_no_mistake():
    world = World()
    with world.batch():
        for turn in range(300):
            tools = ["look_up", "transfer_to_human"] if turn % 3 == 0 else ["look_up"]
            works = turn % 3 == 0 or world.rng.random() < 0.4
            world.send(HEALTHY[turn // 3 % len(HEALTHY)], tools=tools, success=bool(works))
    assert not [gap.title for gap in world.confirmed if "transfer_to_human" in gap.title]
