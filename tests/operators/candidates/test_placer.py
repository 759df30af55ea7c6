import numpy as np

from openworld.operators.history.scopes import Placer, Scope
from openworld.schemas.gap import CauseKind
from openworld.schemas.vector import unit


def test_one_row_is_placed_as_it_is_among_many():
    rng, tool = np.random.default_rng(0), (CauseKind.TOOL, "search")
    scopes = {
        key: Scope(
            group=key,
            centre=unit(rng.normal(size=8)),
            radius=rng.uniform(0.3, 0.8),
            onset=int(rng.integers(200)),
            proven_at=1 if key % 3 else None,
            rate=rng.random(),
        )
        for key in range(1, 13)
    }
    scopes[13] = Scope(group=13, trait=tool, proven_at=1, rate=0.5)
    scopes[14] = Scope(group=14, onset=300, end=350, proven_at=310)
    placer, points = Placer(scopes, 0.5), unit(rng.normal(size=(400, 8)))
    traits = [[tool] * (n % 5 == 0) for n in range(400)]

    together = placer.place(points, traits, np.arange(400))

    assert set(together.scope.tolist()) > {0, 1, 3, 13, 14}  # none, and each kind of scope
    assert list(map(placer.place_one, points, traits, range(400))) == list(zip(*together, strict=True))
