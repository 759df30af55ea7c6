"""From scores to the changes that are reported, each with its rates and examples."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from openworld.operators.comparison.groups import Group, groups
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.permutation import Family, Scores
from openworld.operators.comparison.sample import Rows, Sample, split, totals
from openworld.operators.text.titles import make_title
from openworld.schemas.comparison import Change, ChangeKind, Flip, Rate, Verdict
from openworld.schemas.signals import VerdictSource

EXAMPLES = 3
NAMED_FAILURES = 100
TITLE_TEXTS = 60  # from which a title is made, and five times as many from the other requests
SAME_RUNS = 0.5  # of their union that two groups share, from which one is another name for the other
# The widest margins of the overall change with which a comparison can still tell. The first counts each
# outcome by itself. The second is the true margin, which sessions and a shift in traffic widen.
WIDEST_BY_OUTCOME = 0.15
WIDEST = 0.4
_RULE_OF_THREE = 3  # if none of n cases got worse, then with 95% confidence fewer than 3 in n would


class Findings:
    """What changed among the outcomes whose verdicts have one source."""

    def __init__(self, sample: Sample, source: VerdictSource, *, is_suite: bool) -> None:
        self.sample, self.matching, self.source = sample, Matching(sample, is_suite=is_suite), source
        self._is_suite, self._groups = is_suite, groups(sample)
        self.scores = Scores(sample, self.matching, self._groups)

    def overall(self, bars: Mapping[Family, float]) -> Change:
        return self._change(0, bars[Family.OVERALL])

    def can_tell(self, bars: Mapping[Family, float]) -> bool:
        """Whether a large rise in the overall rate is found or ruled out."""
        scores, bar = self.scores, bars[Family.OVERALL]
        margin, by_outcome = bar * scores.error[0] + scores.bias[0], bar * scores.error_by_outcome
        is_narrow = by_outcome <= WIDEST_BY_OUTCOME * scores.scale[0] and margin <= WIDEST * scores.scale[0]
        return bool(is_narrow or abs(scores.excess[0]) > margin or self._no_case_got_worse())

    def _no_case_got_worse(self) -> bool:
        """The margins allow for cases that vary, so they are too wide for a suite that holds steady."""
        matching = self.matching
        cases = len(np.unique(matching.block[matching.paired & matching.compared]))
        is_steady = self._is_suite and (self._rise_of_pair()[matching.paired] <= 0).all()
        return bool(is_steady and WIDEST * cases >= _RULE_OF_THREE)

    def _rise_of_pair(self) -> np.ndarray:
        sample, pair = self.sample, self.matching.pair
        was, now = (
            totals(pair, sample.failed & side) / np.maximum(totals(pair, side), 1)
            for side in (~sample.after, sample.after)
        )
        return np.asarray(now - was)

    def changes(
        self, bars: Mapping[Family, float], sign: int, causes: Sequence[np.ndarray]
    ) -> Iterator[tuple[float, Change]]:
        """Yield what got worse (1) or better (-1), with its score.

        A group is left out if it stands out only by the outcomes that it shares with clearer ones, or by
        the runs of a behaviour that is reported in its place. Each of `causes` marks the runs of one.
        """
        scores = self.scores
        bar = np.array([bars[family] for family in scores.family])
        unexplained = np.ones(len(self.sample), bool)
        whole = sign * scores.clarity()
        named: list[Group] = []
        faults: dict[str, Rows] = {}
        for number in sorted(np.flatnonzero((whole > bar) & (scores.scale > 0)), key=lambda n: -whole[n]):
            group = self._groups[number]
            if group.kind is ChangeKind.OVERALL:
                continue
            shown = None
            if group.counted is None:  # an error says how runs fail, and not which do
                is_new = unexplained[group.rows].mean() > SAME_RUNS
                is_new = is_new and self._score(int(number), unexplained, sign) > bar[number]
                if not (is_new or _renames(group, named)):
                    continue
                named.append(group)
                shown = unexplained.copy() if is_new else None
                unexplained[group.rows] = False
            if not self._is_due_to(causes, group, sign, bar[number]):
                change = self._change(int(number), bar[number], shown)
                yield (
                    whole[number],
                    replace(change, same_as=self._same_fault(group, change.title, sign, faults)),
                )

    def _same_fault(self, group: Group, title: str, sign: int, faults: dict[str, Rows]) -> str | None:
        """Name the fault that holds most of a group's failures, or else add it to `faults`."""
        failed = self.sample.failed if group.counted is None else group.counted
        failures = group.rows[(failed & (self.sample.after == (sign > 0)))[group.rows]]
        for name, held in faults.items():
            if np.isin(failures, held).sum() > SAME_RUNS * len(failures):
                return name
        faults[title] = failures
        return None

    def flips(self, sign: int) -> Iterator[Flip]:
        """A request that came several times has flipped if its failure rate moved by more than a half."""
        sample, pair = self.sample, self.matching.pair
        flipped = np.flatnonzero(self.matching.paired & (sign * self._rise_of_pair() > 0.5))
        # The rows that show the flip: in each pair, those of the before side come first.
        shown = flipped[sample.failed[flipped] == (sample.after[flipped] == (sign > 0))]
        for rows in split(pair[shown]) if len(shown) else ():
            before, after = sample.example(shown[rows[0]]), sample.example(shown[rows[-1]])
            yield Flip(text=after.text, verdict_source=self.source, before=before, after=after)

    def _is_due_to(self, causes: Sequence[np.ndarray], group: Group, sign: int, bar: float) -> bool:
        """A model or another attribute is always named, since it says where to look."""
        if not causes or group.kind not in (ChangeKind.TOPIC, ChangeKind.TOOL):
            return False
        sample, caused = self.sample, np.any(causes, axis=0)
        failures = group.rows[(sample.failed & (sample.after == (sign > 0)))[group.rows]]
        rest = group.rows[~caused[group.rows]]
        if caused[failures].sum() <= SAME_RUNS * len(failures):
            return False
        if not len(rest):
            return True
        others = group._replace(rows=rest, counted=sample.failed, among=~caused)
        return bool(sign * Scores(sample, self.matching, [others]).clarity()[0] <= bar)

    def _score(self, number: int, rows: np.ndarray, sign: int) -> float:
        excess, error, bias = self.scores.among(number, rows)
        return (sign * excess - bias) / error

    def _change(self, number: int, bar: float, shown: np.ndarray | None = None) -> Change:
        """`shown` marks the outcomes that may give its title and examples. By default, all may."""
        group, excess = self._groups[number], self.scores.excess[number]
        verdict, difference, interval = self.scores.estimate(number, bar)
        failed = (self.sample.failed if group.counted is None else group.counted)[group.rows]
        after = self.sample.after[group.rows]
        failures = group.rows[failed & (after == (excess >= 0))]
        failures = self._telling_first(failures if shown is None else failures[shown[failures]])
        distinct = {self.sample.outcomes[row].text: row for row in failures[::-1]}
        first = [row for row in failures if distinct[self.sample.outcomes[row].text] == row][:EXAMPLES]
        return Change(
            kind=group.kind,
            title=group.title or self._title(failures if len(failures) else group.rows, group.rows),
            verdict=verdict,
            verdict_source=self.source,
            before=self._rate(group, group.rows[~after], failed[~after]),
            after=self._rate(group, group.rows[after], failed[after]),
            difference=difference,
            interval=interval,
            examples=() if verdict is Verdict.SAME else tuple(map(self.sample.example, first)),
        )

    def _rate(self, group: Group, rows: Rows, failed: np.ndarray) -> Rate:
        is_selected = group.kind not in (ChangeKind.TOPIC, ChangeKind.CONTEXT)  # by a filter
        return rate_of(failed) if is_selected else named_rate(self.sample, rows)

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


def _renames(group: Group, named: Sequence[Group]) -> bool:
    """Whether it is much the same runs as a reported group, such as the tool that one topic uses."""
    found = False
    for other in named:
        shared, sizes = len(np.intersect1d(group.rows, other.rows)), (len(group.rows), len(other.rows))
        if group.kind is other.kind is ChangeKind.TOPIC and shared >= SAME_RUNS * min(sizes):
            return False  # a wider or narrower cut of a reported topic
        found |= shared >= SAME_RUNS * (sum(sizes) - shared)
    return found


def rate_of(failed: np.ndarray) -> Rate:
    rate = round(float(failed.mean()), 4) if len(failed) else None
    return Rate(failure_count=int(failed.sum()), outcome_count=len(failed), failure_rate=rate)


def named_rate(sample: Sample, rows: Rows) -> Rate:
    """Return the rate of these outcomes, with the ids of their last failures."""
    failed = sample.failed[rows]
    ids = sorted(sample.outcomes[row].id for row in rows[failed][-NAMED_FAILURES:])
    return replace(rate_of(failed), failure_ids=tuple(ids))
