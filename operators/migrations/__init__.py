"""Brings the operators' snapshots from each released version to the next.

Each `to_vN` holds the functions that make version N of version N - 1. They take plain data, as
msgpack gives it. What they return is decoded strictly, so a field that they leave behind is an error.
"""

from openworld.operators.admission.admission import Admission
from openworld.operators.context.state import DetectorState
from openworld.operators.join.join import JoinState
from openworld.operators.migrations import to_v2, to_v3
from openworld.operators.patterns.distiller import DistillerState
from openworld.operators.state import snapshots
from openworld.operators.state.snapshots import Migration, unchanged
from openworld.operators.vectors.likeness import Likeness

# For each kind of snapshot, its migrations by the version that they read.
MIGRATIONS: dict[type, dict[int, Migration]] = {
    JoinState: {1: unchanged, 2: to_v3.join},
    Admission: {1: unchanged, 2: to_v3.admission},
    DistillerState: {1: unchanged, 2: to_v3.distiller},
    DetectorState: {1: to_v2.detector, 2: to_v3.detector},
    Likeness: {1: to_v2.likeness, 2: unchanged},  # the store's copy, with which advice places a request
}


def upgrade(snapshot: bytes, kind: type) -> bytes:
    """Check a stored snapshot, and return it as `snapshots.decode` reads it."""
    return snapshots.upgrade(snapshot, kind, MIGRATIONS[kind])
