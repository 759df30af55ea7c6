"""Rows of several processes, which read from Apache Kafka's own broker."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import mean

from benchmarks.speed.release import at_release
from benchmarks.speed.runs import Input, Row, Runs, ratio
from benchmarks.speed.traffic import Line, encode
from tests.integration.kafka_server import running_kafka

PARTITIONS, CONTEXTS = 4, 16
TEXTS = 96_000  # over a minute for one process, so that start-up counts for little
# Ready vectors, so that the model hides no imbalance.
SPREAD, SPREAD_PROCESSES, SPREAD_PARTITIONS, SPREAD_CONTEXTS = 16_000, 4, 16, 400


def processes(runs: Runs, code: Path | None = None) -> Iterator[Row]:
    """The machine's own ceiling is under 2 if its cores share a physical one, a cache or a power limit."""
    lines = runs.traffic.lines(runs.scaled(TEXTS), contexts=CONTEXTS)
    with _topic(lines, PARTITIONS) as given, ThreadPoolExecutor() as pool:
        one, two = (runs.run(given, processes=n, code=code) for n in (1, 2))
        apart = list(pool.map(lambda core: runs.run(given, first_core=core, code=code), (0, 1)))
    alone = given.size / one.seconds
    for who, rate in (
        ("2 processes", given.size / two.seconds),
        ("2 separate jobs side by side, which is the ceiling", sum(given.size / n.seconds for n in apart)),
    ):
        measure = f"outcomes per second from Kafka, {who}{at_release(code)}"
        yield measure, f"{rate:,.0f}", f"1 process: {alone:,.0f}", ratio(rate, alone)
    used, separate = " + ".join(f"{each:.1f}" for each in two.by_process), mean(n.cpu_seconds for n in apart)
    measure = f"CPU seconds of 2 processes{at_release(code)}"
    yield measure, used, f"one of the separate jobs: {separate:.1f}", ratio(separate, two.cpu_seconds)


def spread(runs: Runs) -> Iterator[Row]:
    """By CPU time, which needs no core for each process."""
    lines = runs.traffic.lines(runs.scaled(SPREAD), ready=True, contexts=SPREAD_CONTEXTS)
    with _topic(lines, SPREAD_PARTITIONS) as given:
        for code in (None, runs.release):
            used = runs.run(given, processes=SPREAD_PROCESSES, code=code).by_process
            shares = ", ".join(f"{each / sum(used):.0%}" for each in used)
            measure = f"shares of the CPU time of {SPREAD_PROCESSES} processes{at_release(code)}"
            yield measure, shares, "the busiest, against an even share", ratio(max(used), mean(used))


@contextmanager
def _topic(lines: Iterable[Line], partitions: int) -> Iterator[Input]:
    messages, places = list(encode(lines, size=1)), count()
    with running_kafka() as broker:
        topic = broker.topic(partitions)
        broker.send(topic, messages, partition=lambda _: next(places) % partitions)
        yield Input(broker.url(topic), len(messages))
