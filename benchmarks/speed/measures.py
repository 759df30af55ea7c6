"""The rows of the table, in groups. Each yields a measure, our figure, the peer's, and their ratio."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cached_property
from itertools import count
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.quality import product
from benchmarks.quality.streams import Corpus, load_referee
from benchmarks.speed.latency import delays
from benchmarks.speed.processes import Process, Usage, run_arguments
from benchmarks.speed.traffic import CORPORA, Line, Traffic, encode, write
from openworld.schemas.config import EmbeddingConfig
from tests.flows.kafka.broker import MockBroker

READY = 50_000
CONTEXTS = 10_000
REPEATED_TEXTS = 1_000
PARTITIONS, KAFKA_CONTEXTS = 4, 16
# Ready vectors, so that the model hides no imbalance. The mock's partitions hold about 1,500 of them each.
SPREAD, SPREAD_PROCESSES, SPREAD_PARTITIONS, SPREAD_CONTEXTS = 16_000, 4, 16, 400
EARLY, LATE, STRETCH = 100_000, 1_000_000, 50_000  # the time per outcome is that of the stretch before each
# At their defaults, the traffic has not reached these caps by EARLY.
REACHED_CAPS = {"limits_gaps": 50, "traces_remembered_ids": 40_000}
LATENCY_SECONDS = 20
SEEDS = (201, 202, 203, 204, 205)

Row = tuple[str, str, str, str]


class Measures:
    def __init__(self, data: Path, referee: Path, folder: Path, scale: float) -> None:
        self.profiles: dict[str, dict[str, float]] = {}  # microseconds per outcome, by input and stage
        self._data, self._referee, self._folder, self._scale = data, referee, folder, scale
        self._traffic = Traffic(data)
        self._texts = self._scaled(len(self._traffic.texts))
        self._names = count()

    def text(self) -> Iterator[Row]:
        ours, (peer, _) = self._text_rate, self._peer("sentence_transformers", self._text_file)
        against = f"sentence-transformers, embedding only: {peer:,.0f}"
        yield "outcomes per CPU-second, distinct texts", f"{ours:,.0f}", against, _ratio(ours, peer)
        full = (
            self._texts / self._run(self._text_file, self._texts, embedding_precision="float32").cpu_seconds
        )
        yield 'the same, `precision = "float32"`', f"{full:,.0f}", "the same", _ratio(full, peer)
        repeats = self._write(self._traffic.lines(self._texts, texts=REPEATED_TEXTS))
        cached = self._texts / self._run(repeats, self._texts).cpu_seconds
        hits = f"the same, {1 - REPEATED_TEXTS / self._texts:.0%} cache hits"
        yield hits, f"{cached:,.0f}", "the same", _ratio(cached, peer)

    def quality(self) -> Iterator[Row]:
        referee, seeds = load_referee(self._referee), SEEDS[: self._scaled(len(SEEDS))]

        def gap_f1(corpus: Corpus, seed: int) -> float:
            stream = referee.gap_stream(corpus.rows, seed)
            return referee.score_gaps(
                stream, product.confirmed_gaps(product.detect(stream, corpus.embedded))
            )["f1"]

        def novelty_f1(corpus: Corpus, seed: int) -> float:
            stream = referee.novelty_stream(corpus.rows, seed)
            outcomes = product.detect(stream, corpus.embedded).outcomes
            verdicts = {each.outcome.id: (each.novelty, each.result != "known") for each in outcomes}
            return referee.score_novelty(stream, verdicts)["f1"]

        for name in CORPORA:
            rows = referee.read_corpus(self._data / f"{name}.csv")
            both = [Corpus(name, rows, EmbeddingConfig(precision=each)) for each in ("int8", "float32")]
            for kind, f1 in (("gap", gap_f1), ("novelty", novelty_f1)):
                ours, full = (mean(f1(corpus, seed) for seed in seeds) for corpus in both)
                yield f"{kind} F1 on {name}", f"{ours:.3f}", f"float32: {full:.3f}", f"{ours - full:+.3f}"

    def ready(self) -> Iterator[Row]:
        size = self._scaled(READY)
        file = self._write(self._traffic.lines(size, ready=True))
        ours = size / self._run(file, size, profile="ready vectors").cpu_seconds
        measure = "outcomes per CPU-second, ready vectors"
        for name, label in [("incdbscan", "incdbscan"), ("dbstream", "River's DBSTREAM")]:
            peer, points = self._peer(name, file)
            yield measure, f"{ours:,.0f}", f"{label}, its first {points:,}: {peer:,.0f}", _ratio(ours, peer)
            measure = "the same"
        bare, _ = self._peer("bare_flow", file)
        yield measure, f"{ours:,.0f}", f"Bytewax, parsing and keying: {bare:,.0f}", _ratio(ours, bare)

        contexts = self._scaled(CONTEXTS)
        many = self._run(self._write(self._traffic.lines(size, ready=True, contexts=contexts)), size)
        rate = size / many.cpu_seconds
        figure = f"{rate:,.0f}, in {many.megabytes:,.0f} MB"
        yield f"the same, {contexts:,} contexts", figure, f"1 context: {ours:,.0f}", _ratio(rate, ours)

    def processes(self) -> Iterator[Row]:
        broker = MockBroker()
        topic = broker.topic(PARTITIONS)
        messages = encode(self._traffic.lines(self._texts, contexts=KAFKA_CONTEXTS), size=1)
        places = count()
        broker.send(topic, messages, partition=lambda _: next(places) % PARTITIONS)
        one, two = (
            self._texts / self._run(broker.url(topic), self._texts, processes=n).seconds for n in (1, 2)
        )
        broker.close()
        yield (
            "outcomes per second from Kafka, 2 processes",
            f"{two:,.0f}",
            f"1 process: {one:,.0f}",
            _ratio(two, one),
        )

    def spread(self) -> Iterator[Row]:
        """By CPU time, which needs no core for each process."""
        size, places = self._scaled(SPREAD), count()
        with closing(MockBroker()) as broker:
            topic = broker.topic(SPREAD_PARTITIONS)
            messages = encode(self._traffic.lines(size, ready=True, contexts=SPREAD_CONTEXTS), size=1)
            broker.send(topic, messages, partition=lambda _: next(places) % SPREAD_PARTITIONS)
            used = self._run(broker.url(topic), size, processes=SPREAD_PROCESSES).by_process
        shares = ", ".join(f"{each / sum(used):.0%}" for each in used)
        measure = f"shares of the CPU time of {SPREAD_PROCESSES} processes, ready vectors"
        yield measure, shares, "the busiest, against an even share", _ratio(max(used), mean(used))

    def capped(self) -> Iterator[Row]:
        _, (measure, *figures), _ = self.growth(**REACHED_CAPS)
        yield f"{measure}, with the caps reached early", *figures

    def growth(self, **settings: int) -> Iterator[Row]:
        """One run, fed through a pipe, which holds the writer within a few hundred outcomes of the job."""
        early, late, stretch = (self._scaled(size) for size in (EARLY, LATE, STRETCH))
        state = self._new_name()
        job, used = Process("openworld", *run_arguments("-", state), **settings), {}
        for number, line in enumerate(encode(self._traffic.lines(late, ready=True), size=1), 1):
            job.send(line)
            if number in (early - stretch, early, late - stretch, late):
                used[number] = job.so_far()
        peak = max(used[late].megabytes, job.finish(late).megabytes)

        first, last = (
            (used[n].cpu_seconds - used[n - stretch].cpu_seconds) / stretch * 1e6 for n in (early, late)
        )
        at_early = f"at {early:,}: "
        yield (
            f"CPU time per outcome at {late:,}",
            f"{last:,.0f} µs",
            f"{at_early}{first:,.0f} µs",
            _ratio(last, first),
        )
        before = used[early].megabytes
        yield (
            f"peak memory at {late:,}",
            f"{peak:,.0f} MB",
            f"{at_early}{before:,.0f} MB",
            _ratio(peak, before),
        )
        stored = (state / "store.sqlite").stat().st_size / late
        yield "the store's size per outcome", f"{stored:,.0f} bytes", "", ""

    def latency(self) -> Iterator[Row]:
        rate = self._text_rate / 2
        lines = list(self._traffic.lines(1 + self._scaled(int(rate * LATENCY_SECONDS))))
        median, slow = np.quantile(delays(lines, rate, self._folder), [0.5, 0.99]) * 1000
        figure = f"{slow:,.0f} ms (median {median:,.0f})"
        yield f"arrival to event at {rate:,.0f} texts a second, 99th percentile", figure, "", ""

    @cached_property
    def _text_file(self) -> Path:
        return self._write(self._traffic.lines(self._texts))

    @cached_property
    def _text_rate(self) -> float:
        return self._texts / self._run(self._text_file, self._texts, profile="texts").cpu_seconds

    def _run(
        self, source: object, size: int, *, profile: str = "", processes: int = 1, **settings: str
    ) -> Usage:
        report = self._new_name()
        module = ["benchmarks.speed.profiler", report] if profile else ["openworld"]
        arguments = run_arguments(source, self._new_name(), ["--processes", processes])
        usage = Process(*module, *arguments, cores=processes, **settings).finish(size)
        if profile:
            stages = json.loads(report.read_text())
            self.profiles[profile] = {stage: seconds / size * 1e6 for stage, seconds in stages.items()}
        return usage

    def _peer(self, name: str, file: Path) -> tuple[float, int]:
        """Return its records per CPU-second, and how many it took."""
        records, seconds = json.loads(Process("benchmarks.speed.peers", name, file).wait().output)
        return records / seconds, records

    def _write(self, lines: Iterable[Line]) -> Path:
        return write(self._new_name().with_suffix(".jsonl"), lines)

    def _new_name(self) -> Path:
        return self._folder / str(next(self._names))

    def _scaled(self, size: int) -> int:
        return max(1, round(size * self._scale))


def _ratio(ours: float, theirs: float) -> str:
    return f"{ours / theirs:,.{2 if ours < 10 * theirs else 0}f}"
