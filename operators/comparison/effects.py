"""Whether a changed behaviour makes a release worse or better. Most changes do neither."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openworld.operators.behaviors import words
from openworld.operators.comparison.behaviors import Behavior
from openworld.operators.comparison.findings import EXAMPLES, SAME_RUNS, Findings, named_rate, rate_of
from openworld.operators.comparison.groups import Group
from openworld.operators.comparison.permutation import LOWEST_BAR, Scores
from openworld.operators.comparison.sample import Rows, Sample
from openworld.schemas.behavior import Trait
from openworld.schemas.comparison import BehaviorShift, Change, ChangeKind, Example, Verdict
from openworld.schemas.gap import CauseKind
from openworld.schemas.signals import VerdictSource


class Effect(NamedTuple):
    change: Change
    harmed: np.ndarray  # among the outcomes of its verdict source, those that act in the way that fails more


class _Estimate(NamedTuple):
    """Of the failures among the runs that could have shown a behaviour. By default, none has a verdict."""

    source: VerdictSource = VerdictSource.GIVEN
    rows: Rows = np.zeros(0, np.intp)  # of those runs, in the whole sample
    harmed: np.ndarray = np.zeros(0, bool)
    verdict: Verdict = Verdict.SAME
    difference: float | None = None
    interval: tuple[float, float] = (-1.0, 1.0)


def effect_of(behavior: Behavior, sample: Sample, parts: Sequence[tuple[Findings, Rows]]) -> Effect:
    """Each part comes with its rows in the sample. The rates are of one with an effect, or the largest."""
    was, now = behavior.shares(sample.after)
    found = max(
        (_estimate(behavior, *part, rose=now > was) for part in parts if behavior.could[part[1]].any()),
        key=lambda each: (each.verdict is not Verdict.SAME, len(each.rows)),
        default=_Estimate(),
    )
    failed, after, did = (each[found.rows] for each in (sample.failed, sample.after, behavior.did))
    shift = BehaviorShift(
        subject=words.doing(behavior.conditions),
        share_before=round(was, 4),
        share_after=round(now, 4),
        with_it=rate_of(failed[did]),
        without_it=rate_of(failed[~did]),
    )
    # Runs that act in the new way or, if that is better, in the old one.
    is_new = found.verdict is not Verdict.BETTER
    shown = behavior.could & (sample.after == is_new) & (behavior.did == ((now > was) == is_new))
    change = Change(
        kind=ChangeKind.BEHAVIOR,
        title=behavior.in_words(sample.after),
        verdict=found.verdict,
        verdict_source=found.source,
        before=named_rate(sample, found.rows[~after]),
        after=named_rate(sample, found.rows[after]),
        difference=found.difference,
        interval=found.interval,
        examples=_examples(sample, shown if found.verdict is Verdict.SAME else shown & sample.failed),
        behavior=shift,
    )
    return Effect(change, found.harmed)


def _estimate(whole: Behavior, part: Findings, rows: Rows, *, rose: bool) -> _Estimate:
    """It has an effect if it goes with failure, and the failures of its runs moved the same way."""
    behavior, sample = whole.only(rows), part.sample
    group = Group(ChangeKind.BEHAVIOR, "", np.flatnonzero(behavior.could))
    verdict, difference, interval = Scores(sample, part.matching, [group]).estimate(0, LOWEST_BAR)
    harm = _harm(behavior, part)
    harmed = behavior.could & (behavior.did == (harm > 0))
    expected = Verdict.WORSE if (harm > 0) == rose else Verdict.BETTER
    has_effect = (
        verdict is expected and abs(harm) > LOWEST_BAR and not _only_follows(behavior, sample, harmed)
    )
    verdict = verdict if has_effect else Verdict.SAME
    return _Estimate(part.source, rows[group.rows], harmed, verdict, difference, interval)


def _harm(behavior: Behavior, part: Findings) -> float:
    """Return by how many standard errors runs with it fail more than like runs of their side without it."""
    side = part.sample.after.astype(np.intp)
    failing = behavior._replace(did=part.sample.failed & behavior.could)
    did, failed = (part.matching.residual(each.beyond(side), each.could) for each in (behavior, failing))
    by_unit = np.bincount(part.matching.unit, did * failed)
    return float(by_unit.sum() / np.sqrt(by_unit @ by_unit + 1e-9))


def _only_follows(behavior: Behavior, sample: Sample, harmed: np.ndarray) -> bool:
    """A run's length is a result of failing, and so is what the agent does after an error."""
    erred = np.zeros(len(sample), bool)
    for (kind, _), rows in sample.facts.items():
        erred[rows] |= kind is CauseKind.ERROR
    failures = harmed & sample.failed
    is_argument = behavior.conditions[-1].trait in (Trait.ARGUMENT, Trait.SIZE)
    return behavior.is_a_symptom or (not is_argument and erred[failures].sum() > SAME_RUNS * failures.sum())


def _examples(sample: Sample, shown: np.ndarray) -> tuple[Example, ...]:
    rows = np.flatnonzero(shown)
    distinct = rows[np.unique(sample.text[rows], return_index=True)[1]]
    return tuple(map(sample.example, distinct[:EXAMPLES].tolist()))
