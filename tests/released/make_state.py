"""Has a release write its state for the tests: `python -m tests.released.make_state CHECKOUT RELEASE`."""

import json
import re
import socket
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.flows.kafka.broker import MockBroker
from tests.integration.postgres_server import PostgresServer, empty_database
from tests.released import scenario
from tests.released.deployment import ARCHIVES, READINGS, RELEASES, Deployment, wait_until
from tests.released.scenario import FAILING, SUPPORT, WORDS, lines

SIGNED = ("--by", "tester", "--reason", "for the tests")


def make(archive, code, store_url=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        release = Deployment(folder, store_url, code)
        release.settings["OPENWORLD_SINKS_GAPS"] = "gap-events.jsonl"
        traffic = scenario.Traffic("old", scenario.START)
        records = scenario.history(traffic)
        if archive.parent.name != RELEASES[0]:
            records += scenario.later_history(traffic)
        (folder / "log.jsonl").write_text(lines(records) + '{"broken": \n')
        (folder / "messages.jsonl").write_text(lines(traffic.routine(10, {"agent": "kafka"})))
        read_file_and_topic(release)
        ids = triage(release)
        leave_a_span_waiting(release, traffic)
        release.do("knowledge", "export", "knowledge.parquet")
        note(release, ids, traffic.time)
        if store_url:
            (folder / "store.sql").write_text(dump(store_url))
        with tarfile.open(archive, "w:xz", preset=9) as packed:
            for path in sorted(folder.iterdir()):
                packed.add(path, path.name)


def read_file_and_topic(release):
    with closing(MockBroker()) as broker:
        broker.set_cluster_id(scenario.CLUSTER_ID)
        broker.create(scenario.TOPIC, 1)
        broker.send(scenario.TOPIC, (release.folder / "messages.jsonl").read_bytes().splitlines())
        release.do("run", "log.jsonl", broker.url(scenario.TOPIC))


def triage(release):
    """Return each gap's id, by the name of its topic."""
    outcomes = release.export("outcomes")

    def gap_of(topic):
        found = Counter(each["gap_id"] for each in outcomes if each["id"].startswith(f"{topic}/"))
        return next(id_ for id_, _ in found.most_common() if id_)

    ids = {topic: gap_of(topic) for topic in [*FAILING, "unscored"]}
    gaps = release.gaps()
    [ids["outage"]] = [id_ for id_, gap in gaps.items() if gap["context"] == scenario.BILLING]
    for id_, gap in gaps.items():
        if (name := gap["context"].get("agent", "private")) in (*scenario.FAULTY, "private"):
            ids[name] = id_
    assert len(set(ids.values())) == len(ids) == len(gaps), (ids, list(gaps))
    moved = [each["id"] for each in outcomes if each["id"].startswith("split-off/")]
    for words in (
        ("dismiss", ids["dismissed"]),
        ("snooze", ids["snoozed"], "--count", 100),
        ("merge", ids["merged"], ids["absorbed"]),
        ("resolve", ids["resolved"]),
        ("rename", ids["renamed"], "Bicycle repairs"),
        ("apply", ids["applied"], gaps[ids["applied"]]["solutions"][0]["id"]),
        ("split", ids["split"], *moved),
    ):
        release.do("gaps", *words, *SIGNED)
    [ids["split-off"]] = release.gaps().keys() - gaps.keys()
    return ids


def leave_a_span_waiting(release, traffic):
    """The end of the input would finish the trace, so a signal ends this run."""
    count = release.read("status")["outcome_count"]
    (release.folder / "spans.jsonl").write_text(lines([scenario.request_span()]))
    (release.folder / "last.jsonl").write_text(lines(traffic.routine(1)))
    patient = {"OPENWORLD_TRACES_QUIET_SECONDS": "600"}
    with release.start("run", "spans.jsonl", "last.jsonl", "--follow", **patient) as job:
        wait_until(lambda: release.read("status")["outcome_count"] > count, job)
        job.terminate()
        assert job.wait() == 0


def note(release, ids, time):
    with release.serving() as client:
        advice = {
            topic: client.post("/api/advice", json={"text": text, "context": SUPPORT}).json()
            for topic, text in WORDS.items()
        }
    noted = {
        "ids": ids,
        "time": time,
        "advice": advice,
        "readings": {words: release.read(*words.split()) for words in READINGS},
        "outcomes": release.export("outcomes"),
    }
    (release.folder / "noted.json").write_text(json.dumps(noted))


def dump(store_url):
    """Return plain SQL, without psql's own commands or the name of this host."""
    sql = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", store_url], text=True)
    return re.sub(r"(?m)^\\.*\n", "", sql).replace(f"{socket.gethostname()}:/", "host:/")


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    archives = ARCHIVES / sys.argv[2]
    archives.mkdir(exist_ok=True)
    make(archives / "sqlite.tar.xz", checkout)
    with closing(PostgresServer()) as server:
        server.start()
        with empty_database(server.url) as url:
            make(archives / "postgres.tar.xz", checkout, url)
