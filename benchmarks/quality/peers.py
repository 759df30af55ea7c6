"""Other clusterers, each made into a gap finder on favourable terms.

A peer clusters the failures alone, on vectors centred in hindsight, and is read once at the end of
the stream. A cluster is a gap if it has 10 failures and its region fails often enough since it began.
River's clusterers compute on dictionaries, so they get the 32 principal components.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from incdbscan import IncrementalDBSCAN
from river import cluster
from sklearn.cluster import HDBSCAN
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from benchmarks.quality.product import Found
from benchmarks.quality.streams import Corpus
from benchmarks.referee import planted
from openworld.schemas.vector import Matrix

TUNING_SEEDS = (1, 2)
MIN_FAILURES = 10
MIN_RATES = (0.3, 0.4, 0.5, 0.6, 0.7)  # tuned with the rest
COMPONENTS = 32


@dataclass(frozen=True)
class Peer:
    name: str
    label: Callable[..., np.ndarray]  # negative for noise
    grid: Sequence[tuple[float, ...]]

    def gaps(
        self, stream: Sequence[Any], vectors: Matrix, setting: tuple[float, ...]
    ) -> dict[float, list[Found]]:
        """Return the gaps under each minimum failure rate."""
        points = vectors[[request.row for request in stream]]
        points = normalize(points - points.mean(axis=0))
        failed = np.array([not request.success for request in stream])
        rated = list(_rated(points, failed, self.label(points[failed], *setting)))
        return {
            least: [
                Found([stream[n].id for n in rows], stream[-1].time) for rows, rate in rated if rate >= least
            ]
            for least in MIN_RATES
        }


def tuned_scorer(peer: Peer, corpus: Corpus) -> Callable[[int], dict[str, float]]:
    """Return what scores a seed, with the setting and failure rate that did best on this corpus."""
    vectors, tried = corpus.embedded.vectors, Counter[tuple[tuple[float, ...], float]]()
    for setting, seed in product(peer.grid, TUNING_SEEDS):
        stream = planted.gap_stream(corpus.rows, seed)
        for rate, found in peer.gaps(stream, vectors, setting).items():
            tried[setting, rate] += planted.score_gaps(stream, found)["f1"]
    setting, rate = max(tried, key=lambda choice: (tried[choice], choice))

    def score(seed: int) -> dict[str, float]:
        stream, control = (planted.gap_stream(corpus.rows, seed, control=flag) for flag in (False, True))
        found, alarms = (peer.gaps(each, vectors, setting)[rate] for each in (stream, control))
        return planted.score_gaps(stream, found) | {"false_alarms": len(alarms)}

    return score


def _rated(points: Matrix, failed: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    for label in np.unique(labels[labels >= 0]):
        rows = np.flatnonzero(failed)[labels == label]
        if len(rows) >= MIN_FAILURES:
            similarity = points @ normalize(points[rows].mean(axis=0, keepdims=True))[0]
            region = similarity >= np.quantile(similarity[rows], 0.25)
            region[: rows[len(rows) // 10]] = False
            yield rows, float(failed[region].mean())


def _hdbscan(points: Matrix, size: int, samples: int) -> np.ndarray:
    distances = np.sqrt(np.maximum(2 - 2 * (points @ points.T), 0), dtype=np.float64)
    distances = (distances + distances.T) / 2
    return HDBSCAN(size, samples, metric="precomputed", copy=False).fit_predict(distances)


def _incremental_dbscan(points: Matrix, eps: float, least: int) -> np.ndarray:
    model = IncrementalDBSCAN(eps=eps, min_pts=least, metric="cosine")
    model.insert(points)
    return model.get_cluster_labels(points)


def _river(model: Any, points: Matrix, reach: float) -> np.ndarray:
    """River gives every point its nearest cluster, however far. Past `reach`, it is noise here."""
    reduced = normalize(PCA(COMPONENTS, random_state=0).fit_transform(points))
    for row in reduced.tolist():
        model.learn_one(dict(enumerate(row)))
    model.predict_one(dict(enumerate(reduced[0].tolist())))  # it makes the final clusters on demand
    centres = [list(centre.values()) for centre in model.centers.values()]
    if not centres:
        return np.full(len(points), -1)
    similarity = reduced @ normalize(np.array(centres)).T
    return np.where(similarity.max(axis=1) >= reach, similarity.argmax(axis=1), -1)


def _dbstream(points: Matrix, radius: float, reach: float) -> np.ndarray:
    model = cluster.DBSTREAM(radius, fading_factor=0.0002, cleanup_interval=200, minimum_weight=3)
    return _river(model, points, reach)


def _denstream(points: Matrix, radius: float, reach: float) -> np.ndarray:
    model = cluster.DenStream(decaying_factor=0.01, beta=0.75, mu=3, epsilon=radius, n_samples_init=200)
    return _river(model, points, reach)


PEERS = (
    Peer("batch HDBSCAN", _hdbscan, list(product((10, 15, 20, 30, 40), (2, 5, 10)))),
    Peer("incdbscan", _incremental_dbscan, list(product((0.25, 0.3, 0.35, 0.4), (5, 10)))),
    Peer("River DBSTREAM", _dbstream, list(product((0.6, 0.75, 0.9, 1.0), (0.75, 0.85, 0.92)))),
    Peer("River DenStream", _denstream, list(product((0.1, 0.2, 0.35, 0.5, 0.65), (0.75, 0.85, 0.92)))),
)
