"""Rows of outcomes per CPU-second, for one process."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.quality.streams import load_referee
from benchmarks.speed.latency import delays
from benchmarks.speed.release import RELEASE
from benchmarks.speed.runs import Input, Row, Runs, ratio

HALF_FAILING, SINGLY = 12_000, 8_000
REFEREE_SEED = 201
REPEATED_TEXTS = 1_000
LATENCY_SECONDS = 20


def text(runs: Runs) -> Iterator[Row]:
    referee = load_referee(runs.referee)
    stream = referee.gap_stream(referee.read_corpus(runs.data / "banking77.csv"), REFEREE_SEED)
    theirs = runs.write(request.record() for request in stream[: runs.scaled(len(stream))])
    for name, given in [("distinct texts", runs.texts), ("the referee's texts", theirs)]:
        ours = runs.rate(given) if given is theirs else runs.text_rate
        peer, _ = runs.peer("sentence_transformers", given)
        against = f"sentence-transformers, embedding only: {peer:,.0f}"
        yield f"outcomes per CPU-second, {name}", f"{ours:,.0f}", against, ratio(ours, peer)
        before = runs.rate(given, code=runs.release)
        yield f"the same at {RELEASE}", f"{before:,.0f}", "the same", ratio(before, peer)


def ready(runs: Runs) -> Iterator[Row]:
    def beside_release(measure: str, given: Input, ours: float, **how: Any) -> Row:
        before = runs.rate(given, code=runs.release, **how)
        return measure, f"{ours:,.0f}", f"{RELEASE}: {before:,.0f}", ratio(ours, before)

    yield beside_release("outcomes per CPU-second, ready vectors", runs.ready, runs.ready_rate)
    given = runs.write(runs.traffic.lines(runs.scaled(HALF_FAILING), ready=True, failing=0.5))
    yield beside_release("the same, half of them failing", given, runs.rate(given, profile="half failing"))
    given = runs.write(runs.traffic.lines(runs.scaled(SINGLY), ready=True))
    singly = Path(__file__).with_name("singly.py")
    ours = runs.rate(given, program=singly)
    yield beside_release("the same, in batches of one", given, ours, program=singly)


def embedding(runs: Runs) -> Iterator[Row]:
    size, usual = runs.texts.size, runs.text_rate
    repeated = runs.scaled(REPEATED_TEXTS)
    repeats = runs.write(runs.traffic.lines(size, texts=repeated))
    cases: list[tuple[str, Input, dict[str, Any]]] = [
        ("the default threads on 2 cores", runs.texts, {"cores": 2, "embedding_threads": 0}),
        ('`precision = "float32"`', runs.texts, {"embedding_precision": "float32"}),
        (f"{1 - repeated / size:.0%} cache hits", repeats, {}),
    ]
    for name, given, how in cases:
        rate, against = runs.rate(given, **how), f"distinct texts, 8 bits, 1 thread: {usual:,.0f}"
        yield f"texts per CPU-second, {name}", f"{rate:,.0f}", against, ratio(rate, usual)


def peers(runs: Runs) -> Iterator[Row]:
    measure, ours = "outcomes per CPU-second, ready vectors", runs.ready_rate
    for name, label in [("incdbscan", "incdbscan"), ("dbstream", "River's DBSTREAM")]:
        peer, points = runs.peer(name, runs.ready)
        yield measure, f"{ours:,.0f}", f"{label}, its first {points:,}: {peer:,.0f}", ratio(ours, peer)
        measure = "the same"
    bare, _ = runs.peer("bare_flow", runs.ready)
    yield measure, f"{ours:,.0f}", f"Bytewax, parsing and keying: {bare:,.0f}", ratio(ours, bare)


def latency(runs: Runs) -> Iterator[Row]:
    rate = runs.text_rate / 2
    lines = list(runs.traffic.lines(1 + runs.scaled(int(rate * LATENCY_SECONDS))))
    median, slow = np.quantile(delays(lines, rate, runs.new_folder()), [0.5, 0.99]) * 1000
    figure = f"{slow:,.0f} ms (median {median:,.0f})"
    yield f"arrival to event at {rate:,.0f} texts a second, 99th percentile", figure, "", ""
