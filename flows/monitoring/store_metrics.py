"""Metrics of what the job has found. They come from the store, so they outlive a restart."""

import logging
from collections.abc import Iterator
from threading import Lock, Thread

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from openworld.flows.monitoring.health import Health
from openworld.flows.store import Reader, Store
from openworld.schemas.errors import OpenworldError

_WAIT_SECONDS = 3.0  # well inside Prometheus's 10, so a silent database costs only these metrics

_log = logging.getLogger(__name__)


class StoreMetrics(Collector):
    """At most one query is under way, however many scrapes come while the database is silent."""

    def __init__(self, store: Store, health: Health, wait_seconds: float = _WAIT_SECONDS) -> None:
        self._store = store
        self._health = health
        self._wait_seconds = wait_seconds
        self._among_scrapes = Lock()
        self._query: _Query | None = None

    def collect(self) -> Iterator[Metric]:
        if self._health.last_snapshot() is None:  # after a crash, the store is not rewound before that
            return
        with self._among_scrapes:
            if self._query is None or not self._query.is_alive():
                self._query = _Query(self._store)
                self._query.start()
            query = self._query
        query.join(self._wait_seconds)
        found = query.found
        yield GaugeMetricFamily("openworld_store_up", "1 if the store answered this scrape.", bool(found))
        yield from found


class _Query(Thread):
    def __init__(self, store: Store) -> None:
        super().__init__(name="store metrics", daemon=True)
        self._store = store
        self.found: list[Metric] = []

    def run(self) -> None:
        try:
            with self._store.reading() as reader:
                self.found = list(_read(reader))
        except OpenworldError as error:
            _log.debug("No metrics from the store: %s", error)


def _read(reader: Reader) -> Iterator[Metric]:
    summary = reader.gap_summary()
    gaps = GaugeMetricFamily("openworld_gaps", "Gaps of each status.", labels=["status"])
    for status, count in summary.by_status.items():
        gaps.add_metric([status.value], count)
    yield gaps
    confirmed = GaugeMetricFamily("openworld_confirmed_gaps", "Confirmed gaps of each kind.", labels=["kind"])
    for kind, count in summary.confirmed_by_kind.items():
        confirmed.add_metric([kind.value], count)
    yield confirmed

    contexts = reader.contexts()
    counted = sum(context.outcome_count for context in contexts)
    late = sum(context.late_count for context in contexts)
    newest = max((context.clock.timestamp() for context in contexts), default=None)
    yield GaugeMetricFamily("openworld_contexts", "Contexts that have state.", len(contexts))
    yield GaugeMetricFamily("openworld_counted_outcomes", "Outcomes in the state's life, each once.", counted)
    yield GaugeMetricFamily("openworld_late_outcomes", "Those too late to count in any rate.", late)
    yield GaugeMetricFamily("openworld_event_timestamp_seconds", "The newest context's clock.", newest)
    yield GaugeMetricFamily("openworld_queued_commands", "Triage commands that wait.", reader.queued_count())
