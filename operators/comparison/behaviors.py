"""What the agent does more or less often than before. It needs no verdicts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from openworld.operators.behaviors import words
from openworld.operators.behaviors.measures import MAX_TOOLS, STEPS, measures_of
from openworld.operators.comparison.groups import FEWEST, FEWEST_FAILURES, NEARLY_ALL, Group
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.permutation import Family, Scores, bars
from openworld.operators.comparison.sample import Rows, Sample, combined, totals
from openworld.operators.search import evidence
from openworld.operators.text.shares import percent
from openworld.schemas.behavior import Condition, Measure, Trait
from openworld.schemas.comparison import ChangeKind

MOST_TESTED = 400  # behaviours: more take longer, and raise the bar for each
USUAL = 0.25  # of a tool's runs that call another, from which leaving that one out is a skip
CUTS = (0.5, 0.9)  # the quantiles of a number that a run may exceed

_ORDER = {trait: place for place, trait in enumerate(Trait)}


class Behavior(NamedTuple):
    """The masks have a row for each outcome of the sample."""

    conditions: tuple[Condition, ...]
    tools: tuple[str, ...]  # that a run must call to have the chance
    could: np.ndarray
    did: np.ndarray

    @property
    def subject(self) -> list[tuple[Measure, bool]]:
        """The same for two cuts of one number."""
        return [(each.measure, words.is_plain_call(each)) for each in self.conditions]

    @property
    def is_a_symptom(self) -> bool:
        return words.is_a_symptom(self.conditions[-1])

    def shares(self, after: np.ndarray) -> tuple[float, float]:
        return float(self.did[self.could & ~after].mean()), float(self.did[self.could & after].mean())

    def sharpness(self, after: np.ndarray) -> float:
        """It is highest for the wording that has just the runs that changed."""
        was, now = ((self.did[side].sum(), self.could[side].sum()) for side in (~after, after))
        return round(float(evidence.difference(*was, *now) + evidence.difference(*now, *was)), 6)

    def only(self, rows: Rows) -> "Behavior":
        return self._replace(could=self.could[rows], did=self.did[rows])

    def in_words(self, after: np.ndarray) -> str:
        was, now = self.shares(after)
        runs = f"the runs that call {' and '.join(self.tools)}" if self.tools else "runs"
        change = f"{'up' if now > was else 'down'} from {percent(was)}"
        return f"now {words.doing(self.conditions)} in {percent(now)} of {runs}, {change}"

    def beyond(self, labels: np.ndarray) -> np.ndarray:
        """Return whether each run did it, less how often the runs with its label do."""
        usual = totals(labels, self.did) / np.maximum(totals(labels, self.could), 1)
        return np.asarray((self.did - usual) * self.could)


def changed_behaviors(sample: Sample, matchings: Sequence[Matching], *, is_suite: bool) -> list[Behavior]:
    """Return the clearest first, and leave out one that changed only because a clearer one did.

    `matchings` are those that exist already. One of them may be of the whole sample.
    """
    tested = list(islice(_candidates(sample), MOST_TESTED))
    if not tested:
        return []
    whole = (each for each in matchings if len(each.pair) == len(sample))
    matching = next(whole, None) or Matching(sample, is_suite=is_suite)

    def scores(behaviors: Sequence[Behavior], labels: np.ndarray) -> Scores:
        groups = [
            Group(ChangeKind.BEHAVIOR, "", np.flatnonzero(each.could), each.beyond(labels), each.could)
            for each in behaviors
        ]
        return Scores(sample, matching, groups)

    labels = np.zeros(len(sample), np.intp)  # the same for runs that agree on all that has been found
    test = scores(tested, labels)
    bar = bars([test])[Family.OTHERS]
    found: list[Behavior] = []
    while True:
        clear = [
            each
            for score, each in zip(test.clarity(), tested, strict=True)
            if abs(score) > bar and score * np.diff(each.shares(sample.after))[0] > 0
        ]
        if not clear:
            return found
        best = max(clear, key=lambda each: (not each.is_a_symptom, each.sharpness(sample.after)))
        found.append(best)
        if not (tested := [each for each in clear if each.subject != best.subject]):
            return found
        labels = combined(labels, best.could, best.did)
        test = scores(tested, labels)


def _candidates(sample: Sample) -> Iterator[Behavior]:
    """Yield the behaviours that vary, simplest first, without a look at which side has them."""
    seen = set()
    for each in _behaviors(_columns(sample), len(sample)):
        did, could = np.count_nonzero(each.did), np.flatnonzero(each.could)
        runs = np.packbits([each.could, each.did]).tobytes()
        if (
            min(did, len(could) - did) >= FEWEST_FAILURES
            and sample.has_both_sides(could)
            and runs not in seen
        ):
            seen.add(runs)
            yield each


def _behaviors(columns: dict[Measure, dict[int, float]], size: int) -> Iterator[Behavior]:
    def having(measure: Measure, above: float = -np.inf) -> np.ndarray:
        rows = [row for row, value in columns.get(measure, {}).items() if value > above]
        return np.bincount(np.array(rows, np.intp), minlength=size) > 0

    recorded = having(STEPS)
    calls = {each.tool: having(each) for each in columns if each.trait is Trait.CALLS}
    for tool, runs in calls.items():
        yield Behavior((Condition(Trait.CALLS, tool),), (), recorded, runs)
    common = [tool for tool, runs in calls.items() if runs.sum() >= FEWEST][:MAX_TOOLS]
    for tool, other in permutations(common, 2):
        runs = calls[tool]
        if runs.sum() < NEARLY_ALL * recorded.sum() and calls[other][runs].mean() >= USUAL:
            skips = Condition(Trait.CALLS, tool), Condition(Trait.CALLS, other, negated=True)
            yield Behavior(skips, (tool,), runs, runs & ~calls[other])
    for measure, values in columns.items():
        trait, tool, detail = measure
        tools = (tool, detail) if trait is Trait.BEFORE else (tool,) if tool else ()
        if trait is Trait.BEFORE and len(values) > len(columns.get(Measure(trait, detail, tool), ())):
            continue  # the rarer order is the one to tell of
        cuts, could = [float(trait is Trait.CALLS)], recorded
        if trait in (Trait.SIZE, Trait.LENGTH):
            cuts, could = np.quantile([*values.values()], CUTS, method="lower").tolist(), having(measure)
        for each in tools:
            could = could & calls.get(each, False)
        for cut in cuts:
            yield Behavior((Condition(*measure, above=cut),), tools, could, could & having(measure, cut))


def _columns(sample: Sample) -> dict[Measure, dict[int, float]]:
    """Return each measure's value by row. Phrases are left out: any new prompt changes hundreds of them."""
    columns = defaultdict[Measure, dict[int, float]](dict)
    for row, outcome in enumerate(sample.outcomes):
        if (outcome.steps, outcome.tools, outcome.turns, outcome.tokens, outcome.seconds) == (None,) * 5:
            continue
        for measure, value in measures_of(replace(outcome, response=None)).items():
            if measure.trait is not Trait.HEARS:
                columns[measure][row] = value
    kept = (each for each, values in columns.items() if len(values) >= FEWEST_FAILURES)
    return {
        each: columns[each] for each in sorted(kept, key=lambda m: (_ORDER[m.trait], -len(columns[m]), m))
    }
