"""The metrics of one process. No label comes from a record, so traffic cannot add a series."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from openworld.flows.counters import Counters
from openworld.flows.monitoring.health import Health, Phase, RecoveryFiles

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_BYTES = tuple(4**power * 1024 for power in range(2, 11))  # 16 KiB to 1 GiB


class Timings:
    """What is measured as it happens."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(name, meaning, buckets=buckets, registry=registry)

        self.texts = Counter("openworld_embedded_texts", "Texts given to the model.", registry=registry)
        self.embedding = histogram("openworld_embedding_seconds", "Time to embed one batch.", _SECONDS)
        self.snapshot = histogram("openworld_snapshot_seconds", "Time to encode one context.", _SECONDS)
        self.snapshot_size = histogram("openworld_snapshot_bytes", "Size of one encoded context.", _BYTES)


@dataclass(eq=False)
class FlowMetrics(Collector):
    """What is read off the run at each scrape."""

    counters: Counters
    health: Health
    files: RecoveryFiles | None = None  # in the one process that reports them

    def collect(self) -> Iterator[Metric]:
        counters = self.counters
        yield CounterMetricFamily("openworld_outcomes", "Outcomes accepted and stored.", counters.accepted)
        yield CounterMetricFamily(
            "openworld_repeats", "Records dropped for a repeated id.", counters.repeated
        )
        yield CounterMetricFamily("openworld_rejects", "Records rejected.", counters.rejected)

        lag = GaugeMetricFamily(
            "openworld_kafka_lag_messages", "Messages not yet read.", labels=["topic", "partition"]
        )
        for (topic, partition), messages in counters.lag.copy().items():
            lag.add_metric([topic, str(partition)], messages)
        yield lag

        phases = GaugeMetricFamily("openworld_phase", "1 for this process's phase.", labels=["phase"])
        now = self.health.phase()
        for phase in Phase:
            phases.add_metric([phase.value], phase is now)
        yield phases

        saved = self.health.last_snapshot()
        yield GaugeMetricFamily(
            "openworld_last_snapshot_timestamp_seconds", "When this run last saved a snapshot.", saved
        )
        if self.files:
            yield GaugeMetricFamily("openworld_state_bytes", "Size of the recovery files.", self.files.size())
