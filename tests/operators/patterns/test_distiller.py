import numpy as np
import pytest

from openworld.operators.state import snapshots
from openworld.schemas.commands import ScoreOutcome
from openworld.schemas.outcome import Correction
from openworld.schemas.pattern import PatternType, Stance
from openworld.schemas.records import NextTurn
from openworld.schemas.solution import AvoidTool, FollowPattern, Source
from openworld.schemas.vector import unit
from tests.operators.patterns.scene import STEPS, Scene
from tests.operators.world import centre

WORKFLOW, CORRECTION, PERSON = PatternType


def stored(scene):
    return snapshots.encode(scene.detector._state.patterns)


def busy(**sections):
    scene, rng = Scene(**sections), np.random.default_rng(3)
    for n in range(400):
        topic, user = f"topic{rng.integers(8)}", f"u{rng.integers(3)}"
        if n % 7 == 0:
            scene.correct(str(rng.choice(["use tabs", "use spaces", "be brief"])), user, topic, step=4_000)
        else:
            tools = ("look", topic if n % 5 else "other")
            scene.follow(
                topic, tools=tools, user_id=user, success=[True, True, None, False][n % 4], step=4_000
            )
        if n % 9 == 8:
            scene.rescore(n - 5, success=bool(n % 2))
        if n == 250:
            scene.forget("u1")
    return scene


@pytest.mark.parametrize("size", [7, 1_000])
def test_patterns_and_hints_do_not_depend_on_batches_order_or_resumes(size):
    scene = busy(limits={"patterns": 20, "pattern_outcomes": 30})
    assert {each.pattern.type for each in scene.learned.values()} == set(PatternType)
    assert len(scene.learned) <= 20

    again = Scene(limits={"patterns": 20, "pattern_outcomes": 30})
    for start in range(0, len(scene.work), size):
        again.take(reversed(scene.work[start : start + size]))
        if start % 3 == 0:
            again.resume()
    assert again.learned == scene.learned
    assert again.detector._state.gaps.hints == scene.detector._state.gaps.hints != {}
    assert stored(again) == stored(scene)


def test_a_repeated_id_counts_once():
    scene = Scene()
    scene.follow(count=2)
    scene.follow(id="o1")
    assert scene.only(WORKFLOW).occurrences == 2


def test_late_scores_make_and_unmake_a_workflow():
    scene = Scene(limits={"pattern_outcomes": 4})
    scene.follow(count=3, success=None)
    scene.follow("other", 10, success=None)
    for number in (1, 2, 3, 3):
        scene.rescore(number, success=True)
    assert (scene.only(WORKFLOW).status, scene.only(WORKFLOW).occurrences) == (Stance.RECURRING, 3)
    scene.rescore(3, success=False)
    pattern = scene.only(WORKFLOW)
    assert (pattern.status, pattern.occurrences, pattern.failure_count) == (Stance.HYPOTHESIS, 2, 1)
    scene.rescore(2, success=False)
    assert not scene.learned


def test_verdicts_from_a_review_make_a_workflow():
    scene = Scene()
    scene.follow(count=3, success=None)
    for each in scene.outcomes[:]:
        scene.command(ScoreOutcome, outcome_number=each.number, time=each.outcome.time, success=True)
    assert scene.only(WORKFLOW).occurrences == 3


def test_a_correction_in_a_later_run_belongs_to_the_first_once_it_is_accepted():
    scene = Scene()
    scene.send("distances", text="How far is Rome?", session_id="s")
    scene.admit(NextTurn("c", "o1", correction=Correction("No, use metric units", "1,400 km")))
    scene.resume()
    assert not scene.learned
    scene.admit(NextTurn("c", "o1", correction=Correction(accepted=True)))
    instance = scene.only(CORRECTION).instance
    assert (instance.request, instance.response) == ("How far is Rome?", "1,400 km")


def test_forgetting_leaves_nothing_of_a_user_and_keeps_the_rest():
    scene = Scene()
    for user in ("zelda", "zelda", "bob", "cy"):
        scene.follow(user_id=user, text=f"refund the order of {user}")
        scene.correct(f"use metric, says {user}", user, text=f"how far is {user}")
    scene.correct("zelda wants paragraphs", "zelda", topic="reports")
    scene.correct("a table", "bob", topic="reports")
    scene.correct("zelda wants paragraphs", "zelda", topic="reports")
    assert b"zelda" in stored(scene)
    scene.forget("zelda")
    assert b"zelda" not in scene.detector.snapshot()
    assert "zelda" not in repr(scene.learned)
    assert scene.only(WORKFLOW).occurrences == 2
    assert [pattern.users for pattern in scene.of(CORRECTION)] == [("bob", "cy"), ("bob",)]


def test_state_stops_growing():
    scene = Scene(limits={"pattern_outcomes": 20, "remembered_ids": 20})
    sizes = []
    for n in range(300):
        scene.follow(user_id=f"user{n:03}", session_id=f"s{n}")
        sizes.append(len(stored(scene)) if n in (99, 299) else 0)
    assert sizes[299] < 1.05 * sizes[99]  # larger numbers take a byte more
    assert scene.only(WORKFLOW).session_count == 300


def cited(scene):
    (gap,) = (gap for gap in scene.gaps.values() if gap.solutions)
    return [each for each in gap.solutions if isinstance(each.action, FollowPattern)]


def test_a_workflow_near_a_gap_is_a_solution_unless_the_failures_followed_it():
    scene = Scene().routine()
    scene.follow(count=15, tools=("guess",), success=False)
    assert not cited(scene)
    scene.follow(count=3)
    (solution,) = cited(scene)
    assert (solution.source, solution.action.tools) == (Source.PATTERN_ANALYSIS, STEPS)

    scene = Scene().routine()
    scene.follow(count=30)
    scene.follow(count=25, success=False)
    assert scene.only(WORKFLOW).failure_count == 25
    assert not cited(scene)


def test_a_workflow_is_no_solution_for_requests_that_only_sound_like_its_own():
    scene, delete = Scene().routine(), centre("files")
    scene.follow(count=5, tools=("list_files", "delete_file"), vector=delete)
    for n in range(15):
        show = unit(delete + 0.7 * scene.near("show", 0.3))
        scene.follow(tools=("guess",), success=False, vector=show, text=f"show the files {n}")
    assert scene.only(WORKFLOW).occurrences == 5
    assert not cited(scene)


def test_a_correction_near_a_gap_is_a_solution_until_its_user_is_forgotten():
    scene = Scene().routine()
    scene.correct("No, use zelda's voucher", "zelda", topic="refunds")
    scene.fail("refunds", 15)
    (solution,) = cited(scene)
    assert "zelda's voucher" in solution.description
    scene.forget("zelda")
    assert not cited(scene)
    assert b"zelda" not in scene.detector.snapshot()


def test_a_workflows_pitfall_is_the_first_solution_of_a_gap_whose_failures_took_it():
    scene = Scene().routine()
    scene.follow(count=5)
    scene.follow(count=15, tools=(*STEPS, "force_push"), success=False)
    (gap,) = (gap for gap in scene.gaps.values() if gap.solutions)
    assert gap.solutions[0].action == AvoidTool("force_push", scene.only(WORKFLOW).id)
