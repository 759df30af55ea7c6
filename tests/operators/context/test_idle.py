import pytest

from openworld.operators.context import idle
from openworld.operators.context.idle import Awake, Slot
from openworld.operators.context.state import DetectorState
from openworld.operators.state import snapshots


class FakeDetector:
    def __init__(self, state):
        self.state, self.is_waiting, self.in_step = state, False, False

    def snapshot(self):
        return snapshots.encode(self.state)

    def assume_store_in_step(self):
        self.in_step = True


def use(awake, slot, item="x", now=0, *, waiting=False):
    part = slot.wake("c", FakeDetector)
    part.state.context_hash += item
    part.is_waiting = waiting
    awake.used(slot, now)
    return part


def use_others(awake, now=0):
    for _ in range(idle.RECENT):
        use(awake, Slot(None), now=now)


def test_only_the_last_few_of_many_small_contexts_stay_awake():
    awake, slots = Awake(), [Slot(None) for _ in range(100)]
    for slot in slots:
        use(awake, slot, "x" * 5_000)
    assert [slot for slot in slots if slot.detector] == slots[-idle.RECENT :]
    assert len(slots[0].snapshot()) < 1_500
    assert use(awake, slots[0], "y").state.context_hash == "c" + "x" * 5_000 + "y"


def test_the_store_is_taken_to_be_in_step_after_a_rest_and_not_after_a_restart():
    awake, slot = Awake(), Slot(None)
    assert not use(awake, slot).in_step
    use_others(awake)
    restarted = use(Awake(), Slot(snapshots.upgrade(slot.snapshot(), DetectorState, {})))
    assert (restarted.state.context_hash, restarted.in_step) == ("cxx", False)
    assert use(awake, slot).in_step


@pytest.mark.parametrize(
    ("item", "rounds"), [("x" * idle.SMALL_BYTES, 1), ("x", idle.EARLY_RESTS + 1)], ids=["large", "busy"]
)
def test_a_large_or_busy_context_rests_only_after_a_quiet_spell(item, rounds):
    awake, slot = Awake(), Slot(None)
    for _ in range(rounds):
        use(awake, slot, item)
        use_others(awake)
    use_others(awake, now=idle.IDLE_SECONDS)
    assert slot.detector
    use(awake, Slot(None), now=idle.IDLE_SECONDS + 1)
    assert not slot.detector


def test_a_context_with_items_out_of_turn_stays_awake():
    awake, slot = Awake(), Slot(None)
    use(awake, slot)
    use(awake, slot, waiting=True)
    use_others(awake, now=2 * idle.IDLE_SECONDS)
    assert slot.detector
