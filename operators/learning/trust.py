"""Whether a context's own verdicts bear a signal out. For some agents, saying no is the task."""

import numpy as np
from msgspec import Struct

from openworld.operators.facts.member import Member
from openworld.operators.search.evidence import wilson
from openworld.operators.window import verdicts
from openworld.operators.window.verdicts import Judged
from openworld.operators.window.window import Window
from openworld.schemas.gap import CauseKind
from openworld.schemas.signals import RunSignal

MIN_VERDICTS = 10  # on runs that show the signal


class Trust(Struct, forbid_unknown_fields=True):
    contradicted: tuple[RunSignal, ...] = ()  # these fail no run

    def learn(self, member: Member, window: Window) -> set[RunSignal]:
        """Take an outcome that the window holds. Return the signals whose standing its verdict changed."""
        if member.inferred or member.failed is None or not member.run_signals:
            return set()
        before = set(self.contradicted)
        changed = {
            each for each in member.run_signals if _is_contradicted(window, each) is (each not in before)
        }
        self.contradicted = tuple(sorted(before ^ changed))
        return changed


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
