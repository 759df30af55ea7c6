"""What a webhook hears of people's decisions, from the real detector."""

import pytest

from openworld.schemas.commands import DismissGap, ReopenGap, ResolveGap, SnoozeGap, SplitGap
from openworld.schemas.vector import unit
from tests.flows.store.write.test_alerts import news
from tests.operators.world import World, centre


class Paged(World):
    def __init__(self, store):
        super().__init__()
        self.store = store

    def take(self, batch):
        self.store.write([super().take(batch)], ["json"])

    def rule(self, kind, **fields):
        self.store.queue(kind(context_hash="c", gap_id=self.gap.id, **fields))
        assert self.command(kind, gap_id=self.gap.id, **fields).error is None

    def heard(self):
        return [each.split()[0] for each in news(self.store)[self.heard_before :]]


@pytest.fixture
def world(store):
    world = Paged(store).routine(60)
    for side in ("federal", "state") * 8:
        world.fail("tax", vector=unit(world.near("tax", 0.2) + 0.3 * centre(side)))
    world.heard_before = len(news(store))
    assert (world.gap.status, bool(world.heard_before)) == ("confirmed", True)
    return world


@pytest.mark.parametrize("closing", [DismissGap, ResolveGap])
def test_reopening_pages_nobody_and_a_later_rise_does(world, closing):
    world.rule(closing)
    world.rule(ReopenGap)
    assert (world.gap.status, world.heard()) == ("confirmed", [])
    world.fail("tax", world.config.gaps.high_severity_count - world.gap.failure_count)
    assert set(world.heard()) == {"escalated"}


def test_a_split_pages_nobody(world):
    world.rule(SplitGap)
    assert ([gap.status for gap in world.gaps.values()], world.heard()) == (["confirmed"] * 2, [])


def test_the_end_of_a_snooze_is_a_confirmation(world):
    world.rule(SnoozeGap, failures=1)
    world.fail("tax")
    assert world.heard() == ["confirmed"]


def test_a_dismissed_gap_that_jumps_is_an_escalation(world):
    world.rule(DismissGap)
    world.fail("tax", 20, step=1)
    assert (world.gap.escalated, world.heard()) == (True, ["escalated"])
