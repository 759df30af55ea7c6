"""Several processes give the results of one, and start, fail and stop together."""

import json
import re
import signal
from contextlib import closing

import pytest

from openworld.flows.runtime.runner import run
from openworld.flows.state.folder import held_for_triage, stored_pipeline
from tests.flows.kafka.broker import MockBroker
from tests.flows.traffic import PROJECTION, START, in_order, stored, traffic, write
from tests.integration.clusters import (
    Cluster,
    assert_same,
    by_tenant,
    finish,
    four_tenants,
    sent,
    usable,
    wait_until,
)

LINES = four_tenants(1200)


@pytest.fixture
def broker():
    with closing(MockBroker()) as broker:
        yield broker


@pytest.fixture
def machine(tmp_path):
    with closing(Cluster(tmp_path)) as cluster:
        yield cluster


@pytest.fixture
def cluster(tmp_path, postgres_url):
    with closing(Cluster(tmp_path, postgres_url)) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    run([write(folder / "all.jsonl", LINES)], state=folder / "state", config=PROJECTION)
    return stored(folder / "state")


def last_line(process):
    return process.log.read_text().splitlines()[-1]


def test_two_peers_take_kafka_to_kafka_and_postgresql_though_one_starts_late(cluster, broker, clean):
    topic, events = broker.topic(), broker.topic()
    broker.send(topic, LINES, by_tenant)
    cluster.settings |= {f"sinks_{stream}": broker.url(events) for stream in ("novelty", "gaps", "feedback")}
    early = cluster.start("run", broker.url(topic), "--json", index=1, of=2)
    wait_until(lambda: "Waiting" in early.log.read_text(), [early])
    late = cluster.start("run", broker.url(topic), "--json", index=0, of=2)
    for summary in map(json.loads, finish(early, late)):
        assert (summary["accepted"], summary["rejected"]) == (usable(LINES), len(LINES) - usable(LINES))
    assert_same(cluster.results(), clean)
    assert in_order(sent(broker, events)) == clean["events"]
    assert sum(broker.committed(topic, 4)) == len(LINES)
    assert [len(list(cluster.state(index).glob("recovery/*.sqlite3"))) for index in (0, 1)] == [8, 8]


def test_one_hot_context_is_embedded_by_every_process_and_keeps_its_order(machine):
    lines = [line.replace("south", "north") for line in traffic(900)]
    log = write(machine.folder / "log.jsonl", lines)
    run([log], state=machine.folder / "clean", config=PROJECTION)
    parent = machine.start("run", log, "--processes", "3", sinks_gaps="gaps.jsonl")
    assert f"Read {usable(lines)} outcomes, rejected 9." in finish(parent)[0]
    shares = [int(count) for count in re.findall(r"embedded (\d+) texts", parent.log.read_text())]
    assert len(shares) == 3
    assert min(shares) > sum(shares) / 5
    assert_same(machine.results(), stored(machine.folder / "clean"))
    assert (machine.folder / "gaps.jsonl").read_text()
    assert stored_pipeline(machine.state()).backend == "projection"


def test_partitions_in_different_processes_stay_level_in_event_time(machine, broker):
    topic, day = broker.topic(2), 86_400
    for partition, per_day in enumerate((2, 20)):
        times = range(START, START + 16 * day, day // per_day)
        records = [{"id": f"{partition}-{time}", "time": time, "text": "pay"} for time in times]
        broker.send(topic, map(json.dumps, records), partition)
    finish(machine.start("run", broker.url(topic), "--processes", "2"))
    (context,) = machine.results()["contexts"]
    assert (context["outcome_count"], context["late_count"]) == (352, 0)


def test_peers_restart_together_to_read_an_added_partition(cluster):
    with closing(MockBroker()) as broker:
        topic = broker.topic(1)
        running = cluster.start_all(2, "run", broker.url(topic), "--follow", kafka_timeout_seconds=9)
        wait_until(lambda: "is running" in running[1].log.read_text(), running)
        broker.grow(topic, 2)
        broker.send(topic, LINES[:40], 1)
        wait_until(lambda: cluster.outcome_count() == 40, running)
        running[0].terminate()
        assert all("Read 40 outcomes" in printed for printed in finish(*running))


def test_children_end_with_a_killed_parent_and_another_count_resumes(machine, clean):
    log = write(machine.folder / "all.jsonl", LINES)
    parent = machine.start("run", log, "--follow", "--processes", "3")
    wait_until(machine.outcome_count, [parent])
    parent.kill()
    finish(parent, expect=-signal.SIGKILL)

    def all_have_ended():  # each child holds the state's lock
        with held_for_triage(machine.state()) as held:
            return held

    wait_until(all_have_ended)
    finish(machine.start("run", log, "--processes", "2"))
    assert_same(machine.results(), clean)


def test_a_childs_error_is_the_parents_one_line(machine):
    log = write(machine.folder / "all.jsonl", LINES)
    model = machine.folder / "model"
    model.mkdir()
    for name in ("model.onnx", "tokenizer.json"):
        (model / name).write_text("not a model")
    parent = machine.start("run", log, "--processes", "2", embedding_backend="onnx", embedding_model=model)
    finish(parent, expect=1)
    assert parent.log.read_text().count("Error:") == 1
    assert str(model) in last_line(parent)


def test_triage_reaches_a_running_cluster_waits_for_a_stopped_one_and_works_after_rescaling(cluster):
    log = write(cluster.folder / "all.jsonl", LINES)
    running = cluster.start_all(2, "run", log, "--follow")
    wait_until(lambda: cluster.outcome_count() == usable(LINES), running)
    first, second, *_ = [gap["id"] for gap in cluster.results()["gaps"]]
    assert "queued" not in finish(cluster.start("gaps", "dismiss", first, index=1))[0]
    running[1].terminate()
    finish(*running)

    assert "queued" in finish(cluster.start("gaps", "dismiss", second))[0]
    alone = cluster.start("run", log)
    finish(alone, expect=2)
    assert "openworld rescale 1" in last_line(alone)
    finish(*cluster.start_all(2, "rescale", "1"))
    finish(cluster.start("run", log))
    assert {gap["id"] for gap in cluster.results()["gaps"] if gap["status"] == "dismissed"} == {first, second}
    assert cluster.outcome_count() == usable(LINES)


def test_a_peer_that_differs_is_refused_and_process_0_waits_for_a_right_one(cluster):
    log = write(cluster.folder / "log.jsonl", LINES[:50])
    cluster.settings["novelty_known_texts"] = write(cluster.folder / "known.txt", ["show my balance"])
    leader = cluster.start("run", log, of=2)
    wrong = cluster.start("run", log, index=1, of=2, gaps_window_hours=1, embedding_mask="false")
    finish(wrong, expect=2)
    assert last_line(wrong).endswith("differs from process 0 in: embedding pipeline, gaps.window_hours")
    finish(leader, cluster.start("run", log, index=1, of=2, embedding_threads=1))


def test_a_peer_that_falls_silent_ends_the_others(cluster):
    log = write(cluster.folder / "log.jsonl", LINES[:50])
    leader, other = cluster.start_all(2, "run", log, "--follow", cluster_wait_seconds=5)
    wait_until(cluster.outcome_count, [leader, other])
    other.send_signal(signal.SIGSTOP)
    finish(leader, expect=1)
    assert re.fullmatch(r"Error: process 1 \(.*\) has stopped answering.*", last_line(leader))
