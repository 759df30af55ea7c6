import pytest

from openworld.operators.gaps.reporter import Reporter
from tests.operators.world import World


@pytest.mark.parametrize("settings", [{"window_hours": 3}, {"max_baseline": 0.2}])
def test_the_reported_gaps_are_always_what_a_full_update_would_say(settings):
    world = World(gaps=settings).routine(60)
    for topic in ("taxes", "visas", "refunds"):
        world.fail(topic, 12)
        world.routine(20)
    assert len(world.confirmed) == 3
    for number in range(220):  # the baseline rises and falls, and the short window leaves the gaps behind
        world.routine(1, topics=[f"topic {number % 9}"], failure_rate=0.9 if number < 70 else 0)
        assert {gap.id: gap for gap in views_made_afresh(world)} == world.gaps


def views_made_afresh(world):
    gaps = world.detector._gaps.given
    return [Reporter(gaps.traffic, world.config).view(gap) for gap in gaps if gap.status]


def test_an_outcome_elsewhere_builds_hardly_any_gaps_view(monkeypatch):
    world = World(length=384)
    for number in range(30):
        world.routine(60).fail(f"topic {number}", 12, step=1)
    assert len(world.confirmed) == 30
    built, view = [], Reporter.view
    monkeypatch.setattr(Reporter, "view", lambda self, gap: built.append(gap) or view(self, gap))

    world.routine(50, step=1)

    assert 0 < len(built) < 30 * 50 / 4
