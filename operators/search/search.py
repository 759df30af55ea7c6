"""Find the rules that explain a window's failures, so that one fault gets one rule."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from openworld.operators.search import faults, topics
from openworld.operators.search.behaviors import Behaviors, explains_better
from openworld.operators.search.rule import Rule, Terms
from openworld.operators.search.runs import Finding, Runs
from openworld.operators.window.window import Rows
from openworld.schemas.signals import VerdictSource


class Standing(NamedTuple):
    """The rules that a search leaves as they are, except that a topic may grow."""

    topics: Mapping[int, Rule]
    rows_of: Callable[[int], Rows]  # that one of those topics holds
    terms: Collection[Terms]
    found: int  # how many they are
    may_widen: Collection[int] = ()  # the topics that one failure may widen


class Found(NamedTuple):
    rules: list[Rule]
    grown: dict[int, Rule]


def search(runs: Runs, standing: Standing, around: int | None = None) -> Found:
    """Search all the open runs or, far more cheaply, only those that are like the failure in one row."""
    if around is None:
        pieces, failures = topics.everywhere(runs), np.flatnonzero(runs.open & runs.failed)
    else:
        for key in standing.may_widen:
            if wider := topics.widened(runs, standing.topics[key], around):
                return Found([], {key: wider})
        pieces, failures = topics.around(runs, around), np.array([around])
    candidates, grown = topics.joined(runs, pieces, standing.topics, standing.rows_of, standing.found)
    if not (grown and around is not None):
        candidates += topics.single_requests(runs, failures, candidates)
    proven = _proven(runs, candidates, standing.found)

    found: list[Finding] = []
    rest, taken = runs, set(standing.terms)
    behaviors = Behaviors(runs, candidates) if around is None and runs.source is VerdictSource.GIVEN else None
    while True:
        count = standing.found + len(found)
        fault = faults.best(rest, around, taken, proven, count)
        behavior = behaviors and behaviors.best(rest, taken, proven, count)
        if behavior and (not fault or explains_better(rest, behavior, fault)):
            fault = behavior
        if not fault:
            break
        found.append(fault)
        taken.add(fault.rule.terms)
        rest = rest.without(fault.rows)
    if found:
        candidates = [each for each in (_beside(rest, topic, found) for topic in candidates) if each]
        proven = _proven(runs, candidates, standing.found + len(found))

    found += proven
    weak = [each.rule for each in candidates if all(each is not other for other in found)]
    return Found([*(replace(each.rule, proven=True) for each in found), *weak], grown)


def _proven(runs: Runs, candidates: list[Finding], found: int) -> list[Finding]:
    """Each candidate lowers the bar for the others, as in Benjamini and Hochberg's method."""
    enough = sorted((each for each in candidates if runs.are_enough(each.rows)), key=lambda each: -each.score)
    count = max((n for n, each in enumerate(enough, 1) if runs.proves(each, found + n - 1)), default=0)
    return enough[:count]


def _beside(rest: Runs, topic: Finding, found: list[Finding]) -> Finding | None:
    """Return what a topic still shows beside some faults. `rest` are the runs outside them."""
    assert topic.rule.topic
    overlapping = [fault for fault in found if not rest.open[np.intersect1d(topic.rows, fault.rows)].all()]
    if all(faults.is_sharper(rest, topic, fault) for fault in overlapping):
        return topic
    again = topics.judge(rest, topic.rule.topic)
    return again if again.score > 0 else None
