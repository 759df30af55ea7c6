import msgspec
import pytest

from openworld.operators.solutions.case import Suggestion
from openworld.operators.solutions.ranking import CEILING, rank
from openworld.schemas.commands import ApplySolution
from openworld.schemas.events import SolutionApplied
from openworld.schemas.solution import AdjustStrategy, Source
from tests.operators.world import World

HARM = {"attribution": {"value": -0.4}, "learning": {"id": "l7"}}


def solutions(topic="tax", before=None, config=None, **fields):
    world = World(solutions=config or {}).routine(release="1.0")
    if before:
        world.succeed(topic, 20, **before)
    world.send(topic, 14, **fields)
    return [(msgspec.to_builtins(s.action), s.confidence, s.source) for s in world.gap.solutions]


def test_a_gap_has_no_solutions_until_it_is_confirmed():
    world = World().routine()
    world.fail("tax", 9)
    assert world.gap.solutions == ()


def test_an_extraction_failure_gets_examples_and_a_threshold_that_admits_them():
    assert solutions(extraction={"confidence": 0.217}) == [
        ({"kind": "add_examples", "count": 3, "examples": ("please help with tax",)}, 0.7, "template"),
        ({"kind": "adjust_confidence", "threshold": 0.21}, 0.5, "template"),
    ]


def test_a_harmful_learning_is_named():
    assert solutions(**HARM) == [
        ({"kind": "disable_learning", "learning_id": "l7"}, 0.8, "template"),
        ({"kind": "adjust_strategy", "strategy": "deferred"}, 0.6, "template"),
    ]


@pytest.mark.parametrize(
    ("fields", "suggested"),
    [
        ({"attribution": {"activated": False}, "strategy": "deferred"}, "main_context"),
        ({"attribution": {"activated": False}, "strategy": "main_context"}, "subagent"),
        ({"attribution": {"value": -0.4}, "strategy": "deferred"}, "subagent"),
    ],
)
def test_the_strategy_that_is_failing_is_never_suggested(fields, suggested):
    assert solutions(**fields) == [({"kind": "adjust_strategy", "strategy": suggested}, 0.6, "template")]


def test_a_novel_domain_gets_a_draft_and_a_reason_in_its_own_words():
    (learning, high, _), (scope, low, _) = solutions(success=False)
    assert (learning["kind"], high, scope["kind"], low) == (
        "create_manual_learning",
        0.6,
        "mark_out_of_scope",
        0.5,
    )
    assert "please help with tax" in learning["draft"]
    assert "tax" in scope["reason"]


def test_a_regression_names_its_onset_and_what_stands_out():
    action = {"onset": "2026-03-02T02:01:00Z", "release": "1.1", "tool": "radar", "error": "HTTP 502"}
    fix = {"kind": "fix_tool", "tool": "radar", "error": "HTTP 502", "since": action["onset"]}
    assert solutions("weather", release="1.1", tools=["radar"], error="HTTP 502") == [
        (fix, 0.79, "pattern_analysis"),
        ({"kind": "review_release", "release": "1.1"}, 0.79, "pattern_analysis"),
        ({"kind": "review_change", **action}, 0.7, "template"),
    ]


@pytest.mark.parametrize(
    ("before", "action"),
    [
        ({"strategy": "subagent"}, {"kind": "adjust_strategy", "strategy": "subagent"}),
        ({"learning": {"id": "l2"}}, {"kind": "use_learning", "learning_id": "l2"}),
        ({"tools": ["search", "ledger"]}, {"kind": "use_tool", "tool": "ledger"}),
    ],
)
def test_pattern_analysis_names_what_similar_successes_did_differently(before, action):
    failing = {"success": False, "strategy": "main_context", "tools": ["search"]}
    found = solutions(before=before, **failing)
    analysed = [action for action, _, source in found if source == "pattern_analysis"]
    assert [each for each in analysed if each["kind"] != "follow_pattern"] == [action]
    found = solutions(before=before, config={"pattern_analysis_enabled": False}, **failing)
    assert [source for *_, source in found] == ["template"]


def test_pattern_analysis_names_a_learning_that_only_the_failures_had():
    found = solutions(before={"release": "1.0"}, success=False, learning={"id": "l7"})
    assert ({"kind": "disable_learning", "learning_id": "l7"}, "pattern_analysis") in [
        (a, s) for a, _, s in found
    ]


@pytest.mark.parametrize(("recovered", "source"), [(True, "user_feedback"), (False, "template")])
def test_what_cured_a_similar_gap_is_suggested_first(recovered, source):
    world = World().routine()
    world.send("tax", 12, **HARM)
    cure = world.gap.solutions[1]
    for _ in range(2):
        world.command(ApplySolution, gap_id=world.gap.id, solution_id=cure.id)
    (applied,) = world.of(SolutionApplied)
    assert world.gap.solutions[1] == applied.solution
    assert applied.solution.applied_at is not None

    world.succeed("tax", 20 if recovered else 0)
    world.send("duty", 12, **HARM)
    best = world.confirmed[-1].solutions[0]
    assert (best.source, best.action == cure.action) == (source, recovered)


def suggestion(strategy, confidence, source=Source.TEMPLATE):
    return Suggestion(AdjustStrategy(strategy), "", confidence, source)


def test_the_boost_reorders_before_the_cut():
    suggestions = [suggestion("a", 0.7), suggestion("b", 0.65), suggestion("b", 0.5, Source.PATTERN_ANALYSIS)]
    assert [(s.action.strategy, s.confidence) for s in rank("gap", suggestions, 1)] == [("b", 0.75)]


@pytest.mark.parametrize(("confidence", "final"), [(0.6, 0.7), (0.9, CEILING)])
def test_the_boost_is_applied_once_and_has_a_ceiling(confidence, final):
    suggestions = [suggestion("a", 0.5), *[suggestion("a", confidence, Source.USER_FEEDBACK)] * 9]
    assert [solution.confidence for solution in rank("gap", suggestions, 3)] == [final]
