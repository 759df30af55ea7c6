"""The window: one row for each outcome that a context keeps, in order of arrival."""

from array import array
from collections.abc import Iterator
from copy import copy
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from openworld.operators.behaviors.measures import Measures
from openworld.operators.behaviors.table import Table, TableState
from openworld.operators.facts.fact import Fact
from openworld.operators.facts.member import Member
from openworld.operators.vectors.batched import Batched
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.window import verdicts
from openworld.operators.window.verdicts import Judged
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import Seconds
from openworld.schemas.update import reports_only_failures
from openworld.schemas.vector import Matrix, Vector

Rows: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

NO_PART = 0
STORED = ("vector", "recent", "one_in", "part", "topic", "reported")  # the others are derived on loading
_CHANCE = 4.0  # over the root of the vector length: the likeness that unrelated requests do not reach
_FITTED = 1_000  # requests that the likeness is fitted to
_UNMOVED = 0.998  # the mean likeness of points to their new places, from which they may stay as they are


class WindowState(Struct):
    members: list[Member] = field(default_factory=list)
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    likeness: Likeness = field(default_factory=Likeness)
    start: Seconds = 0.0  # outcomes from this time on are recent
    totals: list[int] = field(default_factory=lambda: [0] * len(Judged))  # over the context's life
    behaviors: TableState = field(default_factory=TableState)


class Window:
    vector: np.ndarray  # as the model gave it, in float16
    recent: (
        Mask  # it is inside the window. Any other row awaits a score, or is one of a gap's latest failures
    )
    one_in: np.ndarray  # for each kind of verdict, how thinly the outcomes around this one are kept
    part: Rows  # of the gap that holds it
    topic: Rows  # the part whose topic its request lies in, whenever it came and whichever gap holds it
    reported: Rows  # what the store was last told: twice its part, plus 1 if the gap cites it
    point: Matrix  # the dot product of two points is their requests' likeness
    verdict: Rows
    time: NDArray[np.float64]  # minus infinity for an outcome of a sample, which is before every onset
    session: Rows
    request: Rows  # rows with the same vector have the same number here

    def __init__(self, state: WindowState) -> None:
        self.state = state
        self.likeness = state.likeness
        self.behaviors = Table(state.behaviors, len(state.members))
        self.point_of: Batched[Vector] = Batched(state.likeness.project)
        self._buffers: dict[str, np.ndarray] = {}  # the columns are views of their first rows
        self._load(state.columns)

    def __len__(self) -> int:
        return len(self.state.members)

    def __getattr__(self, column: str) -> np.ndarray:
        """Return a column: a view that is valid until the next row is added."""
        if column.startswith("_") or column not in self._buffers:
            raise AttributeError(column)
        return self._buffers[column][: len(self.state.members)]

    @property
    def chance(self) -> float:
        return float(min(_CHANCE / max(self.point.shape[1], 1) ** 0.5, 0.6))

    @property
    def only_failures(self) -> bool:
        totals = self.state.totals
        return reports_only_failures(totals[Judged.FAILED], totals[Judged.SUCCEEDED], sum(totals))

    def rated(self, source: VerdictSource) -> np.ndarray:
        """Return the table of the verdicts that count in a rate of this source."""
        if source is VerdictSource.INFERRED:
            return verdicts.INFERRED
        return verdicts.ALL if self.only_failures else verdicts.GIVEN

    def members(self, rows: Rows) -> list[Member]:
        members = self.state.members
        return [members[row] for row in rows.tolist()]

    def vectors(self, rows: int | Rows | Mask | slice) -> Matrix:
        return np.asarray(self.vector[rows], dtype=np.float32)

    def weights(self, rows: Rows) -> np.ndarray:
        """Return how many outcomes each row stands for."""
        return np.asarray(self.one_in[rows, self.verdict[rows]])

    def in_time_order(self, rows: Rows) -> Rows:
        return rows[np.argsort(self.time[rows], kind="stable")]

    def sample(self, rows: Rows, most: int) -> Rows:
        """Return some of these rows, as if at random. It goes by their vectors, so their order has no say."""
        bits = self.vector[rows, :16].view(np.uint16).astype(np.int64)
        draws = bits @ (2_654_435_761 ** np.arange(1, bits.shape[1] + 1)) % 1_000_003
        return rows[np.argsort(draws, kind="stable")[:most]]

    def facts(self) -> Iterator[tuple[Fact, int]]:
        """Yield each fact, and how many rows have it."""
        return ((fact, len(rows)) for fact, rows in self._rows_with.items())

    def rows_with(self, fact: Fact) -> Rows:
        return np.sort(np.array(self._rows_with.get(fact, ()), np.intp), kind="stable")

    def has(self, *facts: Fact) -> Mask:
        """Return which rows have all of these facts."""
        having = np.zeros(len(self), np.int8)
        for fact in facts:
            having[self.rows_with(fact)] += 1
        return np.asarray(having == len(facts))

    def row_of(self, outcome_id: str) -> int | None:
        """Return the latest row with this id."""
        return self._row_of.get(outcome_id)

    def add(self, member: Member, vector: Vector, measures: Measures | None = None) -> int:
        row, half = len(self), vector.astype(np.float16)
        if not row:
            self._load({"vector": half[None][:0]})
        if row == len(self._buffers["time"]):
            self._buffers = {name: _with_room(column) for name, column in self._buffers.items()}
        values = self._derive(row, member, half) | {
            "vector": half,
            "point": self.point_of(vector),
            "recent": member.time >= self.state.start or not member.timed,
            "one_in": 1,
            "part": NO_PART,
            "topic": NO_PART,
            "reported": NO_PART,
        }
        for name, value in values.items():
            self._buffers[name][row] = value
        self.state.members.append(member)
        self.behaviors.put(row, measures or {})
        self.state.totals[Judged.of(member)] += 1
        return row

    def revise(self, row: int, member: Member, vector: Vector | None = None) -> None:
        """Put another account of the same outcome in its row."""
        old, totals = self.state.members[row], self.state.totals
        totals[Judged.of(old)] -= 1
        totals[Judged.of(member)] += 1
        self.state.members[row], self.verdict[row] = member, Judged.of(member)
        if vector is not None:
            self.vector[row], self.point[row] = vector, self.point_of(vector)
        if vector is not None or member.facts != old.facts:
            for fact in old.facts:
                self._rows_with[fact].remove(row)
            self._row_of.pop(old.outcome_id, None)
            for name, value in self._derive(row, member, self.vector[row]).items():
                self._buffers[name][row] = value

    def leaving(self, start: Seconds) -> Mask:
        """Return the rows that a later start leaves behind.

        A sample has no times, so its outcomes leave with the first timed outcome that arrived after them.
        """
        timed = np.isfinite(self.time)
        old = self.recent & timed & (self.time < start)
        return np.asarray(old | (self.recent & ~timed & (np.cumsum(old[::-1])[::-1] > 0)))

    def advance(self, start: Seconds) -> None:
        self.recent[self.leaving(start)] = False
        self.state.start = start

    def remove(self, gone: Mask) -> None:
        if gone.any():
            kept = np.flatnonzero(~gone)
            columns = {name: getattr(self, name)[kept] for name in (*STORED, "point")}
            self.state.members = self.members(kept)
            self.behaviors.keep(kept.tolist())
            self._load(columns)

    def refit_likeness(self, *, if_moved: bool = False) -> None:
        """It is fitted to the runs that did not fail, so that a failing topic never erases itself."""
        rows = self.sample(np.flatnonzero(~verdicts.ANY_FAILURE[self.verdict]), _FITTED)
        fitted, background = copy(self.likeness), self.likeness.background
        fitted.fit(self.vectors(rows) if len(rows) or background is None else background[None])
        if if_moved and len(rows) == _FITTED:
            kept = (fitted.project(self.vectors(rows[:100])) * self.point[rows[:100]]).sum(axis=1)
            if kept.mean(dtype=np.float64) >= _UNMOVED:
                return
        self.likeness.axes, self.likeness.discounts = fitted.axes, fitted.discounts
        self.point_of.reset()
        self.point[:] = self.likeness.project(self.vectors(slice(None)))

    def replace_vectors(self, vectors: Matrix) -> None:
        """Give every row its vector by another pipeline."""
        self.likeness.axes = self.likeness.axes[:0]
        self._load({name: getattr(self, name) for name in STORED} | {"vector": vectors.astype(np.float16)})
        self.refit_likeness()

    def save(self) -> None:
        """Bring the state up to date, for a snapshot."""
        self.state.columns = {name: getattr(self, name) for name in STORED}

    def _load(self, columns: dict[str, np.ndarray]) -> None:
        members = self.state.members
        self._rows_with: dict[Fact, array[int]] = {}
        self._row_of: dict[str, int] = {}
        self._requests: dict[int, int] = {}
        self._buffers = buffers = {
            "vector": np.zeros((0, 0), np.float16),
            "recent": np.zeros(0, bool),
            "one_in": np.zeros((0, len(Judged)), np.int32),
            **{name: np.zeros(0, np.intp) for name in ("part", "topic", "reported")},
            **columns,
        }
        if any(len(column) != len(members) for column in buffers.values()):
            raise ValueError("the window's columns differ in length")
        if "point" not in buffers:
            buffers["point"] = self.likeness.project(self.vectors(slice(None)))
        rows = [self._derive(row, member, buffers["vector"][row]) for row, member in enumerate(members)]
        for name, kind in {
            "verdict": np.intp,
            "time": float,
            "session": np.int64,
            "request": np.intp,
        }.items():
            buffers[name] = np.array([row[name] for row in rows], kind)

    def _derive(self, row: int, member: Member, vector: np.ndarray) -> dict[str, Any]:
        """Index an outcome, and return its values in the columns that are not stored."""
        for fact in member.facts:
            if (rows := self._rows_with.get(fact)) is None:
                rows = self._rows_with[fact] = array("q")
            rows.append(row)
        self._row_of[member.outcome_id] = row
        return {
            "verdict": Judged.of(member),
            "time": member.time if member.timed else -np.inf,
            "session": member.session,
            "request": self._requests.setdefault(hash(vector.tobytes()), len(self._requests)),
        }


def _with_room(column: np.ndarray) -> np.ndarray:
    """The new rows take no memory until they are written."""
    larger = np.empty((2 * len(column) + 4, *column.shape[1:]), column.dtype)
    larger[: len(column)] = column
    return larger
