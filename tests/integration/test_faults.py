"""The fault suite: Kafka to Kafka and PostgreSQL, through kills, outages and rescaling, equals a clean run.

CI runs a short form on one broker. `make chaos` sets CHAOS=whole, which has three. CHAOS_SEED chooses other
moments.
"""

import os
import random
import shutil
import signal
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from openworld.flows.runtime import recovery
from openworld.flows.runtime.runner import run
from openworld.flows.state.folder import Manifest
from tests.flows.traffic import PROJECTION, stored, write
from tests.integration.clusters import (
    TENANTS,
    Cluster,
    assert_same,
    by_tenant,
    finish,
    four_tenants,
    sent,
    usable,
    wait_until,
)

WHOLE = os.environ.get("CHAOS") == "whole"
KILLS = {1: 86, 3: 8, 2: 6} if WHOLE else {1: 1, 3: 2, 2: 1}  # by processes
SLICE = 150 if WHOLE else 300  # records sent in each round
OUTAGE_SECONDS = 2


class Chaos:
    def __init__(self, cluster, broker, lines):
        self.cluster, self.broker = cluster, broker
        self.topic = broker.topic(len(TENANTS))
        self.chance = random.Random(int(os.environ.get("CHAOS_SEED", 1)))
        self.lines, self.fed = lines, 0
        self.processes = []
        self.kills = self.kills_in_snapshots = self.leaders_killed = 0

    def feed(self, count):
        self.broker.send(self.topic, self.lines[self.fed : self.fed + count], by_tenant)
        self.fed += count

    def start(self, count):
        """Return once the job has caught up, with more on its way."""
        self.processes = self.cluster.start_all(count, "run", self.broker.url(self.topic), "--follow")
        self.carry_on()

    def catch_up(self):
        expected = usable(self.lines[: self.fed])
        wait_until(lambda: self.cluster.outcome_count() == expected, self.processes, pause=0.1)

    def kill_one(self):
        if self.kills % 2:
            self._freeze_inside_a_snapshot()
        else:
            time.sleep(self.chance.uniform(0, 0.4))
        victim = self.processes.pop(self.chance.randrange(len(self.processes)))
        victim.kill()
        self._signal(signal.SIGCONT)
        finish(victim, expect=-signal.SIGKILL)
        finish(*self.processes, expect=1)
        self.kills += 1
        self.kills_in_snapshots += self._half_saved()

    def kill_leader(self):
        """Kill the broker that leads a partition. If there are others, the job must go on without it."""
        self.broker.kill(self.broker.leader(self.topic, self.chance.randrange(len(TENANTS))))
        self.leaders_killed += 1
        if WHOLE:
            self.carry_on()
        self.broker.start()
        self.carry_on()

    def carry_on(self):
        self.feed(SLICE // 3)
        self.catch_up()
        self.feed(SLICE // 3)

    def stop_one(self):
        self.chance.choice(self.processes).terminate()
        finish(*self.processes)

    def _freeze_inside_a_snapshot(self):
        for _ in range(100):
            self._freeze_once_a_context_is_saved()
            if self._half_saved():
                return
            self._signal(signal.SIGCONT)
        raise AssertionError("no snapshot was ever caught half-written")

    def _freeze_once_a_context_is_saved(self):
        """A job saves its progress a few milliseconds later."""
        with ExitStack() as stack:
            files = self.cluster.folder.glob("state-*/recovery/part-*.sqlite3")
            partitions = [stack.enter_context(closing(sqlite3.connect(file, timeout=60))) for file in files]

            def last_saved():
                query = "SELECT coalesce(max(snap_epoch), 0) FROM snaps WHERE step_id = 'openworld.detect'"
                return max(partition.execute(query).fetchall() for partition in partitions)

            before = last_saved()
            self._signal(signal.SIGSTOP)
            self.feed(len(TENANTS))  # only a context that has changed is saved
            self._signal(signal.SIGCONT)
            wait_until(lambda: last_saved() > before, self.processes, pause=0.001)
            self._signal(signal.SIGSTOP)

    def _half_saved(self):
        """Tell whether a context has been saved for an epoch that has not finished."""
        with TemporaryDirectory() as name:  # a frozen process keeps its locks
            copy = Path(name)
            for file in self.cluster.folder.glob("state-*/recovery/part-*"):
                if not file.name.endswith("-shm"):
                    shutil.copy(file, copy)
            _, epoch = recovery.resume_point(recovery.Partitions(copy, Manifest(recovery=".")).survey())
            query = "SELECT 1 FROM snaps WHERE snap_epoch >= ? AND step_id LIKE '%.detect'"
            for file in copy.glob("*.sqlite3"):
                with closing(sqlite3.connect(file)) as partition:
                    if partition.execute(query, (epoch,)).fetchone():
                        return True
        return False

    def _signal(self, number):
        for process in self.processes:
            process.send_signal(number)


def test_kills_outages_and_rescaling_change_no_result(tmp_path, kafka_server, postgres_server, postgres_url):
    broker = kafka_server
    lines = four_tenants(SLICE * (sum(KILLS.values()) + (20 if WHOLE else 7)))
    run([write(tmp_path / "all.jsonl", lines)], state=tmp_path / "clean", config=PROJECTION)
    clean = stored(tmp_path / "clean")
    confirmed = [gap for gap in clean["gaps"] if gap["status"] == "confirmed"]
    for planted in ("invoice", "contract"):
        found = {gap["context"]["tenant"] for gap in confirmed if planted in " ".join(gap["examples"])}
        assert found == set(TENANTS), planted

    with closing(Cluster(tmp_path, postgres_url)) as cluster:
        events, rejects = broker.topic(8), broker.topic(1)
        cluster.settings |= {
            f"sinks_{stream}": broker.url(events) for stream in ("novelty", "gaps", "feedback")
        }
        cluster.settings["sinks_rejects"] = broker.url(rejects)
        chaos = Chaos(cluster, broker, lines)
        for count, kills in KILLS.items():
            if count == 2:
                finish(*cluster.start_all(3, "rescale", "2"))
                shutil.rmtree(cluster.state(2))
            for _ in range(kills):
                chaos.start(count)
                chaos.kill_one()
            chaos.start(count)
            if WHOLE or count == 3:
                chaos.kill_leader()
            if count == 3:
                postgres_server.stop()
                time.sleep(OUTAGE_SECONDS)
                postgres_server.start()
                chaos.carry_on()
            chaos.stop_one()
        assert chaos.fed < len(lines), "every fault must come in mid-stream"
        chaos.feed(len(lines))
        finish(*cluster.start_all(2, "run", broker.url(chaos.topic)))

        results = cluster.results()
        assert len(results["outcomes"]) == usable(lines)
        assert_same(results, clean)
        copies = sent(broker, events)
        assert {event["event_id"] for event in copies} == {event["event_id"] for event in clean["events"]}
        assert len({reject["id"] for reject in sent(broker, rejects)}) == len(lines) - usable(lines)
        assert sum(broker.committed(chaos.topic, len(TENANTS))) == len(lines)

    assert chaos.kills_in_snapshots >= chaos.kills // 2
    print(
        f"\n{chaos.kills} kills, {chaos.kills_in_snapshots} inside a snapshot, and "
        f"{chaos.leaders_killed} of a Kafka leader. "
        f"{len(results['outcomes'])} outcomes and {len(confirmed)} confirmed gaps as in the clean run. "
        f"{len(clean['events'])} events reached Kafka, with {len(copies) - len(clean['events'])} repeats."
    )
