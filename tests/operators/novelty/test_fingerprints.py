import numpy as np
import pytest

from openworld.operators.novelty.known_texts import KnownTexts
from openworld.schemas.commands import MarkKnown
from openworld.schemas.time import DAY
from openworld.schemas.vector import unit
from tests.operators.world import HEALTHY, World, centre


def at_similarity(topic, similarity):
    base, aside = centre(topic), centre("aside")
    return unit(similarity * base + np.sqrt(1 - similarity**2) * unit(aside - (aside @ base) * base))


def test_a_success_makes_its_topic_known_and_others_stay_novel():
    world = World()
    first = world.succeed("weather")
    again, other = world.send("weather"), world.send("tax")
    assert [o.result for o in (first, again, other)] == ["novel_outlier", "known", "novel_outlier"]
    assert again.novelty < other.novelty


@pytest.mark.parametrize("success", [False, None])
def test_only_successes_become_fingerprints(success):
    world = World()
    world.send("weather", 5, success=success)
    assert world.fingerprints == {}


def test_near_duplicates_share_a_fingerprint_that_keeps_an_example_category_and_count():
    world = World()
    for _ in range(4):
        world.succeed("weather", vector=world.near("weather", 0.05), learning={"category": "preference"})
    (kept,) = world.fingerprints.values()
    assert (kept.example, kept.learning_category, kept.use_count) == (
        "please help with weather",
        "preference",
        4,
    )


@pytest.mark.parametrize("failures_before", [0, 2, 6])
def test_a_lone_success_does_not_make_a_failing_topic_known(failures_before):
    world = World().routine()
    world.fail("tax", failures_before)
    world.succeed("tax")
    assert world.fail("tax", 6).result == "novel_clustered"


def test_a_success_among_waiting_failures_makes_no_fingerprint():
    world = World()
    world.fail("tax", 2)
    world.succeed("tax")
    assert world.fingerprints == {}


def test_a_topic_that_breaks_stays_known():
    assert World().routine().fail("weather", 30).result == "known"


@pytest.mark.parametrize(("similarity", "result"), [(0.86, "known"), (0.84, "novel_outlier")])
def test_a_number_fixes_the_threshold(similarity, result):
    world = World(novelty={"similarity_threshold": 0.85}).routine(topics=HEALTHY[1:])
    world.succeed("weather", vector=centre("weather"))
    assert world.send("weather", vector=at_similarity("weather", similarity)).result == result


@pytest.mark.parametrize("common", [0, 2], ids=["wide range of similarities", "narrow range"])
def test_the_auto_threshold_fits_the_contexts_own_vectors(common):
    world = World()

    def send(topic, **fields):
        return world.send(
            topic, vector=unit(world.near(topic, 0.7) + common * centre("all")), **fields
        ).result

    for n in range(400):
        send(HEALTHY[n % 6], success=True)
    assert sum(send(HEALTHY[n % 6]) == "known" for n in range(60)) >= 45
    assert not any(send(f"new {n}") == "known" for n in range(60))


def test_repetitive_traffic_does_not_shrink_the_thresholds_to_nothing():
    world = World()
    for n in range(200):
        world.send("", vector=centre(HEALTHY[n % 6]), success=n % 2 == 0)
    assert world.context.dbscan_eps > 0.1
    assert world.context.similarity_threshold < 0.9


def test_requests_that_are_all_equally_far_apart_are_all_known():
    world = World(length=384)
    for topic in HEALTHY * 20:
        world.succeed(topic, vector=world.near(topic, 0.6))
    assert all(world.send(topic, vector=world.near(topic, 0.6)).result == "known" for topic in HEALTHY * 10)


def test_one_offs_that_succeed_do_not_make_everything_known():
    world = World(length=384)
    for n, topic in enumerate(HEALTHY * 20):
        world.succeed(topic)
        world.succeed(f"one-off {n}")
    assert not any(world.send(f"new {n}").result == "known" for n in range(60))


def test_traffic_from_templates_leaves_room_for_a_paraphrase():
    world = World(length=384)
    for topic in HEALTHY * 30:
        world.succeed(topic, vector=world.near(topic, 0.25))
    assert world.send("weather", vector=world.near("weather", 0.55)).result == "known"


def test_known_texts_are_known_in_a_context_that_has_seen_nothing():
    known = KnownTexts(["what is the weather"], centre("weather")[None])
    world = World(known=known)
    assert [world.send(topic).result for topic in ("weather", "tax")] == ["known", "novel_outlier"]
    assert World(known=known, length=8).send("weather").result == "novel_outlier"


def test_eviction_spares_the_used_the_recent_and_the_marked():
    world = World(limits={"fingerprints": 10})
    world.send("marked", 3, vector=centre("marked"))
    world.command(MarkKnown, cluster_id=world.cluster.id)
    world.succeed("popular", 200, vector=centre("popular"))
    for n in range(30):
        world.succeed(f"one-off {n}", vector=centre(f"one-off {n}"), step=DAY)
    results = {topic: world.send(topic).result for topic in ("marked", "popular", "one-off 29", "one-off 0")}
    assert results == {
        "marked": "known",
        "popular": "known",
        "one-off 29": "known",
        "one-off 0": "novel_outlier",
    }
