"""What the agent does more or less often than before. It needs no verdicts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, islice, permutations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from openworld.operators.behaviors import words
from openworld.operators.behaviors.measures import MAX_TOOLS, STEPS, measures_of
from openworld.operators.comparison.groups import FEWEST, FEWEST_FAILURES, NEARLY_ALL, Group
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.permutation import Scores, calibrate
from openworld.operators.comparison.sample import Sample, combined, means
from openworld.operators.search import evidence
from openworld.schemas.behavior import Condition, Measure, Trait
from openworld.schemas.comparison import ChangeKind

MOST_TESTED = 400  # behaviours: more take longer, and raise the threshold for each
USUAL = 0.25  # of a tool's runs that call another, from which leaving that one out is a skip
CUTS = (0.5, 0.9)  # the quantiles of a number that a run may exceed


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

    def sign(self, after: np.ndarray) -> int:
        was, now = self.shares(after)
        return int(np.sign(now - was))

    def sharpness(self, after: np.ndarray) -> float:
        """It is highest for the wording that has just the runs that changed."""
        was, now = ((self.did[side].sum(), self.could[side].sum()) for side in (~after, after))
        return round(float(evidence.difference(*was, *now) + evidence.difference(*now, *was)), 6)

    def group(self, labels: np.ndarray) -> Group:
        """It counts whether each run did it, less how often the runs with its label do."""
        residual = (self.did - means(labels, self.did, self.could)) * self.could
        return Group(ChangeKind.BEHAVIOR, "", np.flatnonzero(self.could), residual, self.could)


def changed_behaviors(sample: Sample, matchings: Sequence[Matching]) -> Iterator[Behavior]:
    """Yield the clearest first, and leave out one that changed only because a clearer one did.

    `matchings` are those that exist already. One of them may be of the whole sample.
    """
    tested = list(islice(_candidates(sample), MOST_TESTED))
    if not tested:
        return
    whole = (each for each in matchings if each.included.all())
    matching = next(whole, None) or Matching(sample, np.ones(len(sample), bool))
    labels = np.zeros(len(sample), np.intp)  # the same for runs that agree on all that has been found
    threshold = None
    while tested:
        scores = Scores(matching, [each.group(labels) for each in tested])
        if threshold is None:
            calibrate([scores])
            threshold = scores.threshold[0]
        is_clear = scores.z(np.array([each.sign(sample.after) for each in tested])) > threshold
        if not (clear := list(compress(tested, is_clear))):
            return
        yield (best := max(clear, key=lambda each: (not each.is_a_symptom, each.sharpness(sample.after))))
        tested = [each for each in clear if each.subject != best.subject]
        labels = combined(labels, best.could, best.did)


def _candidates(sample: Sample) -> Iterator[Behavior]:
    """Yield the behaviours that vary, simplest first, without a look at which side has them."""
    seen = set()
    for each in _behaviors(sample):
        did, could = np.count_nonzero(each.did), np.flatnonzero(each.could)
        varies = min(did, len(could) - did) >= FEWEST_FAILURES and sample.has_both_sides(could)
        if varies and (runs := np.packbits([each.could, each.did]).tobytes()) not in seen:
            seen.add(runs)
            yield each


def _behaviors(sample: Sample) -> Iterator[Behavior]:
    columns = _columns(sample)

    def having(measure: Measure, above: float = -np.inf) -> np.ndarray:
        rows = [row for row, value in columns.get(measure, {}).items() if value > above]
        return sample.mask(np.array(rows, np.intp))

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
    kept = [each for each, values in columns.items() if len(values) >= FEWEST_FAILURES]
    kept.sort(key=lambda each: (list(Trait).index(each.trait), -len(columns[each]), each))
    return {each: columns[each] for each in kept}
