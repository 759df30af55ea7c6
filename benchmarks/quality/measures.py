"""Each measure scores one seed of one stream, with the referee's own streams and scoring."""

import random
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.quality import product
from benchmarks.quality.streams import Corpus
from benchmarks.referee import faults, planted, real

Scores = dict[str, float]
Row = dict[str, Any]
# From the rows that are streamed and those that are not: the gaps, and each unseen row's gap and risk.
Method = Callable[[Corpus, Sequence[Row], Sequence[Row]], tuple[list[Row], list[Any], list[float]]]

INTENTS = {"clinc150": 20, "banking77": 12}  # and the broad topics that each is merged into
RANDOM_RATES = (0.05, 0.2, 0.35, 0.5, 0.7)


class Measures:
    def __init__(self, intents: Path, results: Path) -> None:
        self._folders = intents, results
        self.corpus = cache(self._corpus)
        self._broad_corpus = cache(self._broadened)

    def gaps(self, corpus: Corpus, seed: int, background: float = 0.05, error: str | None = None) -> Scores:
        """`error` is put on every failure."""
        stream = planted.gap_stream(corpus.rows, seed, background)
        return planted.score_gaps(stream, _found(stream, corpus, error))

    def broad(self, corpus: Corpus, seed: int) -> Scores:
        return self.gaps(self._broad_corpus(corpus.name), seed)

    def control(self, corpus: Corpus, seed: int) -> Scores:
        return {"false_alarms": len(_found(planted.gap_stream(corpus.rows, seed, control=True), corpus))}

    def faults(self, corpus: Corpus, seed: int) -> Scores:
        stream = faults.fault_stream(corpus.rows, seed)
        return planted.score_gaps(stream, _found(stream, corpus))

    def faults_control(self, corpus: Corpus, seed: int) -> Scores:
        return {"false_alarms": len(_found(faults.fault_stream(corpus.rows, seed, True), corpus))}

    def busy(self, corpus: Corpus, seed: int) -> Scores:
        stream = faults.busy_stream(corpus.rows, seed)
        return planted.score_gaps(stream, _found(stream, corpus))

    def novelty(self, corpus: Corpus, seed: int) -> Scores:
        stream = planted.novelty_stream(corpus.rows, seed)
        outcomes = product.detect(stream, corpus.embedded).outcomes
        verdicts = {each.outcome.id: (each.novelty, each.result != "known") for each in outcomes}
        return planted.score_novelty(stream, verdicts)

    def weak(self, corpus: Corpus, seed: int, method: Method | None = None) -> Scores:
        """Find gaps in a model's real results, and score them on requests that were not streamed."""
        streamed, unseen = real.split(self._results(corpus), seed)
        gaps, placed, risks = (method or self._openworld)(corpus, streamed, unseen)
        return real.score_weak(gaps, unseen, placed) | real.score_risk(risks, unseen)

    def shuffled(self, corpus: Corpus, seed: int) -> Scores:
        """Verdicts are drawn at random, at a rate that goes by the seed, so every gap is false."""
        rows, draws = real.split(self._results(corpus), seed)[0][:4000], random.Random(-seed)
        rate = RANDOM_RATES[seed % len(RANDOM_RATES)]
        stream = self._requests([row | {"failed": "01"[draws.random() < rate]} for row in rows])
        return {"false_alarms": len(_found(stream, corpus))}

    def _openworld(self, corpus: Corpus, streamed: Sequence[Row], unseen: Sequence[Row]) -> tuple:
        update = product.detect(self._requests(streamed), corpus.embedded)
        placings = product.place(update, corpus.embedded.vectors[[row["row"] for row in unseen]])
        gaps = [msgspec.to_builtins(gap) for gap in update.gaps if gap.confirmed_at]
        return gaps, [each.gap_id for each in placings], [each.risk for each in placings]

    def _requests(self, rows: Sequence[Row]) -> list[Any]:
        times = (planted.START + planted.SPAN * n / len(rows) for n in range(len(rows)))
        return [
            planted.Request(f"r{n}", time, row["row"], row["text"], row["label"], row["failed"] == "0", False)
            for n, (time, row) in enumerate(zip(times, rows, strict=True))
        ]

    def _results(self, corpus: Corpus) -> list[Row]:
        rows = real.read_rows(self._path(corpus.name))
        places = {text: n for n, (text, _) in enumerate(corpus.rows)}
        return [row | {"row": places[row["text"]]} for row in rows]

    def _corpus(self, name: str) -> Corpus:
        return Corpus(name, planted.read_corpus(self._path(name)))

    def _broadened(self, name: str) -> Corpus:
        return self.corpus(name).broadened(INTENTS[name], keep=planted.ONE_OFF)

    def _path(self, name: str) -> Path:
        intents, results = (folder / f"{name}.csv" for folder in self._folders)
        return intents if intents.exists() else results


def _found(stream: Sequence[Any], corpus: Corpus, error: str | None = None) -> list[product.Found]:
    return product.confirmed_gaps(product.detect(stream, corpus.embedded, error))
