"""Ties the metrics, the health and their server to one run."""

import logging
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from threading import Event, get_ident

from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics

from openworld.flows.counters import Counters
from openworld.flows.monitoring.health import Health, Phase, RecoveryFiles
from openworld.flows.monitoring.metrics import FlowMetrics, Timings
from openworld.flows.monitoring.server import Address, serving
from openworld.flows.monitoring.store_metrics import StoreMetrics
from openworld.flows.store import Store
from openworld.schemas.config import Config
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import Matrix
from openworld.schemas.work import Embed

_FRAMES_SHOWN = 12

_log = logging.getLogger(__name__)


class Monitor:
    """Always measures, which costs microseconds a batch. It listens only inside `serving`."""

    def __init__(self, config: Config, counters: Counters) -> None:
        self._address = config.metrics.address
        self.counters = counters
        self._was_stuck = False
        self._worker = get_ident()  # in a cluster, the first batch shows it to be another thread
        # A person sees a progress bar and a summary. A collector has only the log.
        self._news = logging.INFO if config.log.format == "json" else logging.DEBUG
        cluster = config.cluster
        self._leads = not cluster.process_id
        # The processes of --processes share one machine and one state folder.
        self._sibling = (cluster.process_id or 0) if cluster.processes > 1 else 0
        self.health = Health(config.metrics.stall_seconds, config.recovery.snapshot_seconds)
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._timings = Timings(self.registry)
        self._metrics = FlowMetrics(counters, self.health)
        self.registry.register(self._metrics)
        ProcessCollector(registry=self.registry)

    def serving(self) -> AbstractContextManager[None]:
        """Enter this before anything that waits, so that probes are answered meanwhile."""
        if self._address is None:
            return nullcontext()
        return serving(Address.parse(str(self._address), self._sibling), self.registry, self._probe)

    @contextmanager
    def watching(self, store: Store, partitions: Path, stop: Event) -> Iterator[None]:
        """Run the flow inside this. One process reports what several share, so that sums are right."""
        files = RecoveryFiles(partitions)
        self._metrics.files = None if self._sibling else files
        with self.health.watching(files, stop), ExitStack() as stack:
            if self._leads:
                self.registry.register(found := StoreMetrics(store, self.health))
                stack.callback(self.registry.unregister, found)
            _log.log(self._news, "The flow starts")
            yield
        counts = self.counters.accepted, self.counters.rejected
        _log.log(self._news, "The flow has ended and is saved: %d accepted, %d rejected", *counts)

    def timed(self, embed: Embed) -> Embed:
        loaded: set[Pipeline] = set()

        def timed_embed(pipeline: Pipeline, texts: Sequence[str]) -> Matrix:
            self._worker = get_ident()
            # The first call loads the model, which is no measure of embedding.
            with self._timings.embedding.time() if pipeline in loaded else self.health.loading():
                vectors = embed(pipeline, texts)
            loaded.add(pipeline)
            self._timings.texts.inc(len(texts))
            self.health.worked()
            return vectors

        return timed_embed

    def measure_snapshot(self, encode: Callable[[], bytes]) -> bytes:
        began = time.perf_counter()
        snapshot = encode()
        self._timings.snapshot.observe(time.perf_counter() - began)
        self._timings.snapshot_size.observe(len(snapshot))
        return snapshot

    def _probe(self) -> Phase:
        """Say once where a stuck flow stands, since the restart that follows destroys the evidence."""
        phase = self.health.phase()
        if phase is Phase.STUCK and not self._was_stuck:
            frame = sys._current_frames().get(self._worker)
            calls = reversed(traceback.extract_stack(frame, _FRAMES_SHOWN))
            place = " < ".join(f"{call.name} ({Path(call.filename).name}:{call.lineno})" for call in calls)
            _log.error("the flow is stuck: no batch or snapshot within metrics.stall_seconds. At %s", place)
        self._was_stuck = phase is Phase.STUCK
        return phase
