import pytest

from openworld.operators.patterns.adoption import adopted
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


def test_rare_steps_are_listed_when_they_do_clearly_better_than_the_rest(scene):
    for n in range(90):
        scene.follow(tools=("search", f"tool_{n}"), success=n % 3 == 0)
    scene.follow(count=2)
    assert not scene.learned
    scene.follow(count=2)
    pattern = scene.only(WORKFLOW)
    assert (pattern.other_successes, pattern.other_failures, pattern.automatable) == (30, 60, False)
    assert pattern.title.startswith("One way to handle")


def test_steps_prove_themselves_on_several_kinds_of_request_together(scene):
    for n in range(80):
        scene.follow(tools=("search", f"tool_{n}"), success=n % 2 == 0)
    scene.follow(count=3)
    assert not scene.learned
    scene.follow("invoices", 4)
    assert sorted(each.occurrences for each in scene.of(WORKFLOW)) == [3, 4]


def test_a_topic_keeps_its_question_word(scene):
    scene.correct(METRIC, text="How tall is Everest?")
    assert scene.only(CORRECTION).title == 'Apply "use metric units" to requests like "How tall is Everest"'


def test_an_adopted_workflow_keeps_its_pitfall_and_its_counts(scene):
    scene.follow(count=4, tools=("find_order", "void_payment"), success=False)
    scene.follow(count=3)
    (learned,) = scene.learned.values()
    assert adopted(1, learned).rivals.worst_detour() == learned.pattern.detour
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
