"""Faults that are no topic: the runs with one error, tool or attribute, or all runs since some moment."""

import numpy as np

from openworld.operators.candidates.mixing import are_mixed
from openworld.operators.candidates.scan import ONSET, Candidate, Expectation, sizes_between
from openworld.operators.common.member import Trait
from openworld.operators.history.outcomes import History, Rows
from openworld.schemas.gap import CauseKind

# Times the expected odds of failure. The edges of failing topics raise the whole context's a little.
TRAIT_ODDS, OUTAGE_ODDS = 2.0, 4.0
NEARLY_ALL = 0.9  # a trait of this share of runs, or an error of this share of failures, explains nothing


def scan(expected: Expectation, trait: Trait | None, seeds: Rows) -> Candidate | None:
    """Return the runs with a trait, or with None all runs, since the onset that stands out most."""
    history = expected.history
    rows = history.rows_with(trait) if trait else np.arange(len(history))
    if trait and _explains_nothing(expected, trait, rows):
        return None
    open_rows = expected.open_to(rows, seeds)
    starts = open_rows[expected.failed[open_rows]]
    if len(starts) < expected.fewest:
        return None
    # A recent onset is placed closely, and an old one roughly.
    starts = starts[-sizes_between(expected.fewest, len(starts), 15)[::-1]]
    odds = TRAIT_ODDS if trait else OUTAGE_ODDS
    cut = expected.best_cut(open_rows, None, starts, odds)
    if cut is None or (trait is None and cut.first == 0):
        return None
    return expected.candidate(rows if trait else open_rows, cut)._replace(trait=trait)


def is_spread(history: History, candidate: Candidate) -> bool:
    """Say whether its failures are the same kinds of request as its successes, before and since its onset.

    If not, some topics fail, and they explain it better. An error's runs seldom succeed, so it always is.
    """
    c, trait = history.columns, candidate.trait
    if trait and trait[0] is CauseKind.ERROR:
        return True
    rows = history.rows_with(trait) if trait else np.arange(len(history))
    successes = rows[~c.failed[rows]]
    since = c.order[successes] >= candidate.onset
    return all(are_mixed(history, candidate.failures, successes[part]) for part in (since, ~since))


def _explains_nothing(expected: Expectation, trait: Trait, rows: Rows) -> bool:
    if trait[0] is CauseKind.SIGNAL:  # it says how runs fail, and not which do
        return True
    if trait[0] is not CauseKind.ERROR:  # among failures alone, any tool would seem to fail
        return expected.by_count or len(rows) >= NEARLY_ALL * len(expected.history)
    history, failed = expected.history, expected.failed
    failures = history.failures(rows)
    if len(failures) < max(1, NEARLY_ALL * np.count_nonzero(failed)):
        return False
    if np.count_nonzero(failed[: rows[0]]) >= expected.fewest:  # runs failed without it at first
        return False
    # Where nothing failed before it, it is a fault only if it has an onset and strikes anywhere.
    began = rows[0] * len(failures) / (len(history) - rows[0]) >= 2 * ONSET
    return not (began and are_mixed(history, failures, np.flatnonzero(~history.columns.failed)))
