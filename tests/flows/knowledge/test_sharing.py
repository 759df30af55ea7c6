"""Fingerprints and patterns between deployments."""

from msgspec.structs import replace

from openworld.schemas.base import digest
from openworld.schemas.commands import ForgetUser, MarkKnown
from openworld.schemas.novelty import Result
from openworld.schemas.pattern import PatternType, Stance

STEPS = ("search", "book", "pay")


def forget(deployment, user_id):
    deployment.command(ForgetUser, digests=(digest(user_id),), until=deployment.time)


def workflows(deployment):
    return [each for each in deployment.patterns if each.type is PatternType.WORKFLOW]


def test_a_new_deployment_starts_with_the_fingerprints_and_the_threshold(deploy):
    old = deploy("old").routine(40)
    new = deploy("new").absorb(old.export())
    assert new.context.similarity_threshold == old.context.similarity_threshold != 0.65
    assert new.send("weather").result is Result.KNOWN
    assert new.send("taxes").result is Result.NOVEL_OUTLIER


def test_an_import_gives_the_same_knowledge_in_any_order_and_twice(deploy):
    eu, us = deploy("eu").routine(15), deploy("us").routine(20)
    eu.succeed("flights", 4, tools=STEPS)
    files = eu.export(), us.export()
    one, other = deploy("one").absorb(*files), deploy("other").absorb(*files[::-1], *files)
    assert one.export() == other.export()
    assert one.patterns == other.patterns != []
    assert one.uses == eu.uses + us.uses


def test_knowledge_that_comes_back_by_way_of_others_inflates_no_count(deploy):
    eu = deploy("eu")
    eu.succeed("flights", 5, tools=STEPS, vector=(vector := eu.near("flights")))
    us = deploy("us").absorb(eu.export())
    us.succeed("flights", 3, tools=STEPS, vector=vector)
    eu.succeed("flights", 2, tools=STEPS, vector=vector)
    relay = deploy("relay").absorb(us.export())
    for _ in range(2):
        eu.absorb(relay.export()).resume()
        us.absorb(eu.export())
        relay.absorb(us.export())
    for each in (eu, us, relay):
        assert each.uses == 10
        assert [pattern.occurrences for pattern in workflows(each)] == [10]
    (fingerprint,) = relay.export().knowledge.fingerprints.values()
    assert fingerprint.uses == {"eu": 7, "us": 3}


def test_the_origin_stays_out_of_ids_and_events(deploy):
    content = deploy("old").routine(20).export()
    twins = deploy("ab"), deploy("ba")
    twins[0].time = twins[1].time
    for twin in twins:
        twin.absorb(content).routine(20).fail("taxes", 12)
    assert twins[0].events == twins[1].events != []
    assert twins[0].fingerprints == twins[1].fingerprints


def test_a_workflow_that_two_deployments_found_apart_reads_as_one(deploy):
    eu, us = deploy("eu"), deploy("us")
    eu.succeed("flights", 4, tools=STEPS)
    us.succeed("flights", 5, tools=STEPS)
    (pattern,) = workflows(us.absorb(eu.export()))
    assert (pattern.occurrences, pattern.imported_occurrences, pattern.status) == (9, 4, Stance.RECURRING)
    assert [each.occurrences for each in workflows(eu.absorb(us.export()))] == [9]


def test_a_forgotten_user_does_not_come_back_and_is_forgotten_onwards(deploy):
    eu = deploy("eu").routine(6, user_id="bob")
    eu.succeed("zebras", 4, user_id="ann", tools=STEPS)
    stale = eu.export()
    us = deploy("us").absorb(stale)
    assert "zebras" in repr(us.patterns)
    forget(eu, "ann")
    us.absorb(eu.absorb(stale).export(), stale)
    for each in (eu, us):
        assert "zebras" not in repr([each.export(), each.fingerprints, each.patterns])
        assert b"zebras" not in each.detector.snapshot()
        assert len(each.fingerprints) == 6


def test_forgetting_reaches_what_was_imported(deploy):
    eu = deploy("eu")
    eu.succeed("zebras", 4, user_id="ann", tools=STEPS)
    us = deploy("us").absorb(eu.export())
    us.time = 0  # the command's time is before theirs
    forget(us, "ann")
    assert b"zebras" not in us.detector.snapshot()
    assert us.absorb(eu.export()).fingerprints == {}


def test_forgetting_reaches_a_user_who_is_only_an_exception_to_a_rule(deploy):
    eu = deploy("eu")
    for user, units in (("ann", "metric"), ("zelda", "imperial"), ("bob", "imperial")):
        eu.send("distances", user_id=user, correction={"text": f"use {units}", "accepted": True})
    us = deploy("us").absorb(eu.export())
    assert any("zelda" in each.exceptions for each in us.patterns)
    forget(us, "zelda")
    assert "zelda" not in repr([us.absorb(eu.export()).export(), us.patterns])


def test_an_import_keeps_to_the_cap_and_spares_what_a_person_marked(deploy):
    big, small = deploy("big").routine(40), deploy("small", limits={"fingerprints": 10})
    small.send("parking", 3)
    small.command(MarkKnown, cluster_id=small.cluster.id)
    marked = set(small.fingerprints)
    kept = dict(small.absorb(big.export()).fingerprints)
    assert len(kept) == 10
    assert marked < kept.keys()
    assert small.absorb(big.export()).fingerprints == kept


def test_a_context_refuses_vectors_of_another_length(deploy):
    content = deploy("short", length=32).routine(3).export()
    new = deploy("new").absorb(content)
    new.succeed("weather")
    assert "length 32, which an import set (theirs.parquet)" in new.rejects[0].cause


def test_a_restored_deployment_outranks_its_own_later_report(deploy):
    eu = deploy("eu").routine(3)
    content = eu.export()
    reports = {"eu": replace(content.knowledge.reports["eu"], edition=50)}
    eu.absorb(replace(content, knowledge=replace(content.knowledge, reports=reports)))
    assert eu.export().knowledge.reports["eu"].edition == 51
