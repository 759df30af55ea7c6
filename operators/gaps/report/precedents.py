"""What people did about gaps: to tell other deployments, and to follow where a gap here is like theirs."""

from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from openworld.operators.gaps.ledger import applying
from openworld.operators.gaps.ledger.figures import Figures
from openworld.operators.gaps.report.causes import Causes
from openworld.operators.solutions import applied
from openworld.operators.solutions.case import Remedy
from openworld.operators.solutions.scrubbing import FORGOTTEN, scrubbed
from openworld.schemas.base import digest
from openworld.schemas.knowledge import Precedent, Report, Ruling, Trial
from openworld.schemas.solution import Action, CreateManualLearning, Solution
from openworld.schemas.vector import Matrix, Vector, on_grid, pack, unit

# Two gaps are on one topic if their members lie hardly farther from each other's than from their own.
# That excess may be this share of the context's radius: to begin following a precedent, and to go on.
# Higher silences neighbouring topics too. Lower spares one of those for every two repeated alerts.
BEGIN, GO_ON = 0.25, 0.35


def precedent_of(figures: Figures, radius: float) -> Precedent | None:
    """Return what people here have done about a gap, if anything. Only topics are shared."""
    gap = figures.gap
    if not ((gap.marks.ruling or gap.name or gap.applied) and gap.rule.topic and figures.latest):
        return None
    marks = gap.marks
    escalated = marks.ruling in (Ruling.DISMISSED, Ruling.OUT_OF_SCOPE) and gap.is_open
    trials = tuple(
        Trial(_wordless(s), helped, applied.effect_in_words(s)) for s, helped in applying.results(figures)
    )
    if not ((ruling := None if escalated else marks.ruling) or gap.name or trials):
        return None
    return Precedent(
        gap_id=gap.id,
        centre=pack(_mean(figures.vectors)),
        spread=_spread(figures.vectors),
        radius=round(radius, 4),
        category=figures.category,
        causes=tuple(sorted(_digests(Causes(figures)))) if trials else (),
        ruling=ruling,
        ruled_at=marks.ruled_at,
        name=gap.name,
        named_at=marks.named_at,
        trials=trials,
    )


def placed_at(precedent: Precedent, figures: Figures, radius: float) -> Precedent:
    """Return it with the place of a gap that is on its topic."""
    centre = pack(_mean(figures.vectors))
    return replace(precedent, centre=centre, spread=_spread(figures.vectors), radius=round(radius, 4))


class Precedents:
    """Those of the other deployments."""

    def __init__(self) -> None:
        self.load({})

    def load(self, reports: Mapping[str, Report]) -> None:
        every = {precedent for report in reports.values() for precedent in report.precedents}
        self._all = sorted(every, key=msgspec.msgpack.encode)  # a set's order differs between processes
        self._centres = np.array([np.frombuffer(each.centre, "<f2") for each in self._all], np.float32)
        self._spreads = np.array([each.spread for each in self._all])
        self._radii = np.array([each.radius for each in self._all])

    def follow(self, figures: Figures) -> Ruling | None:
        """Give a gap any later name from elsewhere, and return the ruling that is later than its own."""
        gap, marks = figures.gap, figures.gap.marks
        if not self._all and not marks.heard_at:
            return None
        following = marks.name_elsewhere or (gap.decision and gap.decision.imported)
        same = self.on_topic(figures, GO_ON if following else BEGIN)
        named = [each for each in same if each.name and each.named_at > marks.named_at]
        ruled = [each for each in same if each.ruling and each.ruled_at > marks.ruled_at]
        gap.marks = replace(
            marks,
            name_elsewhere=max(named, key=lambda each: each.named_at).name if named else None,
            heard_at=max([marks.heard_at, *(max(each.ruled_at, each.named_at) for each in same)]),
        )
        return max(ruled, key=lambda each: each.ruled_at).ruling if ruled else None

    def remedies(self, figures: Figures, causes: Causes, similar: float) -> list[Remedy]:
        """Return what was tried on its topic, or in its category on gaps that are alike or share a cause."""
        if not self._all:
            return []
        same, own = self.on_topic(figures, BEGIN), _digests(causes)
        likenesses = np.clip(unit(self._centres) @ figures.centroid, 0, 1).tolist()
        return [
            Remedy(trial.action, None, likeness, trial.helped, trial.result)
            for each, likeness in zip(self._all, likenesses, strict=True)
            if each in same
            or (each.category is figures.category and (likeness >= similar or own.intersection(each.causes)))
            for trial in each.trials
        ]

    def on_topic(self, figures: Figures, share: float) -> list[Precedent]:
        if not self._all or not figures.latest or not figures.rule.topic:
            return []
        vectors = figures.vectors
        excess = 1 - self._centres @ _mean(vectors) - (self._spreads + _spread(vectors)) / 2
        return [self._all[index] for index in np.flatnonzero(excess <= share * self._radii)]


def _wordless(solution: Solution) -> Action:
    if isinstance(solution.action, CreateManualLearning):
        return CreateManualLearning(FORGOTTEN)
    return scrubbed(solution, ()).action


def _mean(vectors: Matrix) -> Vector:
    return on_grid(vectors.mean(axis=0, dtype=np.float64))


def _spread(vectors: Matrix) -> float:
    """Return the mean distance between two of them."""
    pairs = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    return round(1 - float(pairs.mean(dtype=np.float64)), 4) if len(pairs) else 0.0


def _digests(causes: Causes) -> set[int]:
    """As digests, because an error may quote a user."""
    return {digest(f"{cause.kind}={cause.value}") for cause in causes.found}
