"""How often `compare` raises a false alarm, and how often it finds a regression.

python -m benchmarks.comparison drawn banking77.csv
python -m benchmarks.comparison real xstest.csv model=mistralinstruct model=mistralguard
python -m benchmarks.comparison real mmlu.csv failed_Llama-3.1-8B-Instruct failed_Llama-3.1-Tulu-3-8B
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click
import numpy as np

import openworld
from benchmarks.vectors import embed_corpus
from openworld.cli.compare import show_comparison
from openworld.operators.comparison.compare import compare
from openworld.schemas.comparison import Comparison, Outcomes, Recorded
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.outcome import Origin, Outcome
from openworld.schemas.vector import Matrix, coarse

USUAL, BROKEN = 0.1, 0.8


class Corpus:
    def __init__(self, texts: list[str], labels: list[str], vectors: Matrix, size: int) -> None:
        self.texts, self.labels, self.vectors, self.size = texts, np.array(labels), vectors, size
        self.chosen = np.zeros(len(texts), bool)  # the requests of the intents that were last chosen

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
        """Some intents get four times the traffic. They fail 80% of the time, and `was` before."""
        hard = self._intents(rng, intents)
        is_after = rng.random(len(hard)) < np.where(hard, 0.8, 0.5)
        used = rng.random(len(hard)) < 2 * self.size / len(hard) * np.where(hard, 2.5, 1)
        sides = np.flatnonzero(used & ~is_after), np.flatnonzero(used & is_after)
        return self._compare(rng, sides, np.where(hard, was, USUAL), np.where(hard, BROKEN, USUAL))

    def _intents(self, rng: np.random.Generator, count: int) -> np.ndarray:
        self.chosen = np.isin(self.labels, rng.choice(np.unique(self.labels), count, replace=False))
        return self.chosen

    def _halves(self, rng: np.random.Generator) -> list[np.ndarray]:
        return np.array_split(rng.permutation(len(self.texts))[: 2 * self.size], 2)

    def _compare(
        self, rng: np.random.Generator, sides: Sequence[np.ndarray], *rates: np.ndarray
    ) -> Comparison:
        runs = (
            Outcomes("", [self._judged(row, bool(rng.random() < rate[row])) for row in rows])
            for rows, rate in zip(sides, rates, strict=True)
        )
        return compare(*runs)

    def _judged(self, row: int, failed: bool) -> Recorded:
        outcome = Outcome(
            id=str(row), time=0, text=self.texts[row], context={}, context_hash="", origin=Origin("", 0)
        )
        return Recorded(outcome, failed, False, coarse(self.vectors[row]))


SCENARIOS: dict[str, Callable[[Corpus, np.random.Generator], Comparison]] = {
    "halves": Corpus.halves,
    "broken": Corpus.broken_intent,
    "broken-paired": lambda corpus, rng: corpus.broken_intent(rng, paired=True),
    "one-grows": lambda corpus, rng: corpus.shifted_mix(rng, 1),
    "ten-grow": lambda corpus, rng: corpus.shifted_mix(rng, 10),
    "grows-and-breaks": lambda corpus, rng: corpus.shifted_mix(rng, 1, was=USUAL),
}


@click.group()
def main() -> None:
    """Measure the comparison of two runs."""


@main.command()
@click.argument("corpus", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("scenarios", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--size", default=3_000, show_default=True, help="Outcomes on each side.")
@click.option("--trials", default=40, show_default=True)
def drawn(corpus: Path, scenarios: tuple[str, ...], size: int, trials: int) -> None:
    """Draw verdicts for real requests. CORPUS is a CSV file with the columns text and label."""
    rows, vectors = _read(corpus)
    requests = Corpus([row["text"] for row in rows], [row["label"] for row in rows], vectors, size)
    for name in scenarios or SCENARIOS:
        failed = named = unknown = 0
        for seed in range(trials):
            found = SCENARIOS[name](requests, np.random.default_rng(seed))
            failed += found.regressed
            unknown += not found.enough_data
            named += any(requests.chosen[int(e.id)] for change in found.worse for e in change.examples)
        click.echo(
            f"{name}: {failed} of {trials} checks fail ({unknown} cannot tell), and {named} name the intent"
        )


@main.command()
@click.argument("results", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("sides", nargs=2)
def real(results: Path, sides: tuple[str, str]) -> None:
    """Compare real results. A side is a column of failures, or COLUMN=VALUE for some rows of `failed`."""
    rows, vectors = _read(results)

    def records(side: str) -> Iterator[dict[str, object]]:
        column, _, value = side.partition("=")
        for row, vector in zip(rows, vectors, strict=True):
            if not value or row[column] == value:
                success = row["failed" if value else column] == "0"
                yield {
                    "text": row["text"],
                    "success": success,
                    "response": row.get("response"),
                    "embedding": vector,
                }

    show_comparison(openworld.compare(*map(records, sides)))


def _read(path: Path) -> tuple[list[dict[str, str]], Matrix]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return rows, embed_corpus([row["text"] for row in rows], EmbeddingConfig()).vectors


if __name__ == "__main__":
    main()
