"""From scores to the changes that are reported, each with its rates and examples."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from openworld.operators.common.member import TEXT_LENGTH, shorten
from openworld.operators.common.titles import make_title
from openworld.operators.comparison.groups import Group, groups
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.permutation import Family, Scores
from openworld.operators.comparison.sample import Rows, Sample
from openworld.schemas.comparison import Change, ChangeKind, Example, Flip, Rate, Verdict
from openworld.schemas.signals import VerdictSource

EXAMPLES = 3
TITLE_TEXTS = 60  # from which a title is made, and five times as many from the other requests
SAME_RUNS = 0.5  # of their union that two groups share, from which one is another name for the other


class Findings:
    """What changed among the outcomes whose verdicts have one source."""

    def __init__(self, sample: Sample, source: VerdictSource) -> None:
        self.sample, self.matching, self._source = sample, Matching(sample), source
        self._groups = groups(sample)
        self.scores = Scores(sample, self.matching, self._groups)
        self._scale = self.scores.scale()

    def overall(self, bars: Mapping[Family, float]) -> Change:
        return self._change(0, bars[Family.OVERALL])

    def changes(self, bars: Mapping[Family, float], sign: int) -> Iterator[tuple[float, Change]]:
        """Yield what got worse (1) or better (-1), with its score.

        A group is left out if it stands out only by the outcomes that it shares with clearer ones.
        """
        bar = np.array([bars[family] for family in self.scores.family])
        unexplained = np.ones(len(self.sample), bool)
        whole = rest = self._score(unexplained, sign)
        named: list[Group] = []
        for number in sorted(np.flatnonzero((whole > bar) & (self._scale > 0)), key=lambda n: -whole[n]):
            group = self._groups[number]
            if group.kind is ChangeKind.OVERALL:
                continue
            shown = None
            if group.failed is None:  # an error says how runs fail, and not which do
                is_new = rest[number] > bar[number] and unexplained[group.rows].mean() > SAME_RUNS
                if not (is_new or _renames(group, named)):
                    continue
                named.append(group)
                shown = unexplained.copy() if is_new else None
                unexplained[group.rows] = False
                rest = self._score(unexplained, sign)
            yield whole[number], self._change(int(number), bar[number], shown)

    def flips(self, sign: int) -> Iterator[Flip]:
        """A request that came several times has flipped if its failure rate moved by more than a half."""
        sample = self.sample
        for rows in self.matching.pairs:
            before, after = rows[~sample.after[rows]], rows[sample.after[rows]]
            if sign * (sample.failed[after].mean() - sample.failed[before].mean()) > 0.5:
                was = self._example(before[sample.failed[before] == (sign < 0)][0])
                now = self._example(after[sample.failed[after] == (sign > 0)][0])
                yield Flip(text=now.text, verdict_source=self._source, before=was, after=now)

    def _score(self, rows: np.ndarray, sign: int) -> np.ndarray:
        excess, error, bias = self.scores.among(rows)
        return np.asarray((sign * excess - bias) / error)

    def _change(self, number: int, bar: float, shown: np.ndarray | None = None) -> Change:
        """`shown` marks the outcomes that may give its title and examples. By default, all may."""
        group, scores, scale = self._groups[number], self.scores, self._scale[number]
        excess, margin = scores.excess[number], bar * scores.error[number] + scores.bias[number]
        verdict, difference, low, high = Verdict.SAME, None, -1.0, 1.0
        if scale > 1e-6:
            ends = np.array([excess, excess - margin, excess + margin]) / scale
            difference, low, high = (ends.clip(-1, 1).round(4) + 0.0).tolist()
            verdict = Verdict.WORSE if excess > margin else Verdict.BETTER if excess < -margin else verdict
        failed = (self.sample.failed if group.failed is None else group.failed)[group.rows]
        after = self.sample.after[group.rows]
        failures = group.rows[failed & (after == (excess >= 0))]
        failures = self._telling_first(failures if shown is None else failures[shown[failures]])
        distinct = {self.sample.outcomes[row].text: row for row in failures[::-1]}
        first = [row for row in failures if distinct[self.sample.outcomes[row].text] == row][:EXAMPLES]
        return Change(
            kind=group.kind,
            title=group.title or self._title(failures if len(failures) else group.rows, group.rows),
            verdict=verdict,
            verdict_source=self._source,
            before=_rate(failed[~after]),
            after=_rate(failed[after]),
            difference=difference,
            interval=(low, high),
            examples=() if verdict is Verdict.SAME else tuple(map(self._example, first)),
        )

    def _telling_first(self, failures: Rows) -> Rows:
        """Order failures by how well they tell their group from the rest. Unchanged pairs come last."""
        points = self.sample.points[failures]
        apart = points.sum(axis=0, dtype=np.float64) - len(points) * self.sample.points.mean(axis=0)
        unchanged = self.matching.paired & (self.matching.residual(self.sample.failed) == 0)
        return failures[np.lexsort((-(points @ apart), unchanged[failures]))]

    def _title(self, failures: Rows, rows: Rows) -> str:
        others = np.setdiff1d(np.arange(len(self.sample)), rows)
        others = others[:: 1 + len(others) // (5 * TITLE_TEXTS)]
        return make_title(*(list(map(self.sample.gist, each)) for each in (failures[:TITLE_TEXTS], others)))

    def _example(self, row: int) -> Example:
        outcome = self.sample.outcomes[row]
        error = outcome.error or next((s.error for s in reversed(outcome.steps or ()) if s.error), None)
        return Example(
            id=outcome.id,
            text=self.sample.gist(row),
            error=error and shorten(error, TEXT_LENGTH),
            response=outcome.response and shorten(outcome.response, TEXT_LENGTH),
        )


def _renames(group: Group, named: Sequence[Group]) -> bool:
    """Whether it is much the same runs as a reported group, such as the tool that one topic uses."""

    found = False
    for other in named:
        shared, sizes = len(np.intersect1d(group.rows, other.rows)), (len(group.rows), len(other.rows))
        if group.kind is other.kind is ChangeKind.TOPIC and shared >= SAME_RUNS * min(sizes):
            return False  # a wider or narrower cut of a reported topic
        found |= shared >= SAME_RUNS * (sum(sizes) - shared)
    return found


def _rate(failed: np.ndarray) -> Rate:
    rate = round(float(failed.mean()), 4) if len(failed) else None
    return Rate(failure_count=int(failed.sum()), outcome_count=len(failed), failure_rate=rate)
