"""Forgetting a user in a context's gaps. Their rows go, and with them their share in every figure."""

import numpy as np
from msgspec.structs import replace

from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.ledger.figures import Figures
from openworld.operators.gaps.ledger.tracked import Part, TrackedGap
from openworld.operators.search.balls import centre_of
from openworld.operators.search.rule import Topic
from openworld.operators.solutions.scrubbing import quotes_another_gap, scrubbed
from openworld.operators.state.users import User
from openworld.operators.window.window import Mask, Window

ERASED = "a topic whose latest requests were erased"


def forget(gaps: Gaps, user: User) -> tuple[str, ...]:
    """Return the ids of the gaps that the user had a part in. One with no other failure goes."""
    ledger, window = gaps.ledger, gaps.ledger.window
    theirs = np.array([user.is_(member.user_id) for member in window.state.members], bool)
    naming = [(gap, part) for gap in ledger for part in gap.parts if _is_theirs(part, window, theirs)]
    for gap, part in naming:
        ledger.drop_part(gap, part)
    affected = [
        gap for gap in ledger if gap.quoted.may_include(user) or theirs[ledger.figures(gap).cited].any()
    ]
    for gap in ledger:
        gap.quoted.pop(user)
        for part in gap.parts:
            part.expired.forget(user)
    ledger.remove(theirs)
    if theirs.any():
        window.refit_likeness()

    for gap in affected:
        if ledger.figures(gap).life.count:
            _rebuild(gaps, gap)
        else:
            ledger.drop(gap)
    for gap in ledger:
        for each in gap.applications:
            if gap in affected or quotes_another_gap(each.solution):
                each.solution = scrubbed(each.solution, gaps.reporter.suggestions(ledger.figures(gap)))
    return tuple(dict.fromkeys(gap.id for gap in (*affected, *(gap for gap, _ in naming))))


def _is_theirs(part: Part, window: Window, theirs: Mask) -> bool:
    """Say whether its rule is that runs skip a tool which only the user's runs called."""
    skipped = (each for each in part.rule.conditions if each.negated and each.tool)
    callers = (window.behaviors.meeting(replace(each, negated=False)) for each in skipped)
    return any(rows.any() and theirs[rows].all() for rows in callers)


def _rebuild(gaps: Gaps, gap: TrackedGap) -> None:
    ledger = gaps.ledger
    for part in list(gap.parts):
        if (own := ledger.figures(gap).of([part])).life.count:
            _redraw(own)
        else:
            ledger.drop_part(gap, part)
    ledger.changed()
    gap.detected_title = ERASED
    gaps.reporter.update(ledger.figures(gap), retitle=True)


def _redraw(own: Figures) -> None:
    """Leave nothing of a vector that has gone in a part's topic. It may then select no run."""
    part, points = own.parts[0], own.window.point[own.cited]
    if topic := part.rule.region:
        nearest = (points @ topic.centres.T).argmax(axis=1)
        kept = np.unique(nearest)
        centres = np.array([centre_of(points[nearest == ball])[0] for ball in kept])
        topic = Topic(centres, topic.radii[kept]) if len(kept) else Topic.nowhere(topic.centres.shape[1])
        part.rule = part.rule.moved_to(topic)
