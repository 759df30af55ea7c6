import numpy as np
import pytest

from openworld.flows.queries.topic_map import lay_out
from openworld.operators.advice.placing import ContextVectors, advise
from openworld.operators.gaps.report.reporter import OUTAGE_TITLE
from openworld.schemas.commands import (
    ApplySolution,
    DismissGap,
    MergeGaps,
    ReopenGap,
    ResolveGap,
    SnoozeGap,
    SplitGap,
)
from openworld.schemas.events import NoveltyDetected
from openworld.schemas.novelty import Result
from openworld.schemas.solution import AdjustStrategy, DisableLearning, MarkOutOfScope
from openworld.schemas.time import HOUR
from openworld.schemas.vector import unit
from tests.operators.world import HEALTHY, World, centre

HARM = {"learning": {"id": "L7"}, "attribution": {"value": -0.6}, "strategy": "main_context"}


class Advised(World):
    """Its vectors are made from the updates alone."""

    vectors = None

    def take(self, batch):
        update = super().take(batch)
        if update.full:
            self.vectors = ContextVectors(update.vectors.space)
        self.vectors.apply(update.vectors)
        self.changes = update.vectors
        return update

    def ask(self, topic=None, *, vector=None):
        placing = self.vectors.place(self.near(topic) if vector is None else vector, self.context)
        return advise("c", placing, self.gaps.get(placing.gap_id))

    def apply(self, kind):
        solution = next(each for each in self.gap.solutions if isinstance(each.action, kind))
        assert self.command(ApplySolution, gap_id=self.gap.id, solution_id=solution.id).error is None


@pytest.fixture
def world():
    return Advised().routine()


@pytest.mark.parametrize("threshold", ["auto", 0.7])
def test_advice_foretells_what_detection_makes_of_a_request(threshold):
    world = Advised(novelty={"similarity_threshold": threshold}).routine()
    topics, results = [*HEALTHY[:2], "taxes", "visas"], set()
    for n in range(160):
        topic = topics[n % 4]
        vector = world.near(topic, spread=world.rng.uniform(0.2, 1.0))
        advice = world.ask(vector=vector)
        on_topic = world.detector._gaps.on_topic(vector)
        accepted = world.send(topic, vector=vector, success=topic in HEALTHY)

        assert advice.known is (accepted.result is Result.KNOWN)
        assert advice.novelty == pytest.approx(accepted.novelty, rel=0.2)  # the index may miss the nearest
        if on_topic:
            assert advice.gap and advice.gap.id == on_topic.id  # noqa: PT018
        elif advice.cluster_id is None:
            assert advice.gap is None
        results.add((advice.known, bool(on_topic)))
    assert results >= {(True, False), (False, False), (False, True)}


def test_advice_names_the_cluster_that_a_request_then_joins():
    world, joined = Advised(novelty={"dbscan_eps": 0.3}).routine(), 0
    for n in range(120):
        vector = world.near(f"topic {n % 3}", spread=world.rng.uniform(0.4, 1.4))
        advice, before = world.ask(vector=vector), set(world.clusters)
        world.send("", vector=vector)
        cluster_id = world.of(NoveltyDetected)[-1].cluster_id
        assert advice.cluster_id == (cluster_id if cluster_id in before else None)
        joined += advice.cluster_id is not None
    assert 30 < joined < 110


def test_a_use_of_a_fingerprint_sends_no_vector(world):
    vector = world.near("taxes")
    world.succeed("taxes", vector=vector)
    assert len(world.changes.points) == 1
    world.succeed("taxes", vector=vector)
    assert (world.changes.points, world.changes.regions, world.changes.removed) == ((), (), ())


def test_exploration_falls_in_a_straight_line_over_a_day(world):
    world.fail("taxes", 4)
    assert world.ask("taxes").exploration_probability == 0
    world.fail("taxes")
    probabilities = [world.ask("taxes").exploration_probability]
    for _ in range(5):
        world.succeed("weather", step=6 * HOUR)
        world.resume()
        probabilities.append(world.ask("taxes").exploration_probability)
    assert probabilities == [0.2, 0.15, 0.1, 0.05, 0, 0]


def test_only_the_failing_topic_is_explored(world):
    world.fail("taxes", 12)
    assert world.ask("taxes").exploration_probability > 0.19
    for topic in ("weather", "visas"):
        advice = world.ask(topic)
        assert (advice.gap, advice.exploration_probability) == (None, 0)


@pytest.mark.parametrize("command", [DismissGap, ResolveGap])
def test_a_closed_gap_is_not_explored(world, command):
    world.fail("taxes", 12)
    world.command(command, gap_id=world.gap.id)
    advice = world.ask("taxes")
    assert (advice.gap.id, advice.exploration_probability) == (world.gap.id, 0)


def test_applied_solutions_hold_on_their_topic_and_outlast_the_resolution(world):
    world.fail("taxes", 12, learning={"id": "L7"}, attribution={"value": -0.6}, strategy="main_context")
    assert world.ask("taxes").applied == ()
    world.apply(DisableLearning)
    world.apply(AdjustStrategy)
    world.command(ResolveGap, gap_id=world.gap.id)

    advice = world.ask("taxes")
    assert (advice.disabled_learnings, advice.preferred_strategy) == (("L7",), "deferred")
    assert world.ask("weather").applied == ()


def test_a_topic_is_out_of_scope_until_its_gap_is_reopened(world):
    world.fail("taxes", 12)
    world.apply(MarkOutOfScope)
    advice = world.ask("taxes")
    assert (advice.out_of_scope, advice.exploration_probability) == (True, 0)
    world.command(ReopenGap, gap_id=world.gap.id)
    assert not world.ask("taxes").out_of_scope


@pytest.mark.parametrize(
    ("command", "terms"), [(ReopenGap, {}), (ResolveGap, {}), (SnoozeGap, {"failures": 9})]
)
def test_out_of_scope_ends_with_the_next_decision_until_it_is_applied_again(world, command, terms):
    world.fail("taxes", 12)
    world.apply(MarkOutOfScope)
    world.command(command, gap_id=world.gap.id, **terms)
    assert (world.ask("taxes").out_of_scope, world.ask("taxes").applied) == (False, ())
    world.command(DismissGap, gap_id=world.gap.id)
    assert not world.ask("taxes").out_of_scope
    world.apply(MarkOutOfScope)
    assert world.ask("taxes").out_of_scope


def test_dismissing_a_topic_that_is_out_of_scope_does_not_let_it_escalate(world):
    world.fail("taxes", 12)
    world.apply(MarkOutOfScope)
    world.command(DismissGap, gap_id=world.gap.id)
    world.fail("taxes", 30, step=1)
    assert world.ask("taxes").out_of_scope


def test_the_strategy_that_was_applied_last_is_the_only_one_in_force(world):
    world.succeed("taxes", 20, strategy="subagent")
    world.fail("taxes", 14, **HARM)
    ids = {s.action.strategy: s.id for s in world.gap.solutions if isinstance(s.action, AdjustStrategy)}
    for strategy in ("deferred", "subagent", "deferred"):
        assert world.command(ApplySolution, gap_id=world.gap.id, solution_id=ids[strategy]).error is None
        advice = world.ask("taxes")
        assert (advice.preferred_strategy, advice.applied) == (strategy, (AdjustStrategy(strategy),))


@pytest.mark.parametrize(("kind", "fields"), [(DisableLearning, HARM), (MarkOutOfScope, {})])
def test_what_was_applied_holds_on_both_parts_of_a_split_and_once_after_a_merge(world, kind, fields):
    def near(part):
        return unit(world.near("tax", 0.2) + 0.3 * centre(part))

    for part in ["income", "income", "sales"] * 8:
        world.fail(part, vector=near(part), **fields)
        world.routine(3)
    world.apply(kind)
    whole = world.ask(vector=near("sales"))
    world.command(SplitGap, gap_id=world.gap.id)
    one, other = (world.ask(vector=near(part)) for part in ("income", "sales"))
    assert one.gap.id != other.gap.id
    assert (one.applied, one.out_of_scope) == (other.applied, other.out_of_scope)
    assert (one.applied, one.out_of_scope) == (whole.applied, whole.out_of_scope)

    world.command(MergeGaps, gap_id=one.gap.id, other_id=other.gap.id)
    assert sum(isinstance(each.action, kind) for each in world.gap.solutions) == 1


def test_a_gap_of_unscored_requests_is_found_through_its_cluster(world):
    world.send("taxes", 12)
    advice = world.ask("taxes")
    assert (advice.known, advice.cluster_id, advice.gap.id) == (False, world.cluster.id, world.gap.id)


def test_an_outage_holds_even_a_topic_that_has_not_been_seen(world):
    world.routine(90, failure_rate=0.9)
    assert world.ask("visas").gap.title == OUTAGE_TITLE


def test_the_layout_keeps_each_topic_together_and_is_the_same_each_time():
    world = World()
    topics = np.repeat(np.arange(15), 8)
    vectors = np.array([world.near(f"topic {n}", spread=0.9) for n in topics])
    places = lay_out(vectors)
    distances = np.linalg.norm(places[:, None] - places, axis=2) + 9 * np.eye(len(places))
    assert (topics[distances.argmin(axis=1)] == topics).mean() > 0.95
    assert np.array_equal(places, lay_out(vectors))


@pytest.mark.parametrize("count", [1, 2, 3, 40])
def test_the_layout_takes_few_or_equal_vectors(count):
    world = World()
    for vectors in ([world.near("a")] * count, [world.near(str(n)) for n in range(count)]):
        places = lay_out(np.array(vectors))
        assert places.shape == (count, 2)
        assert ((places >= 0) & (places <= 1)).all()


def test_advice_names_an_inferred_gap_as_inferred(world):
    for n in range(150):
        world.send(HEALTHY[n % len(HEALTHY)], signals=[])
        if n % 10 == 9:
            world.send("visas", signals=["refused"])
    found = world.ask("visas").gap
    assert (found.id, found.verdict_source) == (world.gap.id, "inferred")
    assert world.ask(HEALTHY[0]).gap is None
