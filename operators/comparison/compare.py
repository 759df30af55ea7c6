"""The comparison as a whole: its verdict, and the sentences that say what it rests on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from openworld.operators.comparison.findings import Findings
from openworld.operators.comparison.permutation import bars
from openworld.operators.comparison.sample import Judged, Sample
from openworld.schemas.comparison import Change, Comparison, Side, Verdict
from openworld.schemas.signals import VerdictSource

WIDEST = 0.3  # an overall interval that is wider, 15 points each way, is too little data

_VERDICTS = {
    (True, True): Verdict.MIXED,
    (True, False): Verdict.WORSE,
    (False, True): Verdict.BETTER,
    (False, False): Verdict.SAME,
}
_SUMMARIES = {
    Verdict.MIXED: "Mixed: something got clearly worse, and something got better.",
    Verdict.WORSE: "Worse: something got clearly worse, and nothing got clearly better.",
    Verdict.BETTER: "Better: something got clearly better, and nothing got clearly worse.",
    Verdict.SAME: "Same: nothing changed by more than chance would explain.",
}


class Run(NamedTuple):
    """One side of a comparison."""

    name: str
    outcomes: Sequence[Judged]
    rejected_count: int = 0


def compare(before: Run, after: Run) -> Comparison:
    """Given and inferred verdicts are tested apart, and never added up."""
    parts = []
    for source in VerdictSource:
        inferred = source is VerdictSource.INFERRED
        sides = [
            [e for e in run.outcomes if e.is_scored and e.inferred == inferred] for run in (before, after)
        ]
        if any(sides):
            parts.append(Findings(Sample(*sides), source))
    bar = bars([part.scores for part in parts])
    overall = tuple(part.overall(bar) for part in parts)
    worse, better = (
        tuple(c for _, c in sorted((e for p in parts for e in p.changes(bar, sign)), key=lambda e: -e[0]))
        for sign in (1, -1)
    )
    seen = {change.verdict for change in (*overall, *worse, *better)}
    verdict = _VERDICTS[Verdict.WORSE in seen, Verdict.BETTER in seen]
    enough = verdict is not Verdict.SAME or any(c.interval[1] - c.interval[0] <= WIDEST for c in overall)
    old, new = _side(before, parts, after=False), _side(after, parts, after=True)
    return Comparison(
        verdict=verdict,
        enough_data=enough,
        summary=_SUMMARIES[verdict] if enough else f"Too little data to tell: {_lack(overall)}.",
        before=old,
        after=new,
        overall=overall,
        worse=worse,
        better=better,
        newly_failing=tuple(flip for part in parts for flip in part.flips(1)),
        newly_passing=tuple(flip for part in parts for flip in part.flips(-1)),
        notes=(*_notes(old, new, overall), *_shift_notes(parts)),
    )


def _side(run: Run, parts: Sequence[Findings], *, after: bool) -> Side:
    return Side(
        name=run.name,
        outcome_count=len(run.outcomes),
        unscored_count=sum(not each.is_scored for each in run.outcomes),
        paired_count=sum(int(np.sum(p.matching.paired & (p.sample.after == after))) for p in parts),
        rejected_count=run.rejected_count,
    )


def _lack(overall: Sequence[Change]) -> str:
    if not overall:
        return "no outcome has a verdict"
    if not any(change.before.outcome_count and change.after.outcome_count for change in overall):
        return "the two sides have no verdicts of the same source, given or inferred"
    if all(change.difference is None for change in overall):
        return "the two sides have no requests that are alike"
    return "a large change could have gone unseen"


def _notes(before: Side, after: Side, overall: Sequence[Change]) -> Iterator[str]:
    scored = sum(side.outcome_count - side.unscored_count for side in (before, after))
    paired = before.paired_count + after.paired_count
    if paired:
        yield f"{paired:,} of the {scored:,} scored outcomes are paired by id or text."
    if paired < scored:
        yield (
            f"{'The others' if paired else 'No outcome is paired by id or text. Outcomes'} are compared with "
            "similar requests, so a change in the mix of traffic moves the rates but is no regression."
        )
    if any(change.verdict_source is VerdictSource.INFERRED for change in overall):
        yield "Inferred rates are of runs that have no verdict, judged by signals such as a refusal."
    for name, side in (("before", before), ("after", after)):
        counts = {"with no verdict": side.unscored_count, "rejected": side.rejected_count}
        if left_out := [f"{count:,} {why}" for why, count in counts.items() if count]:
            yield f"Records left out of the {name} side: {' and '.join(left_out)}."


def _shift_notes(parts: Sequence[Findings]) -> Iterator[str]:
    """Only the keys are named, since the values may be users' words."""
    keys = {value.partition("=")[0] for part in parts for value in part.matching.shifted}
    if keys:
        names = ", ".join(sorted(key for key in keys if key.isidentifier())[:5]) or "some attributes"
        yield f"The mix of {names} differs, so outcomes are compared with others that have the same values."
