"""Rows on what the model's 8 bits cost in quality."""

from collections.abc import Iterator
from statistics import mean

from benchmarks.quality import product
from benchmarks.quality.streams import Corpus
from benchmarks.referee import planted
from benchmarks.speed.runs import Row, Runs
from benchmarks.speed.traffic import CORPORA
from openworld.schemas.config import EmbeddingConfig

SEEDS = (201, 202, 203, 204, 205)


def precision(runs: Runs) -> Iterator[Row]:
    seeds = SEEDS[: runs.scaled(len(SEEDS))]

    def gap_f1(corpus: Corpus, seed: int) -> float:
        stream = planted.gap_stream(corpus.rows, seed)
        return planted.score_gaps(stream, product.confirmed_gaps(product.detect(stream, corpus.embedded)))[
            "f1"
        ]

    def novelty_f1(corpus: Corpus, seed: int) -> float:
        stream = planted.novelty_stream(corpus.rows, seed)
        outcomes = product.detect(stream, corpus.embedded).outcomes
        verdicts = {each.outcome.id: (each.novelty, each.result != "known") for each in outcomes}
        return planted.score_novelty(stream, verdicts)["f1"]

    for name in CORPORA:
        rows = planted.read_corpus(runs.data / f"{name}.csv")
        both = [Corpus(name, rows, EmbeddingConfig(precision=each)) for each in ("int8", "float32")]
        for kind, f1 in (("gap", gap_f1), ("novelty", novelty_f1)):
            ours, full = (mean(f1(corpus, seed) for seed in seeds) for corpus in both)
            yield f"{kind} F1 on {name}", f"{ours:.3f}", f"float32: {full:.3f}", f"{ours - full:+.3f}"
