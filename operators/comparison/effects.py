"""Whether a changed behaviour makes a release worse or better. Most changes do neither."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openworld.operators.behaviors import words
from openworld.operators.comparison.behaviors import Behavior
from openworld.operators.comparison.findings import SAME_RUNS, Findings
from openworld.operators.comparison.groups import Group
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.permutation import MIN_THRESHOLD, Scores
from openworld.operators.comparison.sample import Rows, Sample, means
from openworld.operators.text.shares import percent
from openworld.schemas.behavior import ARGUMENTS
from openworld.schemas.comparison import BehaviorShift, Change, ChangeKind, Verdict
from openworld.schemas.gap import CauseKind
from openworld.schemas.signals import VerdictSource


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
