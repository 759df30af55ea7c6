"""The snapshots of sources and sinks: how far each has read or written."""

from typing import TypeVar

import msgspec

from openworld.operators.state import snapshots

T = TypeVar("T")


def encode(position: object) -> bytes:
    return snapshots.encode(position)


def decode(saved: bytes | int, kind: type[T], to_v3: snapshots.Migration = snapshots.unchanged) -> T:
    with snapshots.reading(kind):
        snapshot = _with_version(saved)
    return snapshots.decode(snapshots.upgrade(snapshot, kind, {1: snapshots.unchanged, 2: to_v3}), kind)


def _with_version(saved: bytes | int) -> bytes:
    """Version 1 did not name itself. It was a bare number, a JSON object, or a msgpack list of lists."""
    if isinstance(saved, int):
        return msgspec.msgpack.encode((1, saved))
    if saved.startswith(b"{"):
        return msgspec.msgpack.encode((1, msgspec.json.decode(saved)))
    items = msgspec.msgpack.decode(saved, type=list[msgspec.Raw])
    has_version = items and isinstance(msgspec.msgpack.decode(items[0]), int)
    return saved if has_version else msgspec.msgpack.encode((1, items))
