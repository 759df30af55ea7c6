import zlib
from typing import NamedTuple

import msgspec
import numpy as np
import pytest
from msgspec import Struct

from openworld.operators.migrations import MIGRATIONS
from openworld.operators.state import snapshots
from openworld.operators.state.snapshots import DamagedSnapshotError
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.errors import OpenworldError


class Leaf(Struct, frozen=True, forbid_unknown_fields=True):
    size: int = 0


class Row(Struct, array_like=True, forbid_unknown_fields=True):
    leaf: Leaf
    note: str = ""


class Pair(NamedTuple):
    leaf: Leaf


class Cat(Struct, tag="cat"):
    lives: int = 9


class Dog(Struct, tag="dog", forbid_unknown_fields=True):
    tricks: int = 0


class State(Struct, forbid_unknown_fields=True):
    rows: dict[int, list[Row | None]] = {}
    pet: Cat | Dog | None = None
    leaves: frozenset[Leaf] = frozenset()
    pairs: tuple[int, Pair] | None = None
    table: VectorTable | None = None


def open_version_1(plain, migration=snapshots.unchanged):
    snapshot = snapshots.upgrade(
        msgspec.msgpack.encode((1, plain)), State, {1: migration, 2: snapshots.unchanged}
    )
    return snapshots.decode(snapshot, State)


def test_every_changed_or_missing_byte_is_reported_as_damage():
    state = State({1: [Row(Leaf(5), "note"), None]}, Dog(2), frozenset([Leaf(1)]), (1, Pair(Leaf(2))))
    whole = snapshots.encode(state)
    assert snapshots.decode(whole, State) == state
    for at in range(len(whole)):
        changed = [whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :] for mask in (1, 3, 128, 255)]
        for damaged in (whole[:at], *changed):
            with pytest.raises(DamagedSnapshotError, match=r"^a snapshot of State: .+\Z"):
                snapshots.upgrade(damaged, State, {1: snapshots.unchanged, 2: snapshots.unchanged})


@pytest.mark.parametrize(
    ("plain", "cause"),
    [
        ({"old": 1}, "unknown field `old`"),
        ({"rows": {1: [None, [{"old": 1}]]}}, "unknown field `old`"),
        ({"rows": {1: [[{}, "note", "old"]]}}, "at most length 2"),
        ({"pet": {"type": "dog", "lives": 1}}, "unknown field `lives`"),
        ({"leaves": [{"old": 1}]}, "unknown field `old`"),
        ({"pairs": [1, [{"old": 1}]]}, "unknown field `old`"),
    ],
)
def test_a_stored_field_that_nothing_accounts_for_is_an_error_at_any_depth(plain, cause):
    with pytest.raises(DamagedSnapshotError, match=cause):
        open_version_1(plain)
    with pytest.raises(DamagedSnapshotError, match=cause):
        snapshots.decode(snapshots.encode(plain), State)


def test_a_field_added_with_a_default_needs_no_migration():
    assert open_version_1({"rows": {1: [[{}]]}}) == State({1: [Row(Leaf(0), "")]})


def test_a_migration_takes_plain_data_and_may_return_structs():
    def migrate(old):
        return {"pet": Dog(snapshots.from_plain(old["leaf"], Leaf).size)}

    assert open_version_1({"leaf": {"size": 4}}, migrate) == State(pet=Dog(4))
    with pytest.raises(DamagedSnapshotError, match="'leaf' is missing"):
        open_version_1({}, migrate)


@pytest.mark.parametrize(("keys", "value"), [([1, 1], 0.5), ([1], 0.5), ([1, 2], np.nan)])
def test_garbled_vectors_are_noticed_without_a_checksum(keys, value):
    with pytest.raises(DamagedSnapshotError, match="vectors is garbled"):
        open_version_1({"table": [keys, ["<f2", [2, 2], np.full(4, value, "<f2").tobytes()]]})


def test_a_newer_version_is_refused_by_name():
    newer = snapshots.VERSION + 1
    snapshot = msgspec.msgpack.encode((newer, (zlib.crc32(msgspec.msgpack.encode({}), newer), {})))
    with pytest.raises(OpenworldError, match=f"has format {newer}, .* upgrade"):
        snapshots.upgrade(snapshot, State, {})


def test_every_kind_has_a_migration_from_each_earlier_version():
    assert {tuple(steps) for steps in MIGRATIONS.values()} == {tuple(range(1, snapshots.VERSION))}


def test_damage_to_a_compressed_snapshot_is_reported_or_changes_nothing():
    state = State({1: [Row(Leaf(5), "Pay the rent. " * 20)]})
    whole = snapshots.compress(snapshots.encode(state))
    refused = 0
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            try:
                assert snapshots.decode(snapshots.upgrade(damaged, State, {}), State) == state
            except DamagedSnapshotError:
                refused += 1
    assert refused > 1.9 * len(whole)
