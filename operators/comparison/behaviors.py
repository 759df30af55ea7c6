"""What the agent does more or less often than before, and whether that makes a release worse or better."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, islice, permutations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from openworld.operators.behaviors import words
from openworld.operators.behaviors.measures import MAX_TOOLS, STEPS, measures_of
from openworld.operators.comparison.findings import SAME_RUNS, Findings
from openworld.operators.comparison.groups import FEWEST, FEWEST_FAILURES, NEARLY_ALL, Group
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.permutation import MIN_THRESHOLD, Scores, calibrate
from openworld.operators.comparison.sample import Rows, Sample, combined, means
from openworld.operators.search import evidence
from openworld.operators.text.shares import percent
from openworld.schemas.behavior import ARGUMENTS, Condition, Measure, Trait
from openworld.schemas.comparison import BehaviorShift, Change, ChangeKind, Verdict
from openworld.schemas.gap import CauseKind
from openworld.schemas.signals import VerdictSource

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

    def strength(self, after: np.ndarray) -> float:
        """Of behaviours that overlap, it is highest for the one that best fits the runs that changed."""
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
        yield (best := max(clear, key=lambda each: (not each.is_a_symptom, each.strength(sample.after))))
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
            continue  # only the rarer of the two orders is tested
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


class Effect(NamedTuple):
    change: Change
    harmed: Rows  # the runs of its verdict source that act in the way that fails more


def effect_of(behavior: Behavior, sample: Sample, parts: Sequence[Findings]) -> Effect:
    """The rates are those of a verdict source on which it has an effect, or else of the largest."""
    matchings = {part.source: part.matching for part in parts if behavior.could[part.matching.rows].any()}
    effects = [_effect(behavior, sample, source, matching) for source, matching in matchings.items()]

    def weight(effect: Effect) -> tuple[bool, int]:
        change = effect.change
        return change.verdict is not Verdict.SAME, change.before.outcome_count + change.after.outcome_count

    return max(effects, key=weight) if effects else _effect(behavior, sample, VerdictSource.GIVEN, None)


def _effect(behavior: Behavior, sample: Sample, source: VerdictSource, matching: Matching | None) -> Effect:
    """It has an effect if it goes with failure, and the failures of its runs moved the same way."""
    was, now = behavior.shares(sample.after)
    rows = harmed = sample.rows[:0]
    verdict, difference, interval = Verdict.SAME, None, (-1.0, 1.0)
    if matching:
        rows, harm = np.flatnonzero(behavior.could & matching.included), _harm(behavior, matching)
        harmed = rows[behavior.did[rows] == (harm > 0)]
        verdict, difference, interval = Scores(matching, [Group(ChangeKind.BEHAVIOR, "", rows)]).estimate(0)
        expected = Verdict.WORSE if (harm > 0) == (now > was) else Verdict.BETTER
        if verdict is not expected or abs(harm) <= MIN_THRESHOLD or _is_a_result(behavior, sample, harmed):
            verdict = Verdict.SAME

    # The examples act in the new way or, if that is better, in the old one.
    is_new = verdict is not Verdict.BETTER
    shown = behavior.could & (sample.after == is_new) & (behavior.did == ((now > was) == is_new))
    subject, after, did = words.doing(behavior.conditions), sample.after[rows], behavior.did[rows]
    runs = f"the runs that call {' and '.join(behavior.tools)}" if behavior.tools else "runs"
    direction = "up" if now > was else "down"
    change = Change(
        kind=ChangeKind.BEHAVIOR,
        title=f"now {subject} in {percent(now)} of {runs}, {direction} from {percent(was)}",
        verdict=verdict,
        verdict_source=source,
        before=sample.rate(rows[~after], with_ids=True),
        after=sample.rate(rows[after], with_ids=True),
        difference=difference,
        interval=interval,
        examples=sample.examples(np.flatnonzero(shown if verdict is Verdict.SAME else shown & sample.failed)),
        behavior=BehaviorShift(
            subject=subject,
            share_before=round(was, 4),
            share_after=round(now, 4),
            with_it=sample.rate(rows[did]),
            without_it=sample.rate(rows[~did]),
        ),
    )
    return Effect(change, harmed)


def _harm(behavior: Behavior, matching: Matching) -> float:
    """Return by how many standard errors runs with it fail more than like runs of their side without it."""
    sample, could = matching.sample, behavior.could & matching.included
    beyond_its_side = (each - means(sample.after, each, could) for each in (behavior.did, sample.failed))
    did, failed = (matching.residual(each, could) for each in beyond_its_side)
    by_unit = np.bincount(matching.unit, did * failed)
    return float(by_unit.sum() / np.sqrt(by_unit @ by_unit + 1e-9))


def _is_a_result(behavior: Behavior, sample: Sample, harmed: Rows) -> bool:
    """A run's length is a result of failing, and so is what the agent does after an error."""
    erred = [row for (kind, _), rows in sample.facts.items() if kind is CauseKind.ERROR for row in rows]
    failures = harmed[sample.failed[harmed]]
    follows_errors = np.isin(failures, erred).sum() > SAME_RUNS * len(failures)
    return behavior.is_a_symptom or (follows_errors and behavior.conditions[-1].trait not in ARGUMENTS)
