"""Gather what a context knows that bears on a gap, for solutions to be suggested from."""

from collections.abc import Sequence
from math import inf

import numpy as np

from openworld.operators.facts.member import shares
from openworld.operators.gaps.ledger import applying
from openworld.operators.gaps.ledger.figures import Figures, Trials
from openworld.operators.gaps.report.causes import Causes
from openworld.operators.gaps.report.contrasts import Contrasts, name_of
from openworld.operators.solutions import applied
from openworld.operators.solutions.case import Case, Contrast, Fault, Remedy, find_fault
from openworld.schemas.gap import Category, CauseKind, Gap, Kind
from openworld.schemas.pattern import Pattern
from openworld.schemas.time import utc

USUAL = 0.3  # the share of the failures from which a model or a strategy is worth replacing
CHOICES = ("model", "provider", "prompt")  # in the names of attributes that a team picks, unlike a region
SIMILAR_GAP = 0.5  # cosine similarity of centroids, for gaps of one category with no cause in common
SIMILAR_RUNS = 200


def case(
    figures: Figures, causes: Causes, view: Gap, remedies: Sequence[Remedy], patterns: Sequence[Pattern]
) -> Case:
    window, found, since = figures.window, fault(figures, causes), view.onset
    if found.error and figures.onset is not None:
        times = window.time[figures.matching & window.has((CauseKind.ERROR, found.error))]
        first = times[times >= (figures.gap.relapsed_at or -inf)].min(initial=inf)
        has_left = figures.life.count > len(figures.cited) and first == window.time[figures.cited[0]]
        since = utc(float(first)) if np.isfinite(first) and not has_left else since
    like_failures, successes = (
        window.members(figures.similar(failed=failed)[-SIMILAR_RUNS:]) for failed in (True, False)
    )
    contrasts = _contrasts(figures, causes)
    return Case(view, figures.failures, like_failures, successes, remedies, patterns, found, since, contrasts)


def fault(figures: Figures, causes: Causes) -> Fault:
    """With no step to show it, a topic's error is not laid on a tool whose other runs mostly succeed."""
    rule = figures.rule
    own_first = sorted(causes.found, key=lambda cause: (cause.kind, cause.value) not in rule.facts)
    found = find_fault(own_first, figures.failures, rule.subject if rule.kind is Kind.TOOL else None)
    suspect = found.tool if rule.topic and not found.raised else None
    if suspect and causes.elsewhere[CauseKind.TOOL, suspect].is_got_past:
        return found._replace(tool=None)
    return found


def remedies(figures: Figures, causes: Causes, other: Figures, title: str) -> list[Remedy]:
    """Return what was applied to another gap, if that is like this one, and what came of it."""
    if not other.latest or other.category is not figures.category:
        return []
    likeness = max(0.0, float(figures.centroid @ other.centroid))
    own = {(cause.kind, cause.value) for cause in causes.found}
    if likeness < SIMILAR_GAP and own.isdisjoint((cause.kind, cause.value) for cause in Causes(other).found):
        return []
    return [
        Remedy(solution.action, title, min(likeness, 1.0), helped, applied.effect_in_words(solution))
        for solution, helped in applying.results(other)
    ]


def _contrasts(figures: Figures, causes: Causes) -> list[Contrast]:
    """Compare what a person can change, and much of the failures have, with its alternatives."""
    facts = shares(figures.failures)
    found: list[Contrast | None] = []
    if any(kind is CauseKind.RELEASE for kind, _ in facts):
        found += causes.contrasts.bad_releases()[:1]
    for fact in sorted(fact for fact, share in facts.items() if share >= USUAL):
        among, is_subject = causes.contrasts, fact in figures.rule.facts
        if is_subject:
            everything = Trials(figures.until_latest, figures.failed(figures.until_latest))
            among = Contrasts(figures, causes.like_runs.occasions if causes.like_runs else everything)
        if fact[0] is CauseKind.STRATEGY or any(word in name_of(fact) for word in CHOICES):
            found.append(among.alternative(fact))
        elif (
            fact[0] is CauseKind.LEARNING and is_subject and figures.category is not Category.NEGATIVE_IMPACT
        ):
            found.append(among.without(fact))
    return [contrast for contrast in found if contrast]
