"""Faults that are no topic: the runs with one error, tool or attribute, or all runs since some moment."""

from collections import Counter
from collections.abc import Collection, Sequence
from math import log

import numpy as np

from openworld.operators.facts.fact import Fact
from openworld.operators.search import balls, evidence
from openworld.operators.search.mixing import are_mixed
from openworld.operators.search.rule import Rule, Terms
from openworld.operators.search.runs import ODDS, Finding, Runs
from openworld.operators.text.titles import word_set
from openworld.operators.text.words import GENERAL_WORDS
from openworld.schemas.gap import CauseKind, Kind

MOST = 0.75  # of a fault's failures, for it to be confined to one topic or tool
NEARLY_ALL = 0.9  # a fact on this share of the runs, or an error on this share of failures, explains nothing
_LATEST = 200  # failures in which a search that one of them began looks for a sign of a fault
_SAY_NOTHING = word_set(
    "agent an error exception failed failure occurred request run task unknown went wrong"
)


def best(
    runs: Runs, around: int | None, taken: Collection[Terms], topics: Sequence[Finding], found: int
) -> Finding | None:
    """Return the proven fault that explains most: of any fact, or of those of the failure in one row.

    `taken` are the terms of the rules that stand already.
    """
    window, first = runs.window, 0
    if around is None:
        facts: Sequence[Fact] = sorted(fact for fact, count in window.facts() if count >= runs.fewest)
    else:
        facts, failures = window.state.members[around].facts, np.flatnonzero(runs.open & runs.failed)
        first = min(int(failures[-_LATEST]), around) if len(failures) > _LATEST else 0
    named = [(fact,) for fact in facts if fact[0] is not CauseKind.SIGNAL]  # a signal says how a run failed
    tested = (_test(runs, each, first) for each in [*named, ()] if frozenset(each) not in taken)
    proven = [each for each in tested if each and runs.proves(each, found)]
    for fault in sorted(proven, key=lambda each: (-each.score, each.rule.facts)):
        fault = _tool_behind(runs, fault, found) or fault
        if fault.rule.terms not in taken and _stands_alone(runs, fault, topics, found):
            return fault
    return None


def _test(runs: Runs, facts: tuple[Fact, ...], first: int = 0) -> Finding | None:
    """Return nothing unless the rows from the `first` on show a sign of it."""
    rule, window = Rule(facts=facts), runs.window
    if runs.by_count and rule.kind is not Kind.ERROR:  # among failures alone, any tool would seem to fail
        return None
    rows = window.rows_with(facts[0]) if facts else np.flatnonzero(runs.open)
    if facts and rule.kind is not Kind.ERROR and len(rows) >= NEARLY_ALL * len(window):
        return None
    rows = rows.compress(runs.open.take(rows)) if facts else rows
    # A few topics that begin to fail together raise the whole rate too, so an outage must show far more.
    odds = 1 if facts else ODDS
    if not (
        runs.is_promising(rows[rows.searchsorted(first) :], evidence.PROOF + 1, odds)
        and runs.are_enough(rows)
    ):
        return None
    tried = sum(count >= runs.fewest for _, count in window.facts())
    finding = runs.test(rule, rows, log(1 + tried), odds=odds)
    return finding if facts or finding.rule.since is not None else None


def _tool_behind(runs: Runs, fault: Finding, found: int) -> Finding | None:
    """An error that is confined to a tool is one gap with the tool's other failures."""
    if fault.rule.kind is not Kind.ERROR:
        return None
    failures = runs.window.members(runs.failures(fault.rows))
    called = sorted({fact for member in failures for fact in member.facts if fact[0] is CauseKind.TOOL})
    raisers = {
        tool for member in failures for error, tool in member.error_tools if error == fault.rule.subject
    }
    usual = (
        _test(runs, (tool,))
        for tool in called
        if (tool[1] in raisers or not raisers)
        and sum(tool in m.facts for m in failures) >= MOST * len(failures)
    )
    proven = (each for each in usual if each and runs.proves(each, found))
    return max(proven, key=lambda each: each.score, default=None)


def _stands_alone(runs: Runs, fault: Finding, topics: Sequence[Finding], found: int) -> bool:
    """Say whether it is a fault of its own, and not some failing topics seen from another side."""
    window, failures, is_error = runs.window, runs.failures(fault.rows), fault.rule.kind is Kind.ERROR
    for topic in topics:
        if np.isin(failures, topic.rows).mean() >= MOST and (is_error or not is_sharper(runs, fault, topic)):
            return False
    if is_error:
        return not _is_catch_all(runs, fault)
    if not fault.rule.facts and _has_narrower_cause(runs, fault):
        return False
    sharper = [topic.rows for topic in topics if is_sharper(runs, topic, fault)]
    if sharper and not (
        (rest := _test(runs.without(np.concatenate(sharper)), fault.rule.facts)) and runs.proves(rest, found)
    ):
        return False
    successes = np.flatnonzero(fault.rule.matches(window) & runs.open & ~runs.failed)
    since = fault.rule.covers(window.time[successes])
    return are_mixed(window, failures, successes[since]) and are_mixed(window, failures, successes[~since])


def is_sharper(runs: Runs, one: Finding, other: Finding) -> bool:
    """Say whether one fails more often than the other could account for."""
    return bool(evidence.excess(runs.failed[one.rows].sum(), len(one.rows), other.rule.rate) >= balls.STRONG)


def _has_narrower_cause(runs: Runs, outage: Finding) -> bool:
    """Most of its failures have a fact that far fewer of its runs have, even if that is not proven yet."""
    failures = runs.window.members(runs.failures(outage.rows))
    counts = Counter(fact for member in failures for fact in member.facts if fact[0] is not CauseKind.SIGNAL)
    shares = ((fact, count / len(failures)) for fact, count in counts.items())
    return any(
        share > 0.5 and runs.window.has(fact)[outage.rows].mean() <= MOST * share for fact, share in shares
    )


def _is_catch_all(runs: Runs, error: Finding) -> bool:
    """An error that says nothing, or is on nearly every failure, is a fault only if it is new and general."""
    window, met = runs.window, error.rule.matches(runs.window) & runs.failed
    says_something = word_set(error.rule.subject or "") - GENERAL_WORDS - _SAY_NOTHING
    if says_something and np.count_nonzero(met) < NEARLY_ALL * np.count_nonzero(runs.failed):
        return False
    timed = window.timeline(runs.judged)
    first, nats = evidence.onset(met[timed], window.weights(timed))
    began = nats >= evidence.CHANGE and met[timed[:first]].sum() < runs.config.response.surface_threshold
    return not (began and are_mixed(window, np.flatnonzero(met), np.flatnonzero(runs.judged & ~runs.failed)))
