"""The comparison as a whole: its verdict, and the sentences that say what it rests on."""

from collections.abc import Iterator, Sequence

import numpy as np

from openworld.operators.comparison.behaviors import Effect, changed_behaviors, effect_of
from openworld.operators.comparison.coverage import Coverage
from openworld.operators.comparison.findings import Findings
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.permutation import calibrate
from openworld.operators.comparison.sample import Sample
from openworld.schemas.comparison import Change, Comparison, Outcomes, Side, Verdict
from openworld.schemas.signals import VerdictSource

STILL_COMPARED = 0.95  # of the earlier share of records. With fewer, those left out may hide a change

# By whether anything got worse, and whether anything got better.
_VERDICTS = {
    (True, True): (Verdict.MIXED, "Mixed: something got clearly worse, and something got better."),
    (True, False): (Verdict.WORSE, "Worse: something got clearly worse, and nothing got clearly better."),
    (False, True): (Verdict.BETTER, "Better: something got clearly better, and nothing got clearly worse."),
    (False, False): (Verdict.SAME, "Same: nothing changed by more than chance would explain."),
}
_NEW_WAYS = "Same: the agent acts differently, but failures changed by no more than chance would explain."


def compare(before: Outcomes, after: Outcomes, *, allow_missing: bool = False) -> Comparison:
    """`allow_missing` says that test cases were removed on purpose."""
    sample = Sample(before.outcomes, after.outcomes)
    coverage = Coverage(sample)
    parts = [Findings(Matching(sample, its), each) for each, its in coverage.by_source.items() if its.any()]
    calibrate([part.scores for part in parts])
    overall = tuple(part.change(0) for part in parts)
    behaviors = changed_behaviors(sample, [part.matching for part in parts])
    effects = [effect_of(each, sample, parts) for each in behaviors]
    worse, better = (_changes(parts, effects, each) for each in (Verdict.WORSE, Verdict.BETTER))
    seen = {change.verdict for change in (*overall, *worse, *better)}
    verdict, summary = _VERDICTS[Verdict.WORSE in seen, Verdict.BETTER in seen]
    old, new = _side(before, ~sample.after, coverage, parts), _side(after, sample.after, coverage, parts)
    # A case whose record was rejected has not been removed.
    excused = allow_missing and after.rejected_count <= before.rejected_count
    lost = _lost_cases(0 if excused else len(coverage.vanished), len(coverage.lost_verdict))
    decisive = [part for part in parts if part.can_tell()]
    doubt = (
        _unknown_scale(before)
        or _unknown_scale(after)
        or lost
        or _too_little(decisive, overall)
        or _fewer_compared(decisive, before, after)
    )
    summary = _NEW_WAYS if verdict is Verdict.SAME and effects else summary
    if doubt and Verdict.WORSE not in seen:
        verdict, summary = Verdict.UNKNOWN, f"Cannot tell: {doubt}."
    elif lost:
        summary += f" Also, {lost}."
    return Comparison(
        verdict=verdict,
        enough_data=verdict is not Verdict.UNKNOWN,
        summary=summary,
        before=old,
        after=new,
        overall=overall,
        worse=worse,
        better=better,
        changed=tuple(each.change for each in effects if each.change.verdict is Verdict.SAME),
        newly_failing=tuple(flip for part in parts for flip in part.flips(1)),
        newly_passing=tuple(flip for part in parts for flip in part.flips(-1)),
        vanished=tuple(map(sample.example, coverage.vanished)),
        lost_verdict=tuple(map(sample.example, coverage.lost_verdict)),
        notes=tuple(_notes(old, new, parts)),
    )


def _changes(parts: Sequence[Findings], effects: Sequence[Effect], verdict: Verdict) -> tuple[Change, ...]:
    """Behaviours come first, since they say why."""
    behaviors = [each for each in effects if each.change.verdict is verdict]
    sign, harmed = 1 if verdict is Verdict.WORSE else -1, [row for each in behaviors for row in each.harmed]
    groups = [each for part in parts for each in part.changes(sign, part.sample.mask(np.array(harmed, int)))]
    return *(each.change for each in behaviors), *(c for _, c in sorted(groups, key=lambda each: -each[0]))


def _side(run: Outcomes, rows: np.ndarray, coverage: Coverage, parts: Sequence[Findings]) -> Side:
    return Side(
        name=run.name,
        outcome_count=len(run.outcomes),
        unscored_count=int(coverage.unscored[rows].sum()),
        paired_count=sum(int(part.matching.paired[rows].sum()) for part in parts),
        rejected_count=run.rejected_count,
    )


def _unknown_scale(run: Outcomes) -> str:
    names = [e.outcome.unknown_scale for e in run.outcomes if e.outcome.unknown_scale and e.failed is None]
    if len(names) <= (1 - STILL_COMPARED) * len(run.outcomes):
        return ""
    score = f"the score {names[0]}" if names[0].isidentifier() else "a score"  # the summary is not quoted
    return (
        f"{score} goes past 1, so its scale is unknown. Set failure.score to its name, "
        "and failure.threshold to its lowest passing value"
    )


def _lost_cases(vanished: int, lost_verdict: int) -> str:
    def cases(count: int) -> str:
        return f"{count:,} case{'s' * (count != 1)}"

    losses = {f"{cases(vanished)} vanished": vanished, f"{cases(lost_verdict)} lost a verdict": lost_verdict}
    return " and ".join(words for words, count in losses.items() if count)


def _too_little(decisive: Sequence[Findings], overall: Sequence[Change]) -> str:
    if decisive:
        if any(part.sample.is_suite or not part.sample.failed[part.matching.rows].all() for part in decisive):
            return ""
        return "every outcome that was compared failed, so there is no rate. Log the other runs too"
    if not overall:
        return "no outcome has a verdict"
    if not any(change.before.outcome_count and change.after.outcome_count for change in overall):
        return "the two sides have no verdicts of the same source, given or inferred"
    if all(change.difference is None for change in overall):
        return "the two sides have no requests that are alike"
    return "with so few comparable cases or sessions, a large change could have gone unseen"


def _fewer_compared(decisive: Sequence[Findings], before: Outcomes, after: Outcomes) -> str:
    """Unpaired outcomes cannot be named one by one, but their verdicts can go missing all the same."""
    counts = sum(np.bincount(part.sample.after[part.matching.rows], minlength=2) for part in decisive)
    records = np.array([len(run.outcomes) + run.rejected_count + run.repeat_count for run in (before, after)])
    (was, now), usual = counts / records, np.sum(counts) / records.sum()
    if now < STILL_COMPARED * was and was - now > 3 * np.sqrt(usual * (1 - usual) * (1 / records).sum()):
        return f"the share of records that can be compared fell from {was:.0%} to {now:.0%}"
    return ""


def _notes(before: Side, after: Side, parts: Sequence[Findings]) -> Iterator[str]:
    scored = sum(side.outcome_count - side.unscored_count for side in (before, after))
    paired = before.paired_count + after.paired_count
    if paired:
        yield f"{paired:,} of the {scored:,} scored outcomes are paired by id or text."
    if paired < scored:
        yield (
            f"{'The others' if paired else 'No outcome is paired by id or text. Outcomes'} are compared with "
            "similar requests, so a change in the mix of traffic moves the rates but is no regression."
        )
    if any(part.source is VerdictSource.INFERRED for part in parts):
        yield "Inferred rates are of runs that nobody judged. An error or a signal makes them fail."
    for name, side in (("before", before), ("after", after)):
        counts = {"with no verdict": side.unscored_count, "rejected": side.rejected_count}
        if left_out := [f"{count:,} {why}" for why, count in counts.items() if count]:
            yield f"Records left out of the {name} side: {' and '.join(left_out)}."
    # Only the keys are named, since the values may be users' words.
    if keys := {value.partition("=")[0] for part in parts for value in part.matching.shifted}:
        names = ", ".join(sorted(key for key in keys if key.isidentifier())[:5]) or "some attributes"
        yield f"The mix of {names} differs, so outcomes are compared with others that have the same values."
