import json

import pytest

from openworld.operators.patterns.imported import adopted
from openworld.schemas.pattern import Habit, PatternType, Stance
from openworld.schemas.vector import unit
from tests.operators.patterns.scene import STEPS, Scene
from tests.operators.world import centre

WORKFLOW, CORRECTION, PERSON = PatternType
METRIC, IMPERIAL = "No, use metric units", "No, use imperial units"


@pytest.fixture
def scene():
    return Scene()


def test_a_workflow_is_a_hypothesis_until_three_sessions_have_followed_it(scene):
    scene.follow(session_id="a")
    assert not scene.learned
    scene.follow(count=5, session_id="a")
    scene.follow(session_id="b")
    hypothesis = scene.only(WORKFLOW)
    assert (hypothesis.status, hypothesis.occurrences, hypothesis.automatable) == (
        Stance.HYPOTHESIS,
        7,
        False,
    )
    scene.follow(session_id="c")
    pattern = scene.only(WORKFLOW)
    assert (pattern.status, pattern.tools, pattern.automatable) == (Stance.RECURRING, STEPS, True)
    assert (pattern.id, pattern.slug) == (hypothesis.id, hypothesis.slug)


def test_a_correction_is_observed_then_recurring_then_contradicted_then_recurring_again(scene):
    scene.correct(METRIC, "ann")
    first = scene.only(CORRECTION)
    assert (first.status, first.general, first.users) == (Stance.OBSERVED, False, ("ann",))
    scene.correct("I meant metric, not imperial", "bob")
    scene.correct("kilometres please", "cy")
    assert (scene.only(CORRECTION).status, scene.only(CORRECTION).general) == (Stance.RECURRING, True)

    scene.correct(IMPERIAL, "dee")
    old, new = scene.of(CORRECTION)
    assert (old.status, old.exceptions, old.automatable) == (Stance.CONTRADICTED, ("dee",), False)
    assert [mark.claim for mark in old.contradictions] == [IMPERIAL]
    assert (new.status, new.users, new.siblings, old.siblings) == (
        Stance.OBSERVED,
        ("dee",),
        (old.id,),
        (new.id,),
    )

    for user in ("ann", "bob", "cy", "dee"):
        scene.correct(IMPERIAL if user == "dee" else METRIC, user)
    old, new = scene.of(CORRECTION)
    assert (old.status, old.exceptions, new.status) == (Stance.RECURRING, ("dee",), Stance.OBSERVED)


@pytest.mark.parametrize("user", ["ann", None])
def test_one_users_corrections_never_hold_for_everyone(scene, user):
    for _ in range(50):
        scene.correct(METRIC, user)
    assert scene.only(CORRECTION).status is Stance.RECURRING
    assert not any(each.pattern.general for each in scene.learned.values())


def test_a_user_who_changes_their_mind_leaves_the_old_rule(scene):
    scene.correct(METRIC, "ann")
    scene.correct(METRIC, "ann", topic="recipes")
    preference = scene.only(PERSON)
    assert (preference.habit, preference.status) == (Habit.PREFERENCE, Stance.HYPOTHESIS)
    scene.correct(IMPERIAL, "ann")
    assert (scene.only(PERSON).status, scene.only(PERSON).users) == (Stance.CONTRADICTED, ())
    assert scene.of(CORRECTION)[0].users == ()


@pytest.mark.parametrize("accepted", [False, None])
def test_an_arc_needs_an_accepted_revision(scene, accepted):
    scene.correct(METRIC, accepted=accepted)
    assert not scene.learned


def test_an_arc_that_refuses_a_step_contradicts_the_workflow(scene):
    scene.follow(count=3)
    scene.correct("No, don't call refund_order, offer a voucher", "ann", topic="refunds")
    assert scene.only(WORKFLOW).status is Stance.CONTRADICTED


def test_only_unratified_patterns_are_dropped_when_unseen():
    scene = Scene(patterns={"unratified_days": 10})
    scene.follow("refunds", 2)
    scene.follow("invoices", 3)
    scene.correct(METRIC)
    scene.wait(days=9.9)
    assert len(scene.learned) == 3
    scene.wait(days=0.2)
    assert {each.pattern.status for each in scene.learned.values()} == {Stance.RECURRING, Stance.OBSERVED}


def test_failures_plumbing_and_chance_make_no_workflow(scene):
    scene.follow("broken", 5, success=False)
    scene.follow("unscored", 5, success=None)
    scene.follow("probe", 5, text="heartbeat check")
    scene.follow("inside", 5, context={"type": "internal"})
    scene.follow("musing", 5, tools=("think", "search", "search", "think"))
    for n in range(40):
        scene.follow("flaky", success=n % 3 == 0)
        scene.follow("varied", tools=("search", f"tool_{n % 10}"))
    assert not scene.learned


def test_steps_are_a_rule_only_once_most_successes_took_them(scene):
    for n in range(30):
        scene.follow(tools=("search", f"tool_{n}"), success=n % 3 == 0)
    scene.follow(count=9)
    assert not scene.learned
    scene.follow()
    pattern = scene.only(WORKFLOW)
    assert (pattern.other_successes, pattern.other_failures, pattern.automatable) == (10, 20, True)


def test_two_lucky_runs_of_a_request_that_mostly_fails_are_no_rule(scene):
    scene.follow(count=6, tools=("guess",), success=False)
    scene.follow(count=2)
    assert not scene.learned


@pytest.mark.parametrize("last", ["transfer_to_human_agents", "escalateTicket", "handoff"])
def test_handing_the_request_to_a_person_is_no_workflow(scene, last):
    scene.follow(count=10, tools=("find_order", last))
    assert not scene.learned


def test_a_shell_workflow_is_made_of_its_programs(scene):
    commands = ("git pull", "cd app && python -m pytest -q")
    steps = [{"tool": "bash", "arguments": json.dumps({"command": each})} for each in commands]
    scene.follow(count=3, tools=("bash", "bash"), steps=steps)
    assert scene.only(WORKFLOW).tools == ("git", "pytest")


def test_a_neighbouring_request_that_needs_other_steps_is_no_rival(scene):
    delete = centre("files")
    show = unit(delete + 0.7 * centre("show"))
    for _ in range(8):
        scene.follow(count=3, tools=("list_files",), vector=show)
        scene.follow(tools=("list_files", "delete_file"), vector=delete)
    assert (scene.only(WORKFLOW).occurrences, scene.only(WORKFLOW).other_successes) == (8, 0)


def test_a_title_is_of_most_requests_and_not_of_the_few_with_rare_words(scene):
    for n in range(30):
        scene.follow(f"other{n}", success=None, text=f"I need to cancel my flight to city {n}")
    for n in range(8):
        wish = "get a refund for the flight insurance" if n % 3 == 0 else "cancel my flight"
        scene.follow(text=f"I need to {wish}" + " today" * (n % 2) + "!" * n)
    assert "cancel my flight" in scene.only(WORKFLOW).title


def test_a_topic_keeps_its_question_word(scene):
    scene.correct(METRIC, text="How tall is Everest?")
    assert scene.only(CORRECTION).title == 'Apply "use metric units" to requests like "How tall is Everest"'


def test_an_adopted_workflow_keeps_its_pitfall_and_its_counts(scene):
    scene.follow(count=4, tools=("find_order", "void_payment"), success=False)
    scene.follow(count=3)
    (learned,) = scene.learned.values()
    assert adopted(1, learned).rivals.detours == {"void_payment": (4, 4)}
    assert adopted(1, learned).rivals.other_failures == 4


def test_a_pitfall_is_a_tool_that_similar_requests_failed_with(scene):
    scene.follow(count=4, tools=("find_order", "void_payment"), success=False)
    scene.follow(count=3)
    detour = scene.only(WORKFLOW).detour
    assert (detour.tool, detour.failures, detour.outcomes) == ("void_payment", 4, 4)


def test_a_users_routine_is_theirs_until_others_share_it(scene):
    scene.succeed("standup", 3, user_id="ann")
    habit = scene.only(PERSON)
    assert (habit.habit, habit.status, habit.users) == (Habit.TRIGGER, Stance.RECURRING, ("ann",))
    assert "ann" in habit.title
    for user in ("bob", "cy", "dee", "ann") * 2:
        scene.succeed("standup", user_id=user)
    assert not scene.learned


def test_a_users_phrase_is_found_across_unlike_requests(scene):
    for topic in ("taxes", "opera", "bicycles"):
        scene.succeed(topic, user_id="ann", text=f"Explain {topic}, no fluff")
    assert (scene.only(PERSON).phrase, scene.only(PERSON).occurrences) == ("no fluff", 3)


def test_an_overgrown_pattern_splits_into_linked_siblings():
    scene = Scene(patterns={"similarity": 0.5})
    one, other = centre("one"), centre("other")
    for share in [0.5, 0.5] + [0.1, 0.9] * 4:
        scene.correct(METRIC, vector=unit((1 - share) * one + share * other))
    first, second = scene.of(CORRECTION)
    assert (first.siblings, second.siblings) == ((second.id,), (first.id,))
    assert first.occurrences + second.occurrences == 10


def test_a_phrase_is_found_at_the_end_of_requests_with_no_punctuation():
    scene = Scene()
    for topic in ("weather", "music", "maps"):
        scene.succeed(topic, user_id="ana", text=f"look up the {topic} quick sharp pronto")
    assert "quick sharp pronto" in scene.only("person-behavior").title
