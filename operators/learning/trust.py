"""Whether a context's own verdicts bear a signal out. For some agents, saying no is the task."""

from collections.abc import Collection

import numpy as np

from openworld.operators.facts.member import Member
from openworld.operators.search.evidence import wilson
from openworld.operators.window import verdicts
from openworld.operators.window.verdicts import Judged
from openworld.operators.window.window import Window
from openworld.schemas.gap import CauseKind
from openworld.schemas.signals import RunSignal

MIN_VERDICTS = 10  # on runs that show the signal


def reconsidered(contradicted: Collection[RunSignal], member: Member, window: Window) -> set[RunSignal]:
    """Return the signals that an outcome in the window adds to the contradicted ones, or takes from them."""
    signals = member.run_signals if member.run_signals and member.given is not None else ()
    return {each for each in signals if _is_contradicted(window, each) is (each not in contradicted)}


def _is_contradicted(window: Window, signal: RunSignal) -> bool | None:
    """Return None while the verdicts leave it open.

    A signal is borne out if its runs clearly fail more than the others. If not, it is contradicted once they
    clearly fail less than the others, or less than half of the time.
    """
    rows = window.rows_with((CauseKind.SIGNAL, signal.value))
    rows = rows[verdicts.GIVEN[window.verdict[rows]]]
    totals = window.state.totals
    if len(rows) < MIN_VERDICTS or not totals[Judged.FAILED]:  # a log may mark its successes only
        return None
    weights = window.weights(rows)
    failures, size = float(weights @ (window.verdict[rows] == Judged.FAILED)), float(weights.sum())
    others = totals[Judged.FAILED] + totals[Judged.SUCCEEDED] - size
    usual = float(np.clip((totals[Judged.FAILED] - failures + 0.5) / max(others + 1, 1), 0, 1))
    low, high = wilson(failures / size * len(rows), len(rows))
    if low > usual:
        return False
    return True if high < max(usual, 0.5) else None
