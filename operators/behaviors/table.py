"""The measures of a window's runs: a sparse table, with a row for each run."""

import struct
from typing import NamedTuple
from zlib import crc32

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from openworld.operators.behaviors.measures import STEPS, Measures
from openworld.schemas.behavior import Condition, Measure

CELL = np.dtype([("key", "<u4"), ("value", "<f4")])
_CELL = struct.Struct("<If")  # the same, for writing one at a time
NAMED = 3  # rows that must share a measure for its name to be kept. A rule needs at least as many


class TableState(Struct, forbid_unknown_fields=True):
    rows: list[bytes] = []  # of cells
    names: dict[int, Measure] = {}


class Cells(NamedTuple):
    row: NDArray[np.intp]
    key: NDArray[np.uint32]
    value: NDArray[np.float32]


def key_of(measure: Measure) -> int:
    return crc32("\0".join(measure).encode(errors="replace"))


class Table:
    def __init__(self, state: TableState, size: int) -> None:
        self.state = state
        state.rows += [b""] * (size - len(state.rows))  # an older release measured nothing
        self._columns: dict[Measure, NDArray[np.float32]] = {}

    def put(self, row: int, measures: Measures) -> None:
        """Add a row, or replace one."""
        if row < len(self.state.rows):
            self._columns = {}
        cells = b""
        for measure, value in measures.items():
            self.state.names[key := key_of(measure)] = measure
            cells += _CELL.pack(key, value)
        self.state.rows[row : row + 1] = [cells]

    def keep(self, rows: list[int]) -> None:
        self.state.rows = [self.state.rows[row] for row in rows]
        self._columns = {}
        self.forget_rare()

    def forget_rare(self) -> None:
        """A name that is dropped comes back with the next run that has it."""
        keys, counts = np.unique(self.cells().key, return_counts=True)
        names = self.state.names
        self.state.names = {key: names[key] for key in keys[counts >= NAMED].tolist() if key in names}

    def cells(self, rows: NDArray[np.intp] | range | None = None) -> Cells:
        """`row` counts from the first of these rows."""
        packed = self.state.rows if rows is None else [self.state.rows[row] for row in rows]
        cells = np.frombuffer(b"".join(packed), CELL)
        sizes = np.fromiter(map(len, packed), np.intp, len(packed)) // CELL.itemsize
        return Cells(np.repeat(np.arange(len(packed)), sizes), cells["key"], cells["value"])

    def column(self, measure: Measure) -> NDArray[np.float32]:
        """Return each row's value, or NaN where it has none."""
        known = self._columns.get(measure, np.zeros(0, np.float32))
        if later := range(len(known), len(self.state.rows)):
            cells, values = self.cells(later), np.full(len(later), np.nan, np.float32)
            found = cells.key == key_of(measure)
            values[cells.row[found]] = cells.value[found]
            known = self._columns[measure] = np.concatenate([known, values])
        return known

    def meeting(self, *conditions: Condition) -> NDArray[np.bool_]:
        met = np.ones(len(self.state.rows), bool)
        for each in conditions:
            is_over = self.column(each.measure) > np.float32(each.above)
            met &= ~is_over & ~np.isnan(self.column(STEPS)) if each.negated else is_over
        return met
