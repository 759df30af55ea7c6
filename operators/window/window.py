"""The window: one row for each outcome that a context keeps, in order of arrival."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from openworld.operators.behaviors.measures import Measures
from openworld.operators.behaviors.table import Table, TableState
from openworld.operators.facts.fact import Fact
from openworld.operators.facts.member import Member
from openworld.operators.vectors.block import Batched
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
_DRAWN = 2_654_435_761 ** np.arange(1, 17)  # multiplies the bits of the first components of a vector
_FITTED = 1_000  # requests that the likeness is fitted to
_MOVED_AT_ONCE = 1 << 18  # bytes, which stay in the processor's cache
_UNMOVED = 0.998  # the mean likeness of points to their new places, from which they may stay as they are


class WindowState(Struct, forbid_unknown_fields=True):
    members: list[Member] = field(default_factory=list)
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    likeness: Likeness = field(default_factory=Likeness)
    start: Seconds = 0.0  # outcomes from this time on are recent
    totals: list[int] = field(default_factory=lambda: [0] * len(Judged))  # over the context's life
    behaviors: TableState = field(default_factory=TableState)


def _column(name: str) -> Any:
    """A view of a buffer's first rows, which is valid until the next row is added."""
    return property(lambda window: window._buffers[name][: len(window.state.members)])


class Window:
    vector: np.ndarray = _column("vector")  # as the model gave it, in float16
    recent: Mask = _column("recent")  # any other row awaits a score, or is one of a gap's latest failures
    one_in: np.ndarray = _column("one_in")  # for each verdict, how thinly the outcomes around it are kept
    part: Rows = _column("part")  # of the gap that holds it
    topic: Rows = _column("topic")  # the part whose topic its request lies in, whichever gap holds it
    reported: Rows = _column("reported")  # as last stored: twice its part, plus 1 if the gap cites it
    point: Matrix = _column("point")  # the dot product of two points is their requests' likeness
    signs: np.ndarray = _column("signs")  # of the point's components, a bit each
    draw: Rows = _column("draw")  # a pseudo-random number that its vector gives
    verdict: Rows = _column("verdict")
    time: NDArray[np.float64] = _column("time")  # minus infinity in a sample, which is before every onset
    session: Rows = _column("session")
    request: Rows = _column("request")  # rows with the same vector have the same number here

    def __init__(self, state: WindowState) -> None:
        self.state = state
        self.likeness = state.likeness
        self.behaviors = Table(state.behaviors, len(state.members))
        self.prepared: Batched[tuple[Any, ...]] = Batched(self._prepare)
        self._buffers: dict[str, np.ndarray] = {}
        self._load(state.columns)

    def __len__(self) -> int:
        return len(self.state.members)

    @property
    def chance(self) -> float:
        return float(min(_CHANCE / max(self.point.shape[1], 1) ** 0.5, 0.6))

    @property
    def request_count(self) -> int:
        return len(self._requests)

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

    def distinct(self, rows: Rows) -> Rows:
        """Return the first of these rows for each request."""
        return rows[np.unique(self.request[rows], return_index=True)[1]]

    def same_request(self, rows: Rows) -> Mask:
        """Return which rows have the request of one of these."""
        wanted = np.zeros(self.request_count, bool)
        wanted[self.request[rows]] = True
        return wanted.take(self.request)

    def with_verdict(self, among: np.ndarray) -> Mask:
        """Return which recent rows have one of these verdicts."""
        return np.asarray(among.take(self.verdict) & self.recent)

    def timeline(self, among: Mask) -> Rows:
        """Return those of these rows that have a time, in its order."""
        return self.in_time_order(np.flatnonzero(among & np.isfinite(self.time)))

    def in_time_order(self, rows: Rows) -> Rows:
        return rows[np.argsort(self.time[rows], kind="stable")]

    def sample(self, rows: Rows, most: int) -> Rows:
        """Return a pseudo-random sample, which depends on the rows' vectors and not on their order."""
        draws = self.draw[rows]
        if len(rows) > most:
            is_low = draws <= np.partition(draws, most)[most]
            rows, draws = rows[is_low], draws[is_low]
        return rows[np.argsort(draws, kind="stable")[:most]]

    def shortlist(self, row: int, among: Mask, count: int) -> Rows:
        """Return about this many rows, which very likely include those most like this one.

        They are those whose signs differ least from its own. That reads a 32nd as much as comparing points.
        """
        distance = np.bitwise_count(self.signs ^ self.signs[row]).sum(axis=1, dtype=np.uint16)
        if len(distances := distance.compress(among)) <= count:
            return np.flatnonzero(among)
        return np.flatnonzero(among & (distance <= np.partition(distances, count - 1)[count - 1]))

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

    def row_numbered(self, number: int) -> int | None:
        members = self.state.members
        row = bisect_left(members, number, key=lambda member: member.number)
        return row if row < len(members) and members[row].number == number else None

    def add(self, member: Member, vector: Vector, measures: Measures) -> int:
        row, verdict = len(self), Judged.of(member)
        if not row:
            self._load({"vector": np.zeros((0, len(vector)), np.float16)})
        if row == len(self._buffers["time"]):
            self._buffers = {name: _with_room(column) for name, column in self._buffers.items()}
        columns = self._buffers
        columns["verdict"][row], columns["one_in"][row] = verdict, 1
        columns["recent"][row] = member.time >= self.state.start or not member.timed
        columns["part"][row] = columns["topic"][row] = columns["reported"][row] = NO_PART
        self._put_member(row, member)
        self._put_vector(row, vector)
        self.state.members.append(member)
        self.behaviors.put(row, measures)
        self.state.totals[verdict] += 1
        return row

    def revise(self, row: int, member: Member, vector: Vector | None = None) -> None:
        """Replace an outcome with a later version of itself."""
        old, totals = self.state.members[row], self.state.totals
        totals[Judged.of(old)] -= 1
        totals[Judged.of(member)] += 1
        self.state.members[row], self.verdict[row] = member, Judged.of(member)
        if vector is not None:
            self._put_vector(row, vector)
        if vector is not None or member.facts != old.facts:
            for fact in old.facts:
                self._rows_with[fact].remove(row)
            self._row_of.pop(old.outcome_id, None)
            self._put_member(row, member)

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
            for column in self._buffers.values():
                _compact(column, kept)
            self.state.members = self.members(kept)
            self.behaviors.keep(kept.tolist())
            self._index()

    def refit_likeness(self, *, if_moved: bool = False) -> None:
        """Fit it to the runs that did not fail, or a failing topic would pass for the common direction."""
        rows = self.sample(np.flatnonzero(~verdicts.ANY_FAILURE[self.verdict]), _FITTED)
        fitted, background = copy(self.likeness), self.likeness.background
        fitted.fit(self.vectors(rows) if len(rows) or background is None else background[None])
        if if_moved and len(rows) == _FITTED:
            kept = (fitted.project(self.vectors(rows[:100])) * self.point[rows[:100]]).sum(axis=1)
            if kept.mean(dtype=np.float64) >= _UNMOVED:
                return
        self.likeness.axes, self.likeness.discounts = fitted.axes, fitted.discounts
        self.prepared.reset()
        self.point[:] = self.likeness.project(self.vectors(slice(None)))
        self.signs[:] = _signs(self.point)

    def replace_vectors(self, vectors: Matrix) -> None:
        """Give every row its vector by another pipeline."""
        self.likeness.axes = self.likeness.axes[:0]
        self._load({name: getattr(self, name) for name in STORED} | {"vector": vectors.astype(np.float16)})
        self.refit_likeness()

    def save(self) -> None:
        """Bring the state up to date, for a snapshot."""
        self.state.columns = {name: getattr(self, name) for name in STORED}

    def _load(self, stored: dict[str, np.ndarray]) -> None:
        members = self.state.members
        self._buffers = columns = {
            "vector": np.zeros((0, 0), np.float16),
            "recent": np.zeros(0, bool),
            "one_in": np.zeros((0, len(Judged)), np.int32),
            **{name: np.zeros(0, np.intp) for name in ("part", "topic", "reported")},
            **stored,
        }
        if any(len(column) != len(members) for column in columns.values()):
            raise ValueError("the window's columns differ in length")
        columns["point"] = self.likeness.project(self.vectors(slice(None)))
        columns["signs"] = _signs(self.point)
        columns["draw"], columns["hash"] = _draws(self.vector), np.array(_hashes(self.vector), np.int64)
        columns["verdict"] = np.array(list(map(Judged.of, members)), np.intp)
        columns["time"] = np.array([each.time if each.timed else -np.inf for each in members], float)
        columns["session"] = np.array([each.session for each in members], np.int64)
        columns["request"] = np.zeros(len(members), np.intp)
        self._index()

    def _index(self) -> None:
        self._requests: dict[int, int] = {}
        hashes = self._buffers["hash"][: len(self)].tolist()
        self.request[:] = [self._requests.setdefault(each, len(self._requests)) for each in hashes]
        self._row_of = {member.outcome_id: row for row, member in enumerate(self.state.members)}
        self._rows_with: dict[Fact, array[int]] = defaultdict(partial(array, "q"))
        for row, member in enumerate(self.state.members):
            for fact in member.facts:
                self._rows_with[fact].append(row)

    def _put_member(self, row: int, member: Member) -> None:
        self._buffers["time"][row] = member.time if member.timed else -np.inf
        self._buffers["session"][row] = member.session
        self._row_of[member.outcome_id] = row
        for fact in member.facts:
            self._rows_with[fact].append(row)

    def _put_vector(self, row: int, vector: Vector) -> None:
        columns, (half, point, signs, draw, hashed) = self._buffers, self.prepared(vector)
        columns["vector"][row], columns["point"][row], columns["signs"][row] = half, point, signs
        columns["draw"][row], columns["hash"][row] = draw, hashed
        columns["request"][row] = self._requests.setdefault(hashed, len(self._requests))

    def _prepare(self, vectors: Matrix) -> list[tuple[Any, ...]]:
        halves, points = vectors.astype(np.float16), self.likeness.project(vectors)
        return list(
            zip(halves, points, _signs(points), _draws(halves).tolist(), _hashes(halves), strict=True)
        )


def _signs(points: Matrix) -> np.ndarray:
    bits = np.zeros((len(points), -(-points.shape[1] // 64) * 64), bool)
    bits[:, : points.shape[1]] = points > 0
    return np.packbits(bits, axis=1).view(np.uint64)


def _draws(halves: np.ndarray) -> Rows:
    bits = halves[:, : len(_DRAWN)].view(np.uint16).astype(np.int64)
    return np.asarray(bits @ _DRAWN[: bits.shape[1]] % 1_000_003)


def _hashes(halves: np.ndarray) -> list[int]:
    return [hash(each.tobytes()) for each in halves]


def _with_room(column: np.ndarray) -> np.ndarray:
    """Copy a column to a larger one. New rows take no memory until they are written."""
    order: Literal["C", "F"] = "C" if column.dtype.kind == "f" else "F"  # only vectors are read by the row
    larger = np.empty((4 * len(column) + 4, *column.shape[1:]), column.dtype, order)
    larger[: len(column)] = column
    return larger


def _compact(column: np.ndarray, kept: Rows) -> None:
    """Move these rows to the front, in place."""
    step = max(_MOVED_AT_ONCE // column[0].nbytes, 1)
    for start in range(0, len(kept), step):
        some = kept[start : start + step]
        column[start : start + len(some)] = column.take(some, axis=0)
