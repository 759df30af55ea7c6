import numpy as np

from openworld.operators.history.scope_index import ScopeIndex
from openworld.operators.history.scopes import Placer, Scope
from openworld.schemas.gap import CauseKind
from openworld.schemas.vector import unit

TOOL = (CauseKind.TOOL, "search")


def test_an_index_that_follows_changes_is_as_one_made_afresh():
    """A resumed job makes it afresh, so any difference would break a replay."""
    rng, scopes, followed = np.random.default_rng(0), {}, 0
    centres = unit(rng.normal(size=(6, 8)))  # few, so that balls tie
    rows = unit(rng.normal(size=(60, 8))), [[TOOL] * (n % 5 == 0) for n in range(60)], np.arange(60)
    index = ScopeIndex(scopes, 0.5)
    for _ in range(300):
        key, draw = int(rng.integers(1, 13)), rng.random()
        scope = Scope(
            group=scopes[key].group if key in scopes and draw < 0.9 else int(rng.integers(1, 6)),
            onset=int(rng.integers(30)),
            proven_at=1 if rng.random() < 0.7 else None,
            rate=rng.random(),
        )
        if 0.3 < draw < 0.35:
            scope.trait = TOOL
        else:
            scope.centre, scope.radius = centres[rng.integers(6)], rng.uniform(0.3, 0.8)
        if draw < 0.3 and key in scopes:
            del scopes[key]
        else:
            scopes[key] = scope
        fresh = ScopeIndex(scopes, 0.5)
        if not index.follow(key):
            index = fresh
            continue
        followed += 1
        assert (index.by_group, index.found) == (fresh.by_group, fresh.found)
        for name in ("group", "proven", "onset"):
            assert np.array_equal(*(np.trim_zeros(getattr(each, name), "b") for each in (index, fresh)))
        assert np.array_equal(index.placer.place(*rows), fresh.placer.place(*rows))
        others = Placer({other: each for other, each in scopes.items() if other != key and each.proven}, 0.5)
        assert np.array_equal(index.placer.among_proven(without=key).place(*rows), others.place(*rows))
    assert followed > 200
