import pytest
from msgspec import Struct

from openworld.operators.state import idle, snapshots
from openworld.operators.state.idle import Awake, Slot


class State(Struct):
    context_hash: str
    taken: bytes = b""


class Part:
    def __init__(self, state):
        self.state, self.is_waiting, self.in_step = state, False, False

    def snapshot(self):
        return snapshots.encode(self.state)

    def assume_store_in_step(self):
        self.in_step = True


def use(awake, slot, item=b"x", now=0, *, waiting=False):
    part = slot.wake(State, "c", Part)
    part.state.taken += item
    part.is_waiting = waiting
    awake.used(slot, now)
    return part


def use_others(awake, now=0):
    for _ in range(idle.RECENT):
        use(awake, Slot(None), now=now)


def test_only_the_last_few_of_many_small_contexts_stay_awake():
    awake, slots = Awake(), [Slot(None) for _ in range(100)]
    for slot in slots:
        use(awake, slot, b"x" * 5_000)
    assert [slot for slot in slots if slot.part] == slots[-idle.RECENT :]
    assert len(slots[0].snapshot()) < 100
    assert use(awake, slots[0], b"y").state.taken == b"x" * 5_000 + b"y"


def test_the_store_is_taken_to_be_in_step_after_a_rest_and_not_after_a_restart():
    awake, slot = Awake(), Slot(None)
    assert not use(awake, slot).in_step
    use_others(awake)
    restarted = use(Awake(), Slot(snapshots.upgrade(slot.snapshot(), State, {})))
    assert (restarted.state.taken, restarted.in_step) == (b"xx", False)
    assert use(awake, slot).in_step


@pytest.mark.parametrize(
    ("item", "rounds"), [(b"x" * idle.SMALL_BYTES, 1), (b"x", idle.EARLY_RESTS + 1)], ids=["large", "busy"]
)
def test_a_large_or_busy_context_rests_only_after_a_quiet_spell(item, rounds):
    awake, slot = Awake(), Slot(None)
    for _ in range(rounds):
        use(awake, slot, item)
        use_others(awake)
    use_others(awake, now=idle.IDLE_SECONDS)
    assert slot.part
    use(awake, Slot(None), now=idle.IDLE_SECONDS + 1)
    assert not slot.part


def test_a_context_with_items_out_of_turn_stays_awake():
    awake, slot = Awake(), Slot(None)
    use(awake, slot)
    use(awake, slot, waiting=True)
    use_others(awake, now=2 * idle.IDLE_SECONDS)
    assert slot.part


def test_damage_to_a_compressed_snapshot_is_reported_or_changes_nothing():
    state = State("c", b"Pay the rent. " * 20)
    whole = snapshots.compress(snapshots.encode(state))
    refused = 0
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            try:
                assert snapshots.decode(snapshots.upgrade(damaged, State, {}), State) == state
            except snapshots.DamagedSnapshotError:
                refused += 1
    assert refused > 1.9 * len(whole)
