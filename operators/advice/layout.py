"""Lay vectors out in a plane so that neighbours stay neighbours: a treemap of their hierarchical clustering.

Two principal axes would pile unrelated topics on each other. Here each branch has a rectangle to itself.
"""

import numpy as np

from openworld.schemas.vector import Matrix

_SLACK = 0.04  # added to each squared distance, so that equal vectors still get places of their own


def lay_out(vectors: Matrix) -> Matrix:
    """Return an (x, y) between 0 and 1 for each row."""
    from scipy.cluster.hierarchy import linkage, to_tree  # slow to import

    places = np.full((len(vectors), 2), 0.5, np.float32)
    if len(vectors) < 2:
        return places
    root = to_tree(linkage(vectors, "average", "sqeuclidean", optimal_ordering=True))
    waiting = [(root, np.full(2, 0.5), np.ones(2))]  # a branch, and the centre and sides of its rectangle
    while waiting:
        branch, centre, sides = waiting.pop()
        if branch.is_leaf():
            places[branch.id] = centre
            continue
        cut = np.eye(2)[sides.argmax()] * sides  # the longer side, which the two parts share by their sizes
        for part, direction in ((branch.left, -1), (branch.right, 1)):
            rest = cut * (1 - part.count / branch.count)
            tightness = (part.dist + _SLACK) / (branch.dist + _SLACK)  # a close group draws together
            waiting.append((part, centre + direction * rest / 2, (sides - rest) * tightness))
    return places
