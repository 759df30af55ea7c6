from contextlib import closing

import msgspec
import pytest

from openworld.flows.queries.advice import Adviser
from openworld.flows.queries.evaluation import evaluation_cases
from openworld.flows.queries.topic_map import topic_map
from openworld.flows.store import open_store
from openworld.schemas.advice import Question
from openworld.schemas.base import digest
from openworld.schemas.commands import ApplySolution, ForgetUser, ResetNovelty
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import UsageError
from tests.flows.stored_world import CONTEXT, StoredWorld


@pytest.fixture
def world(tmp_path):
    with closing(open_store(StoreConfig(), tmp_path, create=True)) as store:
        yield StoredWorld(store).routine(36)


def stored(world):
    with world.store.reading() as reader:
        return reader.vectors.points(CONTEXT), list(reader.vectors.regions(CONTEXT))


def test_a_cached_context_follows_what_comes_and_goes(world):
    probes = [world.near(topic) for topic in ("weather", "taxes", "visas")]

    def answers(adviser):
        return [world.ask(vector=probe, adviser=adviser) for probe in probes]

    seen = [answers(world.adviser)]
    for change in (
        lambda: world.fail("taxes", 12),
        lambda: world.send("visas", 4),
        lambda: (world.command(ResetNovelty), world.succeed("parking", 16)),  # as many come as go
        lambda: world.succeed("visas", 3),
    ):
        change()
        assert answers(world.adviser) == answers(Adviser(world.store, world.config))
        assert answers(world.adviser) not in seen
        seen.append(answers(world.adviser))


def test_the_cache_counts_a_context_s_points_from_its_first_question(world, monkeypatch):
    monkeypatch.setattr("openworld.flows.queries.advice._LEAST_POINTS", 1)
    adviser = Adviser(world.store, world.config)
    world.ask("weather", adviser=adviser)
    assert adviser._copies.currsize == len(stored(world)[0]) > 1


def test_a_rewind_is_noticed_when_the_revision_has_come_round_again(world):
    saved = world.detector.snapshot(), msgspec.structs.replace(world.admission)
    world.succeed("taxes", 5)
    assert world.ask("taxes").known
    world.rewind_to(*saved)
    world.succeed("visas", 5)
    assert (world.ask("taxes").known, world.ask("visas").known) == (False, True)


def test_a_forgotten_user_leaves_no_vector(world):
    before = stored(world)
    world.succeed("visas", 2, user_id="ann")
    world.fail("taxes", 12, user_id="ann")
    assert world.ask("visas").known
    assert world.ask("taxes").gap

    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert stored(world) == before
    assert (world.ask("visas").known, world.ask("taxes").gap) == (False, None)


def test_a_solution_for_a_gap_that_is_no_topic_is_advised_for_every_request(world):
    for number in range(15):
        world.routine(12, failure_rate=0.05).fail(f"topic {number}", error="HTTP 401")
    [gap] = world.confirmed
    assert (gap.kind, world.ask("weather").applied) == ("error", ())
    world.command(ApplySolution, gap_id=gap.id, solution_id=gap.solutions[0].id)
    advice = world.ask("weather")
    assert (advice.gap, advice.applied, advice.out_of_scope) == (None, (gap.solutions[0].action,), False)


def test_an_unknown_context_is_novel_and_loads_no_model(world):
    advice = world.adviser.advise(Question(text="the weather", context={"tenant": "new"}))
    assert (advice.known, advice.novelty, advice.gap) == (False, 1.0, None)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (Question(text=" "), "give the request's text"),
        (Question(embedding=(1.0, 0.0)), "has length 2, and this context's vectors have length 96"),
        (Question(text="the weather"), "only ready vectors: send an embedding"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused_by_its_cause(world, question, cause):
    with pytest.raises(UsageError, match=cause):
        world.adviser.advise(question)


def test_an_export_has_varied_failures_and_only_nearby_successes(world):
    for text in ("rain today", "snow in Oslo", "wind at sea"):
        world.succeed("skies", text=text)
    for n in range(14):
        world.fail("skies", text=f"forecast for postcode {n}" if n else "will it hail")
    world.fail("skies", text="forecast for my postcode")

    with world.store.reading() as reader:
        few, every = (evaluation_cases(reader, world.gap, limit) for limit in (2, 50))
    assert [case.text for case in few[:2]] == ["forecast for my postcode", "will it hail"]
    assert [case.label for case in every] == ["failure"] * 3 + ["success"] * 2
    assert {case.text for case in every[3:]} < {"rain today", "snow in Oslo", "wind at sea"}

    world.fail("taxes", 12)
    with world.store.reading() as reader:
        alone = evaluation_cases(reader, reader.gap(world.ask("taxes").gap.id), 50)
    assert [case.label for case in alone] == ["failure"]


def test_the_map_puts_a_gap_beside_its_cluster_and_is_bounded(world, monkeypatch):
    world.fail("taxes", 12)
    world.send("visas", 4)
    monkeypatch.setattr("openworld.flows.queries.topic_map.POINTS", 20)
    drawn = topic_map(world.store, None)

    assert len(drawn.points) == 20
    assert drawn.left_out == len(world.fingerprints) + 3 - 20
    (gap,) = (point for point in drawn.points if point.kind == "failing")
    nearest = sorted(drawn.points, key=lambda point: (point.x - gap.x) ** 2 + (point.y - gap.y) ** 2)[1]
    assert (nearest.kind, nearest.label) == ("novel", "please help with taxes")
