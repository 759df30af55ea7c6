"""Topics: the ball of like requests, around some failures, whose failure rate stands out most."""

import numpy as np

from openworld.operators.candidates.scan import Candidate, Expectation, sizes_between
from openworld.operators.history.outcomes import NO_SCOPE, Mask, Rows
from openworld.schemas.vector import Matrix, Vector, unit

MARGIN = 0.08  # over the expected rate of failure. Less may be real, but is no weakness worth an alert
REACH = 0.5  # of its cohesion, which a ball reaches out to at most: coverage, against purity
COHESION = 0.33  # below this, failures have no topic in common
PROMISE = 2.4  # nats that each step of a climb must add. Lower finds no more, and takes longer
_CLIMBS = 4
_RADII = 32


def climb(expected: Expectation, seeds: Rows, own: int = NO_SCOPE) -> Candidate | None:
    """Scan round some failures, then round what that found, for as long as the ball improves.

    `own` is the scope that is being fitted again.
    """
    best = None
    for step in range(1, _CLIMBS + 1):
        ball = scan(expected, seeds, own)
        if ball is None or (best and ball.score <= best.score):
            break
        arrived = np.array_equal(ball.failures, seeds)
        if arrived or len(seeds) > 1:  # round one failure, the cohesion is not measured yet
            best = ball
        if arrived or (own == NO_SCOPE and ball.gain < PROMISE * step and not expected.by_count):
            break
        seeds = ball.failures
    return best


def scan(expected: Expectation, seeds: Rows, own: int = NO_SCOPE) -> Candidate | None:
    """Return the best radius and onset around these failures' centre."""
    history, c = expected.history, expected.history.columns
    centre, typical = centre_of(history.points[seeds])
    alike = history.likeness_to(centre)
    alike[seeds] = np.minimum(alike[seeds], typical)  # so rounding never parts a failure from its copies
    if (cohesion := float(typical.mean())) < COHESION:
        return None
    floor = max(history.chance, REACH * min(cohesion, 0.7) if len(seeds) > 1 else 0)

    # What lies nearer to another gap's centre is that gap's edge, even beyond its radius.
    near = np.flatnonzero(alike >= floor)
    own = own or c.scope[seeds[0]]
    near = expected.open_to(near[(alike[near] > c.nearness[near]) | (c.nearest[near] == own)], seeds)
    failures = near[expected.failed[near]]
    if len(failures) < expected.fewest:
        return None
    failures = failures[np.argsort(-alike[failures], kind="stable")]
    sizes = sizes_between(expected.fewest, len(failures), _RADII)
    radii = alike[failures[sizes - 1]]
    rows = near[alike[near] >= radii[-1]]
    starts = np.sort(failures[: max(2 * len(seeds), 12)])
    usual = float(expected.rate[seeds].mean())
    odds = _odds(usual + MARGIN) / _odds(usual)
    if (cut := expected.best_cut(rows, np.searchsorted(-radii, -alike[rows]), starts, odds)) is None:
        return None

    # The next failure may well lie beyond the farthest so far: go halfway to what was left out.
    outside = alike[near[(near >= cut.first) & (alike[near] < radii[cut.level])]]
    radius = (float(radii[cut.level]) + float(outside.max(initial=floor))) / 2
    ball = expected.candidate(rows[alike[rows] >= radii[cut.level]], cut)
    return ball._replace(centre=centre, radius=radius, cohesion=float(alike[ball.failures].mean()))


def _odds(rate: float) -> float:
    return max(rate, 1e-6) / max(1 - rate, 1e-6)


def centre_of(points: Matrix) -> tuple[Vector, Vector]:
    """Return the centre, and each point's likeness to the centre of the others.

    With a point left in its own centre, any few points would look like a tight group.
    """
    total = points.sum(axis=0, dtype=np.float64)
    if len(points) == 1:
        return unit(total), np.ones(1, np.float32)
    along, own = points @ total, (points * points).sum(axis=1)
    rest = np.sqrt(np.maximum(total @ total - 2 * along + own, 1e-9))
    return unit(total), ((along - own) / rest).astype(np.float32)


def two_means(points: Matrix, second: Mask | None = None) -> Mask:
    """Return which points are on the second side. Any that are given stay there."""
    side = _far_side(points) if second is None else second
    for _ in range(3):
        if side.all() or not side.any():
            break
        one, other = (unit(points[half].sum(axis=0, dtype=np.float64)) for half in (~side, side))
        side = (points @ other > points @ one) | (False if second is None else second)
    return side


def _far_side(points: Matrix) -> Mask:
    """Return which points lie past their mean along their principal axis, found by power iteration."""
    spread = points - points.mean(axis=0, dtype=np.float64)
    along = spread @ spread[(spread * spread).sum(axis=1).argmax()]
    for _ in range(6):
        along = spread @ (along @ spread)
        along /= max(np.abs(along).max(), 1e-12)
    return np.asarray(along > 1e-6)
