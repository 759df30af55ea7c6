"""Rows of outcomes per CPU-second, for one process."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.speed import agents
from benchmarks.speed.latency import delays
from benchmarks.speed.runs import Input, Row, Runs, ratio
from openworld.flows.embedding.pipeline import MULTILINGUAL_MODEL

HALF_FAILING, TRACES, AGENT_RUNS = 6_000, 500, 1_000
REPEATED_TEXTS = 1_000
LATENCY_SECONDS = 20


def text(runs: Runs) -> Iterator[Row]:
    """The peer computes in 32 bits, so the last row is the one that compares like with like."""
    yield _beside_release(runs, "distinct texts", runs.texts, runs.text_rate)
    peer, _ = runs.peer("sentence_transformers", runs.texts)
    against = f"sentence-transformers, embedding only, in 32 bits: {peer:,.0f}"
    for bits, ours in [(8, runs.text_rate), (32, runs.rate(runs.texts, embedding_precision="float32"))]:
        yield f"distinct texts a second, in {bits} bits", f"{ours:,.0f}", against, ratio(ours, peer)


def multilingual(runs: Runs) -> Iterator[Row]:
    runs.run(runs.first_texts(1), embedding_model=MULTILINGUAL_MODEL)  # its download is not timed
    ours, usual = runs.rate(runs.texts, embedding_model=MULTILINGUAL_MODEL), runs.text_rate
    measure = "distinct texts a second, with the multilingual model"
    yield measure, f"{ours:,.0f}", f"the English model: {usual:,.0f}", ratio(ours, usual)


def ready(runs: Runs) -> Iterator[Row]:
    yield _beside_release(runs, "ready vectors", runs.ready, runs.ready_rate)
    given = runs.write(runs.traffic.lines(runs.scaled(HALF_FAILING), ready=True, failing=0.5))
    yield _beside_release(runs, "half-failing ready vectors", given, runs.rate(given, profile="half failing"))


def traces(runs: Runs) -> Iterator[Row]:
    given = runs.write(agents.traces(runs.traffic, runs.scaled(TRACES)))
    yield _beside_release(runs, "long OTLP traces", given, runs.rate(given, profile="long traces"))


def behaviors(runs: Runs) -> Iterator[Row]:
    given = runs.write(agents.chats(runs.traffic, runs.scaled(AGENT_RUNS)))
    on, off = (runs.rate(given, gaps_behaviors=each) for each in ("true", "false"))
    yield "agent runs a second, with behaviour gaps", f"{on:,.0f}", f"without: {off:,.0f}", ratio(on, off)


def _beside_release(runs: Runs, what: str, given: Input, ours: float) -> Row:
    other = runs.rate(given, code=runs.release)
    return f"{what} a second", f"{ours:,.0f}", f"other version: {other:,.0f}", ratio(ours, other)


def embedding(runs: Runs) -> Iterator[Row]:
    size, usual = runs.texts.size, runs.text_rate
    repeated = runs.scaled(REPEATED_TEXTS)
    repeats = runs.write(runs.traffic.lines(size, texts=repeated))
    cases: list[tuple[str, Input, dict[str, Any]]] = [
        ("the default threads on 2 cores", runs.texts, {"cores": 2, "embedding_threads": 0}),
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
