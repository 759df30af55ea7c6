"""Join balls into topics.

Distance alone cannot tell two parts of one broad topic from two narrow topics. Two pieces are more likely
one topic if they are alike, border on each other, and began to fail together in the same way.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log

import numpy as np

from openworld.operators.facts.member import usual_error
from openworld.operators.search import evidence
from openworld.operators.search.balls import FEW, are_apart
from openworld.operators.search.rule import Topic
from openworld.operators.search.runs import STEPS, Runs
from openworld.operators.window.verdicts import ANY_FAILURE
from openworld.operators.window.window import Rows
from openworld.schemas.vector import Matrix

UNLIKE = 0.28  # pieces are never one topic if their likeness across is below this share of that within
SAME = 0.9  # and from this share on, they are joined before any others
COMMON = 0.04  # of the traffic. Two pieces that each have this much are topics of their own,
ALIKE = 0.45  # unless they are this alike, or are the only fault
RATES_DIFFER = 5.0  # nats by which the failure rates of one topic's parts differ anyway
SMALL, LARGE = 12, 80  # failures, between which a piece's size matters
MANY = 20  # faults, from which their number no longer matters
NEIGHBOURS = 100  # requests beyond a ball's own that make its border
_PRIOR = np.r_[0.5, np.full(STEPS - 1, 0.5 / (STEPS - 1))]  # half of all topics have always failed


@dataclass(eq=False)
class Piece:
    """Some balls, while they are being joined."""

    runs: Runs
    topic: Topic
    rows: Rows  # that it holds, from before its onset too
    since: float = -inf
    owner: int | None = None  # of the standing rule that it is, or has joined
    parts: tuple["Piece", ...] = ()

    def plus(self, other: "Piece") -> "Piece":
        topic, rows = Topic.union([self.topic, other.topic]), np.union1d(self.rows, other.rows)
        owner = other.owner if self.owner is None else self.owner
        return Piece(self.runs, topic, rows, min(self.since, other.since), owner, (self, other))

    @cached_property
    def failures(self) -> Rows:
        return self.rows.compress(ANY_FAILURE[self.runs.window.verdict[self.rows]])

    @cached_property
    def current_failures(self) -> Rows:
        return self.failures.compress(self.runs.window.time[self.failures] >= self.since)

    @cached_property
    def current(self) -> tuple[int, int]:
        """Its failures and runs since its onset."""
        return len(self.current_failures), int((self.runs.window.time[self.rows] >= self.since).sum())

    @cached_property
    def points(self) -> Matrix:
        """Of its distinct failing requests."""
        return self.runs.window.point[self.runs.window.distinct(self.current_failures)]

    @cached_property
    def shape(self) -> tuple[np.ndarray, int, float]:
        """The mean of those points, their number, and their mean likeness to each other."""
        total, count = self.points.sum(axis=0, dtype=np.float64), len(self.points)
        within = (total @ total - count) / (count * (count - 1)) if count > 1 else 1.0
        return total / max(count, 1), count, max(float(within), 0.01)

    @cached_property
    def error(self) -> str | None:
        return usual_error(self.runs.window.members(self.current_failures))

    @cached_property
    def neighbours(self) -> Rows:
        """The rows around each of its balls."""
        if self.parts:
            return np.concatenate([part.neighbours for part in self.parts])
        distinct = self.runs.distinct
        count = min(NEIGHBOURS + len(self.rows) // len(self.topic.radii), len(distinct) - 1)
        alike = (self.topic.centres @ self.runs.window.point.T)[:, distinct]
        return distinct[np.argpartition(-alike, count, axis=1)[:, :count].ravel()]

    @cached_property
    def onsets(self) -> np.ndarray:
        """The chance of each onset. The first is none at all."""
        edges, times = self.runs.quantiles, self.runs.window.time[self.failures]
        times = np.sort(times[np.isfinite(times)])
        runs = max(int(self.runs.judged.sum()), len(times))
        runs_before = np.arange(1, STEPS) * runs / STEPS
        nats = evidence.rises(np.searchsorted(times, edges), runs_before, len(times), runs)
        odds = _PRIOR * np.exp(np.r_[1.0, nats] - max(nats.max(), 1.0))
        return np.asarray(odds / odds.sum())

    @cached_property
    def duration(self) -> float:
        """The share of the window's traffic that has come since its likeliest onset."""
        return 1 - int(self.onsets.argmax()) / STEPS

    @cached_property
    def share(self) -> float:
        """Of the traffic since then."""
        return self.current[1] / max(int(self.runs.judged.sum()) * self.duration, 1)

    @cached_property
    def age(self) -> float:
        """1 if such requests came as often before its likeliest onset as since, and 0 if they are new."""
        step = int(self.onsets.argmax())
        earlier = np.mean(self.runs.window.time[self.rows] < self.runs.quantiles[step - 1])
        return min(float(earlier) * STEPS / step, 1.0) if step else 1.0


def join(pieces: list[Piece], faults: int) -> list[Piece]:
    """Join the likeliest pair until none is left that is one topic. `faults` is how many the context has."""
    pieces = [piece for piece in pieces if piece.shape[1]]
    pairs: dict[tuple[Piece, Piece], tuple[bool, float]] = {}

    def compare(piece: Piece, others: list[Piece]) -> None:
        others = [other for other in others if piece.owner is None or other.owner is None]
        if others:
            across = np.array([other.shape[0] for other in others]) @ piece.shape[0]
            alike = across / np.sqrt([other.shape[2] * piece.shape[2] for other in others])
            for place in np.flatnonzero(alike >= UNLIKE):
                if (odds := _log_odds(others[place], piece, alike[place], faults)) > 0:
                    pairs[others[place], piece] = alike[place] >= SAME, odds

    for place, piece in enumerate(pieces):
        compare(piece, pieces[:place])
    while pairs:
        del pairs[best := max(pairs, key=pairs.__getitem__)]
        if are_apart(best[0].points, best[1].points, among_many=faults > FEW):
            continue
        pieces, joined = [piece for piece in pieces if piece not in best], best[0].plus(best[1])
        pairs = {pair: odds for pair, odds in pairs.items() if pair[0] not in best and pair[1] not in best}
        compare(joined, pieces)
        pieces.append(joined)
    return pieces


def _log_odds(one: Piece, other: Piece, alike: float, faults: int) -> float:
    """Return the log-odds that two pieces are one topic. The weights were fitted on planted topics."""
    if one.error and other.error and one.error != other.error:
        return -inf
    if alike < ALIKE and faults > 1 and min(one.share, other.share) >= COMMON:
        return -inf
    smaller, larger = sorted((one, other), key=lambda piece: piece.shape[1])
    inside = np.zeros(len(one.runs.window), np.int8)
    inside[larger.rows], inside[smaller.rows] = 2, 1
    elsewhere, own, theirs = np.bincount(inside[smaller.neighbours], minlength=3)
    border = theirs / max(elsewhere + theirs + 0.02 * own, 1)
    milder, sharper = sorted((one.current, other.current), key=lambda counts: counts[0] / counts[1])
    may_differ = milder[0] >= min(sharper[0], LARGE) and milder[0] < milder[1]
    two_rates = float(evidence.difference(*sharper, *milder)) if may_differ else 0.0
    if alike >= SAME and two_rates <= RATES_DIFFER:  # whatever their onsets, as when a topic drifts
        return alike
    # A piece that has only just begun to fail is small, but that does not make it a fragment.
    size = min(max(smaller.shape[1] * max(larger.duration / smaller.duration, 1), SMALL), LARGE)
    return float(
        log(one.onsets @ (other.onsets / _PRIOR) + 0.002)  # the Bayes factor for one onset against two
        - max(0.0, two_rates - RATES_DIFFER)
        - 2.0 * abs(one.age - other.age)
        + 9.5 * (alike - 0.6)
        + log((border + 0.02) / 0.135)
        + 3.2 * log(0.35 / min(one.shape[2], other.shape[2], 0.6))  # a wide topic is likelier to go on
        + 4.8 * log(33 / size)  # a fragment is seldom a topic of its own
        - 3.0 * one.onsets[0] * other.onsets[0]  # that both have always failed shows nothing
        + 1.9 * log(MANY / min(max(faults, 2), MANY))  # where few things break, two neighbours are one
    )
