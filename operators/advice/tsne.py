"""Lay vectors out in a plane so that neighbours stay neighbours: exact t-SNE, for a few hundred points.

Two principal axes alone would pile unrelated topics on each other. They serve as the start, in
place of a random one, so the same vectors always give the same picture.
"""

import numpy as np

from openworld.schemas.vector import Matrix

PERPLEXITY = (
    12.0  # neighbours that each point tries to keep. More shows the wider structure, and blurs topics
)
STEPS = 250
EXAGGERATION, EXAGGERATED_STEPS = 4.0, 60  # pull harder at first, so that topics gather before they spread
MOMENTUM = 0.8
MARGIN = 0.04


def lay_out(vectors: Matrix) -> Matrix:
    """Return an (x, y) between 0 and 1 for each row."""
    count = len(vectors)
    if count < 2:
        return np.full((count, 2), 0.5, np.float32)
    similarity = (vectors @ vectors.T).astype(np.float64)
    pull, places = _affinities(1 - similarity), _principal_places(similarity)
    velocity = np.zeros_like(places)
    for step in range(STEPS):
        x, y = places.T
        nearness = 1 / (1 + (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)
        np.fill_diagonal(nearness, 0)
        force = (
            pull * (EXAGGERATION if step < EXAGGERATED_STEPS else 1) - nearness / nearness.sum()
        ) * nearness
        gradient = force.sum(axis=1)[:, None] * places - force @ places
        velocity = MOMENTUM * velocity - count / EXAGGERATION * gradient
        places += velocity
    low, high = places.min(axis=0), places.max(axis=0)
    return np.asarray(0.5 + (1 - 2 * MARGIN) * (places - (low + high) / 2) / max((high - low).max(), 1e-12))


def _affinities(distances: np.ndarray) -> Matrix:
    """Each point shares one unit among its neighbours, with a sharpness that is found by bisection."""
    count = len(distances)
    others = ~np.eye(count, dtype=bool)
    excess = (distances - np.where(others, distances, np.inf).min(axis=1, keepdims=True)) * others
    wanted = np.log(max(1.5, min(PERPLEXITY, count / 4)))
    low, high = np.full((count, 1), -4.0), np.full((count, 1), 10.0)  # logarithms
    for _ in range(16):
        middle = (low + high) / 2
        shares = np.exp(-np.minimum(excess * np.exp(middle), 30)) * others
        shares /= shares.sum(axis=1, keepdims=True)
        too_even = -(shares * np.log(shares + 1e-30)).sum(axis=1, keepdims=True) > wanted
        low, high = np.where(too_even, middle, low), np.where(too_even, high, middle)
    return np.asarray((shares + shares.T) / (2 * count), np.float32)


def _principal_places(similarity: np.ndarray) -> Matrix:
    centred = similarity - similarity.mean(axis=0) - similarity.mean(axis=1)[:, None] + similarity.mean()
    axes = np.linalg.eigh(centred)[1][:, :-3:-1]
    # An axis has no sign of its own. Fixing one keeps the picture from flipping as a context grows.
    return np.asarray(axes * np.where((axes**3).sum(axis=0) < 0, -0.1, 0.1), np.float32)
