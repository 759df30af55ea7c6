"""Seeded outcomes made of real requests on 200 topics."""

import csv
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.vectors import embed_corpus
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.vector import Matrix

CORPORA = ("clinc150", "banking77")
TOPICS = 200
USUAL_FAILURE_RATE = 0.05
BROKEN_FAILURE_RATE = 0.85
BROKEN_TOPICS = 6  # at any time
SPELL = 5_000  # outcomes, after which one of them is mended and another breaks
# The length of the noise on a vector whose text comes again. It makes a paraphrase rather than a copy, so
# that fingerprints keep coming and every cap is reached.
NOISE = 0.4
GAP_SIZE = 12  # failures, in `many_gaps`
START = 1_767_225_600  # outcomes come a second apart from here

Line = dict[str, object]


class Traffic:
    def __init__(self, data: Path) -> None:
        self._corpora = [_read(data / f"{name}.csv") for name in CORPORA]
        rows = [row for corpus in self._corpora for row in corpus]
        sizes = dict(zip(*np.unique([label for _, label in rows], return_counts=True), strict=True))
        usual = [label for label, size in sizes.items() if size < 500]  # not CLINC's heap of one-offs
        topics = {label: n for n, label in enumerate(sorted(usual, key=lambda label: -sizes[label])[:TOPICS])}
        distinct = {text: row for row, (text, label) in enumerate(rows) if label in topics}
        self._rows = np.random.default_rng(0).permutation(list(distinct.values()))
        self.texts = [rows[row][0] for row in self._rows]
        self._topics = [topics[rows[row][1]] for row in self._rows]

    @cached_property
    def vectors(self) -> Matrix:
        embedded = [embed_corpus([text for text, _ in each], EmbeddingConfig()) for each in self._corpora]
        return np.concatenate([each.vectors for each in embedded])[self._rows]

    def lines(
        self,
        count: int,
        *,
        ready: bool = False,
        contexts: int = 1,
        texts: int = 0,
        failing: float = USUAL_FAILURE_RATE,
    ) -> Iterator[Line]:
        """`ready` gives each its vector. `texts` limits how many distinct ones there are.

        `failing` is the failure rate of the topics that are not broken.
        """
        random, texts = np.random.default_rng(1), texts or len(self.texts)
        breaking = random.permutation(TOPICS)
        for number in range(count):
            row, draw = number % texts, random.random()
            broken = (breaking[self._topics[row]] - number // SPELL) % TOPICS < BROKEN_TOPICS
            line: Line = {
                "id": str(number),
                "time": START + number,
                "text": self.texts[row],
                "success": draw >= (BROKEN_FAILURE_RATE if broken else failing),
                "session_id": f"session-{number}",
                "context": {"tenant": str(int(draw * 1e9) % contexts)},
            }
            if ready:
                vector = self.vectors[row].astype(np.float64)
                if number >= texts:
                    vector += random.normal(0, NOISE / np.sqrt(len(vector)), len(vector))
                line["embedding"] = vector.round(4).tolist()
            yield line


def many_gaps(gaps: int, topics: int, after: int) -> Iterator[Line]:
    """Made-up `topics` appear in turn, and the last `gaps` of them fail. Then come `after` outcomes more.

    Of those, one in twenty fails in a gap, and one in twenty at random among the healthy requests.
    """
    random = np.random.default_rng(2)
    centres = random.normal(size=(topics + TOPICS, 384))

    def drawn() -> Iterator[tuple[int, bool]]:
        yield from ((topics + n % TOPICS, True) for n in range(2 * topics))
        for topic in range(topics):
            yield from [(topic, topic < topics - gaps)] * GAP_SIZE
            yield from ((topics + random.integers(TOPICS), True) for _ in range(GAP_SIZE // 2))
        for draw in random.random(after):
            healthy = topics + random.integers(TOPICS), bool(draw >= 0.1)
            yield (topics - 1 - random.integers(gaps), False) if draw < 0.05 else healthy

    for number, (topic, success) in enumerate(drawn()):
        yield {
            "id": str(number),
            "time": START + number,
            "text": f"help with topic {topic}",
            "success": success,
            "embedding": (centres[topic] + random.normal(0, NOISE, 384)).round(3).tolist(),
        }


def encode(lines: Iterable[Line], size: int = 100) -> Iterator[bytes]:
    """Yield JSON Lines, `size` at a time."""
    encoder, rest = msgspec.json.Encoder(), iter(lines)
    while batch := list(islice(rest, size)):
        yield encoder.encode_lines(batch)


def write(path: Path, lines: Iterable[Line]) -> Path:
    with path.open("wb") as file:
        file.writelines(encode(lines))
    return path


def _read(path: Path) -> list[tuple[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]
