"""From scores to the changes that are reported, each with its rates and examples."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from openworld.operators.comparison.groups import Group, groups
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.permutation import Scores
from openworld.operators.comparison.sample import Rows, means, split
from openworld.operators.text.titles import make_title
from openworld.schemas.comparison import Change, ChangeKind, Flip, Verdict
from openworld.schemas.signals import VerdictSource

TITLE_TEXTS = 60  # from which a title is made, and five times as many from the other requests
SAME_RUNS = 0.5  # of their union that two groups share, from which one is another name for the other
# The widest margins of the overall change with which a comparison can still tell. The first counts each
# outcome by itself. The second is the true margin, which sessions and a shift in traffic widen.
WIDEST_BY_OUTCOME = 0.15
WIDEST = 0.4
_RULE_OF_THREE = 3  # if none of n cases got worse, then with 95% confidence fewer than 3 in n would
# To a behaviour that causes their failures. A model or another attribute does not: it says where to look.
_GIVE_WAY = (ChangeKind.TOPIC, ChangeKind.TOOL)


class Findings:
    """What changed among the outcomes whose verdicts have one source. A `sign` is 1 for worse, or -1."""

    def __init__(self, matching: Matching, source: VerdictSource) -> None:
        sample = matching.sample
        self.sample, self.matching, self.source = sample, matching, source
        self.scores = Scores(matching, groups(matching))
        was, now = (means(matching.pair, sample.failed, side) for side in (~sample.after, sample.after))
        self._rise = (now - was) * matching.paired  # in the failure rate of each outcome's pair

    def can_tell(self) -> bool:
        """Whether a large rise in the overall rate is found or ruled out."""
        scores, matching = self.scores, self.matching
        margin, by_outcome = scores.margin(0), scores.threshold[0] * scores.error_by_outcome
        is_narrow = by_outcome <= WIDEST_BY_OUTCOME * scores.scale[0] and margin <= WIDEST * scores.scale[0]
        # The margins allow for cases that vary, so they are too wide for a suite that holds steady.
        cases = len(np.unique(matching.block[matching.paired & matching.compared]))
        is_steady = self.sample.is_suite and (self._rise <= 0).all() and WIDEST * cases >= _RULE_OF_THREE
        return bool(is_narrow or is_steady or abs(scores.excess[0]) > margin)

    def flips(self, sign: int) -> Iterator[Flip]:
        """A request that came several times has flipped if its failure rate moved by more than a half."""
        sample = self.sample
        shows_it = (sign * self._rise > 0.5) & (sample.failed == (sample.after == (sign > 0)))
        for rows in split(self.matching.pair, np.flatnonzero(shows_it)):
            before, after = sample.example(rows[0]), sample.example(rows[-1])
            yield Flip(text=after.text, verdict_source=self.source, before=before, after=after)

    def changes(self, sign: int, caused: np.ndarray) -> Iterator[tuple[float, Change]]:
        """Yield what changed, with its score.

        A group is left out if it stands out only by the outcomes that it shares with clearer ones, or by
        those that `caused` marks: the runs of the behaviours that are reported in its place.
        """
        scores, z = self.scores, self.scores.z(sign)
        unexplained = np.ones(len(self.sample), bool)
        named: list[Group] = []
        faults: dict[str, Rows] = {}  # the failures of each change that is no other's second name
        clear: list[int] = np.flatnonzero((z > scores.threshold) & (scores.scale > 0)).tolist()
        for number in sorted(filter(None, clear), key=lambda each: -z[each]):  # 0 is the overall change
            group, shown = scores.groups[number], None
            if group.counted is None:  # an error says how runs fail, and not which do
                if unexplained[group.rows].mean() > SAME_RUNS and scores.is_clear(number, sign, unexplained):
                    shown = unexplained.copy()
                elif not _renames(group, named):
                    continue
                named.append(group)
                unexplained[group.rows] = False
            failures = self._failures(group, sign)
            is_caused = caused[failures].sum() > SAME_RUNS * len(failures)
            if is_caused and group.kind in _GIVE_WAY and not scores.is_clear(number, sign, ~caused):
                continue
            change = self.change(number, shown)
            same = (name for name, held in faults.items() if np.isin(failures, held).mean() > SAME_RUNS)
            if (same_as := next(same, None) if len(failures) else None) is None:
                faults[change.title] = failures
            yield z[number], replace(change, same_as=same_as)

    def change(self, number: int, shown: np.ndarray | None = None) -> Change:
        """`shown` marks the outcomes that may give its title and examples. By default, all may."""
        sample, group = self.sample, self.scores.groups[number]
        verdict, difference, interval = self.scores.estimate(number)
        failures = self._failures(group, 1 if self.scores.excess[number] >= 0 else -1)
        failures = self._typical_first(failures if shown is None else failures[shown[failures]])
        with_ids = group.kind in (ChangeKind.TOPIC, ChangeKind.CONTEXT)  # a filter selects the other kinds
        after = sample.after[group.rows]
        return Change(
            kind=group.kind,
            title=group.title or self._title(failures if len(failures) else group.rows, group.rows),
            verdict=verdict,
            verdict_source=self.source,
            before=sample.rate(group.rows[~after], group.counted, with_ids=with_ids),
            after=sample.rate(group.rows[after], group.counted, with_ids=with_ids),
            difference=difference,
            interval=interval,
            examples=() if verdict is Verdict.SAME else sample.examples(failures),
        )

    def _failures(self, group: Group, sign: int) -> Rows:
        """Return those of the worse side."""
        failed = self.sample.failed if group.counted is None else group.counted
        return group.rows.compress((failed & (self.sample.after == (sign > 0)))[group.rows])

    def _typical_first(self, failures: Rows) -> Rows:
        """Order failures by how well they tell their group from the rest. Unchanged pairs come last."""
        points = self.sample.points[failures]
        apart = points.sum(axis=0, dtype=np.float64) - len(points) * self.sample.centre
        unchanged = self.matching.paired & (self.matching.residual(self.sample.failed) == 0)
        return failures[np.lexsort((-(points @ apart), unchanged[failures]))]

    def _title(self, failures: Rows, rows: Rows) -> str:
        others = np.flatnonzero(~self.sample.mask(rows))
        others = others[:: 1 + len(others) // (5 * TITLE_TEXTS)]
        return make_title(*(list(map(self.sample.gist, each)) for each in (failures[:TITLE_TEXTS], others)))


def _renames(group: Group, named: Sequence[Group]) -> bool:
    """Whether it is much the same runs as a reported group, such as the tool that one topic uses."""
    found = False
    for other in named:
        shared, sizes = np.isin(group.rows, other.rows).sum(), (len(group.rows), len(other.rows))
        if group.kind is other.kind is ChangeKind.TOPIC and shared >= SAME_RUNS * min(sizes):
            return False  # a wider or narrower cut of a reported topic
        found |= bool(shared >= SAME_RUNS * (sum(sizes) - shared))
    return found
