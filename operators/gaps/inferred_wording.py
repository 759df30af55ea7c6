"""The description of a gap that rests on signals: it says what the agent does, and that this is inferred."""

from openworld.operators.common.shares import percent
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.window import Counts
from openworld.operators.gaps.wording import before_onset, other_gaps, runs_of
from openworld.schemas.gap import BaselineSource, CauseKind
from openworld.schemas.signals import RunSignal

_DOINGS = {
    RunSignal.LOOPED: "loops on",
    RunSignal.UNRECOVERED_ERROR: "does not get past an error in",
    RunSignal.GAVE_UP: "gives up on",
    RunSignal.REFUSED: "refuses",
    RunSignal.USER_FRUSTRATED: "leaves the person frustrated in",
}
_AGAINST = {
    BaselineSource.MEASURED: "Of the other runs with no verdict, {} show a sign of failure.",
    BaselineSource.CAP: "gaps.max_baseline caps the baseline at {}.",
    BaselineSource.STAND_IN: "Next to no other run goes well, so it is ranked by count.",
}


def describe_inferred(
    gap: TrackedGap, counts: Counts, baseline: float, source: BaselineSource, outside: float | None
) -> str:
    evidence, runs = gap.evidence, runs_of(gap)
    if not evidence.failures:
        return f"No inferred failure of {runs} is left in this gap."
    shown = {signal: evidence.traits.get((CauseKind.SIGNAL, signal.value), 0) for signal in RunSignal}
    usual = max(shown, key=shown.__getitem__)
    if shown[usual] >= evidence.failures:
        doing, mix = _DOINGS[usual], ""
    else:
        doing = "shows signs of failure in"
        mix = f" The commonest is {usual}, in {shown[usual]:,} of its {evidence.failures:,} failures."
    counted = (
        f"The agent {doing} {counts.failures:,} of {counts.total:,} {runs} in the window "
        f"({percent(counts.rate)}).{mix} {_AGAINST[source].format(percent(baseline))}"
        f"{other_gaps(gap, baseline, outside)}{before_onset(gap)}"
        if counts.total
        else f"The agent {doing} some {runs}, with no outcome in the current window."
    )
    same = f" Gap {gap.reported_as} reports the same fault from given verdicts." if gap.reported_as else ""
    return f"{counted} This is inferred from the runs themselves.{same}"
