"""The metrics of one process. No label comes from a record, so traffic cannot add a series."""

import logging
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from threading import Event, Lock, get_ident
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from openworld.flows.counters import Counters
from openworld.flows.monitoring.health import Health, Phase, RecoveryFiles
from openworld.flows.monitoring.server import parse_address, serving
from openworld.flows.store import Store
from openworld.flows.system.waiting import in_background
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import Matrix
from openworld.schemas.work import Embed

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_BYTES = tuple(4**power * 1024 for power in range(2, 11))  # 16 KiB to 1 GiB
_STORE_SECONDS = 3.0  # well inside Prometheus's 10, so a silent database costs only its own metrics
_FRAMES_SHOWN = 12

_log = logging.getLogger(__name__)


class Monitor:
    """Always measures, which costs microseconds a batch. It listens only inside `serving`."""

    def __init__(self, config: Config, counters: Counters) -> None:
        self._config, self.counters = config, counters
        # The processes of --processes share one machine and one state folder.
        self._sibling = (config.cluster.process_id or 0) if config.cluster.processes > 1 else 0
        self._health: Health | None = None
        self._store: Store | None = None
        self._query: Future[list[Metric]] | None = None
        self._among_scrapes = Lock()
        self._worker = get_ident()  # in a cluster, the first batch shows it to be another thread
        self._was_stuck = False

        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = prometheus.CollectorRegistry()
        self.registry.register(self)
        prometheus.ProcessCollector(registry=self.registry)
        histogram = partial(prometheus.Histogram, registry=self.registry, buckets=_SECONDS)
        self._embedding = histogram("openworld_embedding_seconds", "Time to embed one batch.")
        self._encoding = histogram("openworld_snapshot_seconds", "Time to encode one context.")
        self._size = histogram("openworld_snapshot_bytes", "Size of one encoded context.", buckets=_BYTES)

    def serving(self) -> AbstractContextManager[None]:
        """Enter this before anything that waits, so that probes are answered meanwhile."""
        if (address := self._config.metrics.address) is None:
            return nullcontext()
        return serving(*parse_address(str(address), self._sibling), self.registry, self.phase)

    @contextmanager
    def watching(self, store: Store, partitions: Path, stop: Event) -> Iterator[None]:
        """Expect the flow to move inside this block. What comes before it has time limits of its own."""
        config, files = self._config, RecoveryFiles(partitions)
        self._health = Health(files, stop, config.metrics.stall_seconds, config.recovery.snapshot_seconds)
        self._store = None if config.cluster.process_id else store
        # A person sees a progress bar and a summary. A collector has only the log.
        level = logging.INFO if config.log.format == "json" else logging.DEBUG
        _log.log(level, "The flow starts")
        try:
            yield
        finally:
            self._health.has_ended, self._store = True, None
        counts = self.counters.accepted, self.counters.rejected
        _log.log(level, "The flow has ended and is saved: %d accepted, %d rejected", *counts)

    def timed(self, embed: Embed) -> Embed:
        loaded: set[Pipeline] = set()

        def timed_embed(pipeline: Pipeline, texts: Sequence[str]) -> Matrix:
            self._worker, health = get_ident(), self._health
            if health:
                health.is_loading = pipeline not in loaded
            with self._embedding.time() if pipeline in loaded else nullcontext():
                vectors = embed(pipeline, texts)
            loaded.add(pipeline)
            self.counters.embedded += len(texts)
            if health:
                health.worked_at, health.is_loading = time.time(), False
            return vectors

        return timed_embed

    def measure_snapshot(self, encode: Callable[[], bytes]) -> bytes:
        with self._encoding.time():
            snapshot = encode()
        self._size.observe(len(snapshot))
        return snapshot

    def phase(self) -> Phase:
        """Say once where a stuck flow stands, since the restart that follows destroys the evidence."""
        phase = self._health.phase() if self._health else Phase.STARTING
        if phase is Phase.STUCK and not self._was_stuck:
            calls = reversed(traceback.extract_stack(sys._current_frames().get(self._worker), _FRAMES_SHOWN))
            place = " < ".join(f"{call.name} ({Path(call.filename).name}:{call.lineno})" for call in calls)
            _log.error("the flow is stuck: no batch or snapshot within metrics.stall_seconds. At %s", place)
        self._was_stuck = phase is Phase.STUCK
        return phase

    def collect(self) -> Iterator[Metric]:
        """Is called at each scrape. One process reports what several share, so that sums are right."""
        counters, health, now = self.counters, self._health, self.phase()
        yield CounterMetricFamily("openworld_outcomes", "Outcomes accepted and stored.", counters.accepted)
        yield CounterMetricFamily("openworld_repeats", "Records dropped as repeats.", counters.repeated)
        yield CounterMetricFamily("openworld_rejects", "Records rejected.", counters.rejected)
        yield CounterMetricFamily("openworld_embedded_texts", "Texts given to the model.", counters.embedded)
        yield _gauges(
            "kafka_lag_messages", "Messages not yet read.", counters.lag.copy(), "topic", "partition"
        )
        yield _gauges("phase", "1 for this process's phase.", {each: each is now for each in Phase}, "phase")
        saved = health.last_snapshot() if health else None
        yield _gauge("last_snapshot_timestamp_seconds", "When this run last saved a snapshot.", saved)
        if health and not self._sibling:
            size = sum(stat.st_size for stat in health.files.stats("*.sqlite3*"))
            yield _gauge("state_bytes", "Size of the recovery files.", size)
        if saved and (store := self._store):  # after a crash, the store is not rewound before a snapshot
            found = self._ask(store)
            yield _gauge("store_up", "1 if the store answered this scrape.", bool(found))
            yield from found

    def _ask(self, store: Store) -> list[Metric]:
        """At most one query is under way, however many scrapes come while the database is silent."""
        with self._among_scrapes:
            if self._query is None or self._query.done():
                self._query = in_background(partial(_findings, store))
        try:
            return self._query.result(_STORE_SECONDS)
        except (OpenworldError, TimeoutError) as error:
            _log.debug("No metrics from the store: %r", error)
            return []


def _findings(store: Store) -> list[Metric]:
    """What the job has found comes from the store, so it outlives a restart."""
    with store.reading() as reader:
        summary, contexts, queued = reader.gap_summary(), reader.contexts(), reader.queued_count()
    counted, late = sum(each.outcome_count for each in contexts), sum(each.late_count for each in contexts)
    newest = max((each.clock.timestamp() for each in contexts), default=None)
    return [
        _gauges("gaps", "Gaps of each status.", summary.by_status, "status"),
        _gauges("confirmed_gaps", "Confirmed gaps of each kind.", summary.confirmed_by_kind, "kind"),
        _gauge("contexts", "Contexts that have state.", len(contexts)),
        _gauge("counted_outcomes", "Outcomes in the state's life, each once.", counted),
        _gauge("late_outcomes", "Those too late to count in any rate.", late),
        _gauge("event_timestamp_seconds", "The newest context's clock.", newest),
        _gauge("queued_commands", "Triage commands that wait.", queued),
    ]


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"openworld_{name}", meaning, value)


def _gauges(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> Metric:
    """A key of `values` is the value of the one label, or a tuple of several."""
    family = GaugeMetricFamily(f"openworld_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric([str(each) for each in (key if len(labels) > 1 else [key])], value)
    return family
