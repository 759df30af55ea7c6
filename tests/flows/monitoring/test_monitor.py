import os
import re
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import yaml
from prometheus_client import generate_latest

from openworld.flows.counters import Counters
from openworld.flows.monitoring import Monitor
from openworld.flows.store import open_store
from openworld.schemas.config import ClusterConfig, Config, StoreConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.gap import Status
from tests.flows.monitoring.scraping import samples
from tests.flows.store.rows import CONTEXT, gap, update

ROOT = Path(__file__).parents[3]


@pytest.fixture
def store(tmp_path):
    with closing(open_store(StoreConfig(), tmp_path, create=True)) as store:
        store.write([update(1, gaps=[gap("aa11"), gap("bb22"), gap("cc33", status=Status.MONITORING)])])
        yield store


@pytest.fixture
def watch(store, tmp_path_factory):
    """Starts watching one process's flow, which has saved a snapshot unless told otherwise."""
    with ExitStack() as stack:

        def start(saved=True, store=store, child=0, process_id=None):
            folder = tmp_path_factory.mktemp("recovery")
            (folder / "part-0.sqlite3").touch()
            counters = Counters(accepted=5)
            counters.lag["outcomes", process_id or child] = 7
            monitor = Monitor(Config(cluster=ClusterConfig(process_id=process_id)), counters, child)
            stack.enter_context(monitor.watching(store, folder, Event()))
            if saved:
                (folder / "part-0.sqlite3-wal").write_bytes(bytes(100))
                os.utime(folder / "part-0.sqlite3-wal", (0, time.time() + Config().recovery.snapshot_seconds))
            return monitor

        yield start


def read(monitor):
    return samples(generate_latest(monitor.registry).decode())


@pytest.mark.parametrize(("number", "folders"), [("child", 1), ("process_id", 3)])
def test_what_processes_share_is_reported_once(watch, number, folders):
    scrapes = [read(watch(**{number: index})) for index in range(3)]

    def total(*key):
        return sum(scrape.get(key, 0) for scrape in scrapes)

    assert total("openworld_outcomes_total") == 15
    assert [total("openworld_gaps", status) for status in ("confirmed", "monitoring", "resolved")] == [
        2,
        1,
        0,
    ]
    assert total("openworld_state_bytes") == 100 * folders


def test_a_process_that_waits_for_its_peers_is_starting():
    assert Monitor(Config(), Counters()).phase() == "starting"


def test_gaps_are_not_reported_until_the_store_has_been_rewound(watch):
    assert ("openworld_gaps", "confirmed") not in read(watch(saved=False))


def test_no_label_comes_from_a_record(watch):
    monitor = watch()
    labels = {
        name for family in monitor.registry.collect() for each in family.samples for name in each.labels
    }
    assert labels == {"kind", "le", "partition", "phase", "status", "topic"}
    assert CONTEXT not in generate_latest(monitor.registry).decode()


def test_loading_the_model_is_not_counted_as_embedding(watch):
    monitor, phases = watch(), []

    def embed(pipeline, texts):
        phases.append(monitor.phase())
        return np.zeros((len(texts), 4))

    timed = monitor.timed(embed)
    assert [len(timed("a pipeline", texts)) for texts in (["a"], ["b", "c"])] == [1, 2]
    assert phases == ["starting", "running"]
    found = read(monitor)
    assert (found["openworld_embedded_texts_total",], found["openworld_embedding_seconds_count",]) == (3, 1)


def test_a_silent_store_costs_a_scrape_only_its_own_metrics_and_one_query(watch, monkeypatch):
    monkeypatch.setattr("openworld.flows.monitoring._STORE_SECONDS", 0.05)
    answer, queries = Event(), []

    class Silent:
        @contextmanager
        def reading(self):
            queries.append(self)
            answer.wait()
            raise OpenworldError("gone")
            yield

    monitor = watch(store=Silent())
    scrapes = [read(monitor) for _ in range(3)]
    answer.set()
    assert [(each["openworld_store_up",], each["openworld_outcomes_total",]) for each in scrapes] == [
        (0, 5)
    ] * 3
    assert len(queries) == 1


def test_every_metric_that_an_alert_or_the_manual_names_exists(watch):
    exposed = {name for name, *_ in read(watch())}
    [group] = yaml.safe_load((ROOT / "k8s/prometheus/alerts.yaml").read_text())["groups"]
    runbook = (ROOT / "docs/operations/runbook.md").read_text()
    for rule in group["rules"]:
        named = set(re.findall(r"\b(?:openworld|process)_\w+", rule["expr"]))
        assert named <= exposed
        assert named or rule["alert"] == "OpenworldDown"
        assert f"`{rule['alert']}`" in runbook

    def families(names):
        return {re.sub(r"_(bucket|count|sum)$", "", name) for name in names if name.startswith("openworld_")}

    manual = (ROOT / "docs/operations/monitoring.md").read_text()
    assert families(re.findall(r"openworld_\w+", manual + runbook)) == families(exposed)
