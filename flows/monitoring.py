"""One process's /metrics, /healthz and /readyz. No label comes from a record, so traffic adds no series."""

import logging
import re
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from functools import partial
from pathlib import Path
from socketserver import ThreadingTCPServer
from threading import Event, Lock, Thread, get_ident
from typing import Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from openworld.flows.counters import Counters
from openworld.flows.state.folder import last_saved
from openworld.flows.store import Store
from openworld.flows.system.disk import stats
from openworld.flows.system.waiting import in_background
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import Matrix
from openworld.schemas.work import Embed

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_BYTES = tuple(4**power * 1024 for power in range(2, 11))  # 16 KiB to 1 GiB
_STORE_SECONDS = 3.0  # well inside Prometheus's 10, so a silent database costs only its own metrics
_MISSED_SNAPSHOTS = 3  # an idle flow moves once a snapshot, so a long interval stretches the time limit
_FRAMES_SHOWN = 12
_POLL_SECONDS = 0.1  # how long the server may delay the end of a run
_LABEL = "[A-Za-z0-9_-]{1,63}"
_ADDRESS = re.compile(rf"(?:(?P<host>\[[0-9a-fA-F:.]+\]|{_LABEL}(?:\.{_LABEL})*)?:)?(?P<port>[0-9]{{1,5}})")
_MAX_PORT = 65_535

_log = logging.getLogger(__name__)


class Phase(StrEnum):
    STARTING = "starting"  # opening the store, waiting for peers, restoring state or loading the model
    RUNNING = "running"
    STOPPING = "stopping"
    STUCK = "stuck"


_GOOD_PHASES = {"/healthz": set(Phase) - {Phase.STUCK}, "/readyz": {Phase.RUNNING}}


class Monitor:
    """Always measures, which costs microseconds a batch. The flow's threads write, and the server's read."""

    def __init__(self, config: Config, counters: Counters, child: int = 0) -> None:
        """`child` is this process's number among those of --processes, which share a machine and a folder."""
        self._config, self.counters, self._child = config, counters, child
        self._flow: tuple[Store, Path, Event] | None = None  # the arguments of `watching`
        self._phase = Phase.STARTING  # as last reported
        self._started_at = self._worked_at = 0.0
        self._is_loading = False  # a model, whose download may be slow and still be moving
        self._worker = get_ident()  # in a cluster, the first batch shows it to be another thread
        self._query: Future[list[Metric]] | None = None
        self._among_scrapes = Lock()

        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = prometheus.CollectorRegistry()
        self.registry.register(self)
        prometheus.ProcessCollector(registry=self.registry)
        histogram = partial(prometheus.Histogram, registry=self.registry, buckets=_SECONDS)
        self._embedding = histogram("openworld_embedding_seconds", "Time to embed one batch.")
        self._encoding = histogram("openworld_snapshot_seconds", "Time to encode one context.")
        self._size = histogram("openworld_snapshot_bytes", "Size of one encoded context.", buckets=_BYTES)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Enter this before anything that waits, so that probes are answered meanwhile."""
        if (address := self._config.metrics.address) is None:
            yield
            return
        with _Server(self, *parse_address(str(address), self._child)) as server:
            Thread(target=server.serve_forever, args=[_POLL_SECONDS], name="metrics", daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    @contextmanager
    def watching(self, store: Store, partitions: Path, stop: Event) -> Iterator[None]:
        """Expect the flow to move inside this block. What comes before it has time limits of its own."""
        self._started_at = self._worked_at = time.time()
        self._flow = store, partitions, stop
        # A person sees a progress bar and a summary. A collector has only the log.
        level = logging.INFO if self._config.log.format == "json" else logging.DEBUG
        _log.log(level, "The flow starts")
        try:
            yield
        finally:
            self._flow = None
        counts = self.counters.accepted, self.counters.rejected
        _log.log(level, "The flow has ended and is saved: %d accepted, %d rejected", *counts)

    def timed(self, embed: Embed) -> Embed:
        loaded: set[Pipeline] = set()

        def timed_embed(pipeline: Pipeline, texts: Sequence[str]) -> Matrix:
            self._worker, self._is_loading = get_ident(), pipeline not in loaded
            with self._embedding.time() if pipeline in loaded else nullcontext():
                vectors = embed(pipeline, texts)
            loaded.add(pipeline)
            self.counters.embedded += len(texts)
            self._worked_at, self._is_loading = time.time(), False
            return vectors

        return timed_embed

    def measure_snapshot(self, encode: Callable[[], bytes]) -> bytes:
        with self._encoding.time():
            snapshot = encode()
        self._size.observe(len(snapshot))
        return snapshot

    def phase(self) -> Phase:
        """Say once where a stuck flow stands, since the restart that follows destroys the evidence."""
        before, self._phase = self._phase, self._find_phase()
        if self._phase is Phase.STUCK and before is not Phase.STUCK:
            calls = reversed(traceback.extract_stack(sys._current_frames().get(self._worker), _FRAMES_SHOWN))
            place = " < ".join(f"{call.name} ({Path(call.filename).name}:{call.lineno})" for call in calls)
            _log.error("the flow is stuck: no batch or snapshot within metrics.stall_seconds. At %s", place)
        return self._phase

    def _find_phase(self) -> Phase:
        if not (flow := self._flow):
            return Phase.STOPPING if self._started_at else Phase.STARTING
        if self._is_loading:
            return Phase.STARTING
        (_, partitions, stop), config = flow, self._config
        # A process may hold no partition, as in a scale-down. Those that do notice a stall, and end it too.
        saved = last_saved(partitions) if any(partitions.glob("*.sqlite3")) else time.time()
        limit = max(config.metrics.stall_seconds, _MISSED_SNAPSHOTS * config.recovery.snapshot_seconds)
        if time.time() - max(self._worked_at, saved) > limit:  # on a backlog, one epoch may take many batches
            return Phase.STUCK
        if stop.is_set():
            return Phase.STOPPING
        return Phase.RUNNING if saved >= self._started_at else Phase.STARTING

    def collect(self) -> Iterator[Metric]:
        """Is called at each scrape. One process reports what several share, so that sums are right."""
        counters, now = self.counters, self.phase()
        yield CounterMetricFamily("openworld_outcomes", "Outcomes accepted and stored.", counters.accepted)
        yield CounterMetricFamily("openworld_repeats", "Records dropped as repeats.", counters.repeated)
        yield CounterMetricFamily("openworld_rejects", "Records rejected.", counters.rejected)
        yield CounterMetricFamily("openworld_embedded_texts", "Texts given to the model.", counters.embedded)
        yield _gauges("kafka_lag_messages", "Unread messages.", counters.lag.copy(), "topic", "partition")
        yield _gauges("phase", "1 for this process's phase.", {each: each is now for each in Phase}, "phase")
        if not (flow := self._flow):
            return
        store, partitions, _ = flow
        if not self._child:
            size = sum(stat.st_size for stat in stats(partitions, "*.sqlite3*"))
            yield _gauge("state_bytes", "Size of the recovery files.", size)
        # Bytewax also writes as it starts, which is no snapshot.
        if (saved := last_saved(partitions)) >= self._started_at + self._config.recovery.snapshot_seconds:
            yield _gauge("last_snapshot_timestamp_seconds", "When this run last saved a snapshot.", saved)
            if not (self._child or self._config.cluster.process_id):  # by now any rewind is stored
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


def parse_address(text: str, offset: int = 0) -> tuple[str, int]:
    """Read `[HOST:]PORT`, and move `offset` ports up."""
    found = _ADDRESS.fullmatch(text.strip())
    if not found or not 0 < int(found["port"]) <= _MAX_PORT - offset:
        raise UsageError(f"metrics.address must be PORT or HOST:PORT, such as 0.0.0.0:9464, not {text!r:.80}")
    return found["host"] or "127.0.0.1", int(found["port"]) + offset


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, monitor: Monitor, host: str, port: int) -> None:
        self.monitor, address = monitor, f"{host}:{port}"
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host.strip("[]"), port), _Handler.factory(monitor.registry))
        except OSError as error:
            raise OpenworldError(f"cannot listen on metrics.address {address}: {error.strerror}") from None
        _log.info("Metrics and health are at http://%s", address)

    def handle_error(self, request: object, client_address: object) -> None:
        _log.debug("A request for metrics or health failed", exc_info=True)


class _Handler(prometheus.MetricsHandler):
    server: _Server
    timeout = 10  # seconds for which a silent client holds a thread

    def do_GET(self) -> None:  # noqa: N802 - the base class finds these by name
        if (path := self.path.partition("?")[0]) == "/metrics" and self.command == "GET":
            super().do_GET()
        elif path in ("/metrics", *_GOOD_PHASES):
            phase = self.server.monitor.phase()
            self.send_response(200 if phase in _GOOD_PHASES.get(path, Phase) else 503)
            self.end_headers()
            self.wfile.write(f"{phase}\n".encode() if self.command == "GET" else b"")
        else:
            self.send_error(404, "ask for /metrics, /healthz or /readyz")

    do_HEAD = do_GET  # noqa: N815
