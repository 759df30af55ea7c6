"""How often `compare` cries wolf, and how often it finds a regression: python -m benchmarks.comparison.

The requests are real and the verdicts are drawn: 10% fail, unless a scenario says otherwise.
"""

import csv
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

from benchmarks.vectors import embed_corpus
from openworld.operators.comparison.compare import Run, compare
from openworld.operators.comparison.sample import Judged
from openworld.schemas.comparison import Comparison
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.outcome import Origin, Outcome
from openworld.schemas.vector import Matrix

USUAL, BROKEN = 0.1, 0.8


class Corpus:
    def __init__(self, texts: list[str], labels: list[str], vectors: Matrix, size: int) -> None:
        self.texts, self.labels, self.vectors, self.size = texts, np.array(labels), vectors, size

    def halves(self, rng: np.random.Generator) -> Comparison:
        """Random halves of one run, in which intents differ in how often they fail."""
        intents, intent = np.unique(self.labels, return_inverse=True)
        rates = rng.beta(1, 5, len(intents))[intent]
        return self._compare(rng, self._halves(rng), rates, rates)

    def broken_intent(self, rng: np.random.Generator, *, paired: bool = False) -> Comparison:
        """One intent goes from 10% to 80%, and the others improve so that the total is flat."""
        broken = self._intents(rng, 1)
        others = (USUAL - BROKEN * broken.mean()) / (1 - broken.mean())
        before, after = self._halves(rng)
        rates = np.full(len(broken), USUAL), np.where(broken, BROKEN, others)
        return self._compare(rng, (before, before if paired else after), *rates)

    def shifted_mix(self, rng: np.random.Generator, intents: int, *, was: float = BROKEN) -> Comparison:
        """Some intents get four times the traffic. They fail 80% of the time, and did so before."""
        hard = self._intents(rng, intents)
        is_after = rng.random(len(hard)) < np.where(hard, 0.8, 0.5)
        used = rng.random(len(hard)) < 2 * self.size / len(hard) * np.where(hard, 2.5, 1)
        sides = np.flatnonzero(used & ~is_after), np.flatnonzero(used & is_after)
        return self._compare(rng, sides, np.where(hard, was, USUAL), np.where(hard, BROKEN, USUAL))

    def _intents(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return np.isin(self.labels, rng.choice(np.unique(self.labels), count, replace=False))

    def _halves(self, rng: np.random.Generator) -> list[np.ndarray]:
        return np.array_split(rng.permutation(len(self.texts))[: 2 * self.size], 2)

    def _compare(self, rng: np.random.Generator, sides, *rates: np.ndarray) -> Comparison:
        runs = (
            Run("", [self._judged(row, bool(rng.random() < rate[row])) for row in rows])
            for rows, rate in zip(sides, rates, strict=True)
        )
        return compare(*runs)

    def _judged(self, row: int, failed: bool) -> Judged:
        outcome = Outcome(
            id=str(row), time=0, text=self.texts[row], context={}, context_hash="", origin=Origin("", 0)
        )
        return Judged(outcome, failed, False, self.vectors[row])


SCENARIOS: dict[str, Callable[[Corpus, np.random.Generator], Comparison]] = {
    "halves": Corpus.halves,
    "broken": Corpus.broken_intent,
    "broken-paired": lambda corpus, rng: corpus.broken_intent(rng, paired=True),
    "one-grows": lambda corpus, rng: corpus.shifted_mix(rng, 1),
    "ten-grow": lambda corpus, rng: corpus.shifted_mix(rng, 10),
    "grows-and-breaks": lambda corpus, rng: corpus.shifted_mix(rng, 1, was=USUAL),
}


@click.command()
@click.argument("corpus", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("scenarios", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--size", default=3_000, show_default=True, help="Outcomes on each side.")
@click.option("--trials", default=40, show_default=True)
def main(corpus: Path, scenarios: tuple[str, ...], size: int, trials: int) -> None:
    """CORPUS is a CSV file with the columns text and label, such as BANKING77."""
    with corpus.open(newline="", encoding="utf-8") as file:
        texts, labels = zip(*((row["text"], row["label"]) for row in csv.DictReader(file)), strict=True)
    requests = Corpus(list(texts), list(labels), embed_corpus(texts, EmbeddingConfig()).vectors, size)
    for name in scenarios or SCENARIOS:
        found = [SCENARIOS[name](requests, np.random.default_rng(seed)) for seed in range(trials)]
        verdicts = dict(Counter(each.verdict.value for each in found))
        click.echo(f"{name}: {sum(each.regressed for each in found)} of {trials} checks fail, {verdicts}")


if __name__ == "__main__":
    main()
